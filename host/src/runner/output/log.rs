//! Takes an attempt's output and steps to its log. Redaction is slow and a disk can be, so they have
//! a thread of their own, and what comes faster than that can follow is left out.

use std::collections::VecDeque;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::lines::Lines;
use crate::agent::Step;
use crate::plugin::Sandbox;
use crate::store::{LogWriter, Origin};

/// How long output gathers before it is written.
const PERIOD: Duration = Duration::from_millis(200);

/// How much of it is kept whole in that time.
const BURST: usize = 1 << 20;

/// How much is kept of the end of each stream beyond that.
const TAIL: usize = 48 << 10;

/// The log of a running attempt.
pub(in crate::runner) struct Log(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    gathered: Gathered,
    /// What is left of the burst. A flood gets none until it has eased.
    room: usize,
    /// Waits for the first output.
    scribe: Option<Scribe>,
    /// Wakes the thread, and ends it by being dropped.
    wake: Option<mpsc::Sender<()>>,
    done: Option<oneshot::Receiver<()>>,
}

#[derive(Default)]
struct Gathered {
    chunks: Vec<(usize, Vec<u8>)>,
    /// What came of each stream once there was no room: its end, and its length.
    overflow: [(VecDeque<u8>, usize); 2],
    is_any: bool,
}

struct Scribe {
    writer: LogWriter,
    sandbox: Arc<Sandbox>,
    /// Stdout, stderr and the steps.
    streams: [Lines; 3],
}

fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Log {
    /// With no writer, nothing is kept. `sandbox` has the run's redactor.
    pub(in crate::runner) fn new(writer: Option<LogWriter>, sandbox: &Arc<Sandbox>) -> Log {
        let scribe = writer.map(|writer| Scribe {
            writer,
            sandbox: sandbox.clone(),
            streams: [Origin::Stdout, Origin::Stderr, Origin::Step].map(Lines::new),
        });
        Log(Arc::new(Mutex::new(Queue {
            scribe,
            room: BURST,
            ..Queue::default()
        })))
    }

    /// Stream 0 is stdout, and 1 is stderr.
    pub(in crate::runner) fn output(&self, stream: usize, chunk: &[u8]) {
        let Some(mut queue) = self.open() else { return };
        let (kept, rest) = chunk.split_at(chunk.len().min(queue.room));
        queue.room -= kept.len();
        let Gathered {
            chunks, overflow, ..
        } = &mut queue.gathered;
        match chunks.last_mut() {
            _ if kept.is_empty() => {}
            Some((last, bytes)) if *last == stream => bytes.extend_from_slice(kept),
            _ => chunks.push((stream, kept.to_vec())),
        }
        let ((tail, len), end) = (
            &mut overflow[stream],
            &rest[rest.len().saturating_sub(TAIL)..],
        );
        tail.drain(..(tail.len() + end.len()).saturating_sub(TAIL));
        tail.extend(end);
        *len += rest.len();
    }

    pub(in crate::runner) fn steps(&self, steps: &[Step]) {
        for Step { kind, text, .. } in steps {
            // The bound matters only while the disk is stuck.
            if let Some(mut queue) = self
                .open()
                .filter(|queue| queue.gathered.chunks.len() < 1 << 16)
            {
                let line = format!("{:.0} {kind} {text}\n", Timestamp::now());
                queue.gathered.chunks.push((2, line.into_bytes()));
            }
        }
    }

    /// The queue, if a thread will come for what is put in it.
    fn open(&self) -> Option<MutexGuard<'_, Queue>> {
        let mut queue = lock(&self.0);
        if let Some(scribe) = queue.scribe.take() {
            let ((wake, woken), (finished, done)) = (mpsc::channel(), oneshot::channel());
            let shared = self.0.clone();
            let work = move || {
                scribe.run(&shared, &woken);
                _ = finished.send(());
            };
            std::thread::Builder::new().spawn(work).ok()?;
            (queue.wake, queue.done) = (Some(wake), Some(done));
        }
        let is_first = !std::mem::replace(&mut queue.gathered.is_any, true);
        let wake = queue.wake.as_ref()?;
        if is_first {
            _ = wake.send(());
        }
        Some(queue)
    }

    /// Writes what is left. Nothing is kept after this.
    pub(in crate::runner) async fn finish(&self) {
        if let Some(done) = self.close() {
            _ = tokio::time::timeout(Duration::from_secs(5), done).await;
        }
    }

    fn close(&self) -> Option<oneshot::Receiver<()>> {
        let mut queue = lock(&self.0);
        (queue.scribe, queue.wake) = (None, None);
        queue.done.take()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.close();
    }
}

impl Scribe {
    fn run(mut self, queue: &Mutex<Queue>, woken: &mpsc::Receiver<()>) {
        let mut is_last = false;
        while !is_last {
            is_last = woken.recv().is_err()
                || woken.recv_timeout(PERIOD) == Err(RecvTimeoutError::Disconnected);
            let mut queue = lock(queue);
            let gathered = std::mem::take(&mut queue.gathered);
            let is_flood = gathered.overflow.iter().any(|&(_, len)| len > BURST);
            queue.room = if is_flood { 0 } else { BURST };
            drop(queue);
            self.write(gathered, is_last);
        }
    }

    fn write(&mut self, gathered: Gathered, is_last: bool) {
        let (mut batch, redactor) = (Vec::new(), self.sandbox.redactor());
        for (stream, bytes) in &gathered.chunks {
            self.streams[*stream].push(bytes, redactor, &mut batch);
        }
        for (lines, (mut tail, len)) in self.streams.iter_mut().zip(gathered.overflow) {
            match len - tail.len() {
                0 => lines.push(tail.make_contiguous(), redactor, &mut batch),
                lost => lines.push_after_gap(lost, tail.make_contiguous(), redactor, &mut batch),
            }
        }
        if is_last {
            self.streams
                .iter_mut()
                .for_each(|lines| lines.end(redactor, &mut batch));
        }
        // A log that cannot be written is no reason to disturb the work.
        if !batch.is_empty() {
            _ = self.writer.write(&batch);
        }
    }
}
