//! Signs of life that have to be judged or sampled: output, files and processor time.

mod busy;
mod files;
mod notices;

pub(super) use self::busy::Busy;
pub(super) use self::files::{Change, Files};
pub(super) use self::notices::Notices;
