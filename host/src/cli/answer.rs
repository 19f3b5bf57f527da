//! `recoup classify` and `recoup decide`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use recoup::plugin::Workload;
use recoup::wire::{Decision, Request};
use recoup::{Assessment, Code, Dispatcher, duration};
use serde::Serialize;

use crate::Global;

const MAX_LINE_MIB: u64 = 64;

/// More than the classifier reads, so that it can tell where the cut was.
const TEXT_KEPT: usize = 256 << 10;

#[derive(Args)]
pub struct Input {
    /// A file to read in place of stdin
    file: Option<PathBuf>,
    /// Read one JSON object a line, with any of: code, status, headers, message, exit_code, stdout,
    /// stderr. Each is answered at once
    #[arg(long)]
    jsonl: bool,
    /// The failure's text, in place of stdin
    #[arg(long, short, conflicts_with_all = ["jsonl", "file"], allow_hyphen_values = true)]
    message: Option<String>,
    /// Its code, if that is already known
    #[arg(long, conflicts_with = "jsonl")]
    code: Option<Code>,
    /// Its HTTP status
    #[arg(long, conflicts_with = "jsonl")]
    status: Option<u16>,
    /// Its exit code
    #[arg(long, conflicts_with = "jsonl")]
    exit_code: Option<i32>,
    /// Fix the clock, as in 2027-03-10T15:00:00Z
    #[arg(long, value_name = "TIMESTAMP")]
    now: Option<Timestamp>,
    /// Accepted for symmetry: the answer is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Args)]
pub struct Decide {
    #[command(flatten)]
    input: Input,
    /// Earlier failures of this code, unless a line gives `attempts` [default: 0]
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// The seed of the recipe's randomness, unless a line gives `seed` [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long you will wait without progress, unless a line gives `max_wait_ms` [default: 0, for
    /// quick retries only]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    max_wait: Option<Duration>,
    /// Those of the earlier failures that came after the last progress [default: all]
    #[arg(long, value_name = "N", conflicts_with = "jsonl")]
    attempts_since_progress: Option<u32>,
    /// The time since the last progress [default: 0]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, conflicts_with = "jsonl")]
    since_progress: Option<Duration>,
    /// The route has worked before, unless a line gives `route_has_worked`
    #[arg(long)]
    route_has_worked: bool,
    /// The attempt was refused before the model answered, unless a line gives `did_work`
    #[arg(long)]
    did_no_work: bool,
}

type Out = BufWriter<io::StdoutLock<'static>>;

pub fn write_line(out: &mut Out, answer: impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &answer)?;
    out.write_all(b"\n")
}

impl Decide {
    pub fn execute(self, global: &Global) -> Result<()> {
        self.input.each(global, |mut request, assessment, out| {
            request.attempts = request
                .attempts
                .or(self.attempts.filter(|_| request.counts.is_none()));
            request.seed = request.seed.or(self.seed);
            request.max_wait = request.max_wait.or(self.max_wait);
            request.attempts_since_progress = request
                .attempts_since_progress
                .or(self.attempts_since_progress);
            request.since_progress = request.since_progress.or(self.since_progress);
            request
                .route_has_worked
                .get_or_insert(self.route_has_worked);
            request.did_work.get_or_insert(!self.did_no_work);
            let decision = assessment.decide(request.history(assessment.code()));
            write_line(out, request.answer(Decision::from(&decision)))
        })
    }
}

impl Input {
    /// The time at which a failure is taken to have happened.
    pub fn now(&self) -> ZonedDateTime {
        self.now.map_or_else(ZonedDateTime::now, |now| {
            now.to_zoned_datetime(TimeZone::system())
        })
    }

    pub fn each(
        &self,
        global: &Global,
        answer: impl Fn(Request, Assessment, &mut Out) -> io::Result<()>,
    ) -> Result<()> {
        let dispatcher: Dispatcher = global.dispatcher(if self.jsonl {
            Workload::ManyCalls
        } else {
            Workload::FewCalls
        })?;
        let answer = |request: Request, out: &mut Out| {
            let assessment = dispatcher.assess(&request.failure, &self.now());
            answer(request, assessment, out)
        };
        let bytes: Box<dyn Read> = match self.file.as_ref().filter(|file| file.as_os_str() != "-") {
            Some(file) => Box::new(
                File::open(file).with_context(|| format!("cannot read {}", file.display()))?,
            ),
            None => Box::new(io::stdin()),
        };
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        let (mut text, mut out) = (
            BufReader::with_capacity(256 << 10, text),
            BufWriter::new(io::stdout().lock()),
        );
        match self.jsonl {
            true => lines(&mut text, &mut out, answer)?,
            false => answer(self.plain(&mut text)?, &mut out)?,
        }
        Ok(out.flush()?)
    }

    fn plain(&self, text: &mut impl BufRead) -> io::Result<Request> {
        let mut request = Request::default();
        let failure = &mut request.failure;
        (failure.code, failure.status, failure.exit_code) =
            (self.code.clone(), self.status, self.exit_code);
        let described = self.code.is_some() || self.status.is_some() || self.exit_code.is_some();
        if let Some(message) = &self.message {
            failure.message.clone_from(message);
        } else if self.file.is_some() || !(described && io::stdin().is_terminal()) {
            let mut end = VecDeque::new();
            while io::copy(&mut text.take(TEXT_KEPT as u64), &mut end)? > 0 {
                end.drain(..end.len().saturating_sub(TEXT_KEPT));
            }
            failure.message = String::from_utf8_lossy(end.make_contiguous()).into_owned();
        }
        Ok(request)
    }
}

fn lines(
    text: &mut BufReader<impl Read>,
    out: &mut Out,
    answer: impl Fn(Request, &mut Out) -> io::Result<()>,
) -> io::Result<()> {
    let mut line = Vec::new();
    for number in 1u64.. {
        // A coprocess must have its answers before this waits for more.
        if memchr::memchr(b'\n', text.buffer()).is_none() {
            out.flush()?;
        }
        line.clear();
        if text
            .take((MAX_LINE_MIB << 20) + 1)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        let request = if line.len() as u64 > MAX_LINE_MIB << 20 && !line.ends_with(b"\n") {
            text.skip_until(b'\n')?;
            Err(format!(
                "the line is longer than {MAX_LINE_MIB} MiB; send only the end of the output"
            ))
        } else {
            // Each of several files that were joined may bring its own byte-order mark.
            let line = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
            match line.trim() {
                "" => continue,
                json => serde_json::from_str(json).map_err(|error| {
                    let remedy = if error.is_data() {
                        ""
                    } else {
                        "; write one whole JSON object on each line"
                    };
                    error
                        .to_string()
                        .replace(" at line 1 column ", " at column ")
                        + remedy
                }),
            }
        };
        match request {
            Ok(request) => answer(request, out)?,
            Err(error) => write_line(out, serde_json::json!({ "error": error, "line": number }))?,
        }
    }
    Ok(())
}
