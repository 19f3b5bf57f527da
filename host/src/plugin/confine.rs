//! Runs work that cannot be interrupted in a child process, which ends itself at a limit.
//!
//! The child is a fork with no `exec`, since a library cannot assume what its executable is. Any
//! lock that another thread held stays locked there, so the work may allocate, which `fork`
//! prepares for, and must share nothing else. If it does hang, the time limit ends it.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::time::Duration;

use libc::{c_int, c_void};

/// How often the child checks itself. Time is counted in checks, so a stopped one uses none.
const CHECK: Duration = Duration::from_millis(10);

/// The first byte that the child writes. Its exit status is not relied on, since the embedder may
/// ignore SIGCHLD or reap it.
const DONE: u8 = b'd';
const FAILED: u8 = b'f';
const OUT_OF_TIME: u8 = b't';
const OUT_OF_MEMORY: u8 = b'm';

// For the signal handler, which only a child has.
static CHECKS_LEFT: AtomicU64 = AtomicU64::new(0);
static MOST_MEMORY: AtomicU64 = AtomicU64::new(0);
static PARENT: AtomicI32 = AtomicI32::new(0);
static ANSWER: AtomicI32 = AtomicI32::new(-1);

/// What the work may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Allowance {
    pub(super) time: Duration,
    /// Resident bytes, beyond those that the child begins with.
    pub(super) memory: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The work's own error.
    Failed(String),
    OutOfTime,
    OutOfMemory,
    Crashed,
}

pub(super) struct Child {
    pid: libc::pid_t,
    answer: io::PipeReader,
}

pub(super) fn spawn(
    allowance: Allowance,
    work: impl FnOnce() -> Result<Vec<u8>, String>,
) -> io::Result<Child> {
    let (answer, writer) = io::pipe()?;
    PARENT.store(std::process::id() as i32, Relaxed);
    // SAFETY: the child keeps to the rules above, and exits without returning or unwinding.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            _ = catch_unwind(AssertUnwindSafe(|| serve(allowance, writer, work)));
            exit()
        }
        pid => Ok(Child { pid, answer }),
    }
}

impl Child {
    pub(super) fn wait(mut self) -> Result<Vec<u8>, Failure> {
        let answer = self.read().unwrap_or(Err(Failure::Crashed));
        drop(self.answer);
        // SAFETY: a null status is allowed.
        while unsafe { libc::waitpid(self.pid, null_mut(), 0) } < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        answer
    }

    fn read(&mut self) -> io::Result<Result<Vec<u8>, Failure>> {
        let (mut kind, mut length) = ([0], [0; size_of::<usize>()]);
        self.answer.read_exact(&mut kind)?;
        match kind {
            [OUT_OF_TIME] => return Ok(Err(Failure::OutOfTime)),
            [OUT_OF_MEMORY] => return Ok(Err(Failure::OutOfMemory)),
            _ => self.answer.read_exact(&mut length)?,
        }
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.answer.read_exact(&mut bytes)?;
        Ok(match kind {
            [DONE] => Ok(bytes),
            _ => Err(Failure::Failed(String::from_utf8_lossy(&bytes).into())),
        })
    }
}

fn serve(
    allowance: Allowance,
    mut answer: PipeWriter,
    work: impl FnOnce() -> Result<Vec<u8>, String>,
) -> io::Result<()> {
    let fd = answer.as_raw_fd();
    ANSWER.store(fd, Relaxed);
    CHECKS_LEFT.store(
        (allowance.time.as_micros() / CHECK.as_micros()) as u64,
        Relaxed,
    );
    MOST_MEMORY.store(peak_memory() + allowance.memory, Relaxed);
    // The embedder's logger has locks and descriptors, and Cranelift logs.
    log::set_max_level(log::LevelFilter::Off);
    let interval = libc::timeval {
        tv_sec: 0,
        tv_usec: CHECK.as_micros() as _,
    };
    let timer = libc::itimerval {
        it_interval: interval,
        it_value: interval,
    };
    // SAFETY: all pointers are valid, `check` is async-signal-safe, and the child drops nothing
    // that owns one of the closed descriptors.
    unsafe {
        // A copy of the job's stdin, or of a client's socket, would keep it from closing.
        close_fds::close_open_fds(0, &[fd]);
        libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed());
        libc::signal(libc::SIGALRM, check as *const () as libc::sighandler_t);
        allow_only(libc::SIGALRM);
        if libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    let (kind, bytes) = work().map_or_else(|error| (FAILED, error.into()), |bytes| (DONE, bytes));
    // A verdict must not land in the middle of the answer.
    ANSWER.store(-1, Relaxed);
    [&[kind][..], &bytes.len().to_ne_bytes(), &bytes]
        .iter()
        .try_for_each(|part| answer.write_all(part))
}

/// The parent's signal handlers must not run here.
fn allow_only(signal: c_int) {
    // SAFETY: the set is filled before it is read.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, signal);
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, null_mut());
    }
}

extern "C" fn check(_: c_int) {
    // SAFETY: `getppid` takes nothing.
    if unsafe { libc::getppid() } != PARENT.load(Relaxed) {
        exit();
    }
    let verdict = if peak_memory() > MOST_MEMORY.load(Relaxed) {
        OUT_OF_MEMORY
    } else if CHECKS_LEFT.fetch_sub(1, Relaxed) == 0 {
        OUT_OF_TIME
    } else {
        return;
    };
    // SAFETY: one byte is written from a live variable.
    unsafe { libc::write(ANSWER.load(Relaxed), (&raw const verdict).cast(), 1) };
    exit()
}

/// Measured, since `RLIMIT_DATA` counts all that the parent had mapped, and a Mac ignores it.
fn peak_memory() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    // SAFETY: the struct is plain integers.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss as u64 * unit
    }
}

fn exit() -> ! {
    // SAFETY: this runs none of the parent's exit handlers.
    unsafe { libc::_exit(0) }
}

/// Starts a thread in the child. The standard library's threads take a process-wide lock.
pub(super) fn thread<F: FnOnce() + Send + 'static>(body: F) -> io::Result<()> {
    extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box from below, which nothing else uses.
        (unsafe { Box::from_raw(body.cast::<F>()) })();
        null_mut()
    }
    let body = Box::into_raw(Box::new(body)).cast();
    // SAFETY: the pointers are valid, and `F` may be sent.
    match unsafe { libc::pthread_create(&mut std::mem::zeroed(), null(), start::<F>, body) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(seconds: f64, work: fn() -> Result<Vec<u8>, String>) -> Result<Vec<u8>, Failure> {
        let allowance = Allowance {
            time: Duration::from_secs_f64(seconds),
            memory: 32 << 20,
        };
        spawn(allowance, work).unwrap().wait()
    }

    fn hang() -> Result<Vec<u8>, String> {
        std::thread::sleep(Duration::from_secs(60));
        Ok(Vec::new())
    }

    #[test]
    fn each_way_to_end_is_told_apart() {
        assert_eq!(run(60.0, || Ok(vec![7; 1 << 20])), Ok(vec![7; 1 << 20]));
        assert_eq!(
            run(60.0, || Err("no".into())),
            Err(Failure::Failed("no".into()))
        );
        assert_eq!(run(60.0, || std::process::abort()), Err(Failure::Crashed));
        assert_eq!(run(0.05, hang), Err(Failure::OutOfTime));
        let hoard = || {
            let _held = std::hint::black_box(vec![1u8; 64 << 20]);
            hang()
        };
        assert_eq!(run(60.0, hoard), Err(Failure::OutOfMemory));
    }

    #[test]
    fn the_parents_memory_is_not_counted() {
        let _held = std::hint::black_box(vec![1u8; 128 << 20]);
        assert_eq!(run(0.1, hang), Err(Failure::OutOfTime));
    }

    #[test]
    fn the_child_keeps_no_descriptor_open() {
        let (reader, _writer) = io::pipe().unwrap();
        let allowance = Allowance {
            time: Duration::from_secs(60),
            memory: 32 << 20,
        };
        let probe = || Ok(vec![rustix::io::fcntl_getfd(&reader).is_ok().into()]);
        assert_eq!(spawn(allowance, probe).unwrap().wait(), Ok(vec![0]));
    }
}
