//! A classified failure, and the call to its recipe.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::ZonedDateTime;

use super::case::Case;
use crate::offload;
use crate::plugin::{Facts, Fault, Limits};
use crate::policy::{Binding, Policy};
use crate::types::{Action, ActionKind, Blame, Classification, Code, Decision, Failure, History};

/// How long a recipe that has been quick may hold an async thread before it is started again on a
/// blocking one. Calls are pure, so the answer is the same.
const INLINE_LIMIT: Duration = Duration::from_millis(2);

/// A classified failure, tied to one version of the policy.
#[derive(Clone, Debug)]
pub struct Assessment(pub(super) Arc<Case>);

impl Assessment {
    pub(super) fn new(
        policy: Arc<Policy>,
        classification: Classification,
        failure: &Failure,
        now: &ZonedDateTime,
    ) -> Assessment {
        Assessment(Arc::new(Case::new(
            policy,
            classification,
            failure,
            now.clone(),
        )))
    }

    /// The code, to look up your own count.
    pub fn code(&self) -> &Code {
        &self.0.classification.code
    }

    /// All that the classifier found. Its excerpt is not redacted.
    pub fn classification(&self) -> &Classification {
        &self.0.classification
    }

    /// The policy that decides.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.0.policy
    }

    /// The error that ended the attempt, without credentials.
    pub fn message(&self) -> &str {
        &self.0.redacted().1
    }

    /// Asks the recipe. Blocks for up to the plugin's time limit. A broken recipe gives a pause.
    pub fn decide(&self, history: History) -> Decision {
        let Some(recipe) = self.recipe() else {
            let code = self.code();
            let reason =
                format!("{code} has no recipe; add [recipes.{code}] to recipes.toml to retry it");
            return self.decision(history, stop(ActionKind::FailTerminal, reason));
        };
        self.conclude(
            recipe,
            history,
            self.apply(recipe, history, self.0.policy.limits()),
        )
    }

    /// As [`Assessment::decide`], with a slow recipe kept off the async threads.
    pub async fn decide_async(&self, history: History) -> Decision {
        let Some(recipe) = self.recipe() else {
            return self.decide(history);
        };
        if recipe.is_quick() {
            let limits = self.0.policy.limits();
            let brief = Limits {
                time: limits.time.min(INLINE_LIMIT),
                ..*limits
            };
            match self.apply(recipe, history, &brief) {
                Err(Fault::Overran(_)) => {}
                answer => return self.conclude(recipe, history, answer),
            }
        }
        let place = recipe.place_for_a_slow_call().await;
        let this = self.clone();
        offload(move || {
            let _place = place;
            this.decide(history)
        })
        .await
    }

    pub(super) fn recipe(&self) -> Option<&Binding> {
        self.0.policy.recipes().get(self.code())
    }

    fn apply(&self, recipe: &Binding, history: History, limits: &Limits) -> Result<Action, Fault> {
        let facts = Facts {
            status: self.0.classification.status,
            message: Some(self.0.clone()),
            stated_wait: self.0.classification.retry_after,
            history,
        };
        let plugin = recipe.plugin()?;
        let started = Instant::now();
        let reply = plugin.apply(recipe.settings(), limits, self.code(), facts);
        recipe.note_call(started.elapsed());
        for line in reply.logs {
            tracing::debug!(plugin = %recipe.name(), level = ?line.level, "{}", line.message);
        }
        reply.result
    }

    fn conclude(
        &self,
        recipe: &Binding,
        history: History,
        answer: Result<Action, Fault>,
    ) -> Decision {
        let (action, fault) = match answer {
            Ok(action) => (action, None),
            Err(fault) => {
                let fault = format!("plugin \"{}\" {fault}", recipe.name());
                let reason = format!("{fault}; fix that or replace the plugin, then resume");
                (stop(ActionKind::PauseForHuman, reason), Some(fault))
            }
        };
        Decision {
            plugin: Some(recipe.name().clone()),
            digest: recipe.plugin().ok().map(|plugin| plugin.digest().clone()),
            fault,
            ..self.decision(history, action)
        }
    }

    fn decision(&self, history: History, action: Action) -> Decision {
        Decision {
            code: self.code().clone(),
            rule: self.0.classification.rule.clone(),
            retry_after: self.0.classification.retry_after,
            action: action.kind,
            blame: action.blame,
            delay: action.delay,
            attempts_left: action.attempts_left,
            reason: action.reason,
            plugin: None,
            digest: None,
            attempts: history.attempts,
            seed: history.seed,
            fault: None,
        }
    }
}

fn stop(kind: ActionKind, reason: String) -> Action {
    Action {
        kind,
        delay: Duration::ZERO,
        attempts_left: 0,
        reason,
        blame: Blame::Job,
    }
}
