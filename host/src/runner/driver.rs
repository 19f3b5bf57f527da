//! Drives the run machine for a command.

use std::sync::Arc;

use jiff::Timestamp;
use rustix::stdio::{stderr, stdout};

use super::attempt::{self, Attempt, Exit, Launched, Watched};
use super::context::Context;
use super::error::{RunError, cannot};
use super::hooks::{self, Ran};
use super::input::Inputs;
use super::narration;
use super::output::Held;
use super::process::Process;
use super::report::Report;
use crate::commit::Commit;
use crate::driver::{self, Ledger};
use crate::machine::{Effect, End, Input, Machine, Outcome, Step};
use crate::store::StoreError;
use crate::types::Event;

pub(super) struct Driver<'a> {
    run: &'a Context,
    machine: Machine,
    ledger: Ledger,
    inputs: Inputs,
    running: Option<Box<Attempt>>,
    /// The latest attempt, once it has ended.
    ended: Option<Process>,
    /// Its stdout, until that has been passed on.
    held: Option<Arc<Held>>,
    /// The first of recoup's own errors.
    error: Option<RunError>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        run: &'a Context,
        machine: Machine,
        ledger: Ledger,
        inputs: Inputs,
    ) -> Driver<'a> {
        Driver {
            run,
            machine,
            ledger,
            inputs,
            running: None,
            ended: None,
            held: None,
            error: None,
        }
    }

    pub(super) async fn drive(mut self, mut input: Input) -> Result<Report, RunError> {
        loop {
            let Step { commit, effect } = self.machine.step(driver::now(), input);
            if matches!(&effect, Effect::Finish(end) if !end.status.is_success()) {
                self.inputs.record_rest();
            }
            let written = match commit {
                Some(commit) => self.write(commit, &effect).await,
                None => Ok(()),
            };
            let answer = match (written, effect) {
                (Err(fenced @ RunError::Store(StoreError::Fenced(_))), _) => return Err(fenced),
                (written, Effect::Finish(end)) => {
                    self.error = self.error.take().or(written.err());
                    return self.finish(end).await;
                }
                (Err(error), _) => Err(error),
                (Ok(()), effect) => self.carry_out(effect).await,
            };
            input = answer
                .unwrap_or_else(|error| Input::Broke(self.error.get_or_insert(error).to_string()));
        }
    }

    async fn write(&mut self, commit: Commit, next: &Effect) -> Result<(), RunError> {
        let events: Vec<Event> = commit
            .events
            .iter()
            .map(|(_, event, _)| event.clone())
            .collect();
        if next.is_during_attempt() {
            self.ledger.post(commit);
        } else {
            let written = self
                .run
                .control
                .unless_given_up(self.ledger.commit(commit))
                .await;
            written.ok_or_else(|| {
                RunError::Other(
                    "another program is holding the database, so the end is not recorded".into(),
                )
            })??;
        }
        events
            .iter()
            .for_each(|event| narration::event(self.run, event, self.machine.progress(), next));
        Ok(())
    }

    async fn carry_out(&mut self, effect: Effect) -> Result<Input, RunError> {
        let run = self.run;
        if matches!(
            effect,
            Effect::Sleep { .. } | Effect::Compact | Effect::Start
        ) {
            self.ended = None;
            self.release_stdout(false).await?;
        }
        if let Some(signal) = run.control.signal().filter(|_| !effect.is_during_attempt()) {
            return Ok(Input::Cancelled(signal));
        }
        match effect {
            Effect::Sleep { until, routes } => self.sleep(until, routes).await,
            Effect::Admit(request) => {
                unless_cancelled(run, async { Ok(self.ledger.admit(request).await?) }).await
            }
            Effect::Decide(failure, past) => {
                unless_cancelled(run, async {
                    Ok(driver::decide(&run.prepared.dispatcher, &failure, past, None).await)
                })
                .await
            }
            Effect::Compact => Ok(
                match hooks::compact(run, self.machine.progress(), None).await? {
                    Some(Ran::Done(hooked, _)) => Input::Compacted(Some(hooked)),
                    Some(Ran::Interrupted(input)) => input,
                    None => Input::Compacted(None),
                },
            ),
            Effect::Start => self.start().await,
            Effect::Watch => Ok(self.watch().await),
            Effect::Stop(failure) => Ok(self.conclude(Exit::Stopped(failure)).await),
            Effect::Recover => {
                let recover = async {
                    let (policy, recovered) =
                        (run.prepared.dispatcher.policy_async().await, &mut self.held);
                    let (found, held) =
                        attempt::recover(run, &policy, self.machine.progress()).await;
                    *recovered = held;
                    Ok(Input::Recovered(found))
                };
                unless_cancelled(run, recover).await
            }
            Effect::Verify { rescued } => self.verify(rescued).await,
            Effect::Finish(_) => unreachable!("the loop ends with it"),
        }
    }

    async fn sleep(&mut self, until: Timestamp, routes: Vec<String>) -> Result<Input, RunError> {
        let (run, shown) = (self.run, self.machine.progress().resume_at.unwrap_or(until));
        let sleep = async {
            tokio::select! {
                woke = self.ledger.sleep(until, routes) => Ok(woke),
                () = run.control.woken() => Ok(Input::Woke { by_a_person: true }),
                never = narration::waiting(run, shown) => match never {},
            }
        };
        let woke = unless_cancelled(run, sleep).await;
        run.console.countdown(None);
        woke
    }

    async fn start(&mut self) -> Result<Input, RunError> {
        let policy = tokio::select! {
            biased;
            policy = self.run.prepared.dispatcher.policy_async() => policy,
            signal = self.run.control.cancelled() => return Ok(Input::Cancelled(signal)),
        };
        let doubt = self.machine.route().map(|route| route.benefit_of_doubt);
        match attempt::launch(
            self.run,
            &policy,
            self.machine.progress(),
            &mut self.inputs,
            doubt,
        )? {
            Launched::Running(attempt, held) => (self.running, self.held) = (Some(attempt), held),
            Launched::NotStarted(attempted) => return Ok(Input::Ended(attempted)),
        }
        Ok(self.watch().await)
    }

    async fn watch(&mut self) -> Input {
        match self
            .running
            .as_mut()
            .expect("only a running attempt is watched")
            .watch(self.run)
            .await
        {
            Watched::Saw(signs) => Input::Saw(signs),
            Watched::Over(exit) => self.conclude(exit).await,
        }
    }

    async fn conclude(&mut self, exit: Exit) -> Input {
        let attempt = self.running.take().expect("only a running attempt ends");
        let (mut attempted, process) = attempt::conclude(self.run, *attempt, exit).await;
        self.ended = Some(process);
        match &mut attempted.outcome {
            Outcome::Failed(failed) => {
                failed.obstacle =
                    attempt::obstacle(self.ended.as_mut(), self.held.as_deref(), &self.inputs)
            }
            Outcome::Broke(error) => _ = self.error.get_or_insert(RunError::Other(error.clone())),
            Outcome::Succeeded | Outcome::Blocked(_) | Outcome::Cancelled(_) => {}
        }
        Input::Ended(attempted.into())
    }

    async fn verify(&mut self, rescued: bool) -> Result<Input, RunError> {
        let held = self
            .held
            .as_deref()
            .filter(|held| !held.has_overflowed())
            .map(Held::path);
        let held = held.transpose().map_err(cannot("keep the job's output"))?;
        let mut input = hooks::verify(self.run, self.machine.progress(), rescued, held).await?;
        if let (Some(process), false) = (&mut self.ended, matches!(input, Input::Verified(_, None)))
        {
            process.stop(&self.run.control).await;
            process
                .finish_output(&self.run.control)
                .await
                .map_err(cannot("pass on the job's output"))?;
        }
        if let Input::Verified(_, Some(failed)) = &mut input {
            failed.obstacle =
                attempt::obstacle(self.ended.as_mut(), self.held.as_deref(), &self.inputs);
        }
        Ok(input)
    }

    async fn release_stdout(&mut self, is_last: bool) -> Result<(), RunError> {
        match self.held.take() {
            Some(held) => super::delivery::release(self.run, held, is_last).await,
            None => Ok(()),
        }
    }

    /// The end is on record before the output is passed on, so that work is never done again because
    /// its reader was slow or full.
    async fn finish(mut self, end: End) -> Result<Report, RunError> {
        let (run, mut process) = (self.run, self.ended.take());
        self.inputs.pass_on();
        let flushed = match &mut process {
            Some(process) => process
                .finish_output(&run.control)
                .await
                .map_err(cannot("pass on the job's output")),
            None => Ok(()),
        };
        let released = self.release_stdout(true).await;
        if process
            .filter(|_| end.status.is_success())
            .is_some_and(|process| process.release([stdout(), stderr()]))
        {
            run.console.say("the job left a process that holds its stdout; what that prints from now on is dropped");
        }
        let (progress, error) = (
            self.machine.progress(),
            self.error.or(flushed.err()).or(released.err()),
        );
        super::delivery::close(run, end.status, progress, error).await
    }
}

/// Does `work` while no attempt is running.
async fn unless_cancelled(
    run: &Context,
    work: impl Future<Output = Result<Input, RunError>>,
) -> Result<Input, RunError> {
    tokio::select! {
        biased;
        signal = run.control.cancelled() => Ok(Input::Cancelled(signal)),
        done = run.outer.during(work) => done,
    }
}
