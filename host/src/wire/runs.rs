//! Runs and their journals.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::answers::Decision;
use crate::store::format::Stored;
use crate::store::{self, Event, Status};

/// Writes a value as the text that it displays as.
pub(crate) fn as_text<S: Serializer>(
    value: &impl std::fmt::Display,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

/// A supervised run, as `recoup runs --json` lists it.
#[derive(Debug, Serialize)]
pub struct Run<'a> {
    run: &'a str,
    name: Option<&'a str>,
    #[serde(serialize_with = "as_text")]
    status: Status,
    command: &'a str,
    cwd: &'a str,
    started: Timestamp,
    updated: Timestamp,
    attempts: u32,
    failures: u32,
    auto_resumes: u32,
    since: Option<Timestamp>,
    deadline: Option<Timestamp>,
    resume_at: Option<Timestamp>,
    compact: bool,
    conversation: Option<&'a str>,
    decision: Option<Decision>,
    message: &'a str,
    exit_code: Option<i32>,
    reason: Option<&'a str>,
    route: Option<&'a str>,
}

impl<'a> From<&'a store::Run> for Run<'a> {
    fn from(run: &'a store::Run) -> Run<'a> {
        let progress = &run.progress;
        Run {
            run: &run.id,
            name: run.name.as_deref(),
            status: run.status,
            command: &run.command,
            cwd: &run.cwd,
            started: run.started,
            updated: run.updated,
            attempts: progress.attempts,
            failures: progress.failures,
            auto_resumes: progress.auto_resumes,
            since: progress.since,
            deadline: progress.deadline,
            resume_at: progress.resume_at,
            compact: progress.compact,
            conversation: progress.conversation.as_deref(),
            decision: progress.decision.as_ref().map(Into::into),
            message: &progress.message,
            exit_code: progress.exit_code,
            reason: progress.reason.as_deref(),
            route: progress.route.as_deref(),
        }
    }
}

/// One line of a timeline. Its event has the form in which the journal keeps it.
#[derive(Serialize)]
pub struct Entry<'a> {
    at: Timestamp,
    node: &'a str,
    #[serde(flatten)]
    event: Stored<&'a Event>,
}

impl<'a> From<&'a store::Entry> for Entry<'a> {
    fn from(entry: &'a store::Entry) -> Entry<'a> {
        Entry {
            at: entry.at,
            node: &entry.node,
            event: Stored(&entry.event),
        }
    }
}
