//! What a body says outside its result sections: a status of its own, stages, and a checklist.

use recoup_ledger::Tally;

use crate::lines::{Place, status_value};
use crate::words::Word;

/// How the status of a piece of work starts, in lower case and with hyphens.
const SETTLED: &str = "done complete pass approved";
const UNSETTLED: &str = "pending todo to-do draft backlog ready in-progress inprogress wip not- \
    review in-review block fail open plan partial wait";

/// Under a `Status` heading, more words than this, a badge or a box are no status, unless they start
/// as a state does.
const MOST_WORDS: usize = 4;

#[derive(Default)]
pub struct Story {
    /// The first status at the top of the body or under `## Status`. `Some(None)` if it is blank, or
    /// is inside HTML.
    pub status: Option<Option<Word>>,
    /// The other statuses, such as those of a plan's stages.
    stages: Vec<Word>,
    pub boxes: Tally,
    has_title: bool,
    /// A heading other than the title has come.
    is_past_top: bool,
    /// The line before was a bare label, and this is whose.
    label: Option<Owner>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Story,
    Stage,
}

impl Story {
    /// `is_result` is for a line that a result section has first call on.
    pub fn line(&mut self, text: &str, place: Place, is_result: bool) {
        if place == Place::Item {
            self.boxes += checkbox(text).map(Tally::of).unwrap_or_default();
        }
        let (level, underlined) = match place {
            Place::Heading { level, underlined } => (Some(level), underlined),
            _ => (None, false),
        };
        let label = self.label.take();
        let is_first = self.status.is_none() && (!self.is_past_top || matches!(level, Some(1 | 2)));
        let owner = label.unwrap_or(if is_first { Owner::Story } else { Owner::Stage });
        let value = match status_value(text) {
            _ if is_result => None,
            _ if is_label(text) => {
                self.label = Some(owner);
                // Until a line follows, the file may be cut short here.
                Some("")
            }
            Some(value) => Some(value),
            // A rule typed straight under the status makes that line a heading.
            None if label.is_some() && (level.is_none() || underlined) => {
                if is_prose(text) && owner == Owner::Story {
                    self.status = None;
                }
                (!is_prose(text)).then_some(text)
            }
            None => None,
        };
        match (value, owner, level) {
            (Some(value), Owner::Story, _) => {
                self.status = Some(Word::new(value).filter(|_| place != Place::Html));
            }
            (Some(value), Owner::Stage, _) => self.stages.extend(Word::new(value)),
            (None, _, Some(1)) if !self.has_title => self.has_title = true,
            (None, _, level) => self.is_past_top |= level.is_some(),
        }
    }

    /// The boxes, and the stages that plainly say that work is left. Other lines under a status of
    /// the whole story are often a reviewer's verdict in words of their own.
    pub fn left_open(&self) -> Tally {
        let stages = self.stages.iter().filter(|word| starts_as(word, UNSETTLED));
        Tally {
            open: self.boxes.open + stages.count(),
            ..self.boxes
        }
    }

    pub fn says_anything(&self) -> bool {
        self.status.is_some() || !self.boxes.is_empty() || !self.stages().is_empty()
    }

    /// The stages' statuses, unless none reads as a state of work, as `Status: 200 OK` does not.
    pub fn stages(&self) -> &[Word] {
        match self.stages.iter().any(is_state) {
            true => &self.stages,
            false => &[],
        }
    }
}

fn is_label(text: &str) -> bool {
    let bare = text.trim_matches(|c: char| !c.is_alphanumeric());
    bare.eq_ignore_ascii_case("status")
}

fn is_prose(text: &str) -> bool {
    (text.split_whitespace().count() > MOST_WORDS || text.starts_with('['))
        && !Word::new(text).is_some_and(|word| is_state(&word))
}

pub fn is_state(word: &Word) -> bool {
    starts_as(word, SETTLED) || starts_as(word, UNSETTLED)
}

fn starts_as(word: &Word, states: &str) -> bool {
    let bare = word
        .spelling()
        .trim_start_matches(|c: char| !c.is_alphanumeric());
    let folded = bare.to_lowercase().replace([' ', '_'], "-");
    states.split(' ').any(|state| folded.starts_with(state))
}

/// Whether an item that starts with a box is ticked. Editors also put `~`, `-`, `/` or `>` in one.
fn checkbox(item: &str) -> Option<bool> {
    let inside = item.trim_start().strip_prefix('[')?;
    let end = inside.char_indices().take(4).find(|&(_, c)| c == ']')?.0;
    match inside[..end].trim().trim_end_matches('\u{fe0f}') {
        "x" | "X" | "✓" | "✔" | "✅" => Some(true),
        mark if mark.contains(char::is_alphanumeric) => None,
        _ => Some(false),
    }
}
