//! What is left of a tree whose supervisor or keeper has died.

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use super::process::Process;
use super::slot::{Note, Slot};
use super::{IS_PORTABLE, locks, processes};
use crate::types::Liveness;

/// How long processes get to go after SIGKILL. One in uninterruptible I/O may never.
pub(super) const AFTER_KILL: Duration = Duration::from_secs(10);

/// A child that has just been forked shares its parent's locks for a moment, a keeper may exit
/// in the middle of a survey, and on a busy machine a killed process is slow to close its files.
const DOUBT_LASTS: Duration = Duration::from_secs(2);

impl Slot {
    /// Whether anything that was started in it may still be running.
    pub(crate) fn liveness(&self) -> Liveness {
        self.survey().0
    }

    /// Sends TERM and CONT to what is left, and KILL to all that is there after `grace`.
    pub(crate) async fn clear(&self, grace: Duration) -> Liveness {
        let started = Instant::now();
        let mut last_certain = started;
        // A keeper that has begun needs no help: a second TERM would cut a handler short.
        let mut is_told = self.stop_began().is_some();
        loop {
            let (liveness, survivors) = self.survey();
            let (since, patience) = match liveness {
                Liveness::Dead => (started, Duration::ZERO),
                Liveness::Unknown => (last_certain, DOUBT_LASTS),
                Liveness::Alive => {
                    last_certain = Instant::now();
                    (started, grace.saturating_add(AFTER_KILL))
                }
            };
            if since.elapsed() >= patience {
                return liveness;
            }
            let signals: &[Signal] = match std::mem::replace(&mut is_told, true) {
                false => {
                    self.note_stop();
                    &[Signal::TERM, Signal::CONT]
                }
                true if started.elapsed() >= grace => &[Signal::KILL],
                true => &[],
            };
            survivors.iter().for_each(|process| process.signal(signals));
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// The processes that are certainly the job's: the keeper's descendants, those that carry the
    /// mark or the lock, and theirs. Sharing the job's session id only raises a doubt, since the id
    /// may have been given out again.
    fn survey(&self) -> (Liveness, Vec<Process>) {
        if !self.path.exists() || self.note(Note::AllDead).is_some() {
            return (Liveness::Dead, Vec::new());
        }
        let holder = || locks::record_lock_holder(&self.path);
        // Asking twice shows that the id had not changed hands when it was looked up.
        let keeper = holder()
            .and_then(Process::find)
            .filter(|keeper| holder() == Some(keeper.pid));
        let is_keeper = |process: &Process| keeper.is_some_and(|keeper| process.is(&keeper));
        let (is_traced, is_locked) = (self.traces(), locks::is_locked(&self.path));
        let has_orphans = keeper.is_none() || IS_PORTABLE;
        let is_root = |process: &Process| is_keeper(process) || has_orphans && is_traced(process);
        let (since, mut survivors) = (self.note(Note::Started).unwrap_or(0), Vec::new());
        processes::each_in_families(since, is_root, |process| survivors.push(process));
        if !survivors.is_empty() {
            keeper.inspect(|keeper| keeper.signal(&[Signal::CONT]));
            survivors.retain(|process| !is_keeper(process));
            return (Liveness::Alive, survivors);
        }
        let mut in_doubt = is_locked;
        if let Some(session) = self.note(Note::Session).filter(|_| self.is_of_this_boot()) {
            processes::each_in_families(
                since,
                |process| process.session as u64 == session,
                |_| in_doubt = true,
            );
        }
        match (holder(), in_doubt) {
            // It cannot be seen from here, but it is stopping the tree.
            (Some(_), _) => (Liveness::Alive, survivors),
            (None, true) => (Liveness::Unknown, survivors),
            (None, false) => (Liveness::Dead, survivors),
        }
    }
}
