//! What a body says outside its result sections: a status of its own, stages, and a checklist.

use recoup_ledger::Tally;

use crate::lines::{Place, status_value};
use crate::words::Word;

/// How the status of a piece of work starts, in lower case and with hyphens.
const STATES: &str = "done complete pass pending todo to-do draft backlog ready in-progress \
    inprogress wip not- review in-review block fail open plan approved partial wait";

/// Under a `Status` heading, more words than this, a badge or a box are no status, unless they start
/// as a state does.
const MOST_WORDS: usize = 4;

#[derive(Default)]
pub struct Story {
    /// The first status at the top of the body or under a `Status` heading. `Some(None)` if it is
    /// blank, or is inside HTML.
    pub status: Option<Option<Word>>,
    /// The status lines further down, such as those of a plan's stages.
    stages: Vec<Word>,
    pub boxes: Tally,
    /// Headings so far, not counting a title.
    sections: usize,
    has_title: bool,
    under_label: bool,
}

impl Story {
    /// `is_result` is for a line that a result section has first call on.
    pub fn line(&mut self, text: &str, place: Place, is_result: bool) {
        if place == Place::Item {
            self.boxes += checkbox(text).map(Tally::of).unwrap_or_default();
        }
        let is_heading = matches!(place, Place::Heading { .. });
        let under_label = std::mem::take(&mut self.under_label);
        let own = |value| Word::new(value).filter(|_| place != Place::Html);
        match status_value(text) {
            _ if is_result && !is_heading => {}
            Some(_) if is_result => {}
            _ if is_label(text) && (is_heading || self.sections == 0) => {
                // Until a line follows, the file may be cut short here.
                if self.status.is_none() && !is_result {
                    (self.under_label, self.status) = (true, Some(None));
                }
            }
            Some(value) if under_label || (self.sections == 0 && self.status.is_none()) => {
                self.status = Some(own(value));
            }
            Some(value) => self.stages.extend(Word::new(value)),
            // A rule typed straight under the status makes that line a heading.
            None if under_label
                && !matches!(
                    place,
                    Place::Heading {
                        underlined: false,
                        ..
                    }
                ) =>
            {
                let is_prose = (text.split_whitespace().count() > MOST_WORDS
                    || text.starts_with('['))
                    && !Word::new(text).is_some_and(|word| is_state(&word));
                self.status = (!is_prose).then(|| own(text));
            }
            None if is_heading => {
                self.sections += usize::from(std::mem::replace(&mut self.has_title, true));
            }
            None => {}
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

pub fn is_state(word: &Word) -> bool {
    let bare = word
        .spelling()
        .trim_start_matches(|c: char| !c.is_alphanumeric());
    let folded = bare.to_lowercase().replace([' ', '_'], "-");
    STATES.split(' ').any(|state| folded.starts_with(state))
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
