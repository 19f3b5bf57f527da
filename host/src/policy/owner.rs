//! Who may have written a file that was found in the working directory, and not named by the user.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::files;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Why the file cannot be trusted, if it cannot. Whoever owns a link chooses the file.
pub(super) fn objection(path: &Path) -> Option<&'static str> {
    let target = |link: &std::path::PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), target)
        .take(MAX_LINKS + 1)
        .find_map(|step| objection_to(&step.symlink_metadata().ok()?))
}

/// As [`files::read`], of a trusted file only.
pub(super) fn read(path: &Path, max_mib: u64) -> io::Result<Vec<u8>> {
    let file = files::open_regular(path)?;
    // The open file is checked as well, since the name can be swapped at any moment.
    match objection_to(&file.metadata()?).or_else(|| objection(path)) {
        Some(objection) => Err(io::Error::other(objection)),
        None => files::read_open(file, max_mib),
    }
}

fn objection_to(file: &Metadata) -> Option<&'static str> {
    if ![0, rustix::process::geteuid().as_raw()].contains(&file.uid()) {
        Some("another user owns it")
    } else if !file.is_symlink() && file.mode() & 0o002 != 0 {
        Some("everyone can write it")
    } else {
        None
    }
}
