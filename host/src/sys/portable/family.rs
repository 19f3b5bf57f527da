//! The job's processes, as a keeper finds them that does not inherit orphans.
//!
//! They are its descendants, the job's session, those that carry the slot's mark or lock, and those
//! that were once any of these. Looking allocates, which `fork` prepares for, and locks nothing.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::sys::process::Process;
use crate::sys::processes;
use crate::sys::slot::Slot;

pub(in crate::sys) const WAIT_FLAGS: libc::c_int = libc::WNOHANG;

pub(in crate::sys) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(in crate::sys) fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub(in crate::sys) struct Family<'a> {
    own: Option<Process>,
    slot: Option<&'a Slot>,
    /// The job's session and first group. Forgotten once empty, since the id can then be reused.
    session: Option<Pid>,
    members: Vec<Process>,
}

impl<'a> Family<'a> {
    pub(in crate::sys) fn new(own: Option<Process>, leader: i32, slot: Option<&'a Slot>) -> Self {
        Family {
            own,
            slot,
            session: Pid::from_raw(leader),
            members: Vec::new(),
        }
    }

    /// Nothing tells of an orphan's birth or death, so the table is looked at this often.
    pub(in crate::sys) fn patience(&self, has_children: bool) -> Option<Duration> {
        Some(Duration::from_millis(if has_children { 500 } else { 50 }))
    }

    pub(in crate::sys) fn is_dead(&mut self, has_children: bool) -> bool {
        // A process that forks and exits during one walk leaves a child for the second to find.
        let is_empty = (0..2).all(|_| {
            self.look(has_children);
            self.session.is_none() && self.members.is_empty()
        });
        is_empty && !self.slot.is_some_and(Slot::is_held_by_job)
    }

    pub(in crate::sys) fn signal(&mut self, signals: &[Signal], _reap: impl Fn()) {
        self.look(true);
        self.members
            .iter()
            .for_each(|process| process.signal(signals));
        // A group is reached at one instant, but a second TERM would cut a handler short.
        if let Some(group) = self.session
            && (self.own.is_none() || signals == [Signal::KILL])
        {
            signals
                .iter()
                .for_each(|&signal| _ = kill_process_group(group, signal));
        }
    }

    fn look(&mut self, keeps_session: bool) {
        let session = self.session.map(Pid::as_raw_pid);
        let probe = self.session.map(test_kill_process_group);
        let is_occupied = match self.own {
            Some(own) => {
                let name = |process: &Process| (process.pid, process.started);
                let known: HashSet<_> = self.members.iter().chain([&own]).map(name).collect();
                let is_traced = self.slot.map(Slot::traces);
                let is_root = |process: &Process| {
                    known.contains(&name(process))
                        || Some(process.session) == session
                        || is_traced
                            .as_ref()
                            .is_some_and(|is_traced| is_traced(process))
                };
                let mut found = Vec::new();
                let visit = |process| found.push(process);
                if processes::each_in_families(own.started, is_root, visit).is_none() {
                    return;
                }
                self.members = found;
                self.members
                    .iter()
                    .any(|process| Some(process.session) == session)
            }
            None => probe == Some(Ok(())),
        };
        // Another user's process may be missing from the table.
        let is_occupied = is_occupied || probe == Some(Err(Errno::PERM));
        self.session.take_if(|_| !is_occupied && !keeps_session);
    }
}
