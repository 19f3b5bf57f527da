//! Why the state could not be used, and what to do about it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// Why the state could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The disk or the database failed.
    #[error("cannot use the state in {}: {cause}", dir.display())]
    Unusable {
        /// The state directory.
        dir: PathBuf,
        /// What happened, and the remedy.
        cause: String,
    },
    /// A later release wrote the database. It has not been touched.
    #[error("the state in {} has schema version {found}, from a newer recoup; upgrade, or set RECOUP_STATE_DIR to another directory", dir.display())]
    NewerSchema {
        /// The state directory.
        dir: PathBuf,
        /// Its version.
        found: i64,
    },
    /// There is no such id or name.
    #[error("there is no run {0:?}; `recoup runs` lists them")]
    NoSuchRun(String),
    /// Another process holds the run's lease.
    #[error("run {0} is still running; wait for it, or stop it first")]
    Live(String),
    /// The run succeeded.
    #[error("run {0} has succeeded, so there is nothing to resume")]
    Finished(String),
    /// This process's lease ran out, and another took the run.
    #[error("another process has taken over run {0}")]
    Fenced(String),
}

pub(super) fn unusable(dir: &Path, cause: impl Display) -> StoreError {
    let cause =
        format!("{cause}; it needs a writable directory with free space (RECOUP_STATE_DIR)");
    StoreError::Unusable {
        dir: dir.to_owned(),
        cause,
    }
}

pub(super) fn sql_error(dir: &Path, error: &rusqlite::Error) -> StoreError {
    let remedy = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => "another program is holding it; close that one",
        Some(
            ErrorCode::DiskFull
            | ErrorCode::SystemIoFailure
            | ErrorCode::ReadOnly
            | ErrorCode::CannotOpen
            | ErrorCode::PermissionDenied,
        ) => {
            return unusable(dir, error);
        }
        _ => "move state.db aside to start afresh",
    };
    StoreError::Unusable {
        dir: dir.to_owned(),
        cause: format!("{error}; {remedy}"),
    }
}
