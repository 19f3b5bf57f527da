//! Status words, compared without regard to how they were typed.

use std::fmt;

use serde::Deserialize;

/// The most characters that are kept of a word. No status or heading comes near it.
const LONGEST: usize = 120;

/// A status or a title. Letter case does not matter, and hyphens, spaces and underscores are alike.
#[derive(Clone, Debug)]
pub struct Word(String);

impl Word {
    /// `None` for blank text.
    pub fn new(text: &str) -> Option<Word> {
        let bare = bare(text);
        let end = bare.char_indices().nth(LONGEST);
        let kept = end.map_or(bare, |(end, _)| &bare[..end]);
        (!kept.is_empty()).then(|| Word(kept.into()))
    }

    /// Whether `text` spells this word.
    pub fn is(&self, text: &str) -> bool {
        alike(&self.0, bare(text))
    }

    /// Whether `text` has all of this word's parts somewhere: a quick test that rules text out.
    pub fn may_be_in(&self, text: &str) -> bool {
        let (word, text) = (self.0.to_ascii_lowercase(), text.to_ascii_lowercase());
        word.split(|c: char| !c.is_ascii_alphanumeric())
            .all(|part| text.contains(part))
    }

    pub fn spelling(&self) -> &str {
        &self.0
    }
}

fn bare(text: &str) -> &str {
    let text = text.trim_matches(is_decoration);
    // One mark only, because "done..." trails off.
    let text = text.strip_suffix(['.', '!']).unwrap_or(text);
    text.trim_end_matches(is_decoration)
}

/// What may stand around a word without changing its meaning.
fn is_decoration(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '"' | '\'' | '`' | '“' | '”' | '‘' | '’')
        || matches!(c, '✅' | '✓' | '✔' | '\u{fe0f}')
}

fn alike(one: &str, other: &str) -> bool {
    one == other || one.chars().flat_map(fold).eq(other.chars().flat_map(fold))
}

fn fold(c: char) -> std::char::ToLowercase {
    let is_gap = c.is_whitespace() || c == '_';
    if is_gap { '-' } else { c }.to_lowercase()
}

impl PartialEq for Word {
    fn eq(&self, other: &Self) -> bool {
        alike(&self.0, &other.0)
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

/// A setting: the words that mean one status.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Words(Vec<Word>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a word or a list of words")]
enum Written {
    One(String),
    Many(Vec<String>),
}

impl TryFrom<Written> for Words {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let texts = match written {
            Written::One(text) => vec![text],
            Written::Many(texts) => texts,
        };
        let words: Option<Vec<_>> = texts.iter().map(|text| Word::new(text)).collect();
        words
            .filter(|words| !words.is_empty())
            .map(Words)
            .ok_or("write at least one word, and no blank ones")
    }
}

impl Words {
    pub fn of(texts: &[&str]) -> Words {
        Words(texts.iter().filter_map(|text| Word::new(text)).collect())
    }

    pub fn contains(&self, word: &Word) -> bool {
        self.0.contains(word)
    }

    pub fn shared_with(&self, others: &Words) -> Option<&Word> {
        self.0.iter().find(|word| others.contains(word))
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.0.iter().map(Word::to_string).collect();
        f.write_str(&words.join(" or "))
    }
}
