//! Reading a log, which may still be growing.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::format::{self, Origin};
use crate::store::database::Store;

/// The log of one attempt. Its text is redacted, but not yet safe for a terminal.
#[derive(Debug)]
pub struct LogReader {
    parts: [PathBuf; 2],
    /// The part that is being read, and its inode.
    open: Option<(BufReader<File>, u64)>,
    line: Vec<u8>,
}

impl Store {
    /// The log of an attempt of the run with this id. It is empty until the attempt prints something.
    pub fn log(&self, run: &str, attempt: u32) -> LogReader {
        LogReader {
            parts: format::parts(self.dir(), run, attempt),
            open: None,
            line: Vec::new(),
        }
    }
}

fn open(path: &Path) -> io::Result<Option<(BufReader<File>, u64)>> {
    match crate::files::open_regular(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => {
            let file = opened?;
            let inode = file.metadata()?.ino();
            Ok(Some((BufReader::new(file), inode)))
        }
    }
}

impl LogReader {
    /// Gives `take` each whole line that has been written since the last call.
    pub fn read(&mut self, mut take: impl FnMut(Origin, &str) -> io::Result<()>) -> io::Result<()> {
        // The latest first: if it is moved in between, it is then found twice and not missed.
        let (latest, earlier) = (open(&self.parts[1])?, open(&self.parts[0])?);
        let mut parts: Vec<_> = earlier.into_iter().chain(latest).collect();
        parts.dedup_by_key(|part| part.1);
        let current = self.open.as_ref().map(|part| part.1);
        let known = parts.iter().position(|part| Some(part.1) == current);
        self.read_on(&mut take)?;
        for (place, part) in parts
            .into_iter()
            .enumerate()
            .skip(known.map_or(0, |known| known + 1))
        {
            let mut part = part;
            // Each part but the first of a log begins with a line of its own, for when it stands alone.
            if part.0.fill_buf()?.starts_with(&[Origin::Gap as u8]) && place > 0 {
                part.0.skip_until(b'\n')?;
            }
            self.open = Some(part);
            self.line.clear();
            self.read_on(&mut take)?;
        }
        Ok(())
    }

    fn read_on(&mut self, take: &mut impl FnMut(Origin, &str) -> io::Result<()>) -> io::Result<()> {
        while let Some((file, _)) = &mut self.open
            && file.read_until(b'\n', &mut self.line)? > 0
        {
            if let [letter, text @ .., b'\n'] = &self.line[..]
                && let Some(origin) = Origin::of(*letter)
            {
                take(origin, &String::from_utf8_lossy(text))?;
            }
            if self.line.ends_with(b"\n") {
                self.line.clear();
            }
        }
        Ok(())
    }
}
