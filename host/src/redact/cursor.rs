//! A position in one line, and the small steps that the scanner takes from it.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) line: &'a [u8],
    pub(super) at: usize,
}

pub(super) fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// Whether `word` is one of the words of `list`, in any letter case.
pub(super) fn is_among(word: &[u8], list: &[&str]) -> bool {
    (list.iter()).any(|own| word.eq_ignore_ascii_case(own.as_bytes()))
}

impl<'a> Cursor<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.line[self.at..]
    }

    pub(super) fn before(&self) -> &'a [u8] {
        &self.line[..self.at]
    }

    pub(super) fn to(self, at: usize) -> Cursor<'a> {
        Cursor { at, ..self }
    }

    /// Steps over the first of `choices` that comes next.
    pub(super) fn eat(&mut self, choices: &[&str]) -> bool {
        let rest = self.rest();
        let found = (choices.iter()).find(|choice| rest.starts_with(choice.as_bytes()));
        self.at += found.map_or(0, |found| found.len());
        found.is_some()
    }

    pub(super) fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        start..self.at
    }

    pub(super) fn eat_word(&mut self) -> &'a [u8] {
        &self.line[self.eat_while(in_word)]
    }

    /// Steps over spaces and colour codes, and says whether there was a space.
    pub(super) fn eat_blanks(&mut self) -> bool {
        let mut spaced = false;
        loop {
            spaced |= !self.eat_while(|b| b == b' ' || b == b'\t').is_empty();
            if !self.eat_colour() {
                return spaced;
            }
        }
    }

    fn eat_colour(&mut self) -> bool {
        let found = matches!(self.rest(), [0x1b | b'\\', ..])
            && self.eat(&["\x1b[", r"\u001b[", r"\x1b[", r"\033["]);
        if found {
            self.eat_while(|byte| byte.is_ascii_digit() || byte == b';');
            self.eat(&["m", "K"]);
        }
        found
    }

    /// Steps over a quote with the backslashes that nesting has put on it.
    pub(super) fn eat_quote(&mut self) -> Option<&'a [u8]> {
        let start = self.at;
        let slashes = self.rest().iter().take(8).take_while(|b| **b == b'\\');
        let slashes = slashes.count();
        // An even number escape each other.
        if slashes > 0 && slashes.is_multiple_of(2) {
            return None;
        }
        let mut quote = self.to(start + slashes);
        // The first three are a quote inside a shell's single quotes.
        quote
            .eat(&[r"'\''", r"'\\''", r#"'"'"'"#, "\"", "'", "`", "&quot;"])
            .then(|| {
                *self = quote;
                &self.line[start..self.at]
            })
    }

    /// Steps over one byte, or over an escape, whose letters are no part of the next word.
    pub(super) fn step(&mut self) {
        let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
        if !self.eat_colour() {
            self.at += match self.rest() {
                [b'\\', b'u', rest @ ..] if rest.get(..4).is_some_and(is_hex) => 6,
                [b'%', rest @ ..] if rest.get(..2).is_some_and(is_hex) => 3,
                [b'\\', b'\\', b'n' | b'r' | b't', ..] => 3,
                [b'\\', b'\\' | b'n' | b'r' | b't', ..] => 2,
                _ => 1,
            };
        }
    }

    /// The next run of bytes that are `wanted`, outside escapes.
    pub(super) fn next_run(&mut self, wanted: impl Fn(u8) -> bool) -> Option<Range<usize>> {
        while !wanted(*self.rest().first()?) {
            self.step();
        }
        Some(self.eat_while(wanted))
    }

    /// Whether a quote comes next that could close a string around this place. No secret crosses one.
    pub(super) fn at_closing_quote(&self) -> bool {
        match self.rest() {
            [b'"' | b'\'' | b'`'] => true,
            [b'"' | b'\'' | b'`', next, ..] => *next <= b' ' || b",:;.)]}/>?\\\"".contains(next),
            _ => false,
        }
    }
}
