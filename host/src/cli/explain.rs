//! `recoup explain`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use recoup::plugin::Workload;
use recoup::text::span;
use recoup::{ActionKind, Binding, Code, Schedule, wire};

use crate::Global;
use crate::terminal::{self, BAD, BOLD, DIM, GOOD, WARY, plural, safe};

const BAR: usize = 36;

#[derive(Args)]
pub struct Explain {
    /// Only this code [default: all that have a recipe]
    code: Option<Code>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn execute(self, global: &Global) -> Result<()> {
        let policy = global.dispatcher(Workload::FewCalls)?.policy();
        let own = policy
            .recipes()
            .keys()
            .filter(|code| !Code::BUILT_IN.contains(code));
        let codes = self.code.as_ref().map_or_else(
            || Code::BUILT_IN.iter().chain(own).collect(),
            |code| vec![code],
        );
        let schedules: Vec<Schedule> = codes
            .into_iter()
            .map(|code| policy.schedule(code))
            .collect();
        if self.json {
            let sent: Vec<_> = schedules.iter().map(wire::Schedule::from).collect();
            return Ok(terminal::print_json(&sent)?);
        }
        let mut out = terminal::out();
        for (index, schedule) in schedules.iter().enumerate() {
            write!(out, "{}", if index == 0 { "" } else { "\n" })?;
            draw(&mut out, schedule, policy.recipes().get(&schedule.code))?;
        }
        Ok(out.flush()?)
    }
}

fn range(least: Duration, most: Duration) -> String {
    match (span(least), span(most)) {
        (least, most) if least == most => least,
        (least, most) => format!("{least} – {most}"),
    }
}

fn draw(out: &mut impl Write, schedule: &Schedule, recipe: Option<&Binding>) -> io::Result<()> {
    let plugin = recipe.map_or("no recipe".into(), |recipe| {
        format!(
            "{} ({})",
            recipe.name(),
            crate::plugin::origin(recipe.file())
        )
    });
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}",
        schedule.code,
        safe(plugin)
    )?;
    let longest = schedule
        .retries
        .iter()
        .map(|retry| retry.max_delay)
        .max()
        .unwrap_or_default();
    let cells = |delay: Duration| (delay.div_duration_f64(longest) * BAR as f64).ceil() as usize;
    let mut number = 1;
    for same in schedule.retries.chunk_by(PartialEq::eq) {
        // A long run of equal retries takes one line.
        for group in same.chunks(if same.len() > 3 { same.len() } else { 1 }) {
            let (retry, last) = (&group[0], number + group.len() - 1);
            let label = if last == number {
                number.to_string()
            } else {
                format!("{number}–{last}")
            };
            let (sure, jitter) = (
                cells(retry.min_delay),
                cells(retry.max_delay) - cells(retry.min_delay),
            );
            let bar = format!("{}{}", "█".repeat(sure), "░".repeat(jitter));
            let compacts = if retry.action == ActionKind::CompactAndRetry {
                ", compacting first"
            } else {
                ""
            };
            writeln!(
                out,
                "  retry {label:<6} {GOOD}{bar:BAR$}{GOOD:#} {}{compacts}",
                range(retry.min_delay, retry.max_delay)
            )?;
            number = last + 1;
        }
    }
    if !schedule.retries.is_empty() {
        let retries = plural(schedule.retries.len(), "retry", "retries");
        writeln!(
            out,
            "  total wait {} over {retries}",
            range(schedule.min_total, schedule.max_total)
        )?;
    }
    let Some(end) = &schedule.end else {
        return writeln!(out, "  and so on, until --max-attempts or --deadline");
    };
    let style = if end.action == ActionKind::PauseForHuman {
        WARY
    } else {
        BAD
    };
    let when = if schedule.retries.is_empty() {
        "at once"
    } else {
        "then"
    };
    writeln!(
        out,
        "  {when} {style}{}{style:#}: {}",
        end.action,
        safe(&end.reason)
    )?;
    if end.code == Code::USAGE_LIMIT_BLOCKED && end.action == ActionKind::FailTerminal {
        writeln!(
            out,
            "  `recoup run` then waits for the window to reset (--auto-resume)"
        )?;
    }
    Ok(())
}
