//! The quick retries of the built-in `backoff` recipe, as an Extism plugin.

use std::sync::OnceLock;
use std::time::Duration;

use extism_pdk::{FnResult, Json, config, plugin_fn};
use serde::{Deserialize, Deserializer, Serialize};

#[path = "../../../../recipes-sdk/src/random.rs"]
mod random;

#[derive(Deserialize)]
struct Backoff {
    retries: u32,
    #[serde(deserialize_with = "millis")]
    base: f64,
    #[serde(deserialize_with = "millis")]
    cap: f64,
    #[serde(default = "doubling")]
    growth: f64,
    jitter: f64,
    then: Then,
    advice: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Then {
    Pause,
    Fail,
}

#[derive(Deserialize)]
struct Failure {
    attempts: u32,
    seed: u64,
    stated_wait_ms: Option<u64>,
}

#[derive(Serialize)]
struct Action {
    kind: &'static str,
    delay_ms: u64,
    attempts_left: u32,
    reason: String,
}

fn doubling() -> f64 {
    2.0
}

fn millis<'de, D: Deserializer<'de>>(json: D) -> Result<f64, D::Error> {
    humantime::parse_duration(<&str>::deserialize(json)?)
        .map(|span: Duration| span.as_secs_f64() * 1e3)
        .map_err(serde::de::Error::custom)
}

impl Backoff {
    fn decide(&self, mut failure: Failure) -> Action {
        let (attempts, budget) = (failure.attempts, self.retries);
        if attempts >= budget {
            return Action {
                kind: match self.then {
                    Then::Pause => "pause-for-human",
                    Then::Fail => "fail-terminal",
                },
                delay_ms: 0,
                attempts_left: 0,
                reason: format!("still failing after {budget} retries; {}", self.advice),
            };
        }
        let factor = self.growth.powi(attempts.try_into().unwrap_or(i32::MAX));
        let nominal = (self.base * factor).min(self.cap);
        let least = (nominal * (1.0 - self.jitter)).round() as u64;
        let span = u128::from(nominal.round() as u64 - least);
        let drawn = least + ((u128::from(random::next(&mut failure.seed)) * span) >> 64) as u64;
        let (delay_ms, why) = match failure.stated_wait_ms {
            Some(stated) if stated > drawn => (stated, "after the stated wait"),
            _ => (drawn, "after a backoff"),
        };
        let retry = attempts + 1;
        Action {
            kind: "retry-same-node",
            delay_ms,
            attempts_left: budget - retry,
            reason: format!("retry {retry} of {budget} {why}; no action needed"),
        }
    }
}

#[plugin_fn]
pub fn apply(Json(failure): Json<Failure>) -> FnResult<Json<Action>> {
    // A reused instance need not read its settings again, which recoup's recipe must.
    static SETTINGS: OnceLock<Backoff> = OnceLock::new();
    let backoff = SETTINGS.get_or_init(|| {
        let json = config::get("settings").ok().flatten().unwrap_or_default();
        serde_json::from_str(&json).expect("the settings of `backoff`")
    });
    Ok(Json(backoff.decide(failure)))
}
