//! The built-in `compact` recipe.

use std::time::Duration;

use recoup_heap as _;
use recoup_sdk::{Action, Blame, Failure, Recipe, Then, export_recipe};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Compact {
    retries: u32,
    /// Takes the place of `retries`, and neither progress nor `afresh` adds to it.
    max_retries: Option<u32>,
    refill: bool,
    afresh: u32,
    #[serde(with = "recoup_sdk::duration")]
    delay: Duration,
    then: Then,
}

impl Default for Compact {
    fn default() -> Self {
        Compact {
            retries: 2,
            max_retries: None,
            refill: false,
            afresh: 0,
            delay: Duration::from_millis(100),
            then: Then::Fail,
        }
    }
}

impl Recipe for Compact {
    const DESCRIPTION: &str = "Compacts the conversation and retries";

    fn apply(&self, failure: &Failure) -> Action {
        let (count, budget) = match self.max_retries {
            Some(most) => (failure.attempts(), most),
            None if self.refill => (failure.attempts_since_progress(), self.retries),
            None => (failure.attempts(), self.retries),
        };
        // A caller that asks for quick retries only has not offered to start over.
        let all = match self.max_retries.is_some() || failure.max_wait().is_zero() {
            true => budget,
            false => budget.saturating_add(self.afresh),
        };
        if count >= all {
            let reason =
                "the request is still too large; split the task or use a model with more context";
            return self.then.action(reason).blame(Blame::Conversation);
        }
        let retry = count + 1;
        let delay = self.delay.max(failure.stated_wait().unwrap_or_default());
        let action = match count < budget {
            true => Action::compact_and_retry(
                delay,
                format!("compaction {retry} of {budget}; no action needed"),
            ),
            false => Action::retry(
                delay,
                "compaction did not help, so starting afresh; no action needed",
            )
            .blame(Blame::Conversation),
        };
        action.with_attempts_left(all - retry)
    }
}

export_recipe!(Compact);

#[cfg(test)]
mod tests {
    use recoup_sdk::ActionKind;

    use super::*;

    #[test]
    fn compacts_twice_then_fails() {
        let apply = |attempts| Compact::default().apply(&Failure::new("X", attempts));
        assert_eq!(apply(0).kind, ActionKind::CompactAndRetry);
        assert_eq!((apply(0).attempts_left, apply(1).attempts_left), (1, 0));
        assert_eq!(apply(2).kind, ActionKind::FailTerminal);
        assert_eq!(apply(u32::MAX).kind, ActionKind::FailTerminal);
    }
}
