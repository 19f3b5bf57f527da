//! The job's processes, as a subreaper finds them.
//!
//! Every orphan of the job becomes the keeper's child, whatever session the orphan has started. The
//! job's tree is therefore exactly the keeper's descendants, and is provably dead when the keeper
//! has no child left. Nothing here allocates or locks.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use libc::{c_int, pid_t};
use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

use crate::sys::process::Process;
use crate::sys::processes;
use crate::sys::slot::Slot;

pub(in crate::sys) const WAIT_FLAGS: c_int = libc::WNOHANG | libc::__WALL;

/// `PID_MAX_LIMIT`, for a search without /proc.
const MOST_PIDS: pid_t = 1 << 22;

pub(in crate::sys) fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub(in crate::sys) fn die_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

pub(in crate::sys) struct Family<'a> {
    slot: PhantomData<&'a Slot>,
    own: Option<Process>,
    leader: pid_t,
}

impl Family<'_> {
    pub(in crate::sys) fn new(own: Option<Process>, leader: pid_t, _: Option<&Slot>) -> Self {
        Family {
            slot: PhantomData,
            own,
            leader,
        }
    }

    /// SIGCHLD tells of every end that matters.
    pub(in crate::sys) fn patience(&self, _has_children: bool) -> Option<Duration> {
        None
    }

    pub(in crate::sys) fn is_dead(&mut self, has_children: bool) -> bool {
        !has_children
    }

    pub(in crate::sys) fn signal(&mut self, signals: &[Signal], reap: impl Fn()) {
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
            self.signal_unseen(signals, reap);
        }
    }

    /// Without /proc, asks of each id whether it is a child's. A child's group holds only the job's
    /// processes, and keeps its id until the child is reaped. The rest become children in turn.
    fn signal_unseen(&self, signals: &[Signal], reap: impl Fn()) {
        let mut last_group = 0;
        for pid in (self.leader..MOST_PIDS).chain(1..self.leader) {
            if pid % 1024 == 0 {
                reap();
            }
            // SAFETY: the pointer is valid, and the struct is plain integers.
            unsafe {
                let flags = libc::WEXITED | libc::WNOWAIT | WAIT_FLAGS;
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
