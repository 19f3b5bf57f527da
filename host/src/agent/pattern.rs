//! A profile's regular expression: checked when it is read, and compiled when it is first used.

use std::sync::OnceLock;

use regex::{Captures, Regex};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern {
    source: String,
    regex: OnceLock<Option<Regex>>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Pattern, String> {
        if let Err(error) = regex_syntax::parse(&source) {
            let error = error.to_string();
            let cause = error.rsplit("error: ").next().unwrap_or_default();
            return Err(format!("this is not a regular expression: {cause}"));
        }
        Ok(Pattern {
            source,
            regex: OnceLock::new(),
        })
    }
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    /// The groups of the first match that have a name and took part.
    pub fn groups<'a>(&'a self, text: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let regex = self.regex().filter(|regex| regex.is_match(text))?;
        let found: Captures<'a> = regex.captures(text)?;
        let names = regex.capture_names().flatten();
        Some(
            names
                .filter_map(|name| Some((name, found.name(name)?.as_str())))
                .collect(),
        )
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            Regex::new(&self.source)
                .inspect_err(|error| tracing::warn!("a profile's pattern is ignored: {error}"))
                .ok()
        };
        self.regex.get_or_init(compile).as_ref()
    }
}
