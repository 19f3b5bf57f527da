//! Copies the streams among the inputs into one attempt's pipes, and sees how much of each it reads.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use tokio::sync::oneshot;

use super::stream::{self, LARGE_PIPE, Stream};
use crate::sys::{FileId, Orders, streams};

/// The kernel does not say when a pipe has been emptied, so that is looked for, less often the longer
/// nothing has been read.
const LOOKS: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(100));

pub(super) struct Feed {
    stream: stream::Shared,
    /// The job's end, to see what it has left.
    reader: PipeReader,
    /// None once the job has been given everything.
    writer: Option<PipeWriter>,
    written: u64,
    buffer: Vec<u8>,
}

/// The feeds of one attempt.
#[derive(Default)]
pub(in crate::runner) struct Feeds {
    idle: Vec<Feed>,
    /// The thread, and the pipe that is closed to stop it.
    running: Option<(PipeWriter, JoinHandle<Vec<Feed>>)>,
    failed: Option<oneshot::Receiver<io::Error>>,
    pub(in crate::runner) pipes: Vec<FileId>,
}

impl Feed {
    /// Also gives the job's end, which already holds what has come.
    pub(super) fn new(stream: stream::Shared) -> io::Result<(Feed, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&writer, true)?;
        let end = reader.try_clone()?;
        let mut feed = Feed {
            stream,
            reader,
            writer: Some(writer),
            written: 0,
            buffer: Vec::new(),
        };
        feed.advance(None).map(|_| (feed, end))
    }

    /// Does all that can be done without waiting, and says whether that was anything.
    fn advance(&mut self, keeper: Option<&Orders>) -> io::Result<bool> {
        let shared = self.stream.clone();
        let mut stream = stream::lock(&shared);
        let before = (stream.taken, self.written);
        self.settle(&mut stream)?;
        stream.look()?;
        while let Some(writer) = &self.writer
            && self.written < stream.seen()
        {
            match rustix::io::write(writer, stream.bytes_at(self.written, &mut self.buffer)?) {
                Ok(len) => self.written += len as u64,
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(writer) = self
            .writer
            .take_if(|_| stream.has_ended && self.written >= stream.seen())
        {
            keeper.inspect(|keeper| keeper.close(writer.as_raw_fd()));
        }
        if before.0 < LARGE_PIPE as u64 && stream.taken >= LARGE_PIPE as u64 {
            streams::enlarge_pipe(&stream.origin, LARGE_PIPE);
            streams::enlarge_pipe(&self.reader, LARGE_PIPE);
        }
        Ok(before != (stream.taken, self.written))
    }

    fn settle(&self, stream: &mut Stream) -> io::Result<()> {
        stream.take_up_to(self.written.saturating_sub(ioctl_fionread(&self.reader)?))
    }
}

impl Feeds {
    /// Gives the descriptor that the keeper must hold open, if the input has more to come.
    pub(super) fn add(&mut self, feed: Feed) -> Option<RawFd> {
        self.pipes.extend(crate::sys::file_id(&feed.reader));
        let writer = feed.writer.as_ref().map(AsRawFd::as_raw_fd);
        self.idle.push(feed);
        writer
    }

    pub(in crate::runner) fn start(&mut self, keeper: Orders) -> io::Result<()> {
        if self.idle.iter().all(|feed| feed.writer.is_none()) {
            return Ok(());
        }
        let ((stopped, stop), (fail, failed)) = (io::pipe()?, oneshot::channel());
        let mut feeds = std::mem::take(&mut self.idle);
        let work = move || {
            // The pipes stay open after a failure, until the job is stopped: an early end would be a lie.
            _ = keep_feeding(&mut feeds, &stopped, &keeper).map_err(|error| fail.send(error));
            feeds
        };
        (self.running, self.failed) = (
            Some((stop, std::thread::Builder::new().spawn(work)?)),
            Some(failed),
        );
        Ok(())
    }

    /// Ends if an input can no longer be passed on. Cancel-safe.
    pub(in crate::runner) async fn failure(&mut self) -> io::Error {
        let failed = match &mut self.failed {
            Some(failed) => failed.await.ok(),
            None => None,
        };
        self.failed = None;
        match failed {
            Some(error) => error,
            None => std::future::pending().await,
        }
    }

    /// Takes from each origin as much as the job has read.
    pub(in crate::runner) fn stop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            self.idle = thread.join().unwrap_or_default();
        }
        for feed in self.idle.drain(..) {
            _ = feed.settle(&mut stream::lock(&feed.stream));
        }
    }
}

impl Drop for Feeds {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_feeding(feeds: &mut [Feed], stopped: &PipeReader, keeper: &Orders) -> io::Result<()> {
    let mut moved = Instant::now();
    loop {
        for feed in feeds.iter_mut() {
            if feed.advance(Some(keeper))? {
                moved = Instant::now();
            }
        }
        let open = feeds
            .iter()
            .filter_map(|feed| Some((feed, feed.writer.as_ref()?, stream::lock(&feed.stream))));
        let open: Vec<_> = open.collect();
        let (mut ready, mut pause) = (vec![PollFd::new(stopped, PollFlags::IN)], None);
        for (feed, writer, stream) in &open {
            if feed.written < stream.seen() {
                ready.push(PollFd::new(writer, PollFlags::OUT));
            } else if stream.window.is_empty() {
                ready.push(PollFd::new(
                    &stream.origin,
                    PollFlags::IN | streams::WRITERS_GONE,
                ));
            }
            if !stream.window.is_empty() {
                pause = (moved.elapsed() / 8)
                    .clamp(LOOKS.0, LOOKS.1)
                    .try_into()
                    .ok();
            }
        }
        match poll(&mut ready, pause.as_ref()) {
            Ok(_) | Err(Errno::INTR) if ready[0].revents().is_empty() => {}
            Ok(_) | Err(Errno::INTR) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}
