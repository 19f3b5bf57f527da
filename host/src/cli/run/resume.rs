//! `recoup resume`.

use std::path::{PathBuf, absolute};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use recoup::runner;

use super::flags::{Caps, EXIT_CODES, Times};
use super::resume_all;
use super::signals::supervise;
use crate::Global;

#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub struct Resume {
    /// An id or a --name
    #[arg(required_unless_present = "all")]
    run: Option<String>,
    /// Resume, side by side, every run that is paused, has crashed or was stopped by a shutdown
    #[arg(long, conflicts_with_all = ["run", "stdin", "report"])]
    all: bool,
    /// With --all, leave the paused runs for a person
    #[arg(long, requires = "all", conflicts_with = "run")]
    interrupted: bool,
    /// Skip what remains of a wait
    #[arg(long)]
    now: bool,
    /// Leave the agent's conversation, and start one with the task and a brief
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    caps: Caps,
    /// Replace the agent's own --max-turns
    #[arg(long, value_name = "N", help_heading = "Routes and caps")]
    max_turns: Option<u64>,
    #[command(flatten)]
    times: Times,
    /// Use this file as stdin, in place of what was recorded
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// Write the report here [default: where the run wrote it]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print nothing but mistakes in the policy and recoup's own errors
    #[arg(long, short)]
    pub quiet: bool,
}

impl Resume {
    pub fn execute(self, global: &Global) -> Result<ExitCode> {
        let Some(run) = self.run else {
            return resume_all::execute(self.interrupted);
        };
        let changes = runner::Resume {
            config: global.config.as_ref().map(absolute).transpose()?,
            report: self.report.map(absolute).transpose()?,
            stdin: self.stdin,
            now: self.now,
            fresh: self.fresh,
            max_spend: self.caps.max_spend,
            max_tokens: self.caps.max_tokens,
            max_turns: self.max_turns,
            stall: self.times.stall,
            timeout: self.times.timeout,
            deadline: self.times.deadline,
            quiet: self.quiet,
            job: None,
        };
        supervise(async |store, cancel| runner::resume(&run, changes, store, cancel).await)
    }
}
