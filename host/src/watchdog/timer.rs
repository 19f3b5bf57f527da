//! One timer for any number of turns. A beat never touches it: a turn is looked at when its oldest
//! possible deadline comes, and is then queued again if it has been active.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::pulse::Pulse;
use super::watch::{Step, Watch};
use super::{Abort, Clock, MAX_DECLARED_WAIT, Subject, TurnLimits};

/// Watches turns. Clones share one timer, a tokio task that lives only while there are turns.
#[derive(Clone)]
pub struct Watchdog(Arc<Timer>);

struct Timer {
    clock: Clock,
    queue: Mutex<Queue>,
    rescheduled: Notify,
}

#[derive(Default)]
struct Queue {
    /// By the time to look, in nanoseconds, and the turn's number.
    due: BTreeMap<(u64, u64), Entry>,
    turns: u64,
    /// When the task will next wake. None if there is no task.
    wakes_at: Option<u64>,
}

struct Entry {
    watch: Watch,
    turn: Arc<Shared>,
    subject: Box<dyn Subject + Send>,
}

#[derive(Debug)]
struct Shared {
    clock: Clock,
    pulse: Pulse,
    /// Its place in the queue. Written under the queue's lock.
    due: AtomicU64,
    abort: OnceLock<Abort>,
    announced: Notify,
}

/// A watched piece of work. Dropping it ends the watch.
pub struct Turn {
    timer: Arc<Timer>,
    number: u64,
    heartbeat: Heartbeat,
}

/// Reports a turn's progress, from any thread.
#[derive(Clone, Debug)]
pub struct Heartbeat(Arc<Shared>);

impl Watchdog {
    /// A watchdog with no turns.
    pub fn new() -> Watchdog {
        Watchdog(Arc::new(Timer {
            clock: Clock::start(),
            queue: Mutex::default(),
            rescheduled: Notify::new(),
        }))
    }

    /// Starts to watch a turn. Panics outside a tokio runtime.
    pub fn watch(&self, limits: TurnLimits) -> Turn {
        self.watch_with(limits, |_| ())
    }

    /// As [`Watchdog::watch`], for a turn that can be warned, drained and interrupted.
    pub fn watch_with<S: Subject + Send + 'static>(
        &self,
        limits: TurnLimits,
        subject: impl FnOnce(Heartbeat) -> S,
    ) -> Turn {
        let (timer, now) = (self.0.clone(), self.0.clock.now());
        let turn = Arc::new(Shared {
            clock: timer.clock,
            pulse: Pulse::new(now.awake),
            due: AtomicU64::new(0),
            abort: OnceLock::new(),
            announced: Notify::new(),
        });
        let heartbeat = Heartbeat(turn.clone());
        let subject = Box::new(subject(heartbeat.clone()));
        let watch = Watch::new(limits, now.awake);

        let mut queue = timer.queue();
        queue.turns += 1;
        let number = queue.turns;
        if let Some(time) = watch.next(now.awake, now) {
            let due = queue.insert(
                time,
                number,
                Entry {
                    watch,
                    turn,
                    subject,
                },
            );
            let wakes_at = queue.wakes_at;
            queue.wakes_at = Some(due.min(wakes_at.unwrap_or(due)));
            drop(queue);
            match wakes_at {
                None => drop(tokio::spawn(
                    Task {
                        timer: timer.clone(),
                        retired: false,
                    }
                    .run(),
                )),
                Some(later) if later > due => timer.rescheduled.notify_one(),
                Some(_) => {}
            }
        } else {
            drop(queue);
        }
        Turn {
            timer,
            number,
            heartbeat,
        }
    }
}

impl Default for Watchdog {
    fn default() -> Watchdog {
        Watchdog::new()
    }
}

impl Timer {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Subjects are called without the lock, so they may start and end turns.
    fn look(&self, number: u64, mut entry: Entry) {
        match entry
            .watch
            .step(&entry.turn.pulse, self.clock.now(), &mut *entry.subject)
        {
            Step::LookAt(time) => {
                let mut queue = self.queue();
                // Its `Turn` may have been dropped meanwhile.
                if entry.turn.due.load(Relaxed) != u64::MAX {
                    queue.insert(time, number, entry);
                }
            }
            Step::Aborted(abort) => {
                entry.turn.abort.get_or_init(|| abort);
                entry.turn.announced.notify_waiters();
            }
            Step::Done => {}
        }
    }
}

impl Queue {
    fn insert(&mut self, time: Duration, number: u64, entry: Entry) -> u64 {
        let due = time.as_nanos().min(1 << 62) as u64;
        entry.turn.due.store(due, Relaxed);
        self.due.insert((due, number), entry);
        due
    }
}

struct Task {
    timer: Arc<Timer>,
    retired: bool,
}

impl Task {
    async fn run(mut self) {
        loop {
            let now = self.timer.clock.awake().as_nanos() as u64;
            let next = {
                let mut queue = self.timer.queue();
                queue.wakes_at = queue.due.first_key_value().map(|(&(due, _), _)| due);
                match queue.wakes_at {
                    Some(due) if due <= now => Ok(queue.due.pop_first()),
                    later => Err(later),
                }
            };
            match next {
                Ok(first) => {
                    first
                        .into_iter()
                        .for_each(|((_, number), entry)| self.timer.look(number, entry));
                    tokio::task::coop::consume_budget().await;
                }
                Err(Some(due)) => tokio::select! {
                    () = self.timer.clock.sleep_until(Duration::from_nanos(due)) => {}
                    () = self.timer.rescheduled.notified() => {}
                },
                Err(None) => return self.retired = true,
            }
        }
    }
}

/// If its runtime shuts down, the next turn starts a new task.
impl Drop for Task {
    fn drop(&mut self) {
        if !self.retired {
            self.timer.queue().wakes_at = None;
        }
    }
}

impl Turn {
    /// The handle that reports this turn's progress.
    pub fn heartbeat(&self) -> &Heartbeat {
        &self.heartbeat
    }

    /// Waits for the abort, which is announced only once it is committed. Cancel-safe.
    pub async fn aborted(&self) -> Abort {
        loop {
            let announced = self.heartbeat.0.announced.notified();
            match self.abort() {
                Some(abort) => return abort,
                None => announced.await,
            }
        }
    }

    /// The abort, if it has been announced.
    pub fn abort(&self) -> Option<Abort> {
        self.heartbeat.0.abort.get().copied()
    }

    /// Ends the turn. False if it had already ended or an abort came first.
    pub fn finish(&self) -> bool {
        self.heartbeat.0.pulse.close()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.finish();
        let mut queue = self.timer.queue();
        let due = self.heartbeat.0.due.swap(u64::MAX, Relaxed);
        let entry = queue.due.remove(&(due, self.number));
        // The subject's own destructor must not run under the lock.
        drop(queue);
        drop(entry);
    }
}

impl Heartbeat {
    /// Reports progress. False if the turn has ended or its abort is already committed.
    #[inline]
    pub fn beat(&self) -> bool {
        self.0.pulse.beat(self.0.clock.awake())
    }

    /// Declares a silent wait of up to [`MAX_DECLARED_WAIT`]. The stall timeout counts from its end.
    pub fn beat_for(&self, wait: Duration) -> bool {
        self.0
            .pulse
            .beat(self.0.clock.awake() + wait.min(MAX_DECLARED_WAIT))
    }

    /// Whether the turn's abort has been committed.
    pub fn is_aborted(&self) -> bool {
        self.0.pulse.is_aborted()
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watchdog")
            .field("turns", &self.0.queue().due.len())
            .finish()
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn")
            .field("abort", &self.abort())
            .finish_non_exhaustive()
    }
}
