//! `recoup replay`.

use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use clap::Args;
use recoup::plugin::Workload;
use recoup::text::{local_time, one_line, span};
use recoup::{Blame, Decision, Replayed, StoreError, wire};

use crate::Global;
use crate::terminal::{self, BAD, DIM, GOOD, plural, safe};

#[derive(Args)]
pub struct Replay {
    /// Only this run, by id or --name
    run: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The code, the action, its delay and what it blames.
pub fn outcome(decision: &Decision) -> String {
    let Decision {
        code,
        action,
        delay,
        blame,
        ..
    } = decision;
    let blame = match blame {
        Blame::Job => String::new(),
        other => format!(", blaming the {other}"),
    };
    match action.is_retry() {
        true => format!("{code} → {action} after {}{blame}", span(*delay)),
        false => format!("{code} → {action}{blame}"),
    }
}

impl Replay {
    pub fn execute(self, global: &Global) -> Result<()> {
        let (policy, store) = (
            global.dispatcher(Workload::ManyCalls)?.policy(),
            crate::store()?,
        );
        let only = match self.run.as_ref().map(|name| (name, store.run(name))) {
            Some((name, Err(StoreError::NoSuchRun(_)))) if !store.journal(name)?.is_empty() => {
                Some(name.clone())
            }
            Some((_, found)) => Some(found?.id),
            None => None,
        };
        let (mut out, mut written) = (terminal::out(), Ok(()));
        let (mut decisions, mut changed) = (0u64, 0u64);
        // Written as it goes, since a journal can be larger than memory should be.
        if self.json {
            write!(out, "{{\"changes\": [")?;
        }
        policy.replay(&store, only.as_deref(), |replayed| {
            decisions += 1;
            if replayed.changed() {
                written = self.print(&mut out, &replayed, changed == 0);
                changed += 1;
            }
            if written.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        written?;
        let all = plural(decisions, "recorded decision", "recorded decisions");
        match changed {
            _ if self.json => writeln!(
                out,
                "\n], \"decisions\": {decisions}, \"changed\": {changed}}}"
            ),
            0 => writeln!(out, "no difference in {all}"),
            _ => writeln!(out, "{changed} of {all} would change"),
        }?;
        Ok(out.flush()?)
    }

    fn print(&self, out: &mut impl Write, replayed: &Replayed, first: bool) -> io::Result<()> {
        if self.json {
            return write!(
                out,
                "{}\n{}",
                if first { "" } else { "," },
                serde_json::to_string(&wire::Replayed::from(replayed))?
            );
        }
        let Replayed {
            run,
            node,
            at,
            message,
            before,
            after,
            ..
        } = replayed;
        writeln!(
            out,
            "{} {} {}  {DIM}{}{DIM:#}",
            local_time(*at),
            safe(run),
            safe(node),
            one_line(message, 100)
        )?;
        writeln!(
            out,
            "  {BAD}- {}{BAD:#}\n  {GOOD}+ {}{GOOD:#}",
            outcome(before),
            outcome(after)
        )?;
        after
            .fault
            .iter()
            .try_for_each(|fault| writeln!(out, "    {}", safe(fault)))
    }
}
