//! Watched files: being touched is activity, and new content is progress.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use crate::files::{self, Stamp};
use crate::globs::Globs;
use crate::runner::output;
use crate::sys::FileId;

/// A larger file is known by its size alone, as are all once a sample has read the second figure.
const MOST_READ: (u64, u64) = (1 << 20, 16 << 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::runner) enum Change {
    None,
    Touched,
    Content,
}

pub(in crate::runner) struct Files {
    dir: PathBuf,
    globs: Globs,
    /// recoup's own writing is not the job's, even where a pattern covers it.
    own_streams: [Option<FileId>; 2],
    /// By the hash of each name: its stamp, its size and the hash of its content.
    known: HashMap<u64, (Stamp, u64, Option<u64>)>,
}

impl Files {
    pub(in crate::runner) fn new(dir: &Path, globs: Globs) -> Option<Files> {
        if globs.is_empty() {
            return None;
        }
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let mut files = Files {
            dir,
            globs,
            own_streams: output::own_streams(),
            known: HashMap::new(),
        };
        files.sample();
        Some(files)
    }

    /// The greatest change since the last call.
    pub(in crate::runner) fn sample(&mut self) -> Change {
        let (hasher, mut left) = (BuildHasherDefault::<DefaultHasher>::default(), MOST_READ.1);
        let (mut earlier, mut change) = (std::mem::take(&mut self.known), Change::None);
        for path in self.globs.find(&self.dir).map(|name| self.dir.join(name)) {
            let Ok(file) = path.metadata() else { continue };
            let (name, stamp, size) = (hasher.hash_one(&path), Stamp::of(&file), file.len());
            if self.own_streams.contains(&Some(stamp.identity())) || self.known.contains_key(&name)
            {
                continue;
            }
            let before = earlier.remove(&name);
            let now = before
                .filter(|before| before.0 == stamp)
                .unwrap_or_else(|| {
                    let content = (size <= MOST_READ.0.min(left))
                        .then(|| files::read(&path, 1).ok())
                        .flatten();
                    left -= content.as_ref().map_or(0, |_| size);
                    let hash = content.map(|content| hasher.hash_one(content));
                    let is_same = before.is_some_and(|(_, was, hashed)| {
                        was == size && hashed.zip(hash).is_none_or(|(a, b)| a == b)
                    });
                    change = change.max(if is_same {
                        Change::Touched
                    } else {
                        Change::Content
                    });
                    (stamp, size, hash)
                });
            self.known.insert(name, now);
        }
        // A queue of files is worked off by deleting them.
        if earlier.is_empty() {
            change
        } else {
            Change::Content
        }
    }
}
