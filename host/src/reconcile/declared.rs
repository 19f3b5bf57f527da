//! The files that a job declares as its artifacts, as they are now.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::files::{self, Stamp};
use crate::globs::Globs;

/// The size of the largest artifact.
pub const MAX_ARTIFACT_MIB: u64 = 8;

const MAX_FILES: usize = 100_000;

#[derive(Debug)]
pub(super) struct Declared {
    dir: PathBuf,
    globs: Globs,
}

impl Declared {
    pub(super) fn new(dir: &Path, globs: Globs) -> Declared {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        Declared { dir, globs }
    }

    pub(super) fn patterns(&self) -> BTreeSet<String> {
        self.globs.patterns().collect()
    }

    pub(super) fn names(&self) -> io::Result<BTreeSet<PathBuf>> {
        let names: Vec<PathBuf> = self.globs.find(&self.dir).take(MAX_FILES + 1).collect();
        if names.len() > MAX_FILES {
            return Err(io::Error::other(format!(
                "the patterns match over {MAX_FILES} files"
            )));
        }
        Ok(names.into_iter().collect())
    }

    pub(super) fn metadata(&self, name: &Path) -> io::Result<Metadata> {
        self.dir.join(name).metadata()
    }

    pub(super) fn read(&self, name: &Path) -> io::Result<Vec<u8>> {
        let target = self.dir.join(name).canonicalize()?;
        if !target.starts_with(&self.dir) {
            return Err(io::Error::other("it leads out of the working directory"));
        }
        files::read(&target, MAX_ARTIFACT_MIB)
    }

    /// Whether the file was surely in its place, as it is now, before `time`.
    pub(super) fn settled_before(&self, name: &Path, time: SystemTime) -> bool {
        let is_early = |file: &Metadata| safely_before(Stamp::of(file).changed(), time);
        // Moving a directory leaves its files' times alone. Unlike adding a file to it, that sets
        // its change time without its modification time.
        let stayed = |file: Metadata| {
            is_early(&file)
                || (file.is_dir() && file.modified().ok() == Some(Stamp::of(&file).changed()))
        };
        let mut steps = name.ancestors().filter(|step| *step != Path::new(""));
        self.metadata(name).is_ok_and(|file| is_early(&file))
            && steps.all(|step| self.dir.join(step).symlink_metadata().is_ok_and(stayed))
    }
}

/// File times lag the clock by a tick, and some file systems round them down to even seconds.
pub(super) fn safely_before(file_time: SystemTime, time: SystemTime) -> bool {
    let since_epoch = file_time.duration_since(SystemTime::UNIX_EPOCH);
    let lag = match since_epoch.unwrap_or_default().subsec_nanos() {
        0 => Duration::from_millis(2050),
        _ => Duration::from_millis(50),
    };
    time.duration_since(file_time).is_ok_and(|gap| gap > lag)
}
