//! The built-in `yaml-status` reconciler: rescues a job whose YAML board or result is finished.

#[cfg(test)]
mod tests;

use recoup_ledger::{Finding, Ledger, NOT_TEXT, conclude, without_status, yaml};
use recoup_sdk::{Artifact, Outcome, Reconciler, export_reconciler};
use serde::Deserialize;

/// YAML is slow to parse, and both versions of a file must fit in one call.
const MAX_BYTES: usize = 1 << 20;

/// Every key that gives a state has one of these in it.
const STATE_KEYS: [&str; 4] = ["status", "passes", "done", "completed"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct YamlStatus {}

fn read(text: &str) -> Result<Ledger, String> {
    // A template or a lock file among the artifacts need not be YAML that this can parse.
    let lower = text.to_ascii_lowercase();
    if !STATE_KEYS.iter().any(|key| lower.contains(key)) {
        return Ok(Ledger::default());
    }
    if text.len() > MAX_BYTES {
        return Err(format!("the YAML is over {} MiB", MAX_BYTES >> 20));
    }
    let documents: Vec<Ledger> = yaml::documents(text)
        .map_err(|cause| format!("the YAML is malformed or too dense: {cause}"))?;
    let mut all = Ledger::default();
    for document in documents {
        all.items += document.items;
        if document.status.is_some() && (all.status.is_none() || all.says_finished()) {
            all.status = document.status;
        }
    }
    Ok(all)
}

fn judge(artifact: &Artifact) -> Result<(Finding, bool), String> {
    // UTF-16 with no byte-order mark passes for UTF-8.
    let text = artifact.text().filter(|text| !text.contains('\0'));
    let now = read(&text.ok_or(NOT_TEXT)?)?;
    let before = match artifact.text_before() {
        _ if artifact.before.is_none() => Ok(Ledger::default()),
        Some(text) if !text.contains('\0') => read(&text),
        _ => Err(NOT_TEXT.into()),
    };
    // YAML that does not parse may be whole but for one line, so it may have held the result.
    let before =
        before.map_err(|cause| format!("the result may be old: before the attempt, {cause}"))?;
    let finding = match &now.status {
        Some(word) if !now.says_finished() => return Err(format!("the status is {word:?}")),
        Some(word) => {
            now.items.check(before.items)?;
            match before.says_finished() && before.items.open == 0 {
                true => Finding::Old(format!("the status was already {word:?}")),
                false => Finding::New(format!("the status is {word:?}")),
            }
        }
        None if now.items.is_empty() || before.status.is_some() => without_status(
            artifact,
            before.status.is_some() || !before.items.is_empty(),
        )?,
        None => now.items.judge(before.items)?,
    };
    Ok((finding, now.status.is_some()))
}

impl Reconciler for YamlStatus {
    const DESCRIPTION: &str = "Rescues a job whose YAML board or result is newly finished";

    fn reconcile(&self, _verdict: &str, artifacts: &[Artifact]) -> Outcome {
        conclude(artifacts, "a status or a list of work", judge)
    }
}

export_reconciler!(YamlStatus);
