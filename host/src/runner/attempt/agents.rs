//! Turns what an attempt's agents and nested runs do into signs for the machine.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use crate::agent::{Account, Observer, ProcessInfo, Signs};
use crate::machine::Sign;
use crate::runner::context::Context;
use crate::runner::notify::Nested;
use crate::sys::{Process, Tree};
use crate::types::{AgentNotes, Event, Failure, Spend, millis};

/// How often an agent's records are read, and how often a job's processes are searched for one.
const READ_EVERY: Duration = Duration::from_millis(100);
const SCAN_EVERY: Duration = Duration::from_secs(1);

/// How often the machine is told that a refusal still stands.
const REMIND_EVERY: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Agents {
    /// Whether the command is itself an agent.
    pub(super) is_job: bool,
    /// As of the last poll.
    pub(super) latest: Signs,
    /// What each nested run has spent in this attempt.
    nested: BTreeMap<String, Spend>,
    pub(super) next_scan: Duration,
    told: Told,
    /// The end of the wait that the agent last announced, until the model answers.
    retries_at: Option<Duration>,
}

/// What the machine has been told.
#[derive(Default)]
struct Told {
    conversation: Option<Option<String>>,
    spend: Spend,
    notes: AgentNotes,
    refusal: Option<Duration>,
}

impl Agents {
    pub(super) fn new(is_job: bool) -> Agents {
        Agents {
            is_job,
            next_scan: READ_EVERY,
            ..Agents::default()
        }
    }

    pub(super) fn next_look(&self, observer: &Observer, now: Duration) -> Duration {
        self.next_scan.min(if observer.is_following() {
            now + READ_EVERY
        } else {
            Duration::MAX
        })
    }

    /// The job's agents, if it is time to look for them. Those of a nested run are that run's.
    pub(super) fn scan(
        &mut self,
        run: &Context,
        tree: &Tree,
        is_following: bool,
        now: Duration,
        poll: Duration,
    ) -> Option<Vec<ProcessInfo>> {
        if now < self.next_scan {
            return None;
        }
        // A job that has shown no sign of an agent is searched less often the longer it has run.
        let pause = if is_following {
            now.min(SCAN_EVERY)
        } else {
            now / 2
        };
        self.next_scan = now + pause.max(READ_EVERY).min(poll);
        let describe = |process: Process| {
            let argv = process.arguments();
            run.prepared
                .profiles
                .for_command(&argv)
                .map_or(Some(()), |profile| profile.map(drop))?;
            let pair = |entry: &OsStr| {
                let (name, value) = entry
                    .as_bytes()
                    .split_at(memchr::memchr(b'=', entry.as_bytes())?);
                Some((
                    OsStr::from_bytes(name).to_owned(),
                    OsStr::from_bytes(&value[1..]).to_owned(),
                ))
            };
            let env: Vec<_> = process
                .environment()
                .iter()
                .filter_map(|entry| pair(entry))
                .collect();
            let is_nested = env
                .iter()
                .any(|(name, value)| name == "RECOUP_RUN" && *value != *run.id);
            let cwd = process.directory().unwrap_or_else(|| run.job.dir().into());
            (!is_nested).then_some(ProcessInfo {
                pid: process.pid as u32,
                argv,
                cwd,
                env,
            })
        };
        Some(
            tree.processes()?
                .0
                .into_iter()
                .filter_map(describe)
                .collect(),
        )
    }

    pub(super) fn hear(&mut self, observer: &mut Observer, nested: Nested) {
        nested
            .conversation
            .into_iter()
            .for_each(|id| observer.disown(id));
        self.nested.insert(nested.run, nested.spend);
    }

    pub(super) fn poll(
        &mut self,
        run: &Context,
        observer: &mut Observer,
        now: Duration,
        signs: &mut Vec<Sign>,
    ) {
        let before = std::mem::replace(&mut self.latest, observer.poll(now));
        let Signs {
            progress,
            answered,
            ref refusal,
            announced_wait,
            ..
        } = self.latest;
        signs.extend(progress.then_some(Sign::Progress));
        if let Some(wait) = announced_wait {
            self.retries_at = Some(now + wait);
            signs.push(Sign::Note(Event::AgentWaits {
                wait_ms: millis::of(wait),
            }));
        }
        match refusal.as_ref().filter(|_| self.is_job) {
            Some(refusal) if announced_wait.is_some() || self.owes_refusal(now) => {
                self.told.refusal = Some(now);
                signs.push(Sign::Refusal(
                    Box::<Failure>::new(refusal.clone()),
                    self.retries_at.unwrap_or(now).saturating_sub(now),
                ));
            }
            Some(_) => {}
            None if answered && (self.told.refusal.take().is_some() || !before.answered) => {
                self.retries_at = None;
                signs.push(Sign::Answer)
            }
            None => {}
        }
        let notes = AgentNotes {
            tool: self.latest.tool.as_deref().map(|tool| run.redact(tool)),
            ..AgentNotes::default()
        };
        self.tell(
            observer.conversation(),
            self.latest.spend.clone(),
            notes,
            signs,
        );
    }

    /// The request that follows an announced wait may be slow, and has not been refused.
    fn owes_refusal(&self, now: Duration) -> bool {
        let stands = self.retries_at.is_none_or(|at| now < at);
        (self.told.refusal).is_none_or(|told| stands && now >= told + REMIND_EVERY)
    }

    pub(super) fn conclude(&mut self, run: &Context, account: &Account, signs: &mut Vec<Sign>) {
        let notes = AgentNotes {
            tool: None,
            transcript: account
                .transcript
                .as_ref()
                .map(|path| path.to_string_lossy().into_owned()),
            last_words: account.last_words.as_deref().map(|words| run.redact(words)),
            called_tools: account.called_tools,
            was_denied: account.denied > 0,
        };
        self.tell(
            account.conversation.as_deref(),
            account.spend.clone(),
            notes,
            signs,
        );
    }

    fn tell(
        &mut self,
        conversation: Option<&str>,
        mut spend: Spend,
        notes: AgentNotes,
        signs: &mut Vec<Sign>,
    ) {
        if self.is_job
            && self.told.conversation.as_ref().map(Option::as_deref) != Some(conversation)
        {
            self.told.conversation = Some(conversation.map(str::to_owned));
            signs.push(Sign::Conversation(conversation.map(str::to_owned)));
        }
        self.nested.values().for_each(|nested| spend += nested);
        if spend != self.told.spend {
            self.told.spend = spend.clone();
            signs.push(Sign::Spent(spend));
        }
        if notes != self.told.notes {
            self.told.notes = notes.clone();
            signs.push(Sign::Notes(notes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_stands_until_its_announced_wait_is_over() {
        let s = Duration::from_secs;
        let mut agents = Agents::new(true);
        agents.told.refusal = Some(s(0));
        assert!(agents.owes_refusal(s(200)));
        agents.retries_at = Some(s(30));
        assert!(agents.owes_refusal(s(20)));
        assert!(!agents.owes_refusal(s(200)));
    }
}
