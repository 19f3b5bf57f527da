//! Supervises a command: what `recoup run` and `recoup resume` do.
//!
//! A run takes over this process's standard streams and blocks on the disk now and then, so give it
//! a runtime of its own.

mod activity;
mod attempt;
mod console;
mod ending;
mod hooks;
mod job;
mod notices;
mod notify;
mod output;
mod plan;
mod process;
mod report;
mod rescue;
mod stdin;
mod supervisor;
mod watching;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::job::{Deadline, Job};
pub use self::notify::beat;
pub use self::report::{AttemptReport, Report};
use self::stdin::Stdin;
use self::supervisor::{Start, Supervisor};
use crate::globs::GlobError;
use crate::policy::{ConfigError, Source};
use crate::store::lease::NewRun;
use crate::store::{Progress, Store, StoreError};
use crate::types::text;

/// Carries the number of a signal that cancels the run. Sending another skips the grace period.
pub type Cancel = tokio::sync::watch::Receiver<Option<i32>>;

/// recoup's exit code when the run is paused.
pub const EXIT_PAUSED: i32 = 75;
/// Its exit code when the run stalled or timed out.
pub const EXIT_TIMED_OUT: i32 = 124;
/// Its exit code for a [`RunError`].
pub const EXIT_OWN_ERROR: i32 = 125;

/// Why recoup itself could not go on. No process of the job is left running.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The policy has a mistake.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The state cannot be used, or the run cannot be taken.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A file pattern has a mistake.
    #[error(transparent)]
    Pattern(#[from] GlobError),
    /// Anything else, with its remedy.
    #[error("{0}")]
    Other(String),
}

fn cannot(what: impl std::fmt::Display) -> impl FnOnce(io::Error) -> RunError {
    move |error| RunError::Other(format!("cannot {what}: {error}"))
}

/// What may differ when a run is resumed.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// Another policy.
    pub config: Option<PathBuf>,
    /// Another place for the report.
    pub report: Option<PathBuf>,
    /// A file to use as stdin, in place of what was recorded.
    pub stdin: Option<PathBuf>,
    /// Another stall timeout.
    pub stall: Option<Duration>,
    /// Another limit for an attempt.
    pub timeout: Option<Duration>,
    /// Another deadline.
    pub deadline: Option<Deadline>,
    /// Skips what remains of a wait.
    pub now: bool,
    /// Prints none of recoup's own lines.
    pub quiet: bool,
}

/// Starts a run and sees it to its end.
pub async fn run(job: Job, store: &Store, cancel: Cancel) -> Result<Report, RunError> {
    let prepared = job.prepare(Source::for_run(job.dir()))?;
    let id = uuid::Uuid::new_v4().simple().to_string()[..crate::dirs::RUN_ID_LEN].to_owned();
    let dir = store.run_dir(&id);
    let progress = Progress {
        deadline: job.deadline.map(|end| end.from(Timestamp::now())),
        ..Progress::default()
    };
    // All that a resume needs is in place before the run is listed.
    let begin = || {
        crate::dirs::create_private(&dir)
            .and_then(|()| prepared.dispatcher.policy().pin(&dir))
            .and_then(|()| job.save(&dir))
            .map_err(|error| store.unusable(error))?;
        let stdin = if job.no_stdin {
            Stdin::Empty
        } else {
            Stdin::record(&dir)?
        };
        let command = job.command_line();
        let command = text::one_line(&prepared.sandbox().redactor().text(&command), 4096);
        let listed = NewRun {
            id: &id,
            name: job.name.as_deref(),
            command: &command,
            cwd: &job.cwd.to_string_lossy(),
        };
        Ok::<_, RunError>((stdin, store.begin(&listed, &progress)?))
    };
    let (stdin, (lease, predecessors)) =
        begin().inspect_err(|_| _ = std::fs::remove_dir_all(&dir))?;
    Supervisor::supervise(Start {
        job: &job,
        prepared,
        store,
        lease: &lease,
        progress,
        stdin,
        predecessors,
        cancel,
    })
    .await
}

/// Carries on with a paused, failed, cancelled or crashed run, named by its id or its name.
pub async fn resume(
    id_or_name: &str,
    changes: Resume,
    store: &Store,
    cancel: Cancel,
) -> Result<Report, RunError> {
    let run = store.run(id_or_name)?;
    if run.status.is_success() {
        return Err(StoreError::Finished(run.id).into());
    }
    let dir = store.run_dir(&run.id);
    let mut job =
        Job::load(&dir).map_err(cannot(format_args!("read the command of run {}", run.id)))?;
    job.config = changes.config.map(Into::into).or(job.config);
    job.report = changes.report.map(Into::into).or(job.report);
    job.stall = changes.stall.or(job.stall);
    job.timeout = changes.timeout.or(job.timeout);
    job.deadline = changes.deadline.or(job.deadline);
    job.quiet |= changes.quiet;
    let prepared = job.prepare(Source::for_resume(job.dir(), &dir))?;
    // Whatever can be wrong with stdin is found before the run is touched.
    let replacement = changes
        .stdin
        .map(|file| Stdin::copy(&dir, &file))
        .transpose()?;
    if run.status != crate::store::Status::Running && replacement.is_none() {
        Stdin::recorded(&dir)?;
    }
    let reopen = |after, progress: &mut Progress| {
        progress.deadline = changes
            .deadline
            .map(|end| end.from(Timestamp::now()))
            .or(progress.deadline);
        plan::reopen(after, progress, &job, changes.now, Timestamp::now())
    };
    let (lease, progress, mut predecessors) = store.take_over(&run, reopen)?;
    predecessors.push(run.id);
    if let Some(copy) = replacement {
        Stdin::replace(&dir, copy)?;
    }
    prepared
        .dispatcher
        .policy()
        .pin(&dir)
        .and_then(|()| job.save(&dir))
        .map_err(|error| store.unusable(error))?;
    let stdin = Stdin::recorded(&dir)?;
    Supervisor::supervise(Start {
        job: &job,
        prepared,
        store,
        lease: &lease,
        progress,
        stdin,
        predecessors,
        cancel,
    })
    .await
}
