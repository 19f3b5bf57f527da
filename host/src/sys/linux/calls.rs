//! Linux's own system calls for signals, pipes, files and sockets.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use crate::sys::process::{Descriptor, Process};

/// A pidfd pins whatever has the id now, and `is_same` then shows that it is the right process.
pub(in crate::sys) fn signal_if(pid: Pid, signals: &[Signal], is_same: impl FnOnce() -> bool) {
    let pinned = pidfd_open(pid, PidfdFlags::empty());
    if !matches!(pinned, Err(Errno::SRCH)) && is_same() {
        for &signal in signals {
            _ = match &pinned {
                Ok(pidfd) => pidfd_send_signal(pidfd, signal),
                // Some container runtimes forbid pidfds.
                Err(_) => kill_process(pid, signal),
            };
        }
    }
}

/// Whether an exclusive `flock` is held through this descriptor. Merely having the file open is not that.
pub(in crate::sys) fn holds_lock(process: &Process, open: &Descriptor) -> bool {
    let info = fs::read_to_string(format!("/proc/{}/fdinfo/{}", process.pid, open.number));
    let is_lock = |line: &str| line.contains("FLOCK") && line.contains("WRITE");
    info.is_ok_and(|info| info.lines().any(is_lock))
}

/// Whether a Linux machine sleeps is left to its owner.
pub(crate) struct Awake;

pub(crate) fn stay_awake() -> Awake {
    Awake
}

/// Fewer, larger reads move bulk output several times faster. Being refused costs only speed.
pub(crate) fn enlarge_pipe(pipe: impl AsFd, bytes: usize) {
    _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
}

/// Passes on as much of `file` as the kernel will without copying it through this process. The file's
/// position is left at the rest, whose ordinary writing meets any error again.
pub(crate) fn send_file(file: &File, to: impl AsFd, chunk: usize) {
    if file.metadata().is_ok_and(|file| file.len() > chunk as u64) {
        enlarge_pipe(&to, chunk);
    }
    while rustix::fs::sendfile(&to, file, None, chunk).is_ok_and(|sent| sent > 0) {}
}

/// An unnamed file that works when the disk is full.
pub(crate) fn file_in_memory() -> io::Result<File> {
    Ok(memfd_create("recoup", MemfdFlags::CLOEXEC)?.into())
}

/// An address as `NOTIFY_SOCKET` spells it: a path, or `@` and an abstract name.
pub(crate) fn socket_address(name: &OsStr) -> io::Result<SocketAddr> {
    match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    }
}

/// A short name for a socket, and the file that binding it makes.
pub(crate) fn short_socket_name(unique: &str) -> (OsString, Option<PathBuf>) {
    (format!("@{unique}").into(), None)
}

/// Adds what waits in a pipe to `bytes`, and leaves it there.
pub(crate) fn peek_pipe(pipe: impl AsFd, len: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let (copy, writer) = io::pipe()?;
    // A copy takes as many buffers as the original, however little is in each.
    enlarge_pipe(&writer, rustix::pipe::fcntl_getpipe_size(&pipe)?);
    match rustix::pipe::tee(pipe, writer, len, rustix::pipe::SpliceFlags::NONBLOCK) {
        Ok(_) | Err(rustix::io::Errno::AGAIN) => io::Read::read_to_end(&mut &copy, bytes).map(drop),
        Err(error) => Err(error.into()),
    }
}
