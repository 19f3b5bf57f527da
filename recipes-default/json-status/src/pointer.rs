//! Finds a value by JSON Pointer (RFC 6901) while the text is parsed.
//!
//! A tree of a large file would outgrow a plugin's memory, so everything off the path is checked
//! and dropped.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A setting: where the status is.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer {
    written: String,
    steps: Vec<String>,
}

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        if !written.is_empty() && !written.starts_with('/') {
            return Err("write a JSON Pointer such as \"/status\" or \"/runs/0/state\"");
        }
        if !written
            .split('~')
            .skip(1)
            .all(|rest| rest.starts_with(['0', '1']))
        {
            return Err("in a key, write \"~\" as \"~0\" and \"/\" as \"~1\"");
        }
        let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
        let steps = written.split('/').skip(1).map(unescape).collect();
        Ok(Pointer { written, steps })
    }
}

impl Default for Pointer {
    fn default() -> Self {
        Pointer::try_from(String::from("/status")).expect("the default is a pointer")
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.steps.is_empty() {
            "the document"
        } else {
            &self.written
        })
    }
}

impl Pointer {
    /// The value's text, if there is one. All of `json` must be one well-formed document.
    pub fn find<'a>(&self, json: &'a str) -> serde_json::Result<Found<'a>> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let found = Path(&self.steps).deserialize(&mut parser)?;
        parser.end()?;
        Ok(found)
    }
}

type Found<'a> = Option<&'a RawValue>;

/// The steps that remain.
struct Path<'p>(&'p [String]);

impl<'de> DeserializeSeed<'de> for Path<'_> {
    type Value = Found<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Found<'de>, D::Error> {
        match self.0 {
            [] => Deserialize::deserialize(deserializer).map(Some),
            [step, rest @ ..] => deserializer.deserialize_any(Step { step, rest }),
        }
    }
}

struct Step<'p> {
    step: &'p str,
    rest: &'p [String],
}

impl<'de> Visitor<'de> for Step<'_> {
    type Value = Found<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found<'de>, A::Error> {
        let mut found = None;
        while let Some(on_path) = map.next_key_seed(KeyIs(self.step))? {
            if !on_path {
                map.next_value::<IgnoredAny>()?;
            } else if found
                .replace(map.next_value_seed(Path(self.rest))?)
                .is_some()
            {
                // Parsers differ on which of the two wins.
                return Err(A::Error::custom(format!("{:?} appears twice", self.step)));
            }
        }
        Ok(found.flatten())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Found<'de>, A::Error> {
        let wanted = self.step.parse::<usize>().ok();
        let wanted = wanted.filter(|index| index.to_string() == self.step);
        let mut found = None;
        for index in 0.. {
            let more = if Some(index) == wanted {
                found = items.next_element_seed(Path(self.rest))?;
                found.is_some()
            } else {
                items.next_element::<IgnoredAny>()?.is_some()
            };
            if !more {
                break;
            }
        }
        Ok(found.flatten())
    }

    fn visit_unit<E>(self) -> Result<Found<'de>, E> {
        Ok(None)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Found<'de>, E> {
        Ok(None)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Found<'de>, E> {
        Ok(None)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Found<'de>, E> {
        Ok(None)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Found<'de>, E> {
        Ok(None)
    }

    fn visit_str<E>(self, _: &str) -> Result<Found<'de>, E> {
        Ok(None)
    }
}

/// Compares a key without copying it.
struct KeyIs<'p>(&'p str);

impl<'de> DeserializeSeed<'de> for KeyIs<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyIs<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<bool, E> {
        Ok(key == self.0)
    }
}
