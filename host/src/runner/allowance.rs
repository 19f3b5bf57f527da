//! How much of the disk one recorded input or one held output may take.

use std::fs::File;

const MOST_BYTES: u64 = 2 << 30;

/// The share of the free space, at most.
const SHARE: u64 = 4;

/// Whether `file`, which has `len` bytes, may grow by `more`. The disk is asked once for each MiB.
pub(super) fn has_room(file: &File, len: u64, more: usize) -> bool {
    let grown = len + more as u64;
    let fits = |disk: rustix::fs::StatVfs| {
        grown * SHARE <= len + disk.f_bavail.saturating_mul(disk.f_frsize)
    };
    grown <= MOST_BYTES
        && (grown >> 20 == len >> 20 || rustix::fs::fstatvfs(file).ok().is_none_or(fits))
}
