//! The built-in `json-status` reconciler: rescues a job whose JSON result says that it is done.

mod pointer;
mod status;
#[cfg(test)]
mod tests;

use recoup_ledger::{FINISHED, Finding, Ledger, NOT_TEXT, Tally, conclude, without_status};
use recoup_sdk::{Artifact, Outcome, Reconciler, export_reconciler};
use serde::Deserialize;
use serde_json::Value;

use pointer::Pointer;
use status::Status;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct JsonStatus {
    pointer: Option<Pointer>,
    accept: Option<Value>,
    present: bool,
}

impl JsonStatus {
    fn accepted(&self) -> Vec<Value> {
        match &self.accept {
            None => FINISHED.map(Value::from).into(),
            Some(Value::Array(values)) => values.clone(),
            Some(value) => vec![value.clone()],
        }
    }

    fn accepts(&self, status: &Status) -> bool {
        self.present || self.accepted().iter().any(|value| status.is(value))
    }

    fn pointer(&self) -> Pointer {
        self.pointer.clone().unwrap_or_default()
    }

    fn read(&self, json: &str) -> serde_json::Result<(Option<Status>, Tally)> {
        let status = self.pointer().find(json)?.and_then(Status::new);
        // An operator who says what to read gets that and no more.
        let items = match self.pointer.is_some() || self.accept.is_some() || self.present {
            true => Tally::default(),
            false => serde_json::from_str::<Ledger>(json)?.items,
        };
        Ok((status, items))
    }

    fn judge(&self, artifact: &Artifact) -> Result<(Finding, bool), String> {
        let (status, items) = self
            .read(&artifact.text().ok_or(NOT_TEXT)?)
            .map_err(|error| format!("the JSON is malformed or cut short: {error}"))?;
        // UTF-16 with no byte-order mark passes for UTF-8.
        let text = artifact.text_before().filter(|text| !text.contains('\0'));
        if artifact.before.is_some() && text.is_none() && (status.is_some() || !items.is_empty()) {
            return Err("the result may be old: the file was not text before the attempt".into());
        }
        // Malformed JSON gave no result: an earlier attempt may have been killed as it wrote.
        let before = text.and_then(|text| self.read(&text).ok());
        let (earlier, earlier_items) = before.unwrap_or_default();
        let pointer = self.pointer();
        let finding = match &status {
            Some(now) if !self.accepts(now) => {
                let accepted = Value::from(self.accepted());
                return Err(format!("{pointer} is {now}, not one of {accepted}"));
            }
            Some(now) => {
                items.check(earlier_items)?;
                let gave_it = |earlier: &Status| {
                    now.repeats(earlier) || (!self.present && self.accepts(earlier))
                };
                match earlier.filter(|earlier| gave_it(earlier) && earlier_items.open == 0) {
                    Some(earlier) => Finding::Old(format!(
                        "{pointer} was already {earlier} before the attempt"
                    )),
                    None => Finding::New(format!("{pointer} is {now}")),
                }
            }
            None if items.is_empty() || earlier.is_some() => {
                without_status(artifact, earlier.is_some() || !earlier_items.is_empty())?
            }
            None => items.judge(earlier_items)?,
        };
        Ok((finding, status.is_some()))
    }
}

impl Reconciler for JsonStatus {
    const DESCRIPTION: &str = "Rescues a job whose JSON result or list of work is newly finished";

    fn check(&self) -> Result<(), String> {
        if self.present && self.accept.is_some() {
            return Err("`accept` has no effect beside `present = true`; remove one".into());
        }
        let accepted = self.accepted();
        if accepted.is_empty() || accepted.contains(&Value::Null) {
            return Err("`accept` needs at least one value, and null is not one".into());
        }
        Ok(())
    }

    fn reconcile(&self, _verdict: &str, artifacts: &[Artifact]) -> Outcome {
        let sought = format!("a value at {}", self.pointer());
        conclude(artifacts, &sought, |artifact| self.judge(artifact))
    }
}

export_reconciler!(JsonStatus);
