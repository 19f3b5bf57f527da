//! The names of logs, and the letters in them.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use crate::dirs;

/// Where a line of a log came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Origin {
    /// The job's standard output.
    Stdout = b'o',
    /// Its standard error.
    Stderr = b'e',
    /// An agent's step: a timestamp, a kind and some text, with a space between them.
    Step = b's',
    /// recoup, which says that something is left out.
    Gap = b'!',
}

impl Origin {
    pub(super) fn of(letter: u8) -> Option<Origin> {
        [Origin::Stdout, Origin::Stderr, Origin::Step, Origin::Gap]
            .into_iter()
            .find(|&origin| origin as u8 == letter)
    }
}

/// The earlier and the latest part of an attempt's log. They are outside the run's directory, which
/// a success deletes.
pub(super) fn parts(state_dir: &Path, run: &str, attempt: u32) -> [PathBuf; 2] {
    ["old", "log"].map(|part| state_dir.join(format!("{}/{run}-{attempt}.{part}", dirs::LOGS)))
}

/// Every part of every log, with its run.
pub(in crate::store) fn files(state_dir: &Path) -> impl Iterator<Item = (String, DirEntry)> {
    let all = fs::read_dir(state_dir.join(dirs::LOGS)).into_iter();
    all.flatten().flatten().filter_map(|file| {
        let run = dirs::run_of_log(file.file_name().to_str()?)?.to_owned();
        Some((run, file))
    })
}
