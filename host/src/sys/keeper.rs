//! The small process that stands between recoup and a job.
//!
//! It is a subreaper, so every orphan of the job becomes its child, whatever session the orphan has
//! started. The job's tree is therefore exactly the keeper's descendants, and is provably dead when
//! the keeper has no child left. It is the keeper that stops the tree: when recoup says so, or dies.
//!
//! It is a fork of a threaded process that never calls `exec`, so it allocates and locks nothing.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use libc::{c_int, c_uint, pid_t};
use rustix::process::Signal;

use super::locks::whole_file_lock;
use super::processes::{self, Process};
use super::slot::{self, Note};

/// The keeper reports the leader's wait status, and then this.
pub(super) const ALL_DEAD: c_int = -1;

/// Its name and whole command line, so that `pkill -f recoup` leaves it to do its work.
const TITLE: &std::ffi::CStr = c"job-keeper";

/// Above the descriptors that scripts choose for themselves.
const INHERITED_LOCK: c_int = 200;

/// `PID_MAX_LIMIT`, for a search without /proc.
const MOST_PIDS: pid_t = 1 << 22;

/// What recoup asks of the keeper, in one word.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// Send this signal to every process. Any but STOP and CONT is followed by KILL after the grace.
    Signal(Signal),
    /// One of the job's inputs has really ended.
    Close(RawFd),
}

impl Order {
    pub(super) fn word(self) -> c_int {
        match self {
            Order::Signal(signal) => -signal.as_raw(),
            Order::Close(fd) => fd,
        }
    }
}

/// All that the keeper needs, made before the fork.
pub(super) struct Keeper {
    /// Carries orders in and reports out. Its end is recoup's death.
    pub(super) socket: OwnedFd,
    /// The slot's file, as the keeper has it and as the job does.
    pub(super) slot: Option<(File, File)>,
    /// The descriptors that stay open, in order. The writing ends of the job's inputs are among
    /// them, so that recoup's death is not taken for the end of the input.
    pub(super) kept: Vec<RawFd>,
    /// Descriptors of the job besides the standard three, and the numbers that they get.
    pub(super) passed: Vec<(OwnedFd, RawFd)>,
    pub(super) grace: Duration,
    pub(super) supervisor: pid_t,
}

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

impl Keeper {
    /// Forks. Returns in the child, which goes on to `exec` the job; the parent becomes its keeper.
    ///
    /// # Safety
    ///
    /// Call it only between `fork` and `exec`.
    pub(super) unsafe fn split(&self) -> io::Result<()> {
        extern "C" fn wake(_: c_int) {}
        // SAFETY: every call is async-signal-safe and is given valid pointers.
        unsafe {
            let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
            libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);
            check(libc::setsid())?;
            check(libc::prctl(
                libc::PR_SET_CHILD_SUBREAPER,
                1 as libc::c_ulong,
            ))?;
            if let Some((own, _)) = &self.slot {
                check(libc::fcntl(
                    own.as_raw_fd(),
                    libc::F_SETLK,
                    &whole_file_lock(),
                ))?;
            }
            // If recoup died before the lock was taken, a resume may already have found it free.
            if libc::getppid() != self.supervisor {
                libc::_exit(1);
            }
            let keeper = libc::getpid();
            let leader = check(libc::fork())?;
            if leader > 0 {
                self.keep(leader);
            }
            check(libc::setsid())?;
            check(libc::prctl(
                libc::PR_SET_PDEATHSIG,
                libc::SIGKILL as libc::c_ulong,
            ))?;
            if libc::getppid() != keeper {
                libc::_exit(1);
            }
            if let Some((_, jobs)) = &self.slot {
                // Under a low `ulimit -n`, wherever there is room.
                let inherit =
                    |from: c_int| check(libc::fcntl(jobs.as_raw_fd(), libc::F_DUPFD, from));
                inherit(INHERITED_LOCK).or_else(|_| inherit(10))?;
            }
            for (file, number) in &self.passed {
                check(libc::dup2(file.as_raw_fd(), *number))?;
            }
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            Ok(())
        }
    }

    unsafe fn keep(&self, leader: pid_t) -> ! {
        let own = Process::own();
        self.note(Note::Session, leader as u64);
        self.note(Note::Started, own.map_or(0, |own| own.started));
        // SAFETY: nothing in this process uses its arguments or the closed descriptors again.
        unsafe {
            retitle(own);
            let mut after = -1;
            for &kept in self.kept.iter().chain([&c_int::MAX]) {
                close_between(after, kept);
                after = kept;
            }
        }
        let mut watch = Watch {
            keeper: self,
            own,
            leader,
            kill_at: None,
            is_supervised: true,
        };
        loop {
            watch.reap();
            if watch.kill_at.is_some_and(|at| at <= Instant::now()) {
                watch.signal(&[Signal::KILL]);
                watch.kill_at = Some(Instant::now() + Duration::from_millis(25));
            }
            watch.wait();
        }
    }

    fn note(&self, note: Note, value: u64) {
        if let Some((file, _)) = &self.slot {
            note.write(file, value);
        }
    }

    fn report(&self, word: c_int) {
        _ = rustix::io::write(&self.socket, &word.to_ne_bytes());
    }
}

/// The keeper at work.
struct Watch<'a> {
    keeper: &'a Keeper,
    own: Option<Process>,
    leader: pid_t,
    /// Set once the tree is being stopped.
    kill_at: Option<Instant>,
    is_supervised: bool,
}

impl Watch<'_> {
    /// Collects the children that have ended, and exits when there is none left.
    fn reap(&self) {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is valid.
            match unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::WNOHANG) } {
                0 => return,
                ..0 => break,
                child if child == self.leader => {
                    if status != 0 && self.kill_at.is_none() {
                        self.keeper.note(Note::Failed, 1);
                    }
                    self.keeper.report(status);
                }
                _ => {}
            }
        }
        self.keeper.note(Note::AllDead, 1);
        self.keeper.report(ALL_DEAD);
        // SAFETY: it has no precondition.
        unsafe { libc::_exit(0) }
    }

    /// Waits for a child's end, the time to kill, or an order, which it carries out.
    fn wait(&mut self) {
        let left = self
            .kill_at
            .map(|at| at.saturating_duration_since(Instant::now()));
        let left = left.map(|left| libc::timespec {
            tv_sec: left.as_secs() as _,
            tv_nsec: left.subsec_nanos().into(),
        });
        let fd = if self.is_supervised {
            self.keeper.socket.as_raw_fd()
        } else {
            -1
        };
        let mut socket = libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the pointers are valid, and a signal set is plain integers.
        let ready = unsafe {
            let mut blocked = std::mem::zeroed();
            libc::sigfillset(&mut blocked);
            libc::sigdelset(&mut blocked, libc::SIGCHLD);
            libc::ppoll(
                &mut socket,
                1,
                left.as_ref().map_or(null(), |left| left),
                &blocked,
            )
        };
        if ready <= 0 {
            return;
        }
        let mut word = [0; 4];
        self.is_supervised = rustix::io::read(&self.keeper.socket, &mut word) == Ok(4);
        match c_int::from_ne_bytes(word) {
            _ if !self.is_supervised => self.stop(Signal::TERM),
            // SAFETY: recoup names only descriptors that were kept for this.
            fd @ 0.. => unsafe { _ = libc::close(fd) },
            signal => match Signal::from_named_raw(-signal).unwrap_or(Signal::TERM) {
                pause @ (Signal::STOP | Signal::CONT) => self.signal(&[pause]),
                signal => self.stop(signal),
            },
        }
    }

    fn stop(&mut self, signal: Signal) {
        if self.kill_at.is_none() {
            self.keeper.note(Note::StopBegan, slot::now());
            let grace = self.keeper.grace.min(Duration::from_secs(u32::MAX.into()));
            self.kill_at = Some(Instant::now() + grace);
            self.signal(&[signal, Signal::CONT]);
        }
        if signal == Signal::KILL {
            self.kill_at = Some(Instant::now());
        }
    }

    fn signal(&self, signals: &[Signal]) {
        // Listed first, so that what a handler starts to clear up with is not signalled too. Those
        // that do not fit are reached by a later round of KILL.
        let (mut found, mut count) = ([Process::default(); 2048], 0);
        if let Some(own) = self.own {
            processes::each_in_families(
                own.started,
                |process| process.is(&own),
                |process| {
                    if let Some(place) = found.get_mut(count) {
                        (*place, count) = (process, count + 1);
                    }
                },
            );
        }
        found[..count]
            .iter()
            .for_each(|process| process.signal(signals));
        if count == 0 {
            self.signal_unseen(signals);
        }
    }

    /// Without /proc, asks of each id whether it is a child's. A child's group holds only the job's
    /// processes, and keeps its id until the child is reaped. The rest become children in turn.
    fn signal_unseen(&self, signals: &[Signal]) {
        let mut last_group = 0;
        for pid in (self.leader..MOST_PIDS).chain(1..self.leader) {
            if pid % 1024 == 0 {
                self.reap();
            }
            // SAFETY: the pointer is valid, and the struct is plain integers.
            unsafe {
                let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
                if libc::waitid(libc::P_PID, pid as _, &mut std::mem::zeroed(), flags) != 0 {
                    continue;
                }
                let group = libc::getpgid(pid);
                if group > 1 && std::mem::replace(&mut last_group, group) != group {
                    signals
                        .iter()
                        .for_each(|signal| _ = libc::killpg(group, signal.as_raw()));
                }
            }
        }
    }
}

unsafe fn retitle(own: Option<Process>) {
    // SAFETY: the kernel says where this process's arguments are, and the caller gives them up.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, TITLE.as_ptr());
        if let Some((start @ 1.., end)) = own.map(|own| own.arguments_at) {
            let start_at = std::ptr::with_exposed_provenance_mut::<u8>(start);
            let arguments = std::slice::from_raw_parts_mut(start_at, end.saturating_sub(start));
            let len = TITLE.count_bytes().min(arguments.len().saturating_sub(1));
            arguments.fill(0);
            arguments[..len].copy_from_slice(&TITLE.to_bytes()[..len]);
        }
    }
}

unsafe fn close_between(after: c_int, before: c_int) {
    // SAFETY: the caller gives these descriptors up.
    unsafe {
        let (first, last) = ((after + 1) as c_uint, (before - 1) as c_uint);
        // `close_range` came with Linux 5.9.
        if after + 1 < before && libc::syscall(libc::SYS_close_range, first, last, 0 as c_uint) != 0
        {
            (after + 1..before.min(4096)).for_each(|fd| _ = libc::close(fd));
        }
    }
}
