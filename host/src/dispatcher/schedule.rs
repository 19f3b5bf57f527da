//! What a recipe would do about a failure that never clears, found by asking it.

use std::sync::Arc;
use std::time::Duration;

use jiff::ZonedDateTime;

use super::{Assessment, History};
use crate::policy::Policy;
use crate::types::{ActionKind, Blame, Classification, Code, Decision, Failure};

/// A schedule that goes on for longer is cut here, once it has outlasted the caller's `max_wait`.
const MANY_RETRIES: u32 = 100;

/// It is cut here in any case.
const MOST_RETRIES: u32 = 1000;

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
    /// What it blames.
    pub blame: Blame,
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
    /// The retries of a course whose every delay is in the middle of its range. An endless one is cut.
    pub retries: Vec<Retry>,
    /// The shortest time that a whole course was seen to take.
    pub min_total: Duration,
    /// The longest.
    pub max_total: Duration,
    /// The decision that stops it. None if it is still retrying after those.
    pub end: Option<Decision>,
}

impl Policy {
    /// Asks the recipe for `code` about one failure after another.
    /// `first` is the history of the first: its `max_wait`, `route_has_worked` and `did_work` hold for all.
    pub fn schedule(self: &Arc<Self>, code: &Code, first: History) -> Schedule {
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
        let (retries, end) = assessment.course(first, &SEEDS);
        // A recipe that goes by the clock makes up for a short delay later, so ranges do not add up.
        let totals = SEEDS.map(|seed| {
            let (retries, _) = assessment.course(first, &[seed]);
            retries
                .iter()
                .map(|retry| retry.min_delay)
                .sum::<Duration>()
        });
        Schedule {
            code: code.clone(),
            plugin: self.recipes().get(code).map(|recipe| recipe.name().clone()),
            retries,
            min_total: totals.into_iter().min().unwrap_or_default(),
            max_total: totals.into_iter().max().unwrap_or_default(),
            end,
        }
    }
}

impl Assessment {
    /// Each retry with the range of its delay over `seeds`, and the decision that ends them.
    fn course(&self, first: History, seeds: &[u64]) -> (Vec<Retry>, Option<Decision>) {
        let (mut retries, mut elapsed) = (Vec::new(), Duration::ZERO);
        for attempts in 0..MOST_RETRIES {
            let mut retry = Retry {
                action: ActionKind::RetrySameNode,
                blame: Blame::Job,
                min_delay: Duration::MAX,
                max_delay: Duration::ZERO,
            };
            for &seed in seeds {
                let decision = self.decide(History {
                    attempts,
                    elapsed,
                    seed,
                    attempts_since_progress: None,
                    since_progress: None,
                    ..first
                });
                if !decision.action.is_retry() {
                    return (retries, Some(decision));
                }
                (retry.action, retry.blame) = (decision.action, decision.blame);
                retry.min_delay = retry.min_delay.min(decision.delay);
                retry.max_delay = retry.max_delay.max(decision.delay);
            }
            if attempts >= MANY_RETRIES && elapsed >= first.max_wait {
                break;
            }
            elapsed += (retry.min_delay + retry.max_delay) / 2;
            retries.push(retry);
        }
        (retries, None)
    }
}
