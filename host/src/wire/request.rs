//! A failure and its history, as JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::types::{Code, Failure, History, text};

const KEYS: [&str; 21] = [
    "code",
    "status",
    "headers",
    "message",
    "exit_code",
    "stdout",
    "stderr",
    "attempts",
    "counts",
    "seed",
    "elapsed_ms",
    "max_wait_ms",
    "attempts_since_progress",
    "counts_since_progress",
    "ms_since_progress",
    "route_has_worked",
    "did_work",
    "route_name",
    "run",
    "node",
    "idempotency_key",
];

/// Other programs' names for the evidence. To ignore them would hide the failure.
const SYNONYMS: [(&str, &str); 5] = [
    ("status_code", "status"),
    ("http_status", "status"),
    ("error", "message"),
    ("body", "message"),
    ("return_code", "exit_code"),
];

const COUNT: &str = "a whole number from 0 to 4294967295";
const LARGE: &str = "a whole number from 0 to 18446744073709551615";

/// One failure and what is known of its history.
///
/// Keys match in any letter case, with or without `_` or `-`. Null is the same as absent, a number
/// may be quoted, and text may be any JSON value. A key that looks like a misspelt one is an error;
/// others are ignored, so that a log's own records can be piped in.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// `code`, `status`, `headers`, `message`, `exit_code`, `stdout` and `stderr`.
    pub failure: Failure,
    /// Any value, to be repeated in the answer.
    pub id: Option<Box<RawValue>>,
    /// Earlier failures of whatever code this one has.
    pub attempts: Option<u32>,
    /// Earlier failures of each code, for a caller that cannot know the code and so `attempts`.
    pub counts: Option<BTreeMap<Code, u32>>,
    /// The seed of the recipe's randomness.
    pub seed: Option<u64>,
    /// `elapsed_ms`: the time since the node's first attempt.
    pub elapsed: Option<Duration>,
    /// `max_wait_ms`: how long the caller will wait without progress.
    pub max_wait: Option<Duration>,
    /// Those of `attempts` that came after the last progress.
    pub attempts_since_progress: Option<u32>,
    /// The same for each code, as in `counts`.
    pub counts_since_progress: Option<BTreeMap<Code, u32>>,
    /// `ms_since_progress`: the time since the last progress.
    pub since_progress: Option<Duration>,
    /// Whether the route has worked before.
    pub route_has_worked: Option<bool>,
    /// False if the attempt was refused before the model answered.
    pub did_work: Option<bool>,
    /// The route that the attempt took, for a decision that the service counts.
    pub route_name: Option<String>,
    /// The run whose counts the service keeps.
    pub run: Option<String>,
    /// The node within that run.
    pub node: Option<String>,
    /// Names this one failure, so that a repeat counts once.
    pub idempotency_key: Option<String>,
}

impl Request {
    /// The history that it states for `code`.
    pub fn history(&self, code: &Code) -> History {
        let of_code = |counts: &Option<BTreeMap<Code, u32>>| {
            counts
                .as_ref()
                .map(|counts| counts.get(code).copied().unwrap_or(0))
        };
        let usual = History::new(self.attempts.or(of_code(&self.counts)).unwrap_or(0));
        History {
            attempts: usual.attempts,
            elapsed: self.elapsed.unwrap_or(usual.elapsed),
            seed: self.seed.unwrap_or(usual.seed),
            attempts_since_progress: self
                .attempts_since_progress
                .or(of_code(&self.counts_since_progress)),
            since_progress: self.since_progress,
            max_wait: self.max_wait.unwrap_or(usual.max_wait),
            route_has_worked: self.route_has_worked.unwrap_or(usual.route_has_worked),
            did_work: self.did_work.unwrap_or(usual.did_work),
        }
    }

    /// `answer` with this request's `id`.
    pub fn answer<T: Serialize>(&self, answer: T) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer<'a, T> {
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a RawValue>,
            #[serde(flatten)]
            answer: T,
        }
        Answer {
            id: self.id.as_deref(),
            answer,
        }
    }

    fn set(&mut self, key: &str, value: &RawValue) -> Result<(), String> {
        let time = || number(value, LARGE).map(Duration::from_millis);
        let failure = &mut self.failure;
        match key {
            "code" => failure.code = code(value)?,
            "status" => failure.status = Some(number(value, "an HTTP status, such as 429")?),
            "exit_code" => failure.exit_code = Some(number(value, "a whole number of 32 bits")?),
            "message" => failure.message = as_text(value),
            "stdout" => failure.stdout = as_text(value),
            "stderr" => failure.stderr = as_text(value),
            "headers" => {
                let first =
                    |value: &RawValue| match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
                        Ok(values) => values
                            .first()
                            .map_or_else(String::new, |first| as_text(first)),
                        Err(_) => as_text(value),
                    };
                failure.headers = object(value)?
                    .into_iter()
                    .map(|(name, value)| (name, first(value)))
                    .collect();
            }
            "attempts" => self.attempts = Some(number(value, COUNT)?),
            "counts" => self.counts = Some(counts(value)?),
            "seed" => self.seed = Some(number(value, LARGE)?),
            "elapsed_ms" => self.elapsed = Some(time()?),
            "max_wait_ms" => self.max_wait = Some(time()?),
            "attempts_since_progress" => self.attempts_since_progress = Some(number(value, COUNT)?),
            "counts_since_progress" => self.counts_since_progress = Some(counts(value)?),
            "ms_since_progress" => self.since_progress = Some(time()?),
            "route_has_worked" => self.route_has_worked = Some(truth(value)?),
            "did_work" => self.did_work = Some(truth(value)?),
            "route_name" => self.route_name = Some(name(value)?),
            "run" => self.run = Some(name(value)?),
            "node" => self.node = Some(name(value)?),
            _ => self.idempotency_key = Some(name(value)?),
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Request, D::Error> {
        json.deserialize_map(Request::default())
    }
}

impl<'de> Visitor<'de> for Request {
    type Value = Request;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object, such as {\"status\": 429}")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Request, A::Error> {
        let invalid = |key: &str, cause: String| A::Error::custom(format_args!("`{key}`: {cause}"));
        let mut seen = [false; KEYS.len()];
        let (mut stand_ins, mut waits) = (Vec::new(), Vec::new());
        while let Some((Text(written), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            let is_spelling = |key: &str| letters(key).eq(letters(&written));
            let exact = KEYS.iter().position(|&key| key == written);
            match exact.or_else(|| KEYS.iter().position(|key| is_spelling(key))) {
                _ if value.get() == "null" => {}
                Some(index) if std::mem::replace(&mut seen[index], true) => {
                    return Err(A::Error::custom(format_args!(
                        "`{}` is given twice",
                        KEYS[index]
                    )));
                }
                Some(index) => {
                    let key = KEYS[index];
                    self.set(key, value).map_err(|cause| invalid(key, cause))?;
                }
                None if written == "id" => self.id = Some(value.to_owned()),
                None if let Some(&(_, key)) =
                    SYNONYMS.iter().find(|(name, _)| is_spelling(name)) =>
                {
                    stand_ins.push((key, value))
                }
                None if let Some(header) = ["retry-after", "retry-after-ms"]
                    .into_iter()
                    .find(|name| is_spelling(name)) =>
                {
                    waits.push((header.to_owned(), as_text(value)));
                }
                // Short keys are too near ordinary words, such as `mode` and `note`.
                None => {
                    if let Some(meant) =
                        text::nearest(&written, KEYS.into_iter().filter(|key| key.len() > 4))
                    {
                        return Err(A::Error::custom(format_args!(
                            "unknown key {written:?}; did you mean `{meant}`?"
                        )));
                    }
                }
            }
        }
        for (key, value) in stand_ins {
            if KEYS
                .iter()
                .zip(&mut seen)
                .any(|(&own, seen)| own == key && !std::mem::replace(seen, true))
            {
                self.set(key, value).map_err(|cause| invalid(key, cause))?;
            }
        }
        self.failure.headers.extend(waits);
        Ok(self)
    }
}

fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes()
        .filter(|byte| !b"_- ".contains(byte))
        .map(|byte| byte.to_ascii_lowercase())
}

/// A string read as bytes, since output that was cut inside an emoji has half a surrogate pair.
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_bytes(Text("".into()))
    }
}

impl<'de> Visitor<'de> for Text<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Text(
            encoding_rs::UTF_8.decode_without_bom_handling(bytes).0,
        ))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Text(
            encoding_rs::UTF_8
                .decode_without_bom_handling(bytes)
                .0
                .into_owned()
                .into(),
        ))
    }
}

fn as_text(value: &RawValue) -> String {
    serde_json::from_str(value.get())
        .map_or_else(|_| value.get().to_owned(), |Text(text)| text.into_owned())
}

fn code(value: &RawValue) -> Result<Option<Code>, String> {
    if number::<i64>(value, "").is_ok() {
        let remedy = "put a number in `status` or `exit_code`";
        return Err(format!(
            "this is for recoup's codes, such as RATE_LIMITED; {remedy}"
        ));
    }
    let code = Some(as_text(value)).filter(|code| !code.trim().is_empty());
    code.map(|code| code.parse::<Code>())
        .transpose()
        .map_err(|e| e.to_string())
}

fn number<T: FromStr>(value: &RawValue, wanted: &str) -> Result<T, String> {
    // Spreadsheets and data frames write 429 as 429.0.
    let digits = value.get().trim_matches('"').trim();
    let whole = digits.strip_suffix(".0").unwrap_or(digits);
    whole
        .parse()
        .map_err(|_| format!("{} is not {wanted}", text::one_line(value.get(), 40)))
}

fn truth(value: &RawValue) -> Result<bool, String> {
    let word = as_text(value).trim().to_ascii_lowercase();
    word.parse()
        .map_err(|_| format!("{} is not true or false", text::one_line(value.get(), 40)))
}

fn counts(value: &RawValue) -> Result<BTreeMap<Code, u32>, String> {
    let count = |(code, count): (String, _)| {
        Ok((
            code.parse::<Code>().map_err(|e| e.to_string())?,
            number(count, COUNT)?,
        ))
    };
    object(value)?.into_iter().map(count).collect()
}

fn object(value: &RawValue) -> Result<BTreeMap<String, &RawValue>, String> {
    serde_json::from_str(value.get())
        .map_err(|_| "must be an object of names and values".to_owned())
}

fn name(value: &RawValue) -> Result<String, String> {
    let name = Some(as_text(value)).filter(|name| (1..=256).contains(&name.chars().count()));
    name.ok_or_else(|| "must have 1 to 256 characters".to_owned())
}
