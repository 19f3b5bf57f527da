//! The value after a secret's name: where it is, and whether it is a secret.

use std::ops::Range;

use super::cursor::{Cursor, in_word, is_among};
use super::looks::{is_quantity, is_random, is_stand_in, is_words};
use super::names::{Kind, kind_of};

/// A value is judged by this much of it, so that names inside it do not each read it all again.
const JUDGED_BYTES: usize = 128;

const SCHEMES: &[&str] = &["basic", "bearer", "token", "apikey", "negotiate", "ntlm"];
const COOKIE_ATTRIBUTES: &[&str] = &["path", "domain", "expires", "max-age", "samesite"];

/// How a name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    /// `=`, or a flag's space.
    Equals,
    /// `=` in a URL's query.
    Query,
    /// It also leads on to the cause in an error message.
    Colon,
    /// Only a space.
    Loose,
    /// A comma, as in `("name", "value")`. The two may also be names in a list.
    Pair,
}

pub(super) struct Value {
    pub(super) range: Range<usize>,
    pub(super) quoted: bool,
}

/// The quoted string or the bare word at `from`, cut off after `limit` bytes.
pub(super) fn read(mut from: Cursor, link: Link, limit: usize) -> Value {
    from.line = &from.line[..from.line.len().min(from.at.saturating_add(limit))];
    let mut inside = from;
    inside.eat(&["Some("]);
    inside.eat(&["b", "$"]);
    let mut ahead = inside;
    let quote = ahead.eat_quote();
    // In `"password=", "next"`, the quote closes a string.
    let after_a_key = matches!(from.before(), [.., b'A'..=b'Z' | b'a'..=b'z', b'"', b':'] | [.., b'A'..=b'Z' | b'a'..=b'z', b'"', b':', b' ']);
    let is_closing = !after_a_key
        && inside.at_closing_quote()
        && matches!(
            ahead.rest(),
            [] | [..=b' ' | b',' | b':' | b']' | b'}' | b'>', ..] | [b'/', b'>', ..]
        );
    let (range, quoted) = match quote {
        // YAML and SQL double a quote inside their single quotes. Otherwise this string is empty.
        Some(b"'") if ahead.eat(&["'"]) => {
            ahead.eat_while(|byte| byte == b'\'');
            (ahead.at..end_of_bare(ahead, link), true)
        }
        Some(_) if is_closing => (from.at..from.at, false),
        Some(quote) => match end_of_quoted(ahead, quote) {
            Some(end) => (ahead.at..end, true),
            None => (ahead.at..end_of_bare(ahead, link), true),
        },
        // ODBC puts braces around a value with a semicolon in it.
        None if from.before().ends_with(b"=") && from.eat(&["{"]) => {
            match end_of_quoted(from, b"}") {
                Some(end) if !from.rest().starts_with(b"{") => (from.at..end, true),
                _ => (from.at..from.at, false),
            }
        }
        None => (from.at..end_of_bare(from, link), false),
    };
    Value { range, quoted }
}

fn end_of_quoted(mut cursor: Cursor, quote: &[u8]) -> Option<usize> {
    loop {
        cursor.at += match cursor.rest() {
            [b'\'', b'\'', ..] if quote == b"'" => 2,
            // Each level of nesting doubles the backslashes, so this quote is from further in.
            [b'\\', b'\\', b'\\', b'"', ..] if quote == br#"\""# => 4,
            rest if rest.starts_with(quote) => return Some(cursor.at),
            [] | [b'\r' | b'\n', ..] => return None,
            [b'"' | b'{', ..] if quote == b"}" => return None,
            [b'"', ..] if cursor.at_closing_quote() => return None,
            // Between YAML's single quotes, a backslash escapes nothing.
            [b'\\', b'\'', b'\'', ..] => 1,
            [b'\\', b'\'', ..] if cursor.to(cursor.at + 1).at_closing_quote() => 1,
            [b'\\', _, ..] => 2,
            _ => 1,
        };
    }
}

pub(super) fn end_of_bare(mut cursor: Cursor, link: Link) -> usize {
    let (start, mut depth) = (cursor.at, 0_usize);
    let goes_on = |rest: &[u8]| rest.first().is_some_and(|&byte| in_word(byte));
    // As in `a=1;b=2`.
    let starts_a_pair = |rest: &[u8]| {
        let name = rest.iter().take(32).take_while(|&&b| in_word(b)).count();
        matches!(rest[name..], [b'=' | b':' | b' ', ..])
    };
    loop {
        let is_first = cursor.at == start;
        let (mut ahead, mut width) = (cursor, 1);
        match cursor.rest() {
            [] | [..=b' ', ..] | [b'-', b'-', b'>', ..] => break,
            [b'[' | b'{' | b'"' | b'\'', ..] if is_first => break,
            [b'\'', b'\'', ..] => width = 2,
            _ if cursor.at_closing_quote() => break,
            [b'\\', ..] if ahead.eat_quote().is_some() => break,
            [b'\\', ..] if ahead.eat(&[r"\n", r"\r", r"\t", r"\\n", r"\u001b"]) => break,
            [b'\\', b'!'..=b'~', ..] => width = 2,
            [b'\\', ..] => break,
            [b'&' | b'#', ..] if link == Link::Query => break,
            [b'<', rest @ ..] if rest.iter().take(64).any(|&byte| byte == b'>') => break,
            [b'(' | b'[' | b'{', ..] => depth += 1,
            [b')' | b']' | b'}', ..] if depth > 0 => depth -= 1,
            [b')' | b']' | b'}' | b'>', rest @ ..] if !goes_on(rest) => break,
            [b',' | b';', rest @ ..] if !goes_on(rest) || starts_a_pair(rest) => break,
            [b'.' | b':'] | [b'.' | b':', ..=b' ', ..] => break,
            _ => {}
        }
        cursor.at += width;
    }
    cursor.at
}

/// Finds the secrets in the value at `cursor`, and leaves it after the last.
pub(super) fn find(cursor: &mut Cursor, kind: Kind, link: Link, found: &mut Vec<Range<usize>>) {
    let mut from = *cursor;
    if link == Link::Colon {
        skip_yaml_label(&mut from);
    }
    let is_list = from.eat(&["["]);
    from.eat_blanks();
    let quote = { from }.eat_quote().filter(|_| is_list);
    loop {
        let count = found.len();
        find_one(from, kind, link, found);
        let Some(secret) = found[count..].last() else {
            return;
        };
        *cursor = cursor.to(secret.end);
        from = *cursor;
        let is_apart = quote.is_some() && from.eat_quote() == quote && from.eat(&[","]);
        from.eat_blanks();
        if !is_apart || { from }.eat_quote() != quote {
            return;
        }
    }
}

/// Finds a value that has the line after its name to itself.
pub(super) fn find_if_alone(mut cursor: Cursor, kind: Kind, found: &mut Vec<Range<usize>>) {
    cursor.eat_blanks();
    let value = read(cursor, Link::Colon, usize::MAX);
    let mut end = cursor.to(value.range.end);
    if value.quoted {
        end.eat_quote();
    }
    end.eat(&[",", ";"]);
    let is_alone = end.rest().trim_ascii_start().is_empty()
        || end.eat(&[r"\r", r"\n"])
        || end.at_closing_quote();
    // After a prompt, a plain word is the program's answer.
    if is_alone && (value.quoted || !is_words(&cursor.line[value.range])) {
        take_if_secret(cursor, kind, Link::Colon, found);
    }
}

/// An anchor or a tag, which the rest of the document may need.
fn skip_yaml_label(cursor: &mut Cursor) {
    let mut ahead = *cursor;
    if ahead.eat(&["&", "!!", "!"]) && !is_random(ahead.eat_word()) {
        match ahead.rest() {
            [] | [..=b' ' | b',' | b')', ..] => *cursor = ahead,
            _ => {}
        }
    }
}

fn find_one(from: Cursor, kind: Kind, link: Link, found: &mut Vec<Range<usize>>) {
    let start = read(from, link, JUDGED_BYTES);
    let mut inside = from.to(start.range.start);
    if kind == Kind::Cookies {
        return find_pairs(inside, ";", found);
    }
    let first = &from.line[inside.eat_while(|byte| byte.is_ascii_alphabetic())];
    let has_more = !first.is_empty() && inside.eat(&[" "]);
    if has_more && is_among(first, &["digest", "oauth"]) {
        find_pairs(inside, ",", found);
    } else if has_more && kind != Kind::Password && is_among(first, SCHEMES) {
        take_if_secret(inside, Kind::Key, Link::Colon, found);
    } else if !take_if_secret(from, kind, link, found) && has_more && kind == Kind::Key {
        // A scheme of the vendor's own.
        take_if_secret(inside, Kind::Perhaps, link, found);
    }
}

/// Takes the value of each `name=value`.
fn find_pairs(mut cursor: Cursor, separator: &str, found: &mut Vec<Range<usize>>) {
    loop {
        let name = &cursor.line[cursor.eat_while(|byte| in_word(byte) || byte == b'.')];
        if !cursor.eat(&["="]) || is_among(name, COOKIE_ATTRIBUTES) {
            return;
        }
        let value = read(cursor, Link::Equals, usize::MAX);
        cursor.at = value.range.end;
        found.extend(Some(value.range).filter(|range| !range.is_empty()));
        if value.quoted {
            cursor.eat_quote();
        }
        if !cursor.eat(&[separator]) {
            return;
        }
        cursor.eat_blanks();
    }
}

fn take_if_secret(from: Cursor, kind: Kind, link: Link, found: &mut Vec<Range<usize>>) -> bool {
    let is_secret = is_secret(from, &read(from, link, JUDGED_BYTES), kind, link);
    found.extend(is_secret.then(|| read(from, link, usize::MAX).range));
    is_secret
}

fn is_secret(from: Cursor, value: &Value, kind: Kind, link: Link) -> bool {
    let text = &from.line[value.range.clone()];
    if kind == Kind::Address {
        return text.starts_with(b"http") && is_random(text);
    }
    let is_phrase = kind == Kind::Password && text.contains(&b' ') && is_words(text);
    if is_stand_in(text) && !is_phrase {
        return false;
    }
    let call = text.iter().position(|byte| b"([".contains(byte));
    let is_code = call.is_some_and(|at| at > 2 && is_words(&text[..at]) && !is_random(text));
    let is_name = is_words(text) && text != b"secret" && kind_of(text, b"").is_some();
    let leads_on = matches!(
        from.line[value.range.end..],
        [b':', ..] | [b' ', b'A'..=b'z', ..]
    );
    let is_prose = link == Link::Colon && is_words(text) && (leads_on || text.len() < 8);
    if !value.quoted && (is_code || is_name || is_prose) {
        return false;
    }
    match (kind, link) {
        (_, Link::Pair) => value.quoted && text.len() >= 8 && !is_words(text),
        (Kind::Password, Link::Loose) if value.quoted => text.len() >= 4,
        (Kind::Password, Link::Loose) => {
            text.len() >= 7 && text.iter().any(u8::is_ascii_digit) && !is_quantity(text)
        }
        (Kind::Password, _) => text.len() >= 4,
        (Kind::Perhaps, Link::Query) => text.len() >= 8 && !is_words(text),
        (Kind::Perhaps, _) | (_, Link::Loose) => is_random(text),
        (Kind::Token, _) => text.len() >= 8 && !is_quantity(text),
        _ => text.len() >= 8,
    }
}
