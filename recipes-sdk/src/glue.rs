//! Joins the SDK's traits to the generated bindings. Only the export macros use it.

use std::marker::PhantomData;
use std::time::Duration;

use serde::de::DeserializeOwned;

use self::recipe::recoup::plugin::{context, types};
use crate::{ActionKind, Artifact, Blame, Failure, Outcome, Recipe, Reconciler};

pub(crate) use context::{Level, abstain, log};

#[allow(missing_docs)]
pub mod recipe {
    wit_bindgen::generate!({
        world: "recipe",
        pub_export_macro: true,
        export_macro_name: "export_recipe_world",
    });
}

#[allow(missing_docs)]
pub mod reconciler {
    wit_bindgen::generate!({
        world: "reconciler",
        pub_export_macro: true,
        export_macro_name: "export_reconciler_world",
    });
}

/// Exports the plugin `T`.
pub struct Export<T>(PhantomData<T>);

impl<T: Recipe> recipe::Guest for Export<T> {
    fn describe() -> String {
        T::DESCRIPTION.into()
    }

    fn check_settings() -> Result<(), String> {
        check(T::check)
    }

    fn apply(code: String, attempts: u32) -> recipe::Action {
        let action = checked_settings::<T>().apply(&Failure::new(code, attempts));
        context::blame(match action.blame {
            Blame::Job => context::Culprit::Job,
            Blame::Route => context::Culprit::Route,
            Blame::Conversation => context::Culprit::Conversation,
        });
        recipe::Action {
            kind: match action.kind {
                ActionKind::RetrySameNode => types::ActionKind::RetrySameNode,
                ActionKind::CompactAndRetry => types::ActionKind::CompactAndRetry,
                ActionKind::PauseForHuman => types::ActionKind::PauseForHuman,
                ActionKind::FailTerminal => types::ActionKind::FailTerminal,
            },
            delay_ms: action
                .delay
                .as_nanos()
                .div_ceil(1_000_000)
                .try_into()
                .unwrap_or(u64::MAX),
            attempts_left: action.attempts_left,
            reason: action.reason,
        }
    }
}

impl<T: Reconciler> reconciler::Guest for Export<T> {
    fn describe() -> String {
        T::DESCRIPTION.into()
    }

    fn check_settings() -> Result<(), String> {
        check(T::check)
    }

    fn reconcile(verdict: String, artifacts: Vec<reconciler::Artifact>) -> reconciler::Outcome {
        let artifacts: Vec<_> = artifacts
            .into_iter()
            .map(
                |reconciler::Artifact {
                     name,
                     content,
                     before,
                 }| Artifact {
                    name,
                    content,
                    before,
                },
            )
            .collect();
        match checked_settings::<T>().reconcile(&verdict, &artifacts) {
            Outcome::Keep(reason) => reconciler::Outcome::Keep(reason),
            Outcome::Rescue(reason) => reconciler::Outcome::Rescue(reason),
        }
    }
}

fn check<T: DeserializeOwned>(check: impl Fn(&T) -> Result<(), String>) -> Result<(), String> {
    log_panics();
    check(&crate::settings(&context::settings())?)
}

/// The settings, read the quick way, because `check` accepted them at load.
fn checked_settings<T: DeserializeOwned>() -> T {
    log_panics();
    serde_json::from_str(&context::settings()).expect("the settings were checked at load")
}

/// A guest has no stderr, so without this a panic would be a bare trap.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| log(Level::Error, &panic.to_string())));
}

/// The host's side of a [`Failure`].
#[derive(Debug, Default)]
pub(crate) struct Details {}

impl Details {
    pub(crate) fn status(&self) -> Option<u16> {
        context::failure_status()
    }

    pub(crate) fn message(&self) -> String {
        context::failure_message()
    }

    pub(crate) fn stated_wait(&self) -> Option<Duration> {
        context::stated_wait_ms().map(Duration::from_millis)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        Duration::from_millis(context::elapsed_ms())
    }

    pub(crate) fn attempts_since_progress(&self) -> Option<u32> {
        Some(context::attempts_since_progress())
    }

    pub(crate) fn since_progress(&self) -> Duration {
        Duration::from_millis(context::ms_since_progress())
    }

    pub(crate) fn max_wait(&self) -> Duration {
        Duration::from_millis(context::max_wait_ms())
    }

    pub(crate) fn route_has_worked(&self) -> bool {
        context::route_has_worked()
    }

    pub(crate) fn did_work(&self) -> bool {
        context::did_work()
    }

    pub(crate) fn delay_limit(&self) -> Duration {
        Duration::from_millis(context::delay_limit_ms())
    }

    pub(crate) fn random(&self) -> u64 {
        context::random()
    }
}
