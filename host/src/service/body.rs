//! Reading a JSON body within limits of size, time and total memory.

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;

use super::budget::{SMALL, Share};
use super::problem::Problem;
use super::state::Service;

/// The limit for all but artifacts. Only the last 64 KiB of each stream is read anyway.
pub(super) const USUAL_MIB: usize = 4;

/// No body, or `null`, is read as `{}`.
pub(super) async fn json<T: DeserializeOwned>(
    service: &Service,
    request: Request,
    max_mib: usize,
) -> Result<(T, Option<Share>), Problem> {
    let declared = request.body().size_hint().exact();
    let media_type = request
        .headers()
        .get(header::CONTENT_TYPE)
        .map(|value| value.to_str().unwrap_or_default());
    let is_json = |value: &str| {
        value
            .split(';')
            .next()
            .is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"))
    };
    if !media_type.map_or(declared == Some(0), is_json) {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`",
        ));
    }
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {max_mib} MiB"),
        )
    };
    if declared.is_some_and(|len| len > (max_mib << 20) as u64) {
        return Err(too_large());
    }
    let (mut body, mut bytes, mut share) = (request.into_body(), Vec::new(), None);
    let read = async {
        while let Some(frame) =
            std::future::poll_fn(|cx| std::pin::Pin::new(&mut body).poll_frame(cx)).await
        {
            let data = frame
                .map_err(Problem::invalid)?
                .into_data()
                .unwrap_or_default();
            if bytes.len() + data.len() > max_mib << 20 {
                return Err(too_large());
            }
            if bytes.len() + data.len() > SMALL
                && !share
                    .get_or_insert_with(|| service.bodies.share())
                    .grow(data.len())
            {
                return Err(Problem::busy(
                    "too many large bodies are in hand; try again",
                ));
            }
            bytes.extend_from_slice(&data);
        }
        Ok(())
    };
    let timed = tokio::time::timeout(service.options.read_timeout, read).await;
    timed.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))??;
    let text = encoding_rs::UTF_8
        .decode(if matches!(bytes.trim_ascii(), b"" | b"null") {
            b"{}"
        } else {
            &bytes
        })
        .0;
    // serde would also read a struct from an array of its fields.
    if !text.trim_start().starts_with('{') {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    Ok((
        serde_json::from_str(&text).map_err(Problem::invalid)?,
        share,
    ))
}
