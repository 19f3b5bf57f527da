//! Linux's extras for pipes, files and sockets.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;

use rustix::event::PollFlags;
use rustix::fs::{MemfdFlags, memfd_create};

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

/// Puts what waits in a socket in `bytes`, and leaves it there.
pub(crate) fn peek_socket(socket: impl AsFd, len: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.resize(len, 0);
    let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
    // SAFETY: the descriptor is open, and the buffer has that length.
    let got = unsafe {
        libc::recv(
            socket.as_fd().as_raw_fd(),
            bytes.as_mut_ptr().cast(),
            len,
            flags,
        )
    };
    let error = io::Error::last_os_error();
    bytes.truncate(got.max(0) as usize);
    if got < 0 && error.kind() != io::ErrorKind::WouldBlock {
        Err(error)
    } else {
        Ok(())
    }
}

/// What `poll` reports when nothing more can come from a pipe or a socket.
pub(crate) const WRITERS_GONE: PollFlags = PollFlags::HUP.union(PollFlags::RDHUP);

/// The numbers that this process's descriptors may have.
pub(crate) fn descriptor_numbers() -> Vec<RawFd> {
    let number = |link: std::fs::DirEntry| link.file_name().to_str()?.parse().ok();
    match std::fs::read_dir("/proc/self/fd") {
        Ok(links) => links.flatten().filter_map(number).collect(),
        Err(_) => (0..256).collect(),
    }
}

/// The name of an open file, if it still has one.
pub(crate) fn path_of(file: &File) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}
