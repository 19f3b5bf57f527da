//! The result sections of a Markdown body, and the status line of each.

use std::fmt;

use serde::Deserialize;

use crate::lines::{Place, status_value};
use crate::words::Word;

/// A setting: the heading of a result section. It is of level 2 unless written with its `#` signs.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Heading {
    level: usize,
    title: Word,
}

impl TryFrom<String> for Heading {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let words = text.trim_start_matches('#');
        match (text.len() - words.len(), Word::new(without_colon(words))) {
            (0, Some(title)) => Ok(Heading { level: 2, title }),
            (level @ 1..=6, Some(title)) => Ok(Heading { level, title }),
            _ => Err("write a title such as \"Result\", or \"### Result\" to set its level"),
        }
    }
}

impl Heading {
    pub fn may_be_in(&self, text: &str) -> bool {
        self.title.may_be_in(text)
    }
}

impl Default for Heading {
    fn default() -> Self {
        Heading::try_from(String::from("Auto Run Result")).expect("the default is a title")
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "\"{} {}\"",
            "#".repeat(self.level),
            self.title.spelling()
        )
    }
}

fn without_colon(title: &str) -> &str {
    title.trim_end().trim_end_matches(':')
}

/// What one result section says.
#[derive(Debug, PartialEq)]
pub enum Section {
    /// Its first status line has this value.
    Says(Word),
    /// It has text, but no status line.
    Silent,
    /// It is empty or cut short, its status is blank, or its status may not be the author's own.
    Unclear,
}

/// Finds the result sections among a body's lines.
pub struct Finder<'a> {
    heading: &'a Heading,
    /// The result sections, in order.
    pub sections: Vec<Section>,
    /// A last status that is almost in the expected form, such as `Final status - blocked`, or one
    /// under `### Auto Run Results`. It cannot rescue, but it can object.
    pub aside: Option<Word>,
    /// Inside a result section, before its first status line.
    seeking: bool,
    loose: Loose,
}

/// The search for an aside.
#[derive(PartialEq)]
enum Loose {
    Off,
    Label,
    /// The line before was a bare label.
    Value,
}

impl<'a> Finder<'a> {
    pub fn new(heading: &'a Heading) -> Finder<'a> {
        Finder {
            heading,
            sections: Vec::new(),
            aside: None,
            seeking: false,
            loose: Loose::Off,
        }
    }

    /// Whether the next status line would be a result, or what looks like one.
    pub fn is_looking(&self) -> bool {
        self.seeking || self.loose != Loose::Off
    }

    /// The body ends within a line.
    pub fn break_off(&mut self) {
        if self.seeking {
            self.settle(Section::Unclear);
        }
    }

    fn look_for_aside(&mut self, text: &str, level: usize) {
        let is_heading = level != usize::MAX || text.starts_with('#');
        if is_heading && self.heading.title.may_be_in(text) {
            (self.loose, self.aside) = (Loose::Label, None);
        } else if level <= self.heading.level {
            self.loose = Loose::Off;
        } else if self.loose != Loose::Off {
            let value = if self.loose == Loose::Value {
                Some(text)
            } else {
                loose_value(text)
            };
            if let Some(value) = value {
                self.aside = Word::new(value);
                self.loose = if self.aside.is_some() {
                    Loose::Off
                } else {
                    Loose::Value
                };
            }
        }
    }

    fn settle(&mut self, section: Section) {
        self.sections.pop();
        self.sections.push(section);
    }

    fn is_title(&self, text: &str) -> bool {
        self.heading.title.is(without_colon(text))
    }

    pub fn line(&mut self, text: &str, place: Place) {
        let (level, underlined) = match place {
            Place::Heading { level, underlined } => (level, underlined),
            Place::Prose | Place::Item | Place::Quote | Place::Html => (usize::MAX, false),
        };
        self.look_for_aside(text, level);
        let ends_section = level <= self.heading.level;
        // A rule typed straight under the status line makes that line a heading.
        if self.seeking
            && (!ends_section || underlined)
            && let Some(value) = status_value(text)
        {
            (self.seeking, self.loose, self.aside) = (false, Loose::Off, None);
            let own = !matches!(place, Place::Quote | Place::Html);
            let word = Word::new(value).filter(|_| own);
            self.settle(word.map_or(Section::Unclear, Section::Says));
        } else if ends_section {
            self.seeking = level == self.heading.level && self.is_title(text);
            if self.seeking {
                self.sections.push(Section::Unclear);
            }
        } else if place == Place::Html
            && text.starts_with('#')
            && self.is_title(text.trim_start_matches('#'))
        {
            // With no blank line after a tag, a heading is HTML to CommonMark but not to its author.
            self.seeking = false;
            self.sections.push(Section::Unclear);
        } else if self.seeking {
            self.settle(Section::Silent);
        }
    }
}

/// What follows the word `status` and any separator, or nothing if the line is only that word.
fn loose_value(line: &str) -> Option<&str> {
    const SEPARATORS: [char; 7] = [':', '：', '-', '–', '—', '=', '|'];
    let at = line.to_ascii_lowercase().find("status")?;
    let rest = line[at + "status".len()..].trim_start();
    let is_label = rest.starts_with(SEPARATORS) || (rest.is_empty() && at == 0);
    is_label.then(|| rest.trim_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c)))
}
