//! The run machine: the one place that decides what a run does next.
//!
//! It reads no clock and does no I/O. A driver gives it the time and an [`Input`], commits what it
//! is told to, carries out the one [`Effect`] that follows, and answers with the next input.
#![cfg_attr(
    not(feature = "runner"),
    allow(dead_code, reason = "a future has fewer ways to end than a process")
)]

mod caps;
mod plan;
mod protocol;
#[cfg(test)]
mod simulator;
mod steps;

#[cfg(feature = "runner")]
pub(crate) use self::caps::{Caps, cause_and_remedy};
#[cfg(any(feature = "runner", test))]
pub use self::plan::{Deadline, EXIT_OWN_ERROR, EXIT_PAUSED, EXIT_TIMED_OUT};
pub(crate) use self::plan::{Limits, Plan};
pub(crate) use self::protocol::*;
pub(crate) use self::steps::Machine;
