mod ledgers;
mod markdown;
mod properties;
mod table;

use recoup_sdk::{Artifact, Outcome, Reconciler, settings};

use crate::SpecStatus;

const DONE: &str = "---\nstatus: done\n---\n# Story\n\n## Auto Run Result\n\nStatus: done\n";

/// A spec with these statuses. `None` leaves the part out.
fn spec(front: Option<&str>, section: Option<&str>) -> String {
    let front = front.map(|status| format!("---\nstatus: {status}\n---\n"));
    let section = section.map(|status| format!("\n## Auto Run Result\n\nStatus: {status}\n"));
    [front, Some("# Story\n".into()), section]
        .into_iter()
        .flatten()
        .collect()
}

fn file(content: impl Into<Vec<u8>>) -> Artifact {
    Artifact::new("story.md", content)
}

fn reconcile(json: &str, artifacts: &[Artifact]) -> Outcome {
    let plugin: SpecStatus = settings(json).unwrap();
    plugin.check().unwrap();
    plugin.reconcile("STALLED", artifacts)
}

#[track_caller]
fn assert_rescues(artifact: Artifact) {
    let text = String::from_utf8_lossy(&artifact.content).into_owned();
    let outcome = reconcile("{}", &[artifact]);
    assert!(outcome.is_rescue(), "{outcome:?} for {text:.300}");
}

#[track_caller]
fn assert_keeps(artifact: Artifact, cause: &str) {
    let text = String::from_utf8_lossy(&artifact.content).into_owned();
    match reconcile("{}", &[artifact]) {
        Outcome::Keep(reason) if reason.contains(cause) => {}
        outcome => panic!("{outcome:?} for {text:.300}"),
    }
}
