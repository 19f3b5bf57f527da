//! The loop of one run: wait, attempt, decide, until it ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};
use rustix::process::Signal;

use super::console::Console;
use super::job::Prepared;
use super::plan::{self, Aftermath, End, Next};
use super::stdin::Stdin;
use super::{Cancel, Job, Report, RunError, process};
use crate::agent::{Agent, Observer};
use crate::dispatcher::History;
use crate::reconcile;
use crate::store::lease::{self, Change, Lease};
use crate::store::{Event, Progress, Store, StoreError, TREES};
use crate::sys::{Liveness, Slot, Tree};
use crate::types::{Failure, millis, text};
use crate::watchdog::keep_lease;
use crate::watchdog::watch::WALL_CHECK;

/// What breaks the loop.
pub(super) enum Stop {
    End(End),
    Error(RunError),
}

impl From<End> for Stop {
    fn from(end: End) -> Stop {
        Stop::End(end)
    }
}

impl<E: Into<RunError>> From<E> for Stop {
    fn from(error: E) -> Stop {
        Stop::Error(error.into())
    }
}

pub(super) struct Start<'a> {
    pub(super) job: &'a Job,
    pub(super) prepared: Prepared,
    pub(super) store: &'a Store,
    pub(super) lease: &'a Lease,
    pub(super) progress: Progress,
    pub(super) stdin: Stdin,
    /// Runs, this one perhaps among them, whose processes may have outlived their supervisors.
    pub(super) predecessors: Vec<String>,
    pub(super) cancel: Cancel,
}

pub(super) struct Supervisor<'a> {
    pub(super) job: &'a Job,
    pub(super) prepared: Prepared,
    pub(super) store: &'a Store,
    pub(super) lease: &'a Lease,
    pub(super) progress: Progress,
    pub(super) stdin: Stdin,
    pub(super) cancel: Cancel,
    pub(super) console: Console,
    pub(super) agent: Option<Agent>,
    pub(super) observer: Option<Observer>,
    /// The stdout of the latest attempt.
    pub(super) held: Option<PathBuf>,
    /// Its end, which is journalled together with whatever follows from it.
    pub(super) ended: Option<Event>,
    /// An abort has been committed and its tree is not yet dead.
    pub(super) aborted: &'a AtomicBool,
}

impl Supervisor<'_> {
    pub(super) async fn supervise(start: Start<'_>) -> Result<Report, RunError> {
        let Start {
            job,
            prepared,
            store,
            lease,
            progress,
            stdin,
            predecessors,
            cancel,
        } = start;
        let (console, aborted) = (Console::new(job.quiet), &AtomicBool::new(false));
        let agent = prepared.profile.clone().map(|profile| {
            Agent::new(
                profile,
                job.command.clone(),
                job.dir(),
                |name| std::env::var_os(name),
                progress.conversation.clone(),
            )
        });
        let mut run = Supervisor {
            job,
            prepared,
            store,
            lease,
            progress,
            stdin,
            cancel,
            console: console.clone(),
            agent,
            observer: None,
            held: None,
            ended: None,
            aborted,
        };
        let renew = async || match lease.renew() {
            Err(fenced @ StoreError::Fenced(_)) => Err(fenced),
            // A job that is working is not stopped for this. The next decision will be.
            Err(error) => {
                console.insist(error);
                Ok(())
            }
            Ok(()) => Ok(()),
        };
        let stop = tokio::select! {
            Err(stop) = run.drive(&predecessors) => stop,
            fenced = keep_lease(lease::RENEWAL, || aborted.load(Relaxed), renew) => fenced.into(),
        };
        run.finish(stop).await
    }

    async fn drive(&mut self, predecessors: &[String]) -> Result<std::convert::Infallible, Stop> {
        self.warn_of_mistakes();
        if matches!(self.stdin, Stdin::NeverCame) {
            self.console
                .say("nothing had come on the run's stdin, so the job gets none; see --stdin");
        }
        self.stop_survivors(predecessors).await?;
        if let Some(due) = self
            .progress
            .resume_at
            .filter(|&due| due > Timestamp::now())
        {
            self.console.say(format_args!(
                "waiting until {}; `resume --now` skips this",
                text::local_time(due)
            ));
        }
        loop {
            self.wait().await?;
            if self.progress.compact {
                self.compact().await?;
                self.wait().await?;
            }
            let (failure, aftermath) = self.attempt().await?;
            self.check_cancelled()?;
            self.decide(&failure, aftermath)?;
            let released = self.release_stdout(false).await;
            self.check_cancelled()?;
            released?;
        }
    }

    async fn stop_survivors(&self, runs: &[String]) -> Result<(), End> {
        let slots = runs
            .iter()
            .flat_map(|id| TREES.map(|kind| self.slot(id, kind)));
        for slot in slots.filter(|slot| slot.lock.exists()) {
            let mut survivors = Tree::left_in(&slot);
            if survivors.probe() == Liveness::Alive {
                self.console
                    .say("stopping what an earlier attempt left running");
            }
            End::unless_dead(survivors.kill(Signal::TERM, self.job.grace).await)?;
            // So that a job that pauses every night does not search for all its earlier runs.
            _ = std::fs::remove_file(&slot.lock);
        }
        Ok(())
    }

    fn warn_of_mistakes(&self) {
        let policy = self.prepared.dispatcher.policy();
        for notice in policy.notices() {
            match notice.is_warning() {
                true => self.console.insist(notice),
                false => self.console.say(notice),
            }
        }
        policy
            .warnings()
            .iter()
            .for_each(|warning| self.console.insist(format_args!("warning: {warning}")));
        let unread = |glob: &&String| {
            let is_fixed = std::path::Path::new(glob)
                .extension()
                .is_some_and(|end| end.as_encoded_bytes().iter().all(u8::is_ascii_alphanumeric));
            is_fixed && reconcile::built_in_for(glob).is_none() && policy.reconcilers().is_empty()
        };
        for glob in self.job.artifacts.iter().filter(unread) {
            self.console.insist(format_args!(
                "warning: no built-in reconciler reads {glob}; name one under [[reconcilers]]"
            ));
        }
    }

    fn check_cancelled(&self) -> Result<(), End> {
        self.cancel
            .borrow()
            .map_or(Ok(()), |signal| Err(End::cancelled(signal)))
    }

    /// Waits by the wall clock, so that time for which the machine slept counts.
    async fn wait(&mut self) -> Result<(), End> {
        while let Some(left) = self
            .progress
            .resume_at
            .map(|due| millis::between(Timestamp::now(), due))
            && !left.is_zero()
            && self.check_cancelled().is_ok()
        {
            let slice = if self.console.countdown(Some(left)) {
                Duration::from_secs(1)
            } else {
                WALL_CHECK
            };
            tokio::select! {
                () = tokio::time::sleep(left.min(slice)) => {}
                _ = process::signalled(&mut self.cancel) => {}
            }
            self.console.countdown(None);
        }
        self.check_cancelled()?;
        match self.progress.deadline {
            Some(deadline) if deadline <= Timestamp::now() => Err(End::past_deadline()),
            _ => Ok(()),
        }
    }

    fn decide(&mut self, failure: &Failure, aftermath: Aftermath) -> Result<(), Stop> {
        let now = ZonedDateTime::now();
        let assessment = self.prepared.dispatcher.assess(failure, &now);
        let tally = self.store.tally(&self.lease.node)?;
        let elapsed = self.progress.since.map_or(Duration::ZERO, |since| {
            millis::between(since, now.timestamp())
        });
        let history = History {
            elapsed,
            ..History::new(tally.of(assessment.code()))
        };
        let record = assessment.record(assessment.decide(history), history, tally);
        let decision = &record.decision;

        self.progress.message.clone_from(&record.message);
        let next = plan::after_failure(
            self.job,
            &mut self.progress,
            decision,
            aftermath,
            Timestamp::now(),
        );
        let window = self.progress.resume_at.filter(|_| next == Next::AutoResume);
        let ended = Vec::from_iter(self.ended.take());
        let afterwards = Vec::from_iter(window.map(|resume_at| Event::AutoResume { resume_at }));
        let change = Change {
            events: &ended,
            record: Some(&record),
            afterwards: &afterwards,
            fresh_budgets: window.is_some(),
            end: None,
        };
        self.lease.commit(&self.progress, &change)?;

        let failed = format!(
            "attempt {} failed: {}",
            self.progress.attempts, decision.code
        );
        match (next, window) {
            (Next::Stop(end), _) => {
                self.console.say(failed);
                return Err(end.into());
            }
            (_, Some(due)) => self.console.say(format_args!(
                "{failed}; resuming at {}",
                text::local_time(due)
            )),
            _ => self.console.say(format_args!(
                "{failed}; waiting {}: {}",
                text::span(decision.delay),
                decision.reason
            )),
        }
        Ok(())
    }

    /// Journals `events` and saves the progress.
    pub(super) fn note(&self, events: &[Event]) -> Result<(), Stop> {
        Ok(self.lease.commit(
            &self.progress,
            &Change {
                events,
                ..Change::default()
            },
        )?)
    }

    pub(super) fn redact(&self, line: &str) -> String {
        self.prepared.sandbox().redactor().text(line).into_owned()
    }

    pub(super) fn slot(&self, run: &str, kind: &str) -> Slot {
        Slot {
            lock: self.store.run_dir(run).join(kind),
            mark: format!("{run}/{kind}"),
        }
    }

    pub(super) fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        self.in_run(command)
    }

    pub(super) fn in_run(&self, mut command: Command) -> Command {
        command.current_dir(self.job.dir());
        // After a resume from elsewhere, the inherited value names the wrong directory.
        if std::env::current_dir().is_ok_and(|here| here != self.job.dir()) {
            command.env("PWD", self.job.dir());
        }
        command
            .env("RECOUP_RUN", &self.lease.node.run)
            .env("RECOUP_ATTEMPT", self.progress.attempts.to_string());
        command.env(
            "RECOUP_LAST_CODE",
            self.progress
                .decision
                .as_ref()
                .map_or("", |last| last.code.as_str()),
        );
        command
    }
}
