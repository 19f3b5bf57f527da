//! The process table, and signals that cannot reach a stranger.
//!
//! The keeper walks the table too, so walking and signalling allocate nothing.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

/// A file's device and inode.
pub(crate) type FileId = (u64, u64);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Process {
    pub(crate) pid: i32,
    pub(crate) parent: i32,
    pub(super) session: i32,
    /// With the id, this names one process for good.
    pub(super) started: u64,
    /// Clock ticks used by it and by the children that it has waited for.
    ticks: u64,
    pub(super) zombie: bool,
    /// The addresses between which its command line lies.
    pub(super) arguments_at: (usize, usize),
}

/// A descriptor that a process has open.
pub(crate) struct Descriptor {
    pub(crate) number: i32,
    pub(crate) file: FileId,
    pub(crate) is_pipe: bool,
    pub(crate) writes: bool,
}

impl Process {
    pub(super) fn find(pid: i32) -> Option<Process> {
        let (mut path, mut stat) = ([0; 32], [0; 2048]);
        write!(&mut path[..], "/proc/{pid}/stat").ok()?;
        let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
        let file = rustix::fs::open(path, OFlags::CLOEXEC, Mode::empty()).ok()?;
        let len = rustix::io::read(file, &mut stat).ok()?;
        // The name, in parentheses, may hold anything. Numbering is that of proc_pid_stat(5).
        let rest = &stat[stat[..len].iter().rposition(|&byte| byte == b')')? + 1..len];
        let mut fields = [""; 50];
        let words = str::from_utf8(rest).ok()?.split_ascii_whitespace();
        for (field, word) in fields[3..].iter_mut().zip(words) {
            *field = word;
        }
        let field = |number: usize| fields[number].parse::<u64>().unwrap_or(0);
        Some(Process {
            pid,
            parent: field(4) as i32,
            session: field(6) as i32,
            started: field(22),
            ticks: (14..=17).map(field).sum(),
            // A process whose first thread has ended is listed as a zombie while the others run.
            zombie: fields[3] == "Z" && field(20) <= 1,
            arguments_at: (field(48) as usize, field(49) as usize),
        })
    }

    /// This process. None where /proc is absent, or numbers the processes of another namespace.
    pub(super) fn own() -> Option<Process> {
        let mut link = [0; 16];
        let len = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self", &mut link).ok()?;
        let pid = str::from_utf8(&link[..len]).ok()?.parse().ok();
        pid.filter(|&pid| pid == std::process::id() as i32)
            .and_then(Process::find)
    }

    /// The same process as it is now, unless it has been reaped.
    fn again(&self) -> Option<Process> {
        Process::find(self.pid).filter(|now| now.is(self))
    }

    pub(crate) fn is(&self, other: &Process) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }

    pub(crate) fn cpu(&self) -> Duration {
        Duration::from_millis(self.ticks * 1000 / rustix::param::clock_ticks_per_second())
    }

    pub(crate) fn arguments(&self) -> Vec<OsString> {
        self.words("cmdline")
    }

    /// Its first environment, as `NAME=VALUE`.
    pub(crate) fn environment(&self) -> Vec<OsString> {
        self.words("environ")
    }

    pub(crate) fn directory(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    fn words(&self, file: &str) -> Vec<OsString> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        let words = bytes
            .strip_suffix(&[0])
            .unwrap_or(&bytes)
            .split(|&b| b == 0);
        words.map(|word| OsString::from_vec(word.into())).collect()
    }

    pub(crate) fn descriptors(&self) -> Vec<Descriptor> {
        let describe = |link: fs::DirEntry| {
            let file = fs::metadata(link.path()).ok()?;
            Some(Descriptor {
                number: link.file_name().to_str()?.parse().ok()?,
                file: (file.dev(), file.ino()),
                is_pipe: file.mode() & libc::S_IFMT == libc::S_IFIFO,
                // The link's own mode is that in which the file was opened.
                writes: link.metadata().ok()?.mode() & libc::S_IWUSR != 0,
            })
        };
        let links = fs::read_dir(format!("/proc/{}/fd", self.pid));
        links
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(describe)
            .collect()
    }

    /// Whether an exclusive `flock` is held through this descriptor. Merely having the file open is not that.
    pub(super) fn has_locked(&self, open: &Descriptor) -> bool {
        let info = fs::read_to_string(format!("/proc/{}/fdinfo/{}", self.pid, open.number));
        let is_lock = |line: &str| line.contains("FLOCK") && line.contains("WRITE");
        info.is_ok_and(|info| info.lines().any(is_lock))
    }

    /// A pidfd pins whatever has the id now, and the start time then shows that it is the same.
    /// Failure is not reported: the probe that follows is what counts.
    pub(super) fn signal(&self, signals: &[Signal]) {
        let Some(pid) = Pid::from_raw(self.pid) else {
            return;
        };
        let pinned = pidfd_open(pid, PidfdFlags::empty());
        if !matches!(pinned, Err(Errno::SRCH)) && self.again().is_some() {
            for &signal in signals {
                _ = match &pinned {
                    Ok(pidfd) => pidfd_send_signal(pidfd, signal),
                    // Some container runtimes forbid pidfds.
                    Err(_) => kill_process(pid, signal),
                };
            }
        }
    }

    /// Whether `is_root` holds for it, or for an ancestor that started at `since` or later.
    fn descends(mut self, since: u64, is_root: &impl Fn(&Process) -> bool) -> bool {
        while self.started >= since {
            if is_root(&self) {
                return true;
            }
            // The table is not read at one instant, so an id may have changed hands meanwhile.
            match Process::find(self.parent).filter(|parent| parent.started <= self.started) {
                Some(parent) => self = parent,
                None => break,
            }
        }
        false
    }
}

/// Visits the running processes for which `is_root` holds and all their descendants, among those
/// that started at `since` or later. This process is never visited. None if there is no table.
pub(super) fn each_in_families(
    since: u64,
    is_root: impl Fn(&Process) -> bool,
    mut visit: impl FnMut(Process),
) -> Option<()> {
    let own = Process::own()?;
    let table = rustix::fs::open(c"/proc", OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut buffer = [MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(table, &mut buffer);
    while let Some(entry) = entries.next() {
        let pid = entry.ok()?.file_name().to_str().ok()?.parse().ok();
        let process = pid.filter(|&pid| pid != own.pid).and_then(Process::find);
        if let Some(process) = process.filter(|p| !p.zombie && p.descends(since, &is_root)) {
            visit(process);
        }
    }
    Some(())
}

/// Differs after each start of the machine, and so tells whether a process id can still mean anything.
pub(super) fn boot_id() -> [u8; 36] {
    let id = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.first_chunk().copied().unwrap_or([0; 36])
}
