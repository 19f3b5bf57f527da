//! The lines of a private key. A logger may put a prefix on each, and other lines between them.

use std::ops::Range;

use super::cursor::Cursor;
use super::looks::{is_quantity, is_words};

/// A block whose end was cut off is over after this many bytes with no key in them.
const PATIENCE: usize = 1024;

/// A run this long is a line of the key. Only the last can be shorter.
const FULL_LINE: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    /// The bytes left before an open block is given up.
    patience: usize,
    has_begun: bool,
}

impl Block {
    pub(super) fn find(&mut self, line: &[u8], found: &mut Vec<Range<usize>>) {
        let may_open = |sign: &[u8]| memchr::memmem::find(line, sign).is_some();
        if self.patience == 0 && !may_open(b"BEGIN ") && !may_open(b"Private-Lines") {
            return;
        }
        let in_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        let (mut cursor, mut seen) = (Cursor { line, at: 0 }, 0);
        while let Some(mut run) = cursor.next_run(in_base64) {
            while cursor.eat(&[r"\/"]) {
                run.end = cursor.eat_while(in_base64).end;
            }
            self.patience = self.patience.saturating_sub(run.start - seen);
            seen = run.start;
            let text = &line[run.clone()];
            if opens(cursor.to(run.start)) {
                (self.patience, self.has_begun) = (PATIENCE, false);
            } else if text == b"END" {
                self.patience = 0;
            } else if self.patience > 0 && text.len() >= FULL_LINE && !is_words(text) {
                (self.patience, self.has_begun, seen) = (PATIENCE, true, run.end);
                found.push(run);
            } else if self.patience > 0 && self.has_begun && is_last_line(text, cursor) {
                found.push(run);
            }
        }
        self.patience = self.patience.saturating_sub(line.len() - seen);
    }
}

fn opens(mut cursor: Cursor) -> bool {
    if !cursor.eat(&["BEGIN "]) {
        return cursor.eat(&["Private-Lines:"]);
    }
    let label = &cursor.rest()[..cursor.rest().len().min(32)];
    memchr::memmem::find(label, b"PRIVATE KEY").is_some()
}

/// Base64 comes in fours, and PGP puts `=` before a checksum.
fn is_last_line(text: &[u8], mut after: Cursor) -> bool {
    let is_whole = text.len().is_multiple_of(4) || (text.len() == 5 && text[0] == b'=');
    let ends_line =
        after.rest().trim_ascii_start().is_empty() || after.eat(&["\\", "\"", " ---", "---"]);
    is_whole && ends_line && !is_words(text) && !is_quantity(text)
}
