//! The working behind a classification.

use recoup::{Classifier, Failure};
use serde_json::{Value, json};

use crate::cases::{messages, outputs};
use crate::{classify, now};

fn explain(failure: &Failure) -> Value {
    json!(Classifier::default().explain(failure, &now()))
}

#[test]
fn it_names_the_record_the_rule_its_rivals_and_the_wait() {
    let got = explain(&Failure {
        stdout: "warning: your API key has expired\n".into(),
        stderr: "Error: HTTP 429, throttled. Retry in 5s\n".into(),
        ..Failure::default()
    });
    let text = "Error: HTTP 429, throttled. Retry in 5s";
    let record = json!({ "stream": "stderr", "kind": "error", "text": text, "status": 429 });
    assert_eq!(got["record"], record);
    assert_eq!(got["matched"]["rule"], "throttled");
    assert!(
        got["matched"]["wording"]
            .as_str()
            .unwrap()
            .contains("throttle*")
    );
    assert_eq!(got["beat"][0]["rule"], "status-429");
    assert_eq!(got["passed_over"][0]["rule"], "bad-credentials");
    assert_eq!(got["wait_from"], "prose");
}

#[test]
fn it_agrees_with_the_classification() {
    for (_, failure) in messages().into_iter().chain(outputs()) {
        let got = Classifier::default().explain(&failure, &now());
        assert_eq!(got.classification, classify(&failure));
        let rule = &*got.classification.rule;
        if !matches!(rule, "long-wait" | "unclassified") {
            assert_eq!(json!(got)["matched"]["rule"], rule);
        }
    }
}
