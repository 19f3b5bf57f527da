//! Who is still to be waited for after the job's first process has exited.

use std::time::Duration;

use crate::runner::process::Process;
use crate::sys::{self, FileId};

/// How long a process in the background may be idle before it is taken for a daemon.
const AFTER_SUCCESS: Duration = Duration::from_secs(2);
const AFTER_FAILURE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Left {
    /// A filter has still to write the job's output. It is part of the job, under the watchdog.
    Filter,
    /// Something that holds the job's output has lately been at work.
    Writers,
    /// Nothing, or only daemons.
    Nothing,
}

pub(super) struct Stragglers {
    pub(super) exit_code: i32,
    /// When the last of the job proper was seen.
    since: Duration,
    /// The output and processor time so far, and when either last grew.
    used: (u64, Duration),
    active: Duration,
}

impl Stragglers {
    pub(super) fn new(exit_code: i32, now: Duration) -> Stragglers {
        Stragglers {
            exit_code,
            since: now,
            used: Default::default(),
            active: now,
        }
    }

    /// `inputs` are the pipes that recoup feeds. A writer gets `grace` at most, since it may never stop.
    pub(super) fn look(
        &mut self,
        process: &Process,
        inputs: &[FileId],
        grace: Duration,
        now: Duration,
    ) -> Left {
        if process.output.has_ended() {
            return Left::Nothing;
        }
        let table = process.tree.processes();
        let running = table.as_ref().map_or(&[][..], |(running, _)| running);
        if process.output.is_stdout_open() && has_filter(running, inputs) {
            (self.since, self.active) = (now, now);
            return Left::Filter;
        }
        let used = (
            process.output.total(),
            running.iter().map(sys::Process::cpu).sum(),
        );
        if std::mem::replace(&mut self.used, used) != used || table.is_none() {
            self.active = now;
        }
        let (idle, most) = match self.exit_code {
            0 => (AFTER_SUCCESS, grace.max(AFTER_SUCCESS)),
            _ => (AFTER_FAILURE, AFTER_SUCCESS),
        };
        match now - self.active < idle && now - self.since < most {
            true => Left::Writers,
            false => Left::Nothing,
        }
    }
}

/// A filter reads a pipe that the job made, and whose writers have all gone: its input has ended, so
/// it will end too. One further down the same pipeline becomes such a one in its turn.
fn has_filter(running: &[sys::Process], inputs: &[FileId]) -> bool {
    let pipes: Vec<_> = running
        .iter()
        .flat_map(sys::Process::descriptors)
        .filter(|open| open.is_pipe)
        .collect();
    let is_finite = |file: FileId| {
        !inputs.contains(&file) && !pipes.iter().any(|open| open.writes && open.file == file)
    };
    pipes
        .iter()
        .any(|open| open.number == 0 && is_finite(open.file))
}
