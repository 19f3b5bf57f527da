//! The per-user directories.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// `RECOUP_STATE_DIR`, or `recoup` in the XDG state directory.
pub fn state() -> Option<PathBuf> {
    variable("RECOUP_STATE_DIR").or_else(|| xdg("XDG_STATE_HOME", ".local/state"))
}

/// `RECOUP_CACHE_DIR`, or `recoup` in the XDG cache directory.
pub fn cache() -> Option<PathBuf> {
    variable("RECOUP_CACHE_DIR").or_else(|| xdg("XDG_CACHE_HOME", ".cache"))
}

/// `recoup` in the XDG config directory.
pub fn config() -> Option<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    std::path::absolute(value).ok()
}

fn xdg(name: &str, under_home: &str) -> Option<PathBuf> {
    // The XDG specification says to ignore a relative path.
    let set = std::env::var_os(name).map(PathBuf::from);
    let base = set
        .filter(|path| path.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(under_home)))?;
    Some(base.join("recoup"))
}

/// The length of a run's id, in hex digits.
pub(crate) const RUN_ID_LEN: usize = 12;

/// The directory of the logs, and the file in it that counts their size.
pub(crate) const LOGS: &str = "logs";
pub(crate) const LOG_TALLY: &str = ".recoup-tally";

fn is_run_id(id: &[u8]) -> bool {
    id.len() == RUN_ID_LEN && id.iter().all(u8::is_ascii_hexdigit)
}

/// The run, if `name` is that of a log: `RUN-ATTEMPT.log` or `.old`.
pub(crate) fn run_of_log(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".log").or(name.strip_suffix(".old"))?;
    let (run, attempt) = stem.split_once('-')?;
    (is_run_id(run.as_bytes()) && attempt.parse::<u32>().is_ok()).then_some(run)
}

/// Whether recoup made `path`. The state directory may hold other things too.
pub(crate) fn is_state(state_dir: &Path, path: &Path) -> bool {
    let mut parts = path
        .strip_prefix(state_dir)
        .into_iter()
        .flatten()
        .map(|part| part.as_encoded_bytes());
    match (parts.next(), parts.next()) {
        (Some(b"runs"), Some(id)) => is_run_id(id),
        (Some(dir), Some(name)) if dir == LOGS.as_bytes() => {
            str::from_utf8(name).is_ok_and(|name| name == LOG_TALLY || run_of_log(name).is_some())
        }
        (Some(name), _) => name.starts_with(b"state.db"),
        (None, _) => false,
    }
}

/// Creates `dir` and its missing parents for this user alone.
pub(crate) fn create_private(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}
