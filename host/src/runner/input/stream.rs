//! An input that is a pipe or a socket. Bytes are looked at without being taken, and are taken only
//! once the job has read its copy of them. Where a pipe cannot be looked into, it is read ahead.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, poll};
use rustix::io::ioctl_fionread;

use super::recording::Recording;
use crate::runner::allowance;
use crate::sys::streams;

/// The largest pipe that an ordinary user may make.
pub(super) const LARGE_PIPE: usize = 1 << 20;

pub(super) type Shared = Arc<Mutex<Stream>>;

pub(super) struct Stream {
    pub(super) origin: File,
    is_socket: bool,
    /// The window has already left the origin.
    reads_ahead: bool,
    recording: Recording,
    /// All that has been seen. None once that has outgrown its allowance.
    record: Option<File>,
    /// How much has been taken from the origin.
    pub(super) taken: u64,
    /// What has been seen, and is still there.
    pub(super) window: Vec<u8>,
    /// Nothing will follow the window.
    pub(super) has_ended: bool,
}

pub(super) fn lock(stream: &Shared) -> MutexGuard<'_, Stream> {
    stream.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stream {
    pub(super) fn record(origin: File, recording: Recording) -> io::Result<Shared> {
        let (is_socket, record) = (
            origin.metadata()?.file_type().is_socket(),
            Some(recording.begin()?),
        );
        let mut stream = Stream {
            origin,
            is_socket,
            reads_ahead: !is_socket && !streams::CAN_PEEK_PIPES,
            recording,
            record,
            taken: 0,
            window: Vec::new(),
            has_ended: false,
        };
        stream.look()?;
        Ok(Arc::new(stream.into()))
    }

    pub(super) fn seen(&self) -> u64 {
        self.taken + self.window.len() as u64
    }

    pub(super) fn can_replay(&self) -> bool {
        self.record.is_some() || self.taken == 0
    }

    /// Adds what has arrived to the window and the record.
    pub(super) fn look(&mut self) -> io::Result<()> {
        if self.has_ended {
            return Ok(());
        }
        // Asked first: once the writers have gone, what is there is all that there will be.
        let mut writers = [PollFd::new(&self.origin, streams::WRITERS_GONE)];
        let are_gone = poll(&mut writers, Some(&Default::default())) == Ok(1);
        let (known, waiting) = (
            self.window.len(),
            ioctl_fionread(&self.origin).unwrap_or(0) as usize,
        );
        let waiting = waiting + if self.reads_ahead { known } else { 0 };
        if waiting > known {
            self.peek(waiting)?;
            let (new, len) = (
                self.window.get(known..).unwrap_or_default(),
                self.taken + known as u64,
            );
            let add = |mut file: &File| {
                allowance::has_room(file, len, new.len()) && file.write_all(new).is_ok()
            };
            if let Some(full) = self.record.take_if(|file| !add(file)) {
                self.recording.abandon(&full);
            }
        }
        self.has_ended = are_gone && self.window.len() >= waiting;
        if self.has_ended && self.record.is_some() {
            // If it has gone, that is for a resume to report. This process has it open.
            _ = self.recording.complete();
        }
        Ok(())
    }

    fn peek(&mut self, len: usize) -> io::Result<()> {
        if self.reads_ahead {
            let more = len.min(LARGE_PIPE).saturating_sub(self.window.len());
            return (&self.origin)
                .take(more as u64)
                .read_to_end(&mut self.window)
                .map(drop);
        }
        self.window.clear();
        match self.is_socket {
            true => streams::peek_socket(&self.origin, len, &mut self.window),
            false => streams::peek_pipe(&self.origin, len, &mut self.window),
        }
    }

    /// Takes from the origin all that comes before `position`.
    pub(super) fn take_up_to(&mut self, position: u64) -> io::Result<()> {
        let len = position.saturating_sub(self.taken) as usize;
        if len == 0 {
            return Ok(());
        }
        if !self.reads_ahead {
            // Another reader may have been there first, and reading must not block.
            let there = len.min(ioctl_fionread(&self.origin)? as usize);
            (&self.origin).read_exact(&mut self.window[..there])?;
        }
        self.window.drain(..len);
        self.taken = position;
        Ok(())
    }

    /// Some of the bytes from `position` on, using `buffer` for those that have been taken.
    pub(super) fn bytes_at<'a>(
        &'a self,
        position: u64,
        buffer: &'a mut Vec<u8>,
    ) -> io::Result<&'a [u8]> {
        if let Some(offset) = position.checked_sub(self.taken) {
            return Ok(self.window.get(offset as usize..).unwrap_or_default());
        }
        buffer.resize((self.taken - position).min(64 << 10) as usize, 0);
        let record = self
            .record
            .as_ref()
            .ok_or_else(|| io::Error::other("it was too large to keep"))?;
        record.read_exact_at(buffer, position).map(|()| &buffer[..])
    }

    /// Gives a writer that is held up by a full pipe room to finish, for as long as it keeps writing.
    pub(super) fn record_rest(&mut self) {
        streams::enlarge_pipe(&self.origin, LARGE_PIPE);
        let (started, mut grew) = (Instant::now(), Instant::now());
        loop {
            let seen = self.seen();
            if self.look().is_err() || self.has_ended {
                return;
            }
            if self.seen() > seen {
                grew = Instant::now();
            }
            let patience = Duration::from_millis(if seen == 0 { 20 } else { 250 });
            if grew.elapsed() > patience || started.elapsed() > Duration::from_secs(2) {
                return;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
