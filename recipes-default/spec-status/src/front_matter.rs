//! The YAML block at the top of a file.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::unreadable::Unreadable;
use crate::words::Word;

/// YAML is slow to parse, and both versions of a file must fit in one call.
const MAX_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct FrontMatter {
    pub status: Option<Word>,
    pub escalated: bool,
}

/// The front matter, which is empty if there is none, and the Markdown after it.
pub fn split(text: &str) -> Result<(FrontMatter, &str), Unreadable> {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, rest) = start.split_once('\n').unwrap_or((start, ""));
    if first.trim_end() != "---" {
        return Ok((FrontMatter::default(), text));
    }
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if length > MAX_BYTES {
            return Err(Unreadable::Opaque(format!(
                "the front matter is not closed within {} KiB",
                MAX_BYTES / 1024
            )));
        }
        if matches!(line.trim_end(), "---" | "...") {
            // A blank line stands for the opening one, so that the parser's line numbers are the file's.
            let yaml = format!("\n{}", &rest[..length]);
            return Ok((parse(&yaml)?, &rest[length + line.len()..]));
        }
        length += line.len();
    }
    Err(Unreadable::Malformed(
        "the front matter is not closed; the file may be cut short".into(),
    ))
}

fn parse(yaml: &str) -> Result<FrontMatter, Unreadable> {
    let documents = recoup_ledger::yaml::documents(yaml).map_err(|cause| {
        Unreadable::Malformed(format!("the front matter is malformed: {cause}"))
    })?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

impl<'de> Deserialize<'de> for FrontMatter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Keys)
    }
}

/// Picks out the two keys in any letter case, which a derived reader cannot do.
struct Keys;

impl<'de> Visitor<'de> for Keys {
    type Value = FrontMatter;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lines of the form `key: value`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<FrontMatter, A::Error> {
        let mut front = FrontMatter::default();
        let mut has_status = false;
        while let Some(key) = map.next_key::<Value>()? {
            let key = key.as_str().unwrap_or_default().trim();
            if key.eq_ignore_ascii_case("status") {
                if std::mem::replace(&mut has_status, true) {
                    return Err(A::Error::custom("`status` appears twice"));
                }
                front.status = match map.next_value()? {
                    Value::Null => None,
                    Value::String(text) => Word::new(&text),
                    other => Word::new(&other.to_string()),
                };
            } else if key.eq_ignore_ascii_case("escalations") {
                front.escalated |= !is_empty(&map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(front)
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
