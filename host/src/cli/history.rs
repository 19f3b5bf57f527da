//! `recoup runs`, `show` and `prune`.

use std::io::Write;
use std::time::Duration;

use anstyle::Style;
use anyhow::Result;
use clap::Args;
use recoup::store::{Event, Run, Status};
use recoup::text::{local_time, one_line, span};
use recoup::{StoreError, duration, wire};
use serde::Serialize;

use crate::terminal::{self, BAD, BOLD, DIM, GOOD, WARY, plural, safe};

const USUAL_LIMIT: u32 = 50;

#[derive(Args)]
pub struct Runs {
    /// List only the latest N [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Show {
    /// An id or a --name, or a run of the library or the service
    run: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Prune {
    /// Forget runs in which nothing has happened for this long
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = duration::parse)]
    older_than: Duration,
    /// Forget paused and crashed runs too, which could still be resumed
    #[arg(long)]
    unfinished: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn colour(status: Status) -> Style {
    match status {
        Status::Running => BOLD,
        Status::Succeeded | Status::Rescued => GOOD,
        Status::Paused | Status::Cancelled => WARY,
        Status::Failed | Status::Crashed => BAD,
    }
}

impl Runs {
    pub fn execute(self) -> Result<()> {
        let runs = crate::store()?.runs(self.limit.or((!self.json).then_some(USUAL_LIMIT)))?;
        if self.json {
            return Ok(terminal::print_json(
                &runs.iter().map(wire::Run::from).collect::<Vec<_>>(),
            )?);
        }
        if self.limit.is_none() && runs.len() == USUAL_LIMIT as usize {
            tracing::info!("these are the latest {USUAL_LIMIT}; --limit shows more");
        }
        let row = |run: Run| {
            let code = run
                .progress
                .decision
                .map_or("-".into(), |last| last.code.to_string());
            let (name, attempts) = (
                run.name.unwrap_or("-".into()),
                run.progress.attempts.to_string(),
            );
            let command =
                one_line(&run.command, 60) + if run.command.len() > 60 { "…" } else { "" };
            (
                colour(run.status),
                [
                    run.id,
                    name,
                    run.status.to_string(),
                    local_time(run.started),
                    attempts,
                    code,
                    command,
                ],
            )
        };
        let header = [
            "RUN",
            "NAME",
            "STATUS",
            "STARTED",
            "ATTEMPTS",
            "LAST FAILURE",
            "COMMAND",
        ];
        Ok(terminal::print_table(
            header,
            2,
            runs.into_iter().map(row).collect(),
        )?)
    }
}

#[derive(Serialize)]
struct Timeline<'a> {
    #[serde(flatten)]
    run: Option<wire::Run<'a>>,
    events: Vec<wire::Entry<'a>>,
}

impl Show {
    pub fn execute(self) -> Result<()> {
        let store = crate::store()?;
        let run = match store.run(&self.run) {
            Err(StoreError::NoSuchRun(_)) => None,
            found => Some(found?),
        };
        let events = store.journal(run.as_ref().map_or(&self.run, |run| &run.id))?;
        if run.is_none() && events.is_empty() {
            return Err(StoreError::NoSuchRun(self.run).into());
        }
        if self.json {
            return Ok(terminal::print_json(&Timeline {
                run: run.as_ref().map(Into::into),
                events: events.iter().map(Into::into).collect(),
            })?);
        }
        let mut out = terminal::out();
        if let Some(run) = &run {
            let (style, name) = (
                colour(run.status),
                run.name.as_ref().map(|name| format!(" ({})", safe(name))),
            );
            writeln!(
                out,
                "{BOLD}run {}{BOLD:#}{}: {style}{}{style:#}",
                run.id,
                name.unwrap_or_default(),
                run.status
            )?;
            writeln!(out, "{}\nin {}\n", safe(&run.command), safe(&run.cwd))?;
        }
        for entry in &events {
            let node = if run.is_some() {
                String::new()
            } else {
                format!("{}: ", safe(&entry.node))
            };
            writeln!(
                out,
                "{DIM}{}{DIM:#}  {node}{}",
                local_time(entry.at),
                safe(describe(&entry.event))
            )?;
            if let Event::Decision { message, .. } = &entry.event
                && !message.is_empty()
            {
                writeln!(out, "    {DIM}{}{DIM:#}", one_line(message, 400))?;
            }
        }
        if let Some(Run {
            id,
            status,
            progress,
            ..
        }) = run.filter(|run| !run.status.is_success())
        {
            match (status, progress.resume_at) {
                (Status::Running, None) => {}
                (Status::Running, Some(due)) => {
                    writeln!(out, "\nthe next attempt is at {}", local_time(due))?
                }
                _ => writeln!(out, "\ncontinue with: recoup resume {id}")?,
            }
        }
        Ok(out.flush()?)
    }
}

fn describe(event: &Event) -> String {
    let time = |millis: &u64| span(Duration::from_millis(*millis));
    match event {
        Event::AttemptStarted {
            attempt,
            route: None,
        } => format!("attempt {attempt} started"),
        Event::AttemptStarted {
            attempt,
            route: Some(route),
        } => format!("attempt {attempt} started on {route}"),
        Event::AgentWaits { wait_ms } => {
            format!("the agent waits {} for its provider", time(wait_ms))
        }
        Event::RouteClosed { route, code, until } => {
            format!("{route} is closed by {code} until {}", local_time(*until))
        }
        Event::RouteSwitched { from, to } => format!("going from {from} to {to}"),
        Event::Woken => "woken".into(),
        Event::StallWarning { idle_ms } => format!("silent for {}", time(idle_ms)),
        Event::AttemptEnded {
            duration_ms, how, ..
        } => format!("{how} ({})", time(duration_ms)),
        Event::Decision { decision, .. } => {
            let plugin = decision.plugin.as_deref().unwrap_or("no recipe");
            format!(
                "{} [rule {}, {plugin}]: {}",
                crate::replay::outcome(decision),
                decision.rule,
                decision.reason
            )
        }
        Event::SessionRescuedPostKill { answer, .. } => {
            format!("session-rescued-post-kill: {}", answer.reason)
        }
        Event::VerdictKept { verdict, answer } => format!("{verdict} stands: {}", answer.reason),
        Event::Hook { hook, how, .. } => format!("{hook} {how}"),
        Event::AutoResume { resume_at } => format!(
            "waiting for the usage window, until {}",
            local_time(*resume_at)
        ),
        Event::Resumed { after } => format!("resumed (it was {after})"),
        Event::RunEnded { status, reason, .. } => format!("{status}: {reason}"),
    }
}

impl Prune {
    pub fn execute(self) -> Result<()> {
        let pruned = crate::store()?.prune(self.older_than, self.unfinished)?;
        if self.json {
            return Ok(terminal::print_json(&pruned)?);
        }
        let mut out = terminal::out();
        writeln!(
            out,
            "forgot {} and {}",
            plural(pruned.runs, "run", "runs"),
            plural(pruned.entries, "journal entry", "journal entries")
        )?;
        if pruned.kept_unfinished > 0 {
            let kept = plural(
                pruned.kept_unfinished,
                "paused or crashed run",
                "paused or crashed runs",
            );
            writeln!(out, "kept {kept}; --unfinished forgets those too")?;
        }
        Ok(out.flush()?)
    }
}
