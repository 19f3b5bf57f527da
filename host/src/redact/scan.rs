//! Goes through text word by word, and finds where its secrets are.

use std::ops::Range;

use super::block::Block;
use super::commands::{Command, skip_to_argument};
use super::cursor::{Cursor, in_word, is_among};
use super::names::{Kind, NOT_ASCII, kind_of};
use super::value::{self, Link};
use super::{shapes, url};

/// A longer word is no name.
const LONGEST_NAME: usize = 100;

/// A secret that goes on in the next line of a stream, such as a private key.
#[derive(Clone, Debug, Default)]
pub struct OpenSecret {
    block: Block,
    /// After `name: DB_PASSWORD`, where `value` may come next.
    named: Option<Kind>,
    /// After `password: |`, with the column of its name.
    scalar: Option<usize>,
    /// After a name that ends its line.
    awaited: Option<Kind>,
}

pub(super) fn secrets(text: &[u8], open: &mut OpenSecret) -> Vec<Range<usize>> {
    let (mut found, mut offset) = (Vec::new(), 0);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let count = found.len();
        open.block.find(line, &mut found);
        if !open.is_in_scalar(line, &mut found) {
            open.scan(line, &mut found);
            find_after_other_scripts(line, &mut found);
        }
        for secret in &mut found[count..] {
            *secret = offset + secret.start..offset + secret.end;
        }
        offset += line.len();
    }
    found.retain(|secret| !secret.is_empty());
    found
}

impl OpenSecret {
    fn is_in_scalar(&mut self, line: &[u8], found: &mut Vec<Range<usize>>) -> bool {
        let text = line.len() - line.trim_ascii_start().len()..line.trim_ascii_end().len();
        self.scalar = self
            .scalar
            .filter(|&column| text.is_empty() || text.start > column);
        found.extend(self.scalar.filter(|_| !text.is_empty()).map(|_| text));
        self.scalar.is_some()
    }

    fn scan(&mut self, line: &[u8], found: &mut Vec<Range<usize>>) {
        let mut cursor = Cursor { line, at: 0 };
        if let Some(kind) = self.awaited.take() {
            value::find_if_alone(cursor, kind, found);
        }
        let (mut command, mut previous) = (Command::default(), &line[..0]);
        while let Some(range) = cursor.next_run(in_word) {
            let word = &line[range.clone()];
            if let Some(secret) = shapes::find(line, range.clone()) {
                cursor.at = cursor.at.max(secret.end);
                found.push(secret);
                continue;
            }
            url::find(cursor, word, found);
            command.word(word, &mut cursor, found);
            if cursor.at == range.end && word.len() <= LONGEST_NAME {
                self.name(range, previous, &mut cursor, found);
            }
            previous = word;
        }
    }

    /// If the word at `range` names a secret, finds that and moves `cursor` past it.
    fn name(
        &mut self,
        range: Range<usize>,
        previous: &[u8],
        cursor: &mut Cursor,
        found: &mut Vec<Range<usize>>,
    ) {
        let (name, before) = (&cursor.line[range.clone()], &cursor.line[..range.start]);
        let in_query = matches!(before, [.., b'?' | b'&']);
        let kind = match self.named.take() {
            Some(kind) if is_among(name, &["value"]) => kind,
            _ if before.ends_with(b"::") => return,
            _ if in_query && name == b"code" => Kind::Perhaps,
            _ if name == b"pass"
                && cursor.rest().starts_with(b":")
                && previous.starts_with(b"-pass") =>
            {
                Kind::Password
            }
            _ if is_among(name, &["passe"]) && is_among(previous, &["de"]) => Kind::Password,
            _ if is_among(name, &["by"]) && is_among(previous, &["identified"]) => Kind::Password,
            _ => match kind_of(name, previous) {
                Some(kind) => kind,
                None => return,
            },
        };
        if is_among(previous, &["name", "key"]) {
            self.named = Some(kind);
        }
        let mut next = *cursor;
        if before.ends_with(b"<") && next.eat(&[">"]) {
            return value::find(&mut next, kind, Link::Equals, found);
        }
        let link = match link(&mut next, name, before) {
            Some(Link::Equals) if in_query => Link::Query,
            Some(link) => link,
            None => return,
        };
        if link != Link::Loose {
            let mut end = next;
            end.eat(&["\\\n", "\\\r", r"\\"]);
            if end.rest().trim_ascii().is_empty() {
                self.awaited = Some(kind);
            } else if end.eat(&[r"\r\n", r"\n"]) {
                value::find_if_alone(end, kind, found);
            }
        }
        let is_block = next.rest().len() < 5
            && matches!(
                next.rest().trim_ascii_end(),
                [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+']
            );
        if link == Link::Colon && is_block && kind != Kind::Perhaps {
            self.scalar = before
                .iter()
                .all(|byte| b" -".contains(byte))
                .then_some(before.len());
        }
        let count = found.len();
        value::find(&mut next, kind, link, found);
        if found.len() > count {
            *cursor = next;
        }
    }
}

fn find_after_other_scripts(line: &[u8], found: &mut Vec<Range<usize>>) {
    if line.is_ascii() {
        return;
    }
    for &(name, kind) in NOT_ASCII {
        let mut cursor = Cursor { line, at: 0 };
        while let Some(start) = memchr::memmem::find(cursor.rest(), name.as_bytes()) {
            cursor.at += start + name.len();
            // What is said of it in the same script, such as that it is wrong, is no value.
            if let Some(link) = link(&mut cursor, b"", b"")
                && cursor.rest().iter().take(4).all(u8::is_ascii)
            {
                value::find(&mut cursor, kind, link, found);
            }
        }
    }
}

/// Steps from the end of a name to its value.
fn link(cursor: &mut Cursor, name: &[u8], before: &[u8]) -> Option<Link> {
    let mut next = *cursor;
    if name.starts_with(b"-") && skip_to_argument(&mut next) {
        *cursor = next;
        return Some(Link::Equals);
    }
    let is_quoted = cursor.eat_quote().is_some();
    cursor.eat(&["]", "**"]);
    let mut is_spaced = cursor.eat_blanks();
    if is_spaced && cursor.eat(&["provided", "is ", "is:", "was "]) {
        is_spaced = !cursor.before().ends_with(b"d");
    }
    let opener = before
        .iter()
        .rev()
        .take(9)
        .find(|byte| !b"\\\"'b".contains(byte));
    let link = if cursor.eat(&["==", "::"]) {
        return None;
    } else if cursor.eat(&["=>", ":=", "=", "%3D", "%3d", r"\u003d"]) {
        Link::Equals
    } else if cursor.eat(&[":**", ":", "："]) {
        Link::Colon
    } else if is_quoted && matches!(opener, Some(b'(' | b'[')) && cursor.eat(&[","]) {
        Link::Pair
    } else if is_spaced && !is_quoted {
        Link::Loose
    } else {
        return None;
    };
    // `KEY= command` sets nothing.
    let is_empty =
        link == Link::Equals && !is_spaced && !is_quoted && cursor.rest().starts_with(b" ");
    cursor.eat_blanks();
    (!is_empty).then_some(link)
}
