//! What a person has to do about a run.

use crate::store::Run;
use crate::types::{Spend, Status};

/// That of Ctrl-C and of `recoup cancel`. Other signals come from shutdowns and lost terminals.
const CANCELLED_BY_A_PERSON: i32 = 130;

/// Why a run needs a person, and what to type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Need {
    /// The reason, which may hold a job's own text.
    pub why: String,
    /// The command, which holds none.
    pub command: String,
}

impl Need {
    pub(super) fn of(run: &Run) -> Option<Need> {
        let Run { id, progress, .. } = run;
        let why = match run.status {
            Status::Running => return None,
            Status::Succeeded | Status::Rescued => {
                let words = progress.agent.last_words.as_deref().unwrap_or_default();
                return progress.agent.only_asked().then(|| Need {
                    why: format!("it called no tool, and asked: {}", last_sentence(words)),
                    command: format!("recoup show {id}"),
                });
            }
            Status::Cancelled if progress.exit_code == Some(CANCELLED_BY_A_PERSON) => return None,
            Status::Paused | Status::Failed | Status::Cancelled | Status::Crashed => {
                let reason = progress.reason.as_deref();
                reason.unwrap_or("its supervisor died")
            }
        };
        let (why, cap) = higher_cap(why, &progress.spend).unwrap_or((why, String::new()));
        let decision = progress.decision.as_ref().filter(|last| last.reason == why);
        Some(Need {
            why: decision.map_or(why.to_owned(), |last| format!("{}: {why}", last.code)),
            command: format!("recoup resume {id}{cap}"),
        })
    }
}

fn last_sentence(words: &str) -> &str {
    let line = words.trim_end().lines().last().unwrap_or_default();
    line.rsplit(". ").next().unwrap_or(line)
}

/// A plain resume would stop at the same cap, which only the reason names. Gives the rest of the
/// reason, and the flag that allows as much again.
fn higher_cap<'a>(reason: &'a str, spent: &Spend) -> Option<(&'a str, String)> {
    let (why, advice) = reason.rsplit_once("; raise it with `recoup resume ")?;
    let (flag, _) = advice.split_once('`')?;
    let value = match flag {
        "--max-spend" => format!("{:.2}", (spent.dollars * 2.0).max(0.01)),
        "--max-tokens" => spent.tokens().saturating_mul(2).to_string(),
        "--max-turns" => spent.turns.saturating_mul(2).to_string(),
        _ => return None,
    };
    Some((why, format!(" {flag} {value}")))
}
