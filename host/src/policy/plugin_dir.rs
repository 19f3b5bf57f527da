//! The directory that holds a policy's plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// When the file is a symlink, plugins beside its target come first: swapping the link then swaps
/// the file and its plugins together.
pub(super) fn locate(file: &Path, written: Option<String>) -> PathBuf {
    let written = written
        .unwrap_or_else(|| "plugins".into())
        .replace('\\', "/");
    let relative = match (written.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => written.into(),
    };
    let beside = |file: &Path| file.parent().unwrap_or(file).join(&relative);
    let beside_target = file.canonicalize().ok().map(|target| beside(&target));
    beside_target
        .filter(|dir| dir.is_dir())
        .unwrap_or_else(|| beside(file))
}

/// The plugins in `dir`, by name.
pub(super) fn list(dir: &Path) -> BTreeMap<String, PathBuf> {
    let named = |file: std::fs::DirEntry| {
        Some((
            file.file_name().to_str()?.strip_suffix(".wasm")?.to_owned(),
            file.path(),
        ))
    };
    std::fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(named)
        .collect()
}
