//! `recoup run`, `resume` and `beat`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{PathBuf, absolute};
use std::process::ExitCode;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use jiff::{Timestamp, ZonedDateTime, civil};
use recoup::runner::{self, Cancel, Deadline, Job, Report, RunError};
use recoup::store::Status;
use recoup::{Store, WatchdogSettings, duration};
use tokio::signal::unix::{SignalKind, signal};

use crate::Global;

/// A time of day this recently past does not mean tomorrow's, so a loop of runs stops at it.
const JUST_PASSED: Duration = Duration::from_secs(600);

const EXIT_CODES: &str = "\
Durations are written as 90s, 10m, \"1h 30m\" or a number of seconds.

Exit codes:
  0         succeeded, or rescued after a hang
  75        paused for a person; continue with `recoup resume`
  124       stalled or timed out
  125       recoup's own error
  126, 127  the command cannot be run, or is not found
  other     the last attempt's own code";

#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub struct Run {
    /// A name to resume and show it by. Only one run of a name is live at a time
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// The most failed attempts, whatever the policy says [default: 25, not counting an agent's refused ones]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_attempts: Option<u32>,
    /// The most usage windows to wait for [default: any number]
    #[arg(long, value_name = "N")]
    auto_resume: Option<u32>,
    /// How long to outlast an outage or a usage window without progress; 0 takes quick retries only [default: 6h]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    max_wait: Option<Duration>,
    /// The agent's profile: claude, codex, gemini or none [default: by the program's name]
    #[arg(long)]
    agent: Option<String>,

    /// Another route, taken when those before it are closed: flags, NAME=$VARIABLE, another agent, or any command
    #[arg(
        long,
        value_name = "SPEC",
        allow_hyphen_values = true,
        help_heading = "Routes and caps"
    )]
    fallback: Vec<String>,
    /// Share outages and limits with every run that gives this name. An agent's route is known without it
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = "Routes and caps")]
    quota: Option<String>,
    /// Make each agent that a script starts from PATH a run of its own, with this one's policy, routes and caps
    #[arg(long, help_heading = "Routes and caps")]
    intercept: bool,
    #[command(flatten)]
    caps: Caps,

    #[command(flatten)]
    times: Times,
    /// The time between TERM and KILL [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, help_heading = "Hangs")]
    grace: Option<Duration>,
    /// Files whose changes count as progress
    #[arg(long, value_name = "GLOB", help_heading = "Hangs")]
    watch: Vec<String>,
    /// Files that can show that a hung job had finished (.md or .json, or see [[reconcilers]])
    #[arg(long, value_name = "GLOB", help_heading = "Hangs")]
    artifact: Vec<String>,

    /// Runs after a success or a rescue; if it fails, so does the attempt
    #[arg(long, value_name = "CMD", help_heading = "Hooks (shell commands)")]
    verify: Option<String>,
    /// Runs before a compact-and-retry
    #[arg(long, value_name = "CMD", help_heading = "Hooks (shell commands)")]
    compact: Option<String>,
    /// Runs in place of the command on each retry
    #[arg(long, value_name = "CMD", help_heading = "Hooks (shell commands)")]
    retry_with: Option<String>,
    /// Runs on a pause, a failure or a rescue
    #[arg(long, value_name = "CMD", help_heading = "Hooks (shell commands)")]
    notify: Option<String>,
    /// The time limit of --verify, --compact and --notify [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, help_heading = "Hooks (shell commands)")]
    hook_timeout: Option<Duration>,

    /// Pass stdout on at once, even from attempts that go on to fail
    #[arg(long, help_heading = "Input and output")]
    stream: bool,
    /// Leave stdin unread, and give the job none
    #[arg(long, help_heading = "Input and output")]
    no_stdin: bool,
    /// Write an account of the run, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Input and output")]
    report: Option<PathBuf>,
    /// Print nothing but mistakes in the policy and recoup's own errors
    #[arg(long, short, help_heading = "Input and output")]
    pub quiet: bool,

    /// The command and its arguments. No shell is involved
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub struct Resume {
    /// An id or a --name
    run: String,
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

#[derive(Args)]
pub struct Intercepted {
    state_dir: PathBuf,
    parent: String,
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

#[derive(Args)]
struct Caps {
    /// Pause when the run's agents have spent this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Routes and caps")]
    max_spend: Option<f64>,
    /// Pause when they have used this many tokens, cached ones included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Routes and caps")]
    max_tokens: Option<u64>,
}

#[derive(Args)]
struct Times {
    /// The silence that is a stall; 0 turns the watchdog off [default: the policy's, 10m]
    #[arg(long, value_name = "DURATION", value_parser = stall, allow_hyphen_values = true, help_heading = "Hangs")]
    stall: Option<Duration>,
    /// The longest attempt; 0 means no limit
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, help_heading = "Hangs")]
    timeout: Option<Duration>,
    /// When the whole run must end: a duration, a time such as 06:30, or a timestamp
    #[arg(long, value_name = "WHEN", value_parser = deadline, help_heading = "Hangs")]
    deadline: Option<Deadline>,
}

#[derive(Args)]
pub struct Beat {
    /// Declare a silent wait of this long, up to 24h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse)]
    wait: Option<Duration>,
    /// Say that new work has been done, which renews the run's retries and patience
    #[arg(long)]
    progress: bool,
}

fn name(text: &str) -> Result<String, &'static str> {
    let fits = (1..=256).contains(&text.len()) && !text.contains(char::is_control);
    fits.then(|| text.to_owned())
        .ok_or("a name is one line of 1 to 256 bytes")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or("write an amount above zero, such as 2.50")
}

fn stall(text: &str) -> Result<Duration, String> {
    WatchdogSettings::parse_timeout(text).map(Option::unwrap_or_default)
}

fn deadline(text: &str) -> Result<Deadline, String> {
    if let Ok(span) = duration::parse(text) {
        return Ok(Deadline::After(span));
    }
    let now = ZonedDateTime::now();
    let local = |time: civil::DateTime| {
        time.to_zoned_datetime(now.time_zone().clone())
            .map(|time| time.timestamp())
    };
    // From yesterday on, since 23:58 has only just passed at 00:03.
    let next = |time: civil::Time| match local(now.date().to_datetime(time))? {
        _ if let Ok(yesterday) = local(now.date().yesterday()?.to_datetime(time))
            && yesterday > now.timestamp() - JUST_PASSED =>
        {
            Ok(yesterday)
        }
        today if today > now.timestamp() - JUST_PASSED => Ok(today),
        _ => local(now.date().tomorrow()?.to_datetime(time)),
    };
    let time = text
        .parse::<Timestamp>()
        .or_else(|_| local(text.parse()?))
        .or_else(|_| next(civil::Time::strptime("%H:%M", text)?));
    match time {
        Ok(time) if time > now.timestamp() => Ok(Deadline::At(time)),
        Ok(time) if time > now.timestamp() - JUST_PASSED => Err(format!(
            "that time passed {} ago; for the same time tomorrow, give the date",
            recoup::text::span(now.timestamp().duration_since(time).unsigned_abs())
        )),
        Ok(_) => Err("that time has passed".into()),
        Err(_) => Err(
            "write a duration (8h), a time of day (06:30) or a timestamp (2027-03-10T06:30:00Z)"
                .into(),
        ),
    }
}

/// A resume may come from another directory.
fn absolute_if_file(agent: String) -> String {
    let is_file = agent.contains('/') || agent.to_ascii_lowercase().ends_with(".toml");
    absolute(&agent)
        .ok()
        .filter(|_| is_file)
        .map_or(agent, |path| path.to_string_lossy().into_owned())
}

impl Intercepted {
    pub fn execute(self) -> Result<ExitCode> {
        // SAFETY: no other thread has been started yet.
        unsafe {
            std::env::set_var("PATH", runner::path_without_shims(&self.state_dir));
            std::env::set_var("RECOUP_STATE_DIR", &self.state_dir);
        }
        let Some(job) = runner::child_job(&crate::store()?, &self.parent, &self.command)? else {
            let error = std::process::Command::new(&self.command[0])
                .args(&self.command[1..])
                .exec();
            return Err(error).with_context(|| format!("cannot run {}", self.command[0].display()));
        };
        supervise(async |store, cancel| runner::run(job, store, cancel).await)
    }
}

impl Run {
    pub fn execute(self, global: &Global) -> Result<ExitCode> {
        let usual = Job::new(
            self.command,
            std::env::current_dir().context("cannot find the working directory")?,
        );
        let job = Job {
            config: global.source().named_file().map(Into::into),
            name: self.name,
            stall: self.times.stall,
            timeout: self.times.timeout,
            deadline: self.times.deadline,
            grace: self.grace.unwrap_or(usual.grace),
            max_attempts: self.max_attempts,
            artifacts: self.artifact,
            watch: self.watch,
            verify: self.verify,
            compact: self.compact,
            retry_with: self.retry_with,
            notify: self.notify,
            hook_timeout: self.hook_timeout.unwrap_or(usual.hook_timeout),
            auto_resume: self.auto_resume,
            max_wait: self.max_wait.unwrap_or(usual.max_wait),
            agent: self.agent.map(absolute_if_file),
            fallbacks: self.fallback,
            quota: self.quota,
            intercept: self.intercept,
            max_spend: self.caps.max_spend,
            max_tokens: self.caps.max_tokens,
            stream: self.stream,
            no_stdin: self.no_stdin,
            report: self.report.map(absolute).transpose()?.map(Into::into),
            quiet: self.quiet,
            ..usual
        };
        supervise(async |store, cancel| runner::run(job, store, cancel).await)
    }
}

impl Resume {
    pub fn execute(self, global: &Global) -> Result<ExitCode> {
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
        };
        supervise(async |store, cancel| runner::resume(&self.run, changes, store, cancel).await)
    }
}

impl Beat {
    /// A script that beats must also work unsupervised, or after its supervisor has gone.
    pub fn execute(self) -> Result<()> {
        match runner::beat(runner::Beat {
            wait: self.wait.unwrap_or_default(),
            progress: self.progress,
        }) {
            Ok(true) => {}
            Ok(false) => tracing::info!("not inside `recoup run`, so there is no watchdog to tell"),
            Err(error) => tracing::warn!("cannot reach the watchdog: {error}"),
        }
        Ok(())
    }
}

fn supervise(
    start: impl AsyncFnOnce(&Store, Cancel) -> Result<Report, RunError>,
) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // Under a low limit on processes, a thread that has been let go may not be had again.
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .build()?;
    // With a handler, passing a file size limit is a write error and not sudden death.
    _ = runtime.block_on(async { signal(SignalKind::from_raw(libc::SIGXFSZ)) })?;
    // Until there is a job to stop, a signal may as well end the process.
    let store = crate::store()?;
    let cancel = runtime.block_on(async { listen_for_signals() })?;
    let ended = runtime.block_on(start(&store, cancel.clone()));
    // A thread may be stuck writing to a reader that has stopped.
    runtime.shutdown_background();
    let cancelled = ended
        .as_ref()
        .map_or(true, |report| report.status == Status::Cancelled);
    if let Some(number) = cancel.borrow().filter(|_| cancelled) {
        if let Err(error) = &ended {
            tracing::error!("{error}");
        }
        // A shell stops its script only if the command itself died of the signal.
        signal_hook::low_level::emulate_default_handler(number)?;
    }
    Ok(ExitCode::from(ended?.exit_code as u8))
}

fn listen_for_signals() -> Result<Cancel> {
    // SAFETY: this only reads the current action into a zeroed struct.
    let under_nohup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    let numbers = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT]
        .into_iter()
        .chain((!under_nohup).then_some(libc::SIGHUP));
    let listen = |number| signal(SignalKind::from_raw(number)).map(|listener| (number, listener));
    let mut listeners: Vec<_> = numbers.map(listen).collect::<Result<_, _>>()?;
    let (cancelled, cancel) = tokio::sync::watch::channel(None);
    tokio::spawn(std::future::poll_fn(move |context| {
        for (number, listener) in &mut listeners {
            while listener.poll_recv(context).is_ready() {
                cancelled.send_replace(Some(*number));
            }
        }
        Poll::<()>::Pending
    }));
    Ok(cancel)
}
