//! Runs a TOML table of cases against a real component.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::plugin::{Facts, Kind, Limits, LogLine, Plugin, Reply};
use crate::policy::ConfigError;
use crate::policy::document::{Document, Entry, Table};
use crate::types::{ActionKind, Artifact, Blame, Code, History, Outcome, millis};

const RECIPE_KEYS: &[&str] = &[
    "name",
    "settings",
    "expect",
    "code",
    "attempts",
    "seed",
    "status",
    "message",
    "stated_wait",
    "elapsed",
    "attempts_since_progress",
    "since_progress",
    "max_wait",
    "route_has_worked",
    "did_work",
];
const RECONCILER_KEYS: &[&str] = &["name", "settings", "expect", "verdict", "artifacts"];

/// Whether an answer, the first argument, is as expected.
type Holds<T> = fn(&T, &T) -> bool;

/// Room for the largest artifacts.
const MAX_MIB: u64 = 64;

/// How one case went.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// Its name, or its number.
    pub name: String,
    /// Each way in which the answer was not what was expected. Empty if it passed.
    pub mismatches: Vec<String>,
    /// What the plugin logged, a panic message included.
    pub logs: Vec<LogLine>,
}

/// Runs the cases in `file`. A mistake in the file itself is an error.
pub fn run_cases(plugin: &Plugin, file: &Path) -> Result<Vec<CaseResult>, ConfigError> {
    let document = Document::read(file, MAX_MIB)?;
    let mut root = document.root()?;
    root.allow_only(&["settings", "cases"])?;
    let shared = settings(&mut root)?;
    let cases = root.tables("cases")?;
    if cases.is_empty() {
        return Err(ConfigError::in_file(
            file,
            "has no cases; add a [[cases]] table",
        ));
    }
    let run = |(index, mut case): (usize, Table<'_>)| {
        case.allow_only(if plugin.kind() == Kind::Recipe {
            RECIPE_KEYS
        } else {
            RECONCILER_KEYS
        })?;
        let name = case
            .get("name")?
            .unwrap_or_else(|| format!("case {}", index + 1));
        let merged = shared.clone().into_iter().chain(settings(&mut case)?);
        let settings: Arc<str> = Value::Object(merged.collect()).to_string().into();
        let expect = case
            .take("expect")
            .map(Entry::table)
            .transpose()?
            .filter(|expect| !expect.entries.is_empty());
        let expect =
            expect.ok_or_else(|| case.error("this case checks nothing; add expect = { … }"))?;
        let mut result = CaseResult {
            name,
            mismatches: Vec::new(),
            logs: Vec::new(),
        };
        match result.answer(plugin.check_settings(&settings, &Limits::default())) {
            Some(Ok(())) if plugin.kind() == Kind::Recipe => {
                result.recipe(plugin, &settings, case, expect)?
            }
            Some(Ok(())) => result.reconciler(plugin, &settings, case, expect)?,
            Some(Err(refusal)) => result
                .mismatches
                .push(format!("the plugin refuses its settings: {refusal}")),
            None => {}
        }
        Ok(result)
    };
    cases.into_iter().enumerate().map(run).collect()
}

fn settings(table: &mut Table<'_>) -> Result<Map<String, Value>, ConfigError> {
    table
        .take("settings")
        .map_or(Ok(Map::new()), |settings| settings.table()?.json())
}

/// One of `words`, in any letter case, or the first part of one: `retry` for `retry-same-node`.
fn word(
    table: &mut Table<'_>,
    key: &str,
    words: &[&'static str],
) -> Result<Option<&'static str>, ConfigError> {
    let Some(entry) = table.take(key) else {
        return Ok(None);
    };
    let written = entry
        .get::<String>()?
        .trim()
        .to_ascii_lowercase()
        .replace('_', "-");
    let meant = words
        .iter()
        .find(|word| **word == written || word.split('-').next() == Some(&written));
    meant
        .map(|&word| Some(word))
        .ok_or_else(|| entry.invalid(format_args!("write one of {}", words.join(", "))))
}

impl CaseResult {
    fn answer<T>(&mut self, reply: Reply<T>) -> Option<T> {
        self.logs.extend(reply.logs);
        reply
            .result
            .map_err(|fault| self.mismatches.push(format!("the plugin {fault}")))
            .ok()
    }

    fn compare<T: Display>(&mut self, key: &str, expected: Option<T>, got: T, holds: Holds<T>) {
        if let Some(expected) = expected.filter(|expected| !holds(&got, expected)) {
            self.mismatches
                .push(format!("{key}: expected {expected}, got {got}"));
        }
    }

    fn reason(&mut self, expected: Option<String>, got: &str) {
        if let Some(expected) = expected.filter(|expected| !got.contains(expected)) {
            self.mismatches
                .push(format!("reason: expected {expected:?} in {got:?}"));
        }
    }

    fn recipe(
        &mut self,
        plugin: &Plugin,
        settings: &Arc<str>,
        mut case: Table<'_>,
        mut expect: Table<'_>,
    ) -> Result<(), ConfigError> {
        use ActionKind::*;
        expect.allow_only(&[
            "action",
            "blame",
            "delay",
            "min_delay",
            "max_delay",
            "attempts_left",
            "reason",
        ])?;
        let kinds =
            [RetrySameNode, CompactAndRetry, PauseForHuman, FailTerminal].map(ActionKind::as_str);
        let kind = word(&mut expect, "action", &kinds)?;
        let culprits = [Blame::Job, Blame::Route, Blame::Conversation].map(Blame::as_str);
        let blame = word(&mut expect, "blame", &culprits)?;
        let facts = Facts {
            status: case.get("status")?,
            message: case
                .get::<String>("message")?
                .map(|message| Arc::new(message) as _),
            stated_wait: case.duration("stated_wait")?,
            history: history(&mut case)?,
        };
        let code = case.get("code")?.unwrap_or(Code::EXECUTION_FAILED);
        let Some(action) = self.answer(plugin.apply(settings, &Limits::default(), &code, facts))
        else {
            return Ok(());
        };
        self.compare("action", kind, action.kind.as_str(), PartialEq::eq);
        self.compare("blame", blame, action.blame.as_str(), PartialEq::eq);
        let bounds: [(_, Holds<u64>); 3] = [
            ("delay", u64::eq),
            ("min_delay", u64::ge),
            ("max_delay", u64::le),
        ];
        for (key, holds) in bounds {
            self.compare(
                &format!("{key} (ms)"),
                expect.duration(key)?.map(millis::of),
                millis::of(action.delay),
                holds,
            );
        }
        self.compare(
            "attempts_left",
            expect.get("attempts_left")?,
            action.attempts_left,
            u32::eq,
        );
        self.reason(expect.get("reason")?, &action.reason);
        Ok(())
    }

    fn reconciler(
        &mut self,
        plugin: &Plugin,
        settings: &Arc<str>,
        mut case: Table<'_>,
        mut expect: Table<'_>,
    ) -> Result<(), ConfigError> {
        expect.allow_only(&["outcome", "reason"])?;
        let wanted = word(&mut expect, "outcome", &["keep", "rescue"])?;
        let artifacts: Vec<Artifact> = case
            .tables("artifacts")?
            .into_iter()
            .map(artifact)
            .collect::<Result<_, _>>()?;
        if artifacts.is_empty() {
            return Err(
                case.error("a reconciler's case needs artifacts = [{ name = …, content = … }]")
            );
        }
        let verdict = case.get("verdict")?.unwrap_or(Code::STALLED);
        let reply = plugin.reconcile(
            settings,
            &Limits::default(),
            &verdict,
            &Vec::from_iter(&artifacts),
        );
        let (outcome, reason) = match self.answer(reply) {
            Some(Outcome::Keep(reason)) => ("keep", reason),
            Some(Outcome::Rescue(reason)) => ("rescue", reason),
            None => return Ok(()),
        };
        self.compare(
            &format!("outcome ({reason})"),
            wanted,
            outcome,
            PartialEq::eq,
        );
        self.reason(expect.get("reason")?, &reason);
        Ok(())
    }
}

fn history(case: &mut Table<'_>) -> Result<History, ConfigError> {
    let usual = History::default();
    Ok(History {
        attempts: case.get("attempts")?.unwrap_or(usual.attempts),
        elapsed: case.duration("elapsed")?.unwrap_or(usual.elapsed),
        seed: case.get("seed")?.unwrap_or(usual.seed),
        attempts_since_progress: case.get("attempts_since_progress")?,
        since_progress: case.duration("since_progress")?,
        max_wait: case.duration("max_wait")?.unwrap_or(usual.max_wait),
        route_has_worked: case
            .get("route_has_worked")?
            .unwrap_or(usual.route_has_worked),
        did_work: case.get("did_work")?.unwrap_or(usual.did_work),
    })
}

fn artifact(mut table: Table<'_>) -> Result<Artifact, ConfigError> {
    table.allow_only(&["name", "content", "before"])?;
    let mut bytes = |key| table.get(key).map(|text| text.map(String::into_bytes));
    let (content, before) = (bytes("content")?, bytes("before")?);
    match (table.get("name")?, content) {
        (Some(name), Some(content)) => Ok(Artifact {
            name,
            content,
            before,
        }),
        _ => Err(table.error("an artifact needs a name and content")),
    }
}
