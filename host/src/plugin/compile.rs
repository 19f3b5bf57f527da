//! Turns a component into native code, within limits of time and memory.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use wasmtime::{Config, Engine};

use super::confine::{self, Allowance, Failure};
use super::{Fault, LINE_BYTES, built_in};
use crate::types::text;

const MOST_THREADS: usize = 8;

/// The bytes of a component that are worth another thread.
const THREAD_SHARE: usize = 64 << 10;

/// Read while compiling in this process and written to fork, so that a child never inherits a
/// table of Cranelift's that is half initialised.
static CRANELIFT: RwLock<()> = RwLock::new(());

/// Code for any engine whose compiler has the settings of `config`.
pub(super) fn compile(config: &Config, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let engine = |parallel| {
        Engine::new(config.clone().parallel_compilation(parallel))
            .map_err(|error| broken(format_args!("cannot be compiled ({error:#})")))
    };
    let precompile = |engine: &Engine| {
        let code = engine.precompile_component(bytes);
        code.map_err(|error| format!("is truncated or invalid; copy or build it again ({error:#})"))
    };
    let serial = engine(false)?;
    // A built-in is known to be harmless, and must load when there is no thread or process to spare.
    if built_in::names().any(|name| built_in::bytes(name) == Some(bytes)) {
        let _compiling = CRANELIFT.read().unwrap_or_else(PoisonError::into_inner);
        return precompile(&serial).map_err(broken);
    }

    let (parallel, threads, allowance) = (engine(true)?, threads(bytes), allowance(bytes.len()));
    let work = || {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .spawn_handler(|worker| confine::thread(|| worker.run()));
        match (threads > 1).then(|| pool.build()) {
            Some(Ok(pool)) => pool.install(|| precompile(&parallel)),
            _ => precompile(&serial),
        }
    };
    let forking = CRANELIFT.write().unwrap_or_else(PoisonError::into_inner);
    let child = confine::spawn(allowance, work);
    drop(forking);
    let child = child
        .map_err(|error| broken(format_args!("needs a process to be compiled in ({error})")))?;
    child.wait().map_err(|failure| {
        broken(match failure {
            Failure::Failed(cause) => cause,
            Failure::OutOfTime => {
                format!("takes more than {} to compile", text::span(allowance.time))
            }
            Failure::OutOfMemory => {
                format!("takes more than {} MiB to compile", allowance.memory >> 20)
            }
            Failure::Crashed => {
                "could not be compiled: the compiler crashed or ran out of memory".into()
            }
        })
    })
}

/// Honest components cost in proportion to their size.
fn allowance(size: usize) -> Allowance {
    let mib = size as u64 >> 20;
    Allowance {
        time: Duration::from_secs((20 + 15 * mib).min(300)),
        memory: (256 + 48 * mib).min(2048) << 20,
    }
}

fn threads(bytes: &[u8]) -> usize {
    // While it waited, a worker of the embedder's pool would run that pool's jobs in the child.
    if rayon::current_thread_index().is_some() {
        return 1;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.min(MOST_THREADS).min(bytes.len() / THREAD_SHARE)
}

fn broken(cause: impl ToString) -> Fault {
    Fault::Broken(text::one_line(&cause.to_string(), LINE_BYTES))
}
