//! What one Markdown file says about its status.

use std::borrow::Cow;

use recoup_ledger::NOT_TEXT;

use crate::front_matter::{self, FrontMatter};
use crate::lines;
use crate::sections::{Finder, Heading, Section};
use crate::story::Story;
use crate::unreadable::Unreadable;
use crate::words::Word;

#[derive(Default)]
pub struct Document {
    pub front: FrontMatter,
    pub sections: Vec<Section>,
    pub aside: Option<Word>,
    pub story: Story,
}

impl Document {
    /// `text` is `None` for a file that did not decode.
    pub fn read(text: Option<Cow<'_, str>>, heading: &Heading) -> Result<Document, Unreadable> {
        // UTF-16 with no byte-order mark, and the hole that a crash leaves, both pass for UTF-8.
        let text = text.filter(|text| !text.contains('\0'));
        let text = with_line_feeds(text.ok_or_else(|| Unreadable::Opaque(NOT_TEXT.into()))?);
        let (front, body) = front_matter::split(&text)?;
        let (mut finder, mut story) = (Finder::new(heading), Story::default());
        let unclosed = lines::read(body, |line, place| {
            story.line(line, place, finder.is_looking());
            finder.line(line, place);
        });
        // What the open block hides could change the answer.
        if let Some(start) = unclosed
            && (!finder.sections.is_empty()
                || heading.may_be_in(&body[start..])
                || (front.status.is_none() && story.says_anything()))
        {
            return Err(Unreadable::Malformed(
                "a code fence or comment is not closed; the file may be cut short".into(),
            ));
        }
        if !body.ends_with('\n') {
            finder.break_off();
        }
        Ok(Document {
            front,
            sections: finder.sections,
            aside: finder.aside,
            story,
        })
    }

    /// Whether the front matter or a result section speaks for the whole file.
    pub fn has_formal_status(&self) -> bool {
        self.front.escalated || self.front.status.is_some() || !self.sections.is_empty()
    }
}

/// The Markdown parser does not end every kind of block at a lone carriage return.
fn with_line_feeds(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains('\r') {
        return text;
    }
    let mut bytes = text.into_owned().into_bytes();
    let mut after_return = false;
    bytes.retain_mut(|byte| {
        let second_half = after_return && *byte == b'\n';
        after_return = *byte == b'\r';
        if after_return {
            *byte = b'\n';
        }
        !second_half
    });
    String::from_utf8(bytes)
        .expect("only ASCII was changed")
        .into()
}
