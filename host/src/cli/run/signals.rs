//! Running under the signals that cancel a run.

use std::process::ExitCode;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use recoup::Store;
use recoup::runner::{Cancel, Report, RunError};
use recoup::store::Status;
use tokio::signal::unix::{SignalKind, signal};

pub fn supervise(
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

pub fn listen_for_signals() -> Result<Cancel> {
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
