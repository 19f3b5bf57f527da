//! The small process that stands between recoup and a job.
//!
//! It is the keeper that stops the job's tree, when recoup says so or dies, and that says when the
//! tree is dead. How it finds the tree is the backend's `Family`.
//!
//! It is a fork of a threaded process that never calls `exec`, so it must lock nothing.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use libc::{c_int, pid_t};
use rustix::process::Signal;

use super::backend::family::{self, Family};
use super::locks::whole_file_lock;
use super::process::Process;
use super::slot::{self, Note, Slot};

/// The keeper reports the leader's wait status, and then this.
pub(super) const ALL_DEAD: c_int = -1;

/// Its name and whole command line, so that `pkill -f recoup` leaves it to do its work.
const TITLE: &std::ffi::CStr = c"job-keeper";

/// Above the descriptors that scripts choose for themselves.
const INHERITED_LOCK: c_int = 200;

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
    pub(super) slot: Option<Slot>,
    /// The slot's file, and the path of that which the job locks.
    pub(super) files: Option<(File, CString)>,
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
            family::adopt_orphans()?;
            if let Some((own, _)) = &self.files {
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
            family::die_with_parent()?;
            if libc::getppid() != keeper {
                libc::_exit(1);
            }
            // Opened only here, so that no other fork of recoup ever passes for the job.
            if let Some((_, path)) = &self.files {
                let jobs = check(libc::open(
                    path.as_ptr(),
                    slot::JOBS_ACCESS | libc::O_CLOEXEC,
                ))?;
                check(libc::flock(jobs, libc::LOCK_EX))?;
                // Under a low `ulimit -n`, wherever there is room.
                let inherit = |from: c_int| check(libc::fcntl(jobs, libc::F_DUPFD, from));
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
        let socket = unsafe {
            retitle(own);
            close_fds::close_open_fds(0, &self.kept);
            // `pselect` takes only low numbers, and macOS has no `ppoll`.
            libc::dup(self.socket.as_raw_fd())
        };
        let mut watch = Watch {
            keeper: self,
            family: Family::new(own, leader, self.slot.as_ref()),
            leader,
            kill_at: None,
            socket: (0..libc::FD_SETSIZE as c_int)
                .contains(&socket)
                .then_some(socket),
        };
        loop {
            let has_children = self.reap(leader, watch.kill_at.is_some());
            if watch.family.is_dead(has_children) {
                self.finish();
            }
            if watch.kill_at.is_some_and(|at| at <= Instant::now()) {
                watch.signal(&[Signal::KILL]);
                watch.kill_at = Some(Instant::now() + Duration::from_millis(25));
            }
            watch.wait(has_children);
        }
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&self, leader: pid_t, is_stopping: bool) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is valid.
            match unsafe { libc::waitpid(-1, &mut status, family::WAIT_FLAGS) } {
                0 => return true,
                ..0 => return false,
                child if child == leader => {
                    if status != 0 && !is_stopping {
                        self.note(Note::Failed, 1);
                    }
                    self.report(status);
                }
                _ => {}
            }
        }
    }

    fn finish(&self) -> ! {
        self.note(Note::AllDead, 1);
        self.report(ALL_DEAD);
        // SAFETY: it has no precondition.
        unsafe { libc::_exit(0) }
    }

    fn note(&self, note: Note, value: u64) {
        if let Some((file, _)) = &self.files {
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
    family: Family<'a>,
    leader: pid_t,
    /// Set once the tree is being stopped.
    kill_at: Option<Instant>,
    /// None once recoup has died.
    socket: Option<RawFd>,
}

impl Watch<'_> {
    /// Waits for a child's end, the time to kill or to look, or an order, which it carries out.
    fn wait(&mut self, has_children: bool) {
        let to_kill = self
            .kill_at
            .map(|at| at.saturating_duration_since(Instant::now()));
        let left = to_kill
            .into_iter()
            .chain(self.family.patience(has_children))
            .min();
        let left = left.map(|left| libc::timespec {
            // macOS refuses a timeout of years.
            tv_sec: left.as_secs().min(86_400) as _,
            tv_nsec: left.subsec_nanos().into(),
        });
        // SAFETY: the pointers are valid, the sets are plain integers, and the number fits its set.
        let ready = unsafe {
            let (mut blocked, mut readable) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&mut blocked);
            libc::sigdelset(&mut blocked, libc::SIGCHLD);
            self.socket.inspect(|&fd| libc::FD_SET(fd, &mut readable));
            libc::pselect(
                self.socket.map_or(0, |fd| fd + 1),
                &mut readable,
                null_mut(),
                null_mut(),
                left.as_ref().map_or(null(), |left| left),
                &blocked,
            )
        };
        if ready <= 0 {
            return;
        }
        let mut word = [0; 4];
        if rustix::io::read(&self.keeper.socket, &mut word) != Ok(4) {
            self.socket = None;
        }
        match c_int::from_ne_bytes(word) {
            _ if self.socket.is_none() => self.stop(Signal::TERM),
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

    fn signal(&mut self, signals: &[Signal]) {
        let reap = || {
            if !self.keeper.reap(self.leader, self.kill_at.is_some()) {
                self.keeper.finish();
            }
        };
        self.family.signal(signals, reap);
    }
}

unsafe fn retitle(own: Option<Process>) {
    // SAFETY: the kernel says where this process's arguments are, and the caller gives them up.
    unsafe {
        #[cfg(target_os = "linux")]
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
