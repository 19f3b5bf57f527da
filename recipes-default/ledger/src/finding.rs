//! What one file shows, and what several come to.

use recoup_sdk::{Artifact, Outcome};

/// The objection to a file that does not decode.
pub const NOT_TEXT: &str = "the file is not UTF-8 text, or is cut inside a character";

/// What a file shows that does not object. An objection is an `Err` with its reason.
#[derive(Debug, PartialEq)]
pub enum Finding {
    /// It holds no status.
    Nothing,
    /// It is finished, which is not shown to be this attempt's doing.
    Old(String),
    /// This attempt finished it.
    New(String),
}

/// For a file that holds no status now. A kill in mid-write can leave a file so.
pub fn without_status(artifact: &Artifact, had_one: bool) -> Result<Finding, String> {
    match artifact.before.is_some() && had_one {
        true => Err("its status is gone; the file may be cut short".into()),
        false => Ok(Finding::Nothing),
    }
}

/// Rescues if a file is newly finished and none objects. `judge` gives a file's finding, and whether
/// that comes from a status of the whole file and not from a list.
pub fn conclude(
    artifacts: &[Artifact],
    sought: &str,
    judge: impl Fn(&Artifact) -> Result<(Finding, bool), String>,
) -> Outcome {
    let (mut new, mut old, mut results) = (None, None, Vec::new());
    for artifact in artifacts {
        let named = |reason| format!("{}: {reason}", artifact.name);
        match judge(artifact) {
            Err(objection) => return Outcome::keep(named(objection)),
            Ok((finding, is_stated)) => {
                match finding {
                    Finding::Nothing => continue,
                    Finding::Old(reason) => old.get_or_insert(named(reason)),
                    Finding::New(reason) => new.get_or_insert(named(reason)),
                };
                results.extend(is_stated.then_some(&*artifact.name));
            }
        }
    }
    match (new, old) {
        _ if results.len() > 1 => Outcome::abstain(format!(
            "several files hold a result: {}",
            results.join(", ")
        )),
        (Some(reason), _) => Outcome::rescue(reason),
        (None, Some(reason)) => Outcome::abstain(reason),
        (None, None) => Outcome::abstain(format!("no result: no changed file has {sought}")),
    }
}
