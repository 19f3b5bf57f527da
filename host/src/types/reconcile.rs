//! What reconcilers are given and what comes of it.

use serde::{Deserialize, Serialize};

use super::text;

/// A declared file whose content an attempt changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    /// The path from the job's working directory.
    pub name: String,
    /// The bytes now.
    pub content: Vec<u8>,
    /// The bytes before the attempt, unless the file is new.
    pub before: Option<Vec<u8>>,
}

/// A reconciler's answer, with its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The verdict stands.
    Keep(String),
    /// The work was finished before the job hung.
    Rescue(String),
}

/// Whether a verdict was overturned, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reconciled {
    /// The work was finished, so the attempt counts as a success.
    #[serde(rename = "post_kill_reconciled")]
    pub rescued: bool,
    /// One line for the operator.
    pub reason: String,
    /// The reconciler that had the last word, if one was asked.
    pub plugin: Option<String>,
    /// Its SHA-256.
    pub digest: Option<String>,
    /// What went wrong in it, when that is why the verdict stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Reconciled {
    pub(crate) fn keep(reason: impl AsRef<str>) -> Reconciled {
        let reason = text::one_line(reason.as_ref(), 2048);
        Reconciled {
            rescued: false,
            reason,
            plugin: None,
            digest: None,
            fault: None,
        }
    }
}
