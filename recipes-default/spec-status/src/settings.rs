//! The settings, and what they make a word mean.

use serde::Deserialize;

use crate::sections::Heading;
use crate::words::{Word, Words};

/// They mean done unless the operator sets `done` or gives them another meaning.
const ALSO_DONE: [&str; 3] = ["passed", "complete", "completed"];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub heading: Option<Heading>,
    pub done: Option<Words>,
    blocked: Words,
    planned: Words,
    pub plan_halt: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            heading: None,
            done: None,
            blocked: Words::of(&["blocked"]),
            planned: Words::of(&["ready-for-dev"]),
            plan_halt: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Done,
    Blocked,
    Planned,
}

impl Settings {
    pub fn heading(&self) -> Heading {
        self.heading.clone().unwrap_or_default()
    }

    pub fn done(&self) -> Words {
        self.done.clone().unwrap_or_else(|| Words::of(&["done"]))
    }

    pub fn meaning(&self, word: &Word) -> Option<Status> {
        let is_done = match &self.done {
            Some(words) => words.contains(word),
            None => word.is("done") || ALSO_DONE.iter().any(|text| word.is(text)),
        };
        if self.blocked.contains(word) {
            Some(Status::Blocked)
        } else if self.planned.contains(word) {
            Some(Status::Planned)
        } else {
            is_done.then_some(Status::Done)
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let lists = [
            ("done", &self.done()),
            ("blocked", &self.blocked),
            ("planned", &self.planned),
        ];
        for (index, (name, words)) in lists.iter().enumerate() {
            for (other_name, others) in &lists[index + 1..] {
                if let Some(word) = words.shared_with(others) {
                    return Err(format!(
                        "{word} is in both `{name}` and `{other_name}`; take it out of one"
                    ));
                }
            }
        }
        Ok(())
    }
}
