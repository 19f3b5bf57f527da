//! Runs a guest a slice at a time, so that a slow one shares its thread and can be stopped.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use wasmtime::{Store, Trap, UpdateDeadline};

/// A slice is a tick long. One that took longer than this was stopped or starved, and the guest is
/// not charged for the rest.
const LONGEST_SLICE: Duration = Duration::from_millis(100);

/// Makes the guest yield after `ticks` of the epoch. With none, it yields at every check.
pub(super) fn yield_every<T>(store: &mut Store<T>, ticks: u64) {
    store.set_epoch_deadline(ticks);
    // Unlike a bare wake, tokio's yield lets the runtime look at its sockets and timers.
    store.epoch_deadline_callback(move |_| {
        let pause = Box::pin(tokio::task::yield_now());
        Ok(UpdateDeadline::YieldCustom(ticks, pause))
    });
}

/// Drops `call` once its slices add up to `time`. The wait between them is not the guest's doing.
pub(super) async fn within<T>(
    time: Duration,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let (mut call, mut used) = (pin!(call), Duration::ZERO);
    poll_fn(|context| {
        let started = Instant::now();
        let step = call.as_mut().poll(context);
        if step.is_pending() {
            used += started.elapsed().min(LONGEST_SLICE);
            if used >= time {
                return Poll::Ready(Err(Trap::Interrupt.into()));
            }
        }
        step
    })
    .await
}

/// Runs all of a call's slices on this thread. A call only ever yields, so it needs no waker.
pub(crate) fn finish<T>(call: impl Future<Output = T>) -> T {
    let mut call = pin!(call);
    loop {
        if let Poll::Ready(answer) = call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return answer;
        }
    }
}
