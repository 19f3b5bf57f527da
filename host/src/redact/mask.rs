//! Replaces secrets so that JSON, YAML, TOML and XML stay well-formed around them.

use std::borrow::Cow;
use std::ops::Range;

/// A bare word, which needs no quoting inside a string or as a plain scalar.
pub(super) const MARK: &str = "REDACTED";

/// For a number, where JSON or TOML would not take a word. Zero could pass for a result.
const NUMBER_MARK: &str = "-1";

/// How far a secret is widened to the number or the escape that it is part of.
const REACH: usize = 64;

pub(super) fn apply(text: &[u8], mut secrets: Vec<Range<usize>>) -> Cow<'_, [u8]> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut clean, mut copied) = (Vec::with_capacity(text.len()), 0);
    for secret in secrets {
        let (secret, mark) = match number_around(text, &secret) {
            Some(number) => (number, NUMBER_MARK),
            None => (start_of_escape(text, secret.start)..secret.end, MARK),
        };
        if secret.start >= copied {
            clean.extend_from_slice(&text[copied..secret.start]);
            clean.extend_from_slice(mark.as_bytes());
        }
        copied = copied.max(secret.end);
    }
    clean.extend_from_slice(&text[copied..]);
    Cow::Owned(clean)
}

fn near_end(text: &[u8]) -> impl Iterator<Item = &u8> {
    text.iter().rev().take(REACH)
}

fn number_around(text: &[u8], secret: &Range<usize>) -> Option<Range<usize>> {
    let in_number = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let after = text[secret.end..].iter().take(REACH);
    let start = secret.start
        - near_end(&text[..secret.start])
            .take_while(in_number)
            .count();
    let end = secret.end + after.take_while(in_number).count();
    let before = text[start.saturating_sub(REACH)..start].trim_ascii_end();
    let is_typed = matches!(before, [.., b',' | b'['] | [.., b'"' | b' ', b':' | b'=']);
    let is_number = serde_json::from_slice::<serde::de::IgnoredAny>(&text[start..end]).is_ok();
    (is_typed && is_number).then_some(start..end)
}

/// A known value can happen to start inside `\n` or `\u00e9`.
fn start_of_escape(text: &[u8], at: usize) -> usize {
    let opens = |end: usize| near_end(&text[..end]).take_while(|b| **b == b'\\').count() % 2 == 1;
    let inside =
        (at.saturating_sub(4)..=at).find(|&end| opens(end) && (end == at || text[end] == b'u'));
    inside.map_or(at, |end| end - 1)
}
