//! Everything that only Linux has. A port to another system replaces this module.

#[cfg(feature = "runner")]
mod keeper;
#[cfg(feature = "runner")]
mod processes;
#[cfg(feature = "runner")]
mod streams;
#[cfg(feature = "runner")]
mod tree;

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

#[cfg(feature = "runner")]
pub(crate) use self::streams::{enlarge_pipe, file_in_memory, send_file, socket_address};
#[cfg(feature = "runner")]
pub(crate) use self::tree::{Liveness, Slot, Tree};

/// Awake time since boot, the same for every process.
pub(crate) fn awake_clock() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
}

fn whole_file_lock() -> libc::flock {
    // SAFETY: the struct is plain integers, and zero means from the start to the end.
    let zeroed: libc::flock = unsafe { std::mem::zeroed() };
    libc::flock {
        l_type: libc::F_WRLCK as _,
        ..zeroed
    }
}

/// The id of the process that has the file locked, which is zero if it is in another namespace.
pub(crate) fn lock_holder(path: &Path) -> Option<i32> {
    let (file, mut lock) = (std::fs::File::open(path).ok()?, whole_file_lock());
    // SAFETY: the descriptor is open, and the command takes this struct.
    let asked = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) };
    (asked == 0 && i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_pid)
}
