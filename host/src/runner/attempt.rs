//! One attempt: start the command, and conclude from how it ended.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::activity::{Busy, Files};
use super::notices::Notices;
use super::notify::Listener;
use super::output::{self, Sink};
use super::plan::{Aftermath, End};
use super::process::Process;
use super::supervisor::{Stop, Supervisor};
use super::watching::{Ending, Watched};
use super::{EXIT_TIMED_OUT, cannot, hooks};
use crate::agent::{self, Opening, Profiles, Settings, Stream};
use crate::policy::Policy;
use crate::reconcile::Snapshot;
use crate::store::{Event, Status};
use crate::sys::Liveness;
use crate::types::{Code, Failure, millis};
use crate::watchdog::pulse::Pulse;
use crate::watchdog::{Clock, TurnLimits};

impl Supervisor<'_> {
    /// Gives the attempt's failure. A success ends the run, so it comes as a [`Stop`].
    pub(super) async fn attempt(&mut self) -> Result<(Failure, Aftermath), Stop> {
        let policy = self.prepared.dispatcher.policy();
        let mut artifacts = self
            .prepared
            .artifacts
            .clone()
            .sparing_state(self.store.dir());
        policy
            .reconcilers()
            .iter()
            .for_each(|(_, globs)| artifacts.extend(globs));
        let mut watched = self.prepared.watch.clone().sparing_state(self.store.dir());
        watched.extend(&artifacts);
        let snapshot = (!artifacts.is_empty()).then(|| Snapshot::take(self.job.dir(), artifacts));
        let files = Files::new(self.job.dir(), watched);

        let limits = TurnLimits {
            stall: self
                .job
                .stall
                .or(policy.watchdog().timeout)
                .filter(|stall| !stall.is_zero()),
            timeout: self.job.timeout.filter(|timeout| !timeout.is_zero()),
            deadline: self.progress.deadline.and_then(|end| end.try_into().ok()),
        };
        let mut command = self.next_command()?;
        let listener = Listener::bind(self.attempt_file("notify"))
            .map_err(|error| self.store.unusable(error))?;
        listener.announce(&mut command, limits.stall);
        // On a pipe, Python holds back 8 KiB of output, and a job that is working would look silent.
        if limits.stall.is_some() && std::env::var_os("PYTHONUNBUFFERED").is_none() {
            command.env("PYTHONUNBUFFERED", "1");
        }
        let sink = self.sink()?;
        self.note(&[Event::AttemptStarted {
            attempt: self.progress.attempts,
        }])?;

        let (clock, pulse) = (Clock::start(), Arc::new(Pulse::new(Duration::ZERO)));
        let (program, beating) = (
            command.get_program().to_string_lossy().into_owned(),
            pulse.clone(),
        );
        let on_progress = Box::new(move || _ = beating.beat(clock.awake()));
        let slot = self.slot(&self.lease.node.run, "attempt");
        let process = match Process::spawn(
            command,
            Some(&slot),
            sink,
            &self.console,
            (&self.notices(&policy), on_progress),
        ) {
            Ok(process) => process,
            Err(error) => return self.not_started(&program, error),
        };
        let mut watched = Watched {
            run: self,
            process,
            listener,
            files,
            busy: Busy::default(),
            pulse,
            clock,
            limits,
        };
        let ending = watched.until_it_ends(policy.watchdog().poll).await;
        watched.conclude(ending, snapshot).await
    }

    fn next_command(&mut self) -> Result<Command, Stop> {
        self.progress.attempts += 1;
        self.progress.since.get_or_insert_with(jiff::Timestamp::now);
        (self.progress.resume_at, self.progress.compact) = (None, false);
        let retry_with = self
            .job
            .retry_with
            .as_ref()
            .filter(|_| self.progress.failures > 0);
        let (mut command, replay_stdin) = match (retry_with, &mut self.agent) {
            (Some(script), _) => {
                let mut command = self.in_run(hooks::shell(script));
                self.describe_failure(&mut command);
                (command, true)
            }
            (None, Some(agent)) => {
                let launch = agent.launch(&Opening::default());
                let settings = Settings {
                    started: std::time::SystemTime::now(),
                    stall: None,
                    repeats: 0,
                };
                self.observer = Some(agent.observer(&Profiles::load(), settings));
                self.progress.conversation = agent.conversation().map(str::to_owned);
                (self.command(&launch.command), launch.replay_stdin)
            }
            (None, None) => (self.command(&self.job.command), true),
        };
        command.stdin(if replay_stdin {
            self.stdin.replay().map_err(cannot("replay stdin"))?
        } else {
            Stdio::null()
        });
        Ok(command)
    }

    /// Named for the attempt, so that a holder that was fenced off cannot remove its successor's.
    fn attempt_file(&self, kind: &str) -> PathBuf {
        self.lease
            .dir()
            .join(format!("{kind}-{}", self.progress.attempts))
    }

    fn sink(&mut self) -> Result<Sink, Stop> {
        if self.job.stream || output::stdout_is_a_log() {
            return Ok(Sink::Stdout);
        }
        let path = self.attempt_file("stdout");
        let held =
            crate::files::create_private(&path).map_err(|error| self.store.unusable(error))?;
        self.held = Some(path);
        Ok(Sink::Held(held))
    }

    fn notices(&self, policy: &Policy) -> Notices {
        Notices::new(policy.watchdog().ignore.to_vec())
    }

    fn not_started(
        &mut self,
        program: &str,
        error: io::Error,
    ) -> Result<(Failure, Aftermath), Stop> {
        let exit_code = match error.raw_os_error() {
            Some(libc::ENOENT) => 127,
            // The machine's trouble, not the command's.
            None | Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE) => {
                return Err(cannot("start the job")(error).into());
            }
            Some(_) => 126,
        };
        let cause = match exit_code {
            127 if program.contains(' ') => {
                "command not found; for a shell, write: -- sh -c '…'".into()
            }
            127 => "command not found".into(),
            _ => error.to_string(),
        };
        let message = self.redact(&format!("{program}: {cause}"));
        self.console.insist(&message);
        self.ended = Some(Event::AttemptEnded {
            exit_code: Some(exit_code),
            duration_ms: 0,
            how: message.clone(),
        });
        let failure = Failure {
            message,
            exit_code: Some(exit_code),
            ..Failure::declared(Code::TOOL_FAILED_PERMANENT)
        };
        Ok((
            failure,
            Aftermath {
                exit_code,
                liveness: Liveness::Dead,
                unread: false,
            },
        ))
    }
}

impl Watched<'_, '_> {
    async fn conclude(
        mut self,
        ending: Ending,
        snapshot: Option<Snapshot>,
    ) -> Result<(Failure, Aftermath), Stop> {
        let (grace, took) = (self.run.job.grace, self.clock.awake());
        let (exit_code, signal, how) = match &ending {
            Ending::Exited(code) => (Some(*code), None, format!("exited with {code}")),
            Ending::Aborted(abort) => (None, None, format!("killed: {abort}")),
            Ending::Cancelled(signal) => (None, Some(*signal), "cancelled".into()),
            Ending::KeeperKilled => (
                None,
                None,
                "the process that kept track of it was killed".into(),
            ),
            Ending::Broken(what, _) => (None, None, format!("killed: cannot {what}")),
        };
        match ending {
            Ending::Exited(_) => self.process.settle().await,
            Ending::Aborted(abort) => {
                self.run.aborted.store(true, Relaxed);
                self.run
                    .console
                    .say(format_args!("{abort}; stopping the job"));
            }
            Ending::Cancelled(_) => self
                .run
                .console
                .say("stopping the job; another signal kills it at once"),
            _ => {}
        }
        if exit_code != Some(0) {
            self.process.stop(signal, grace, &self.run.cancel).await;
        }
        let passed_on = self.process.finish_output(&self.run.cancel).await;
        self.observe();
        let Watched {
            run, mut process, ..
        } = self;
        run.aborted.store(false, Relaxed);
        run.ended = Some(Event::AttemptEnded {
            exit_code,
            duration_ms: millis::of(took),
            how: how.clone(),
        });
        passed_on.map_err(cannot("keep the job's output"))?;

        let account = run.observer.take().map(|mut observer| {
            process.with_tails(|out, err| {
                observer.output(Stream::Stdout, out);
                observer.output(Stream::Stderr, err);
            });
            observer.finish(exit_code)
        });
        let said = run.agent.as_mut().zip(account).and_then(|(own, account)| {
            own.learn(&account);
            match account.ending {
                agent::Ending::Unknown => None,
                ending => Some(ending == agent::Ending::Finished),
            }
        });
        let mut failure = process.failure(exit_code);
        let (done, mut exit_code) = match ending {
            Ending::Cancelled(signal) => return Err(End::cancelled(signal).into()),
            Ending::Broken(what, error) => return Err(cannot(what)(error).into()),
            Ending::Exited(0) if said != Some(false) => {
                (Some(End::new(Status::Succeeded, 0, how)), 1)
            }
            Ending::Exited(code) => (None, code.max(1)),
            Ending::KeeperKilled => (None, 1),
            Ending::Aborted(abort) => {
                (failure.code, failure.message) = (Some(abort.code()), abort.to_string());
                let dead = process.tree.probe() == Liveness::Dead;
                let answer = dead
                    .then(|| run.reconcile(&abort.code(), snapshot, said))
                    .flatten();
                (run.note_answer(abort.code(), answer)?, EXIT_TIMED_OUT)
            }
        };
        if let Some(done) = done {
            // A daemon that `--verify` talks to must not block on a pipe that nobody reads.
            process.output.abandon();
            match run.verify(done.status == Status::Rescued).await? {
                Some(objection) => (failure, exit_code) = (objection, 1),
                None => {
                    process.release();
                    return Err(done.into());
                }
            }
        }
        let liveness = process.stop(None, grace, &run.cancel).await;
        let unread = process.output.seen().unread;
        Ok((
            failure,
            Aftermath {
                exit_code,
                liveness,
                unread,
            },
        ))
    }
}
