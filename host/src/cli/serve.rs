//! `recoup serve`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use recoup::Recoup;
use recoup::plugin::Workload;
use recoup::service::{self, Address, Listener, Options};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

use crate::Global;

#[derive(Args)]
pub struct Serve {
    /// HOST:PORT, or unix:PATH
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7171")]
    listen: Address,
    /// The bearer token, needed beyond loopback. Other users can see a flag, so prefer the variable
    #[arg(long, env = "RECOUP_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds the token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The most turns that are open at once
    #[arg(long, value_name = "N", default_value_t = Options::default().max_turns)]
    max_turns: usize,
    /// The most connections
    #[arg(long, value_name = "N", default_value_t = Options::default().max_connections as u32, value_parser = clap::value_parser!(u32).range(1..))]
    max_connections: u32,
    /// error, warn, info, or debug for every request and plugin log
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: Level,
}

impl Serve {
    pub fn log_as_json(&self) {
        let logs = tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_target(false);
        logs.with_max_level(self.log)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
    }

    pub fn execute(self, global: &Global) -> Result<()> {
        let read = |file: PathBuf| {
            std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))
        };
        let from_file = self
            .token_file
            .map(read)
            .transpose()?
            .map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned());
        let options = Options {
            token: from_file.or(self.token),
            max_turns: self.max_turns,
            max_connections: self.max_connections as usize,
            ..Options::default()
        };
        // The usual soft limit of 1,024 would be used up by long polls.
        let files = getrlimit(Resource::Nofile);
        _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: files.maximum,
                ..files
            },
        );

        let recoup = Recoup::new(global.dispatcher(Workload::ManyCalls)?, crate::store()?);
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(async {
            let (mut terminate, mut interrupt) = (
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
            );
            let listener = Listener::bind(&self.listen, options)
                .await
                .with_context(|| format!("cannot listen on {}", self.listen))?;
            tracing::info!(address = %listener.address(), "listening");
            recoup::runner::announce(&format!("listening on {}", listener.address()));
            let shutdown = async {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
                tracing::info!("shutting down");
                recoup::runner::announce("shutting down");
            };
            service::serve(listener, recoup, shutdown).await;
            Ok(())
        });
        runtime.shutdown_background();
        served
    }
}
