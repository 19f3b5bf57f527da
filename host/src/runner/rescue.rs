//! Finding out whether a killed attempt had finished.

use super::plan::End;
use super::supervisor::{Stop, Supervisor};
use crate::reconcile::Snapshot;
use crate::store::{Event, Status};
use crate::types::{Code, Reconciled};

impl Supervisor<'_> {
    /// Asks about the declared files and the agent's own last word. Whichever objects wins.
    pub(super) fn reconcile(
        &self,
        verdict: &Code,
        snapshot: Option<Snapshot>,
        said: Option<bool>,
    ) -> Option<Reconciled> {
        let policy = self.prepared.dispatcher.policy();
        let by_agent = said.map(|finished| match finished {
            true => Reconciled {
                rescued: true,
                ..Reconciled::keep("the agent had finished its turn")
            },
            false => Reconciled::keep("the agent's final result is a failure"),
        });
        let by_files = snapshot.map(|snapshot| snapshot.reconcile(&policy, verdict));
        match (by_files, by_agent) {
            (Some(files), Some(agent)) if agent.rescued && (files.rescued || files.objects) => {
                Some(files)
            }
            (files, agent) => agent.or(files),
        }
    }

    /// Journals what the reconcilers said, and gives the run's end if that was a rescue.
    pub(super) fn note_answer(
        &mut self,
        verdict: Code,
        answer: Option<Reconciled>,
    ) -> Result<Option<End>, Stop> {
        let Some(mut answer) = answer else {
            return Ok(None);
        };
        answer.reason = self.redact(&answer.reason);
        let end = answer
            .rescued
            .then(|| End::new(Status::Rescued, 0, &answer.reason));
        if end.is_none() {
            self.console
                .say(format_args!("not rescued: {}", answer.reason));
        }
        let events: Vec<Event> = self
            .ended
            .take()
            .into_iter()
            .chain([Event::reconciled(verdict, answer)])
            .collect();
        self.note(&events).map(|()| end)
    }
}
