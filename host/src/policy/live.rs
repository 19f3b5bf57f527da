//! Follows edits to the configuration and its plugins.
//!
//! Files are checked when a policy is asked for, not watched. That costs an idle job nothing, makes
//! the very next decision see an edit, and needs no special case for renames, symlinks or NFS.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::load::{Loader, Seen};
use super::{ConfigError, Policy, Source};
use crate::files::Stamp;
use crate::plugin::Sandbox;

/// File times have the grain of a kernel tick, so a file younger than this could change again
/// without changing its stamp.
const SETTLE: Duration = Duration::from_millis(11);

/// How long an empty file is taken to be in the middle of a save.
const EMPTY: Duration = Duration::from_secs(10);

/// The same for a file that looks cut short, which a finished edit can too.
const CUT_SHORT: Duration = Duration::from_secs(2);

/// How often such a file is read again.
const RECHECK: Duration = Duration::from_millis(50);

/// How long other callers wait for a reload before they go on with the policy that they have.
const PATIENCE: Duration = Duration::from_millis(250);

/// How the edits so far have gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reloads {
    /// Edits that took effect.
    pub accepted: u64,
    /// Edits that left the last good policy in place.
    pub refused: u64,
    /// What is wrong with the files as they are now.
    pub error: Option<ConfigError>,
}

#[derive(Clone, Debug)]
struct State {
    policy: Arc<Policy>,
    source: Source,
    seen: Seen,
    /// Whether `seen` can be trusted to show the next change.
    settled: bool,
    reloads: Reloads,
}

#[derive(Debug)]
pub(crate) struct Live {
    state: ArcSwap<State>,
    started: Instant,
    /// Microseconds from `started` until which the files count as checked.
    checked_until: AtomicU64,
    reloading_since: Mutex<Option<Instant>>,
    reloaded: Condvar,
}

impl Live {
    pub(crate) fn load(source: &Source, sandbox: &Arc<Sandbox>) -> Result<Live, ConfigError> {
        let started = Instant::now();
        let mut loader = Loader::new(sandbox);
        let policy = loader.load(source)?;
        let state = State {
            source: source.settle_on(policy.file(), policy.start.as_ref()),
            policy: Arc::new(policy),
            settled: youngest(&loader.seen) > SETTLE + started.elapsed(),
            seen: loader.seen,
            reloads: Reloads::default(),
        };
        Ok(Live {
            state: ArcSwap::from_pointee(state),
            started,
            checked_until: AtomicU64::new(0),
            reloading_since: Mutex::default(),
            reloaded: Condvar::new(),
        })
    }

    pub(crate) fn reloads(&self) -> Reloads {
        self.state.load().reloads.clone()
    }

    /// The policy, unless the files have changed and it has to be loaded again.
    pub(crate) fn if_current(&self) -> Option<Arc<Policy>> {
        let state = self.state.load();
        if state.seen.is_empty() {
            return Some(state.policy.clone());
        }
        let now = self.started.elapsed();
        if now.as_micros() as u64 >= self.checked_until.load(Relaxed) {
            if !state.settled || look_again(&state.seen) != state.seen {
                return None;
            }
            // However many plugins there are, checking takes a twentieth of the time at most.
            let rest = (self.started.elapsed() - now) * 20;
            self.rest_until(now + rest.clamp(Duration::from_micros(200), SETTLE));
        }
        Some(state.policy.clone())
    }

    /// The policy as the files are now, or the last good one. May compile plugins.
    pub(crate) fn current(&self) -> Arc<Policy> {
        if let Some(policy) = self.if_current() {
            return policy;
        }
        let lock = || {
            self.reloading_since
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let mut since = lock();
        if let Some(start) = *since {
            let left = PATIENCE.saturating_sub(start.elapsed());
            drop(
                self.reloaded
                    .wait_timeout_while(since, left, |since| *since == Some(start)),
            );
        } else {
            *since = Some(Instant::now());
            drop(since);
            self.reload();
            *lock() = None;
            self.reloaded.notify_all();
        }
        self.state.load().policy.clone()
    }

    fn rest_until(&self, time: Duration) {
        self.checked_until.store(time.as_micros() as u64, Relaxed);
    }

    fn reload(&self) {
        let old = self.state.load_full();
        let mut seen = old.seen.clone();
        // A few rounds let a burst of writes end. After that the next caller tries again.
        for _ in 0..8 {
            seen = look_again(&seen);
            std::thread::sleep(SETTLE.saturating_sub(youngest(&seen)));
            let began = Instant::now();
            let mut loader = Loader::new(old.policy.sandbox());
            let result = loader.load(&old.source);
            seen = loader.seen;
            let is_cut = |new: &Policy| {
                looks_cut_short(&old.policy.text, &new.text)
                    && new
                        .file()
                        .and_then(Stamp::at)
                        .is_some_and(|file| file.age() < CUT_SHORT)
            };
            if is_emptied(&seen) || result.as_ref().is_ok_and(is_cut) {
                return self.rest_until(self.started.elapsed() + RECHECK);
            }
            let undisturbed =
                look_again(&seen) == seen && youngest(&seen) >= SETTLE + began.elapsed();
            if undisturbed {
                return self.state.store(Arc::new(old.after(result, seen)));
            }
        }
    }
}

impl State {
    fn after(&self, result: Result<Policy, ConfigError>, seen: Seen) -> State {
        let mut next = State {
            seen,
            settled: true,
            ..self.clone()
        };
        next.reloads.error = result.as_ref().err().cloned();
        match result {
            Ok(policy)
                if policy.digest == self.policy.digest && policy.file == self.policy.file => {}
            Ok(policy) => {
                tracing::info!("the policy was reloaded");
                policy
                    .warnings()
                    .iter()
                    .for_each(|warning| tracing::warn!("{warning}"));
                if let Some(notice) = policy
                    .notices()
                    .find(|&new| self.policy.notices().all(|old| old != new))
                {
                    tracing::warn!("{notice}");
                }
                next.source = self.source.settle_on(policy.file(), policy.start.as_ref());
                next.policy = Arc::new(policy);
                next.reloads.accepted += 1;
            }
            Err(error) => {
                tracing::warn!("keeping the last good policy: {error}");
                next.reloads.refused += 1;
            }
        }
        next
    }
}

fn look_again(seen: &Seen) -> Seen {
    seen.iter()
        .map(|(path, _)| (path.clone(), Stamp::at(path)))
        .collect()
}

fn youngest(seen: &Seen) -> Duration {
    let ages = seen
        .iter()
        .filter_map(|(_, stamp)| Some(stamp.as_ref()?.age()));
    ages.min().unwrap_or(Duration::MAX)
}

fn is_emptied(seen: &Seen) -> bool {
    seen.iter().any(|(path, stamp)| {
        stamp.is_some_and(|stamp| stamp.age() < EMPTY)
            && path.metadata().is_ok_and(|file| file.len() == 0)
    })
}

/// The first half of a TOML file is often valid, so parsing cannot tell that a copy is under way.
fn looks_cut_short(old: &str, new: &str) -> bool {
    let is_a_beginning = new.len() < old.len() && old.starts_with(new);
    is_a_beginning || old.ends_with('\n') && !new.ends_with('\n')
}
