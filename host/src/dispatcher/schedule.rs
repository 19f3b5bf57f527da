//! What a recipe would do about a failure that never clears, found by asking it.

use std::sync::Arc;
use std::time::Duration;

use jiff::ZonedDateTime;

use super::{Assessment, History};
use crate::policy::Policy;
use crate::types::{ActionKind, Classification, Code, Decision, Failure};

/// A schedule that goes on for longer is cut here.
const MOST_RETRIES: u32 = 100;

/// The first two make the first random number the least and the greatest, which gives the exact
/// range of a recipe that scales it. The rest sample one that does something else.
const SEEDS: [u64; 8] = [
    0x61c8_8646_80b5_83eb,
    0x3162_8af6_7b21_31ab,
    1,
    2,
    3,
    4,
    5,
    6,
];

/// One retry of a [`Schedule`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retry {
    /// Whether it compacts first.
    pub action: ActionKind,
    /// The shortest delay that was seen.
    pub min_delay: Duration,
    /// The longest.
    pub max_delay: Duration,
}

/// The course of one code, when the failure states no wait and attempts take no time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// The code.
    pub code: Code,
    /// The plugin that decides, if the code has a recipe.
    pub plugin: Option<Arc<str>>,
    /// The first 100 retries at most.
    pub retries: Vec<Retry>,
    /// The sum of their shortest delays.
    pub min_total: Duration,
    /// The sum of their longest.
    pub max_total: Duration,
    /// The decision that stops it. None if it is still retrying after those.
    pub end: Option<Decision>,
}

impl Policy {
    /// Asks the recipe for `code` about one failure after another.
    pub fn schedule(self: &Arc<Self>, code: &Code) -> Schedule {
        let classification = Classification {
            code: code.clone(),
            rule: "declared".into(),
            retry_after: None,
            status: None,
            excerpt: String::new(),
        };
        let assessment = Assessment::new(
            self.clone(),
            classification,
            &Failure::default(),
            &ZonedDateTime::now(),
        );
        let mut schedule = Schedule {
            code: code.clone(),
            plugin: self.recipes().get(code).map(|recipe| recipe.name().clone()),
            retries: Vec::new(),
            min_total: Duration::ZERO,
            max_total: Duration::ZERO,
            end: None,
        };
        for attempts in 0..MOST_RETRIES {
            let elapsed = (schedule.min_total + schedule.max_total) / 2;
            let mut retry = Retry {
                action: ActionKind::RetrySameNode,
                min_delay: Duration::MAX,
                max_delay: Duration::ZERO,
            };
            for seed in SEEDS {
                let decision = assessment.decide(History {
                    attempts,
                    elapsed,
                    seed,
                    ..History::default()
                });
                if !decision.action.is_retry() {
                    return Schedule {
                        end: Some(decision),
                        ..schedule
                    };
                }
                retry.action = decision.action;
                retry.min_delay = retry.min_delay.min(decision.delay);
                retry.max_delay = retry.max_delay.max(decision.delay);
            }
            schedule.min_total += retry.min_delay;
            schedule.max_total += retry.max_delay;
            schedule.retries.push(retry);
        }
        schedule
    }
}
