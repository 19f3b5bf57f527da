//! Compiled components on disk. An entry is native code, so only a directory that nobody else can
//! write is used, and a damaged entry is compiled again.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{dirs, files};

const MAX_MIB: u64 = 512;

pub(super) struct Cache {
    dir: PathBuf,
    /// Tells apart the code of different wasmtime versions, settings and processors.
    flavour: u64,
}

impl Cache {
    pub(super) fn open(root: &Path, engine: &Engine) -> io::Result<Cache> {
        let dir = root.join("compiled");
        dirs::create_private(&dir)?;
        is_private(&dir.symlink_metadata()?)?;
        let mut flavour = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut flavour);
        Ok(Cache {
            dir,
            flavour: flavour.finish(),
        })
    }

    pub(super) fn get(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let path = self.path(digest);
        is_private(&path.symlink_metadata().ok()?).ok()?;
        let entry = files::read(&path, MAX_MIB).ok()?;
        let (code, sum) = entry.split_last_chunk::<32>()?;
        if checksum(digest, code) != *sum {
            return None;
        }
        // SAFETY: only this user can have written the entry, and its checksum shows that it is what
        // wasmtime compiled for this digest.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    pub(super) fn put(&self, digest: &str, code: &[u8]) -> io::Result<()> {
        files::write_at_once(&self.path(digest), &[code, &checksum(digest, code)], 0o600)?;
        self.drop_oldest()
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.dir.join(format!("{digest}-{:016x}", self.flavour))
    }

    fn drop_oldest(&self) -> io::Result<()> {
        let mut entries: Vec<(SystemTime, u64, PathBuf)> = fs::read_dir(&self.dir)?
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let file = entry.metadata().ok()?;
                Some((file.accessed().ok()?, file.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > MAX_MIB << 20 {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn checksum(digest: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new_with_prefix(digest)
        .chain_update(code)
        .finalize()
        .into()
}

fn is_private(file: &fs::Metadata) -> io::Result<()> {
    if file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("other users can write to it"))
    }
}
