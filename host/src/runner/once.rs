//! `--once`: a name's work is done one time, however often it is started.

use super::control::Cancel;
use super::error::RunError;
use super::job::Job;
use super::notify::Outer;
use super::report::Report;
use super::start::{self, Claim, Resume};
use crate::store::{Run, Store, StoreError};
use crate::types::text;

enum Found {
    Nothing(Box<Claim>),
    Earlier(Box<(Run, Job)>),
}

/// Starts the job if its name is new, resumes the name's latest run if that is unfinished, and
/// otherwise only reports that run's success.
pub async fn run_once(job: Job, store: &Store, cancel: Cancel) -> Result<Report, RunError> {
    let (run, job) = match start::off_thread(store, &cancel, move |store| find(job, store)).await? {
        Found::Nothing(claim) => return start::supervise(*claim, store, cancel).await,
        Found::Earlier(earlier) => *earlier,
    };
    let changes = Resume {
        deadline: job.deadline,
        job: Some(job.clone()),
        ..Resume::default()
    };
    match start::resume(&run.id, changes, store, cancel).await {
        Err(RunError::Store(StoreError::Finished(id))) => skip(&store.run(&id)?, &job, store),
        ended => ended,
    }
}

fn find(job: Job, store: &Store) -> Result<Found, RunError> {
    let Some(name) = job.name.clone() else {
        return Err(RunError::Other("--once needs a --name".into()));
    };
    // Otherwise a second start could find nothing too, and begin after the first has ended.
    let _turn = store.lock_names()?;
    let (digest, run) = (job.digest(store)?, store.latest_named(&name)?);
    let Some(run) = run else {
        return start::claim_new(job, true, store).map(|claim| Found::Nothing(claim.into()));
    };
    let is_same = match &run.digest {
        Some(earlier) => *earlier == digest,
        None => run.command == job.command_line() && *run.cwd == *job.cwd,
    };
    if !is_same {
        return Err(RunError::Other(format!(
            "the name {name} belongs to a different command or directory (run {}: {} in {}); choose another name, or start afresh without --once",
            run.id,
            text::one_line(&run.command, 200),
            run.cwd
        )));
    }
    store.mark_once(&run.id)?;
    Ok(Found::Earlier((run, job).into()))
}

fn skip(run: &Run, job: &Job, store: &Store) -> Result<Report, RunError> {
    let name = run.name.as_deref();
    let line = format!(
        "skipped: {} already succeeded in run {}, at {}",
        name.unwrap_or_default(),
        run.id,
        text::local_time(run.updated)
    );
    Outer::from_env().status(&line);
    super::console::Console::new(job.quiet).say(line);
    let report = Report::new(
        &run.id,
        name,
        run.status,
        &run.progress,
        store.journal(&run.id)?,
    );
    job.report
        .as_ref()
        .map_or(Ok(()), |path| report.write(path.as_ref()))?;
    Ok(report)
}
