//! Everything that only Linux has. A port to another system replaces this module.

#[cfg(feature = "runner")]
mod keeper;
mod locks;
#[cfg(feature = "runner")]
mod processes;
#[cfg(feature = "runner")]
mod slot;
#[cfg(feature = "runner")]
pub(crate) mod streams;
#[cfg(feature = "runner")]
mod survivors;
#[cfg(feature = "runner")]
mod tree;

pub(crate) use self::locks::is_locked;
#[cfg(feature = "runner")]
pub(crate) use self::{
    processes::{FileId, Process},
    slot::Slot,
    tree::{Orders, Setup, Tree},
};

/// Awake time since boot, the same for every process.
#[cfg(feature = "runner")]
pub(crate) fn awake_clock() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}
