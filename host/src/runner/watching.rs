//! A running attempt under the watchdog: gathering its signs of life until it ends.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::activity::{Busy, Files};
use super::notify::Listener;
use super::process::{self, Process};
use super::supervisor::Supervisor;
use crate::policy::WatchdogSettings;
use crate::store::Event;
use crate::types::millis;
use crate::watchdog::pulse::Pulse;
use crate::watchdog::watch::{Step, Watch};
use crate::watchdog::{Abort, Clock, Subject, TurnLimits};

/// How the watching of an attempt ended.
pub(super) enum Ending {
    Exited(i32),
    Aborted(Abort),
    Cancelled(i32),
    KeeperKilled,
    Broken(&'static str, io::Error),
}

/// A running attempt and all its signs of life.
pub(super) struct Watched<'s, 'a> {
    pub(super) run: &'s mut Supervisor<'a>,
    pub(super) process: Process,
    pub(super) listener: Listener,
    pub(super) files: Files,
    pub(super) busy: Busy,
    pub(super) pulse: Arc<Pulse>,
    pub(super) clock: Clock,
    pub(super) limits: TurnLimits,
}

impl Watched<'_, '_> {
    pub(super) async fn until_it_ends(&mut self, poll: Duration) -> Ending {
        let mut watch = Watch::new(self.limits, Duration::ZERO);
        // Sampled activity is stamped when it is seen, so a coarse poll would stretch a short timeout.
        let poll = self
            .limits
            .stall
            .map_or(poll, |stall| poll.min(stall / 4))
            .max(WatchdogSettings::MIN_POLL);
        // An agent names its conversation at the start, and a crash must not lose the name.
        let mut early = self
            .run
            .agent
            .is_some()
            .then_some(Duration::from_millis(100));
        let mut look_at = watch.next(Duration::ZERO, self.clock.now());
        loop {
            early = early
                .filter(|_| self.run.progress.conversation.is_none())
                .map(|pause| poll.min(pause * 3 / 2));
            let sample_at = early
                .or(self.limits.stall.map(|_| poll))
                .map(|pause| self.clock.awake() + pause);
            let wake_at = look_at
                .into_iter()
                .chain(sample_at)
                .min()
                .unwrap_or(Duration::MAX);
            if let Some(ending) = self.wait(wake_at).await {
                return ending;
            }
            self.drain();
            let now = self.clock.now();
            self.weigh_cpu(now.awake);
            look_at = match watch.step(&self.pulse.clone(), now, self) {
                Step::Aborted(abort) => return Ending::Aborted(abort),
                Step::LookAt(time) => Some(time),
                Step::Done => None,
            };
        }
    }

    async fn wait(&mut self, until: Duration) -> Option<Ending> {
        loop {
            tokio::select! {
                biased;
                status = self.process.tree.leader() => {
                    return Some(status.map_or(Ending::KeeperKilled, |status| Ending::Exited(process::exit_code(status))));
                }
                signal = process::signalled(&mut self.run.cancel) => return Some(Ending::Cancelled(signal)),
                error = self.process.output.failure() => return Some(Ending::Broken("keep the job's output", error)),
                error = self.run.stdin.failure() => return Some(Ending::Broken("record stdin", error)),
                () = self.clock.sleep_until(until) => return None,
                () = self.listener.ready() => {
                    self.take_beats();
                    if self.clock.awake() >= until {
                        return None;
                    }
                }
            }
        }
    }

    fn take_beats(&self) {
        if let Some(wait) = self.listener.take() {
            self.pulse.beat(self.clock.awake() + wait);
        }
    }

    fn weigh_cpu(&mut self, now: Duration) {
        let (Some(stall), Some(generation)) = (self.limits.stall, self.pulse.sample()) else {
            return;
        };
        self.busy.sample(now, self.process.tree.cpu(), stall);
        let last_activity = generation.last_activity();
        if now.saturating_sub(last_activity) >= stall && self.busy.grant(last_activity, now) {
            self.pulse.beat(now);
        }
    }

    /// Lets the agent's profile learn the conversation's id.
    pub(super) fn observe(&mut self) {
        let Some(agent) = &mut self.run.observer else {
            return;
        };
        if agent.conversation() != self.run.progress.conversation.as_deref() {
            self.run.progress.conversation = agent.conversation().map(str::to_owned);
            // The next decision writes it again, and reports a disk that is still full.
            _ = self.run.note(&[]);
        }
    }
}

impl Subject for Watched<'_, '_> {
    fn warn(&mut self, idle: Duration) {
        // Nothing is printed yet: through a `tee` into a watched log, that would look like progress.
        // A warning claims nothing, so failing to record it must not end a job that may be working.
        _ = self.run.note(&[Event::StallWarning {
            idle_ms: millis::of(idle),
        }]);
    }

    fn drain(&mut self) {
        self.take_beats();
        self.observe();
        let transcript = self
            .run
            .observer
            .as_mut()
            .is_some_and(|observer| observer.poll(self.clock.awake()).activity);
        if self.process.output.drain() | self.files.changed() | transcript {
            self.pulse.beat(self.clock.awake());
        }
    }

    /// A job that has just exited by itself is judged by its exit code.
    fn interrupt(&mut self, _: Abort) -> bool {
        !self.process.tree.has_exited()
    }
}
