//! From the way in which an attempt ended to what the machine is told.

use super::rescue;
use super::watching::{Attempt, Exit, Parts};
use crate::machine::{Attempted, EXIT_TIMED_OUT, Failed, Obstacle, Outcome};
use crate::reconcile::Snapshot;
use crate::runner::context::Context;
use crate::runner::error::cannot;
use crate::runner::input::Inputs;
use crate::runner::output::Held;
use crate::runner::process::{self, Process};
use crate::types::{Failure, Liveness};

/// Stops what is left of an attempt that did not succeed. A successful one's daemons are left running,
/// and its output flowing, for `--verify`.
pub(in crate::runner) async fn conclude(
    run: &Context,
    mut attempt: Attempt,
    exit: Exit,
) -> (Attempted, Process) {
    let took = attempt.parts.senses.clock.awake();
    let (exit_code, how) = describe(&exit);
    let (mut liveness, mut passed_on) = (Liveness::Alive, Ok(()));
    if exit_code != Some(0) {
        announce(run, &exit);
        // What the job writes in answer to the signal is neither progress nor a result.
        attempt.sample();
        attempt.parts.snapshot.iter().for_each(Snapshot::mark_kill);
        run.is_aborting.set(matches!(exit, Exit::Aborted(_)));
        liveness = run
            .outer
            .during(attempt.parts.process.stop(&run.control))
            .await;
        run.is_aborting.set(false);
        passed_on = attempt.parts.process.finish_output(&run.control).await;
    }
    let Attempt {
        parts:
            Parts {
                process,
                feeds,
                snapshot,
                ..
            },
        signs,
        ..
    } = attempt;
    drop(feeds);

    let printed = process.failure(exit_code);
    let failed = |failure, exit_code| Outcome::Failed(Failed::new(failure, exit_code));
    let mut reconciled = None;
    let outcome = match (exit, passed_on) {
        (Exit::Cancelled(signal), _) => Outcome::Cancelled(signal),
        (Exit::Broken(what, error), _) => Outcome::Broke(cannot(what)(error).to_string()),
        (_, Err(error)) => Outcome::Broke(cannot("pass on the job's output")(error).to_string()),
        (Exit::Exited(0), _) => Outcome::Succeeded,
        (Exit::Exited(code), _) => failed(printed, code),
        (Exit::KeeperKilled, _) => failed(printed, 1),
        (Exit::Stopped(failure), _) => failed(*failure, 1),
        (Exit::Aborted(abort), _) => {
            if let Some(snapshot) = snapshot.filter(|_| liveness == Liveness::Dead) {
                reconciled = rescue::reconcile(run, snapshot, abort.code())
                    .await
                    .map(|answer| (abort.code(), answer));
            }
            failed(
                Failure {
                    code: Some(abort.code()),
                    message: abort.to_string(),
                    ..printed
                },
                EXIT_TIMED_OUT,
            )
        }
    };
    (
        Attempted {
            signs,
            exit_code,
            took,
            how,
            reconciled,
            outcome,
        },
        process,
    )
}

/// Why an attempt that has been stopped cannot be followed by another.
pub(in crate::runner) fn obstacle(
    process: Option<&mut Process>,
    held: Option<&Held>,
    inputs: &Inputs,
) -> Option<Obstacle> {
    let own = process.and_then(|process| {
        process::unless_dead(process.tree.probe()).or(process
            .output
            .has_reader_gone()
            .then_some(Obstacle::StdoutClosed))
    });
    let overflow =
        "the job's stdout was too large to hold and has been passed on, so a retry would add to it";
    let overflow = held
        .filter(|held| held.has_overflowed())
        .map(|_| overflow.to_owned());
    own.or(overflow
        .or_else(|| inputs.not_repeatable())
        .map(Obstacle::NotRepeatable))
}

fn describe(exit: &Exit) -> (Option<i32>, String) {
    let how = match exit {
        Exit::Exited(code) => return (Some(*code), format!("exited with {code}")),
        Exit::Aborted(abort) => format!("killed: {abort}"),
        Exit::Stopped(_) => "stopped".into(),
        Exit::Cancelled(_) => "cancelled".into(),
        Exit::KeeperKilled => "the process that kept track of it was killed".into(),
        Exit::Broken(what, _) => format!("killed: cannot {what}"),
    };
    (None, how)
}

fn announce(run: &Context, exit: &Exit) {
    match exit {
        Exit::Aborted(abort) => run.console.say(format_args!("{abort}; stopping the job")),
        Exit::Cancelled(_) => run
            .console
            .say("stopping the job; another signal kills it at once"),
        Exit::Exited(_) | Exit::Stopped(_) | Exit::KeeperKilled | Exit::Broken(..) => {}
    }
}
