//! What `recoup explain` and `recoup replay` print.

use jiff::Timestamp;
use serde::Serialize;

use super::answers::Decision;
use crate::dispatcher;
use crate::types::{ActionKind, Blame, millis};

/// A [`Schedule`](crate::Schedule).
#[derive(Debug, Serialize)]
pub struct Schedule<'a> {
    code: &'a str,
    plugin: Option<&'a str>,
    retries: Vec<Retry>,
    min_total_ms: u64,
    max_total_ms: u64,
    end: Option<Decision>,
}

#[derive(Debug, Serialize)]
struct Retry {
    action: ActionKind,
    blame: Blame,
    min_delay_ms: u64,
    max_delay_ms: u64,
}

impl<'a> From<&'a dispatcher::Schedule> for Schedule<'a> {
    fn from(schedule: &'a dispatcher::Schedule) -> Schedule<'a> {
        let retry = |retry: &dispatcher::Retry| Retry {
            action: retry.action,
            blame: retry.blame,
            min_delay_ms: millis::of(retry.min_delay),
            max_delay_ms: millis::of(retry.max_delay),
        };
        Schedule {
            code: schedule.code.as_str(),
            plugin: schedule.plugin.as_deref(),
            retries: schedule.retries.iter().map(retry).collect(),
            min_total_ms: millis::of(schedule.min_total),
            max_total_ms: millis::of(schedule.max_total),
            end: schedule.end.as_ref().map(Decision::from),
        }
    }
}

/// A [`Replayed`](crate::Replayed) decision.
#[derive(Debug, Serialize)]
pub struct Replayed<'a> {
    run: &'a str,
    node: &'a str,
    at: Timestamp,
    message: &'a str,
    before: Decision,
    after: Decision,
}

impl<'a> From<&'a dispatcher::Replayed> for Replayed<'a> {
    fn from(replayed: &'a dispatcher::Replayed) -> Replayed<'a> {
        Replayed {
            run: &replayed.run,
            node: &replayed.node,
            at: replayed.at,
            message: &replayed.message,
            before: (&replayed.before).into(),
            after: (&replayed.after).into(),
        }
    }
}
