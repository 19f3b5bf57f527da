//! What a run writes in one transaction.

use jiff::Timestamp;

use crate::routes::{News, Route};
use crate::types::{Event, Evidence, Progress, Status};

#[derive(Clone, Debug, Default)]
pub(crate) struct Commit {
    pub(crate) progress: Progress,
    /// In the order in which they happened. A decision comes with its evidence.
    pub(crate) events: Vec<(Timestamp, Event, Option<Evidence>)>,
    pub(crate) reports: Vec<Report>,
    pub(crate) end: Option<Status>,
}

/// News of a route, for all the runs that share it.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub(crate) key: String,
    pub(crate) label: String,
    pub(crate) run: String,
    pub(crate) at: Timestamp,
    pub(crate) news: News,
}

impl Report {
    pub(crate) fn new(route: &Route, run: String, at: Timestamp, news: News) -> Report {
        Report {
            key: route.key.clone(),
            label: route.label.clone(),
            run,
            at,
            news,
        }
    }
}

impl Commit {
    /// One commit that does the work of both.
    pub(crate) fn then(mut self, later: Commit) -> Commit {
        self.events.extend(later.events);
        self.reports.extend(later.reports);
        Commit {
            progress: later.progress,
            end: later.end,
            ..self
        }
    }

    /// Whether a power cut must not undo it.
    pub(crate) fn is_decisive(&self) -> bool {
        let decides = |event: &Event| {
            matches!(
                event,
                Event::Decision { .. } | Event::SessionRescuedPostKill { .. }
            )
        };
        self.events.iter().any(|(_, event, _)| decides(event))
            || self.end.is_some_and(|end| end != Status::Succeeded)
    }
}
