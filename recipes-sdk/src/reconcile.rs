//! What a reconciler is given and what it answers.

use std::borrow::Cow;

/// A declared file whose content the attempt changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    /// The path from the job's working directory.
    pub name: String,
    /// The bytes now. The job was killed, so they may be cut short anywhere.
    pub content: Vec<u8>,
    /// The bytes before the attempt, unless the file is new.
    pub before: Option<Vec<u8>>,
}

impl Artifact {
    /// A file that the attempt created.
    pub fn new(name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Artifact {
            name: name.into(),
            content: content.into(),
            before: None,
        }
    }

    /// Says what the file held before the attempt.
    #[must_use]
    pub fn with_before(self, before: impl Into<Vec<u8>>) -> Self {
        Artifact {
            before: Some(before.into()),
            ..self
        }
    }

    /// The content as text: UTF-8, or what a byte-order mark says. `None` if it is malformed or
    /// cut inside a character.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        decode(&self.content)
    }

    /// The earlier content as text. `None` if the file is new or was not text.
    pub fn text_before(&self) -> Option<Cow<'_, str>> {
        decode(self.before.as_deref()?)
    }
}

fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

/// A reconciler's answer, with a one-line reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The verdict stands.
    Keep(String),
    /// The work was finished, so the attempt counts as a success.
    Rescue(String),
}

impl Outcome {
    /// Lets the verdict stand.
    pub fn keep(reason: impl Into<String>) -> Self {
        Outcome::Keep(reason.into())
    }

    /// Lets the verdict stand, and tells the host that nothing in these files is unfinished or
    /// doubtful, so that other evidence may decide. Call it only for the outcome that you return.
    pub fn abstain(reason: impl Into<String>) -> Self {
        #[cfg(target_family = "wasm")]
        crate::glue::abstain();
        Outcome::keep(reason)
    }

    /// Counts the attempt as a success.
    pub fn rescue(reason: impl Into<String>) -> Self {
        Outcome::Rescue(reason.into())
    }

    /// Whether this is a rescue.
    pub fn is_rescue(&self) -> bool {
        matches!(self, Outcome::Rescue(_))
    }
}
