//! Locks that the kernel gives up when their holders die.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

pub(super) fn whole_file_lock() -> libc::flock {
    // SAFETY: the struct is plain integers, and zero means from the start to the end.
    let zeroed: libc::flock = unsafe { std::mem::zeroed() };
    libc::flock {
        l_type: libc::F_WRLCK as _,
        ..zeroed
    }
}

/// The id of the process that has a record lock on the file, which is zero if it is in another namespace.
pub(super) fn record_lock_holder(path: &Path) -> Option<i32> {
    let (file, mut lock) = (File::open(path).ok()?, whole_file_lock());
    // SAFETY: the descriptor is open, and the command takes this struct.
    let asked = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) };
    (asked == 0 && i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_pid)
}

/// Whether some process holds a lock of either kind on the file, or that cannot be ruled out.
pub(crate) fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err() || record_lock_holder(path).is_some(),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}
