//! What a run hands over: its held output, its report and its notice.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::error::{RunError, cannot};
use super::narration;
use super::output::Held;
use super::report::Report;
use crate::types::{Progress, Status};

/// Passes on an attempt's stdout: the last one's to stdout, and any other's to stderr. The file stays
/// unless all of it was passed on. A reader that is stuck must not keep a signal from ending the run.
pub(super) async fn release(run: &Context, held: Arc<Held>, is_last: bool) -> Result<(), RunError> {
    let (releasing, log) = (held.clone(), (!is_last).then(|| run.console.clone()));
    let release = move || releasing.release(log.as_ref());
    let released = match held.is_empty() {
        true => Some(release()),
        false => {
            run.control
                .unless_given_up(run.outer.during(crate::offload(release)))
                .await
        }
    };
    released
        .unwrap_or(Err(io::ErrorKind::Interrupted.into()))
        .map_err(|error| match held.path() {
            Ok(path) => cannot(format!(
                "pass on the job's output, which is kept in {}",
                path.display()
            ))(error),
            Err(_) => cannot("pass on the job's output")(error),
        })
}

/// Reports a run that has ended as `status`, unless for `error`.
pub(super) async fn close(
    run: &Context,
    status: Status,
    progress: &Progress,
    error: Option<RunError>,
) -> Result<Report, RunError> {
    let id = run.id.clone();
    let journal = run
        .control
        .unless_given_up(run.store.offload(move |store| store.journal(&id)))
        .await;
    let report = Report::new(
        &run.id,
        run.job.name.as_deref(),
        status,
        progress,
        journal.and_then(Result::ok).unwrap_or_default(),
    );
    if status.is_success() && error.is_none() {
        _ = std::fs::remove_dir_all(run.dir());
    }
    let written = run
        .job
        .report
        .as_ref()
        .map_or(Ok(()), |path| report.write(path.as_ref()));
    if error.is_none() {
        narration::ending(run, &report, progress.attempts);
    }
    if status == Status::Paused && run.job.parent.is_some() {
        let code = progress
            .decision
            .as_ref()
            .map(|last| format!(" on {}", last.code))
            .unwrap_or_default();
        run.outer.paused(&format!(
            "its child run {} paused{code}: {}",
            run.id, report.reason
        ));
        // The script must not go on to its next step before the parent has stopped it.
        _ = tokio::time::timeout(Duration::from_secs(10), run.control.cancelled()).await;
    }
    run.alerts.ended(status, progress, &report);
    error.map_or(written, Err).map(|()| report)
}
