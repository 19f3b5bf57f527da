//! Pipes, files and sockets, beyond what the standard library does with them.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) use super::backend::calls::{
    enlarge_pipe, file_in_memory, peek_pipe, send_file, short_socket_name, socket_address,
};
use super::process::Process;
pub(crate) use super::table::WRITERS_GONE;

pub(crate) const CAN_PEEK_PIPES: bool = !super::IS_PORTABLE;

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

/// The numbers that this process's descriptors may have.
pub(crate) fn descriptor_numbers() -> Vec<RawFd> {
    let number = |link: std::fs::DirEntry| link.file_name().to_str()?.parse().ok();
    match std::fs::read_dir("/dev/fd") {
        Ok(links) => links.flatten().filter_map(number).collect(),
        Err(_) => (0..256).collect(),
    }
}

/// The name of an open file, if it still has one.
pub(crate) fn path_of(file: &File) -> Option<PathBuf> {
    Process::own()?.path_of(file.as_raw_fd())
}

/// Whether a process above this one has the same file open with this number, as a shell does while
/// it runs a loop over it.
pub(crate) fn is_shared_with_caller(file: &File, number: RawFd) -> bool {
    let id = super::table::file_id(file);
    let above = Process::own()
        .into_iter()
        .flat_map(Process::lineage)
        .skip(1);
    above
        .flat_map(|process| process.descriptors())
        .any(|open| open.number == number && Some(open.file) == id)
}

/// Makes a named pipe that only this user may open.
pub(crate) fn make_fifo(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the string ends with a zero.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
