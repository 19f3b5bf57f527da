//! Classifying and deciding under the default policy.

use std::time::Instant;

use jiff::ZonedDateTime;
use recoup::wire::Request;
use recoup::{Assessment, Code, Dispatcher, Failure, History, Recoup, Source, Store};
use serde_json::json;

use crate::Result;
use crate::timing::per_call;

/// A number that depends on the whole answer.
fn decide(assessment: &Assessment, attempts: u32, seed: u64) -> u64 {
    let decision = assessment.decide(History {
        attempts,
        seed,
        ..History::default()
    });
    assert!(decision.fault.is_none(), "{decision:?}");
    decision.delay.as_millis() as u64
        + u64::from(decision.attempts_left)
        + decision.reason.len() as u64
}

/// One call of `backoff`, and the settings that it had.
pub fn recipe() -> Result {
    let dispatcher = Dispatcher::new(&Source::default())?;
    let failure = Failure::declared(Code::RATE_LIMITED);
    let assessment = dispatcher.assess(&failure, &ZonedDateTime::now());
    Ok(json!({
        "settings": assessment.policy().recipes()[assessment.code()].settings(),
        "fresh": per_call(1000, |call| decide(&assessment, call % 4, call.into())),
    }))
}

/// The mean over the cases of a JSONL file.
pub fn cases(file: &str) -> Result {
    let text = std::fs::read_to_string(file)?;
    let cases = text.lines().map(serde_json::from_str);
    let cases: Vec<Request> = cases.collect::<serde_json::Result<_>>()?;
    let (dispatcher, now) = (Dispatcher::new(&Source::default())?, ZonedDateTime::now());
    let assess = |case: u32| dispatcher.assess(&cases[case as usize].failure, &now);
    let count = cases.len().try_into()?;
    Ok(json!({
        "codes": (0..count).map(|case| assess(case).code().clone()).collect::<Vec<_>>(),
        "classify": per_call(count, |case| assess(case).code().as_str().len() as u64),
        "decide": per_call(count, |case| decide(&assess(case), 0, case.into())),
    }))
}

/// Nodes that succeed at once, one after another, with their counts in memory or under `dir`.
pub async fn nodes(count: u32, dir: Option<&str>) -> Result {
    let store = dir.map_or_else(|| Ok(Store::in_memory()), Store::open)?;
    let recoup = Recoup::new(Dispatcher::new(&Source::default())?, store);
    let started = Instant::now();
    for number in 0..count {
        let node = recoup.node("bench", number.to_string());
        let result = node.run(|_| async { Ok::<_, Failure>(number) }).await?;
        assert_eq!(result, number);
    }
    Ok(json!({ "seconds": started.elapsed().as_secs_f64() }))
}
