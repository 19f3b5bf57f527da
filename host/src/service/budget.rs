//! The memory that large requests and their answers share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;

/// Bodies this small are never refused for lack of memory, so large ones cannot crowd out beats.
pub(super) const SMALL: usize = 16 << 10;
const ALL_BODIES: usize = 128 << 20;

/// The bytes in use.
#[derive(Default)]
pub(super) struct Budget(Arc<AtomicUsize>);

/// A body's share of the budget. Keep it for as long as the body.
pub(super) struct Share {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

struct Answer {
    bytes: Bytes,
    _share: Share,
}

impl Budget {
    pub(super) fn share(&self) -> Share {
        Share {
            used: self.0.clone(),
            bytes: 0,
        }
    }

    /// Counts a large answer until its last byte is sent. Its request has had its effect, so it is
    /// never refused; later requests are.
    pub(super) async fn charge(&self, response: Response) -> Response {
        if response.body().size_hint().lower() <= SMALL as u64 {
            return response;
        }
        let (head, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await;
        let (bytes, mut share) = (bytes.expect("an answer is in memory"), self.share());
        share.grow(bytes.len());
        Response::from_parts(
            head,
            Body::from(Bytes::from_owner(Answer {
                bytes,
                _share: share,
            })),
        )
    }
}

impl Share {
    /// False if the budget is now overdrawn.
    pub(super) fn grow(&mut self, more: usize) -> bool {
        self.bytes += more;
        self.used.fetch_add(more, Relaxed) + more <= ALL_BODIES
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
