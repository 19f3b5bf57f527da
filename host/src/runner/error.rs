//! recoup's own errors.

use std::io;

use crate::globs::GlobError;
use crate::policy::ConfigError;
use crate::store::StoreError;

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

pub(super) fn cannot(what: impl std::fmt::Display) -> impl FnOnce(io::Error) -> RunError {
    move |error| RunError::Other(format!("cannot {what}: {error}"))
}
