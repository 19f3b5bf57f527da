//! Reads files of one record a line.
//!
//! The files belong to the agent: one that is missing, unreadable or torn just shows nothing.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use crate::files;

/// A longer record is passed over, so that memory stays bounded.
pub(super) const MAX_RECORD: usize = 8 << 20;

/// How many places in a broken line are tried as the start of a whole record.
const MAX_RESTARTS: usize = 64;

/// Visits each whole line in `range` with its offset, and returns where the next one starts. An
/// unfinished line is left to be read again once it is whole.
pub(super) fn read(
    path: &Path,
    range: Range<u64>,
    mut visit: impl FnMut(u64, &[u8]) -> ControlFlow<()>,
) -> u64 {
    let mut next = range.start;
    let Ok(mut file) = files::open_regular(path) else {
        return next;
    };
    if file.seek(SeekFrom::Start(next)).is_err() {
        return next;
    }
    let mut reader = BufReader::with_capacity(64 << 10, file.take(range.end.saturating_sub(next)));
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut limited = (&mut reader).take(MAX_RECORD as u64);
        let length = limited.read_until(b'\n', &mut line).unwrap_or(0);
        let start = next;
        if line.ends_with(b"\n") {
            next += length as u64;
            if visit(start, &line).is_break() {
                return next;
            }
        } else if length == MAX_RECORD {
            next += (length + reader.skip_until(b'\n').unwrap_or(0)) as u64;
        } else {
            return next;
        }
    }
}

/// The JSON object on a line. After a crash, the next record may follow half of the last.
pub(super) fn record(line: &[u8]) -> Option<Value> {
    let whole = |text: &[u8]| serde_json::from_slice(text).ok().filter(Value::is_object);
    let start = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
    if !start.starts_with(b"{") {
        return None;
    }
    whole(start).or_else(|| {
        let mut restarts = memmem::find_iter(start, b"{\"").skip(1).take(MAX_RESTARTS);
        restarts.find_map(|at| whole(&start[at..]))
    })
}

/// A file's first record, once it is whole.
pub(super) fn header(path: &Path) -> Option<Value> {
    let mut first = None;
    read(path, 0..MAX_RECORD as u64, |_, line| {
        first = Some(record(line).unwrap_or_default());
        ControlFlow::Break(())
    });
    first
}
