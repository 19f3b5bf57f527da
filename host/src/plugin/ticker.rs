//! Advances the engine's epoch while guests run, and sleeps when none does.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Shared {
    running: AtomicUsize,
    parked: AtomicBool,
    stopped: AtomicBool,
}

pub(super) struct Ticker {
    engine: Engine,
    shared: Arc<Shared>,
    thread: OnceLock<Thread>,
    starting: Mutex<()>,
}

/// Keeps the ticker awake.
pub(super) struct Running<'a> {
    shared: &'a Shared,
    /// False while the system has no thread to spare, and the epoch stands still.
    pub(super) is_ticking: bool,
}

impl Ticker {
    pub(super) fn new(engine: Engine) -> Ticker {
        Ticker {
            engine,
            shared: Arc::default(),
            thread: OnceLock::new(),
            starting: Mutex::new(()),
        }
    }

    /// Counts a call as running, unless `most` already are.
    pub(super) fn enter(&self, most: usize) -> Option<Running<'_>> {
        let thread = self.thread.get().or_else(|| self.start());
        let others = self.shared.running.fetch_add(1, SeqCst);
        let running = Running {
            shared: &self.shared,
            is_ticking: thread.is_some(),
        };
        if let Some(thread) = thread.filter(|_| self.shared.parked.load(SeqCst)) {
            thread.unpark();
        }
        (others < most).then_some(running)
    }

    fn start(&self) -> Option<&Thread> {
        let _starting = self.starting.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(thread) = self.thread.get() {
            return Some(thread);
        }
        let (engine, state) = (self.engine.clone(), self.shared.clone());
        let tick = move || {
            while !state.stopped.load(SeqCst) {
                thread::sleep(TICK);
                engine.increment_epoch();
                state.parked.store(true, SeqCst);
                if state.running.load(SeqCst) == 0 {
                    thread::park();
                }
                state.parked.store(false, SeqCst);
            }
        };
        let spawned = thread::Builder::new()
            .name("recoup-epoch".into())
            .spawn(tick);
        let spawned = spawned.ok()?;
        Some(self.thread.get_or_init(|| spawned.thread().clone()))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.shared.running.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.get().inspect(|thread| thread.unpark());
    }
}
