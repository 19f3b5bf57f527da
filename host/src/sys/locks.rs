//! Locks that the kernel gives up when their holders die.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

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
    // On macOS, asking as a writer would also find the shared `flock` of someone who is only asking.
    lock.l_type = libc::F_RDLCK as _;
    // SAFETY: the descriptor is open, and the command takes this struct.
    let asked = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) };
    (asked == 0 && lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid)
}

/// The file whose `flock` a job inherits. On macOS that conflicts with a record lock on the same file.
pub(super) fn jobs_file(slot: &Path) -> PathBuf {
    match super::IS_PORTABLE {
        true => slot.with_added_extension("job"),
        false => slot.into(),
    }
}

/// Whether some process holds an exclusive `flock` on the file, or that cannot be ruled out.
pub(super) fn is_flocked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

/// Whether some process holds a lock of any kind for this path, or that cannot be ruled out.
pub(crate) fn is_locked(path: &Path) -> bool {
    is_flocked(path)
        || record_lock_holder(path).is_some()
        || super::IS_PORTABLE && is_flocked(&jobs_file(path))
}
