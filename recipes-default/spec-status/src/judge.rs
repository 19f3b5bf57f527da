//! Whether a document is finished, and whether this attempt finished it.

use recoup_ledger::{Finding, Tally, without_status};
use recoup_sdk::Artifact;

use crate::document::Document;
use crate::sections::Section;
use crate::settings::{Settings, Status};
use crate::story::is_state;
use crate::unreadable::Unreadable;
use crate::words::Word;

impl Settings {
    /// What the file shows, and whether a status of the whole file says so. An `Err` objects.
    pub fn judge(&self, artifact: &Artifact) -> Result<(Finding, bool), String> {
        let heading = self.heading();
        let now = Document::read(artifact.text(), &heading)
            .map_err(|(Unreadable::Malformed(cause) | Unreadable::Opaque(cause))| cause)?;
        let before = match Document::read(artifact.text_before(), &heading) {
            Ok(before) => before,
            Err(Unreadable::Opaque(cause)) if artifact.before.is_some() && says_anything(&now) => {
                return Err(format!(
                    "the result may be old: before the attempt, {cause}"
                ));
            }
            // An earlier attempt may have been killed while it wrote, and that gave no result.
            Err(_) => Document::default(),
        };
        let finding = if has_status(&now) {
            self.judge_status(&now, &before, artifact.before.is_some())?
        } else if let Some(word) = &now.aside
            && self.meaning(word) != Some(Status::Done)
        {
            return Err(format!("what looks like a result says {word}"));
        } else if now.story.says_anything() && !has_status(&before) {
            self.items(&now).judge(self.items(&before))?
        } else {
            without_status(artifact, says_anything(&before))?
        };
        // An operator who says where the result is, or what it is called, gets that and no more.
        let is_unasked = !now.has_formal_status()
            && (self.heading.is_some() || (self.done.is_some() && !has_status(&now)));
        Ok(match finding {
            Finding::New(reason) if is_unasked => {
                let reason = format!("{reason}, but the settings name another kind of result");
                (Finding::Old(reason), false)
            }
            finding => (finding, has_status(&now) && !is_unasked),
        })
    }

    fn items(&self, document: &Document) -> Tally {
        let mut items = document.story.boxes;
        for word in document.story.stages() {
            items += Tally::of(self.meaning(word) == Some(Status::Done));
        }
        items
    }

    fn judge_status(
        &self,
        now: &Document,
        before: &Document,
        existed: bool,
    ) -> Result<Finding, String> {
        let (status, word) = self.finished(now)?;
        let mut was_open = false;
        if status == Status::Done && !now.has_formal_status() {
            match now.story.left_open().check(before.story.boxes) {
                Ok(()) => was_open = before.story.left_open().open > 0,
                Err(cause) if existed => return Err(format!("the status is {word}, but {cause}")),
                // Old stories keep follow-ups that nobody ticks, which must not block every rescue.
                Err(cause) => {
                    return Ok(Finding::Old(format!("the status is {word}, but {cause}")));
                }
            }
        }
        // A section put above the old ones would leave an old one as the last.
        let appended = now.sections.len() > before.sections.len()
            && now.sections.starts_with(&before.sections)
            && now.sections.last() != Some(&Section::Silent);
        let gave_it = self
            .finished(before)
            .is_ok_and(|(earlier, _)| earlier == status);
        // Deleting what contradicted an old section does not make that section new.
        let uncovered = now.front.status.is_none()
            && now.story.status.is_none()
            && before.sections.starts_with(&now.sections);
        Ok(match (gave_it && !appended && !was_open) || uncovered {
            true => Finding::Old(format!(
                "the status was already {word} before the attempt, and no result section was appended"
            )),
            false => Finding::New(format!("the status is {word}")),
        })
    }

    /// The finished status that the file gives and its spelling, or why it gives none.
    fn finished<'a>(&self, document: &'a Document) -> Result<(Status, &'a Word), String> {
        if document.front.escalated {
            return Err("the front matter lists escalations".into());
        }
        let front = document.front.status.as_ref();
        // Beside a formal status, a line with words of its own may be about something else.
        let body = document.story.status.as_ref().and_then(Option::as_ref);
        let body = body.filter(|word| !document.has_formal_status() || is_state(word));
        let section = match document.sections.last() {
            Some(Section::Says(word)) => Some(word),
            Some(Section::Silent) | None => None,
            Some(Section::Unclear) => {
                return Err("the result section has no clear status; it may be cut short".into());
            }
        };
        let places = [
            ("the front matter", front),
            ("the result section", section),
            ("the body", body),
        ];
        let mut said = places
            .into_iter()
            .filter_map(|(place, word)| Some((place, word?)));
        let (place, word) = said.next().ok_or("there is no status")?;
        let differs = |other: &Word| self.meaning(other) != self.meaning(word);
        if let Some((elsewhere, other)) = said.find(|(_, other)| differs(other)) {
            return Err(format!(
                "{place} says {word} and {elsewhere} says {other}; they disagree"
            ));
        }
        if let Some(aside) = document.aside.as_ref().filter(|aside| differs(aside)) {
            return Err(format!(
                "the status is {word}, but what looks like a result says {aside}"
            ));
        }
        match self.meaning(word) {
            Some(Status::Blocked) => Err(format!("the status is {word}, so a person is needed")),
            Some(Status::Planned) if !self.plan_halt => Err(format!(
                "the status is {word}, which counts only with `plan_halt = true`"
            )),
            Some(Status::Planned) if front.or(body).is_none() => Err(format!(
                "the result section says {word}, but the front matter does not"
            )),
            Some(status) => Ok((status, word)),
            None => Err(format!("the status is {word}, not {}", self.done())),
        }
    }
}

fn has_status(document: &Document) -> bool {
    document.has_formal_status() || document.story.status.is_some()
}

fn says_anything(document: &Document) -> bool {
    has_status(document) || document.story.says_anything()
}
