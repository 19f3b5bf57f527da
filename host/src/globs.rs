//! File patterns, for artifacts and watched files.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use crate::dirs;

/// A pattern that cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{pattern:?} {cause}")]
pub struct GlobError {
    pattern: String,
    cause: String,
}

/// Patterns with `*`, `**`, `?`, `[a-z]` and `{a,b}`. A directory stands for all that is in it.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Pattern>,
    state_dir: Option<PathBuf>,
}

#[derive(Clone, Debug)]
struct Pattern {
    /// As written, which also matches: `pages/[id].md` is a real file name.
    literal: PathBuf,
    wild: Option<Wild>,
}

#[derive(Clone, Debug)]
struct Wild {
    matcher: GlobMatcher,
    /// The part before the first wildcard, where a search starts.
    base: PathBuf,
    /// The parts after it, up to one that may span directories.
    parts: Vec<Part<GlobMatcher>>,
}

/// What lies between two slashes of a pattern.
#[derive(Clone, Debug)]
pub(crate) enum Part<W> {
    Name(PathBuf),
    Wild(W),
}

impl Globs {
    /// Patterns that may lead anywhere.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Globs, GlobError> {
        patterns
            .iter()
            .map(|pattern| Pattern::new(pattern.as_ref()))
            .collect::<Result<_, _>>()
            .map(|patterns| Globs {
                patterns,
                state_dir: None,
            })
    }

    /// Patterns that stay inside the working directory.
    pub fn inside(patterns: &[impl AsRef<str>]) -> Result<Globs, GlobError> {
        let globs = Globs::new(patterns)?;
        let leaves = |p: &&Pattern| {
            p.literal
                .components()
                .any(|c| !matches!(c, Component::Normal(_)))
        };
        match globs.patterns.iter().find(leaves) {
            Some(pattern) => Err(GlobError {
                pattern: pattern.literal.display().to_string(),
                cause: "leaves the working directory; give a relative path without `..`".into(),
            }),
            None => Ok(globs),
        }
    }

    /// Never finds the files of the state in `dir`. They are not the job's progress, and to close
    /// the database after reading it would drop SQLite's locks on it.
    pub(crate) fn sparing_state(self, dir: &Path) -> Globs {
        Globs {
            state_dir: Some(dir.to_owned()),
            ..self
        }
    }

    /// Adds the patterns of `other`.
    pub fn extend(&mut self, other: &Globs) {
        self.patterns.extend(other.patterns.iter().cloned());
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = String> {
        self.patterns
            .iter()
            .map(|pattern| pattern.literal.display().to_string())
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether `name`, a path from the working directory, is covered.
    pub fn matches(&self, name: &Path) -> bool {
        let name = name.strip_prefix(".").unwrap_or(name);
        self.patterns.iter().any(|p| {
            name.starts_with(&p.literal) || p.wild.as_ref().is_some_and(|wild| wild.covers(name))
        })
    }

    /// Everything covered that is not a directory, by its path from `dir`, which must be canonical.
    /// May repeat.
    pub(crate) fn find<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = PathBuf> {
        let found = self.patterns.iter().flat_map(move |pattern| {
            let by_wildcard = pattern.wild.iter().flat_map(move |wild| wild.find(dir));
            files_under(dir, pattern.literal.clone()).chain(by_wildcard)
        });
        found.filter(move |name| {
            !self
                .state_dir
                .as_ref()
                .is_some_and(|state| dirs::is_state(state, &dir.join(name)))
        })
    }
}

/// The paths that `parts` lead to from `root`, the last by name first. They need not exist. Only a
/// wildcard reads a directory, `budget` entries in all, and the search goes on from a path only if
/// it is `wanted`.
pub(crate) fn expand<'a, W>(
    root: PathBuf,
    parts: &'a [Part<W>],
    mut budget: usize,
    fits: impl Fn(&W, &OsStr) -> bool + 'a,
    wanted: impl Fn(&Path) -> bool + 'a,
) -> impl Iterator<Item = PathBuf> + 'a {
    let mut pending = vec![(root, parts)];
    std::iter::from_fn(move || {
        loop {
            let (path, parts) = pending.pop()?;
            let Some((part, rest)) = parts.split_first() else {
                return Some(path);
            };
            let mut names = match part {
                Part::Name(name) => vec![name.as_os_str().to_owned()],
                Part::Wild(wild) => (path.read_dir().into_iter().flatten().flatten())
                    .take(budget)
                    .inspect(|_| budget -= 1)
                    .map(|entry| entry.file_name())
                    .filter(|name| fits(wild, name))
                    .collect(),
            };
            // The last name is taken first, so among dated folders the budget goes to the newest.
            names.sort_unstable();
            let paths = names.iter().map(|name| path.join(name));
            pending.extend(paths.filter(|path| wanted(path)).map(|path| (path, rest)));
        }
    })
}

fn is_link_to_dir(path: &Path) -> bool {
    path.is_symlink() && path.is_dir()
}

/// The files at or under `base`, by their paths from `dir`.
fn files_under(dir: &Path, base: PathBuf) -> impl Iterator<Item = PathBuf> + use<> {
    let root = dir.join(&base);
    let above = root.components().count();
    let is_dir = |entry: &DirEntry| {
        entry.file_type().is_dir() || entry.path_is_symlink() && entry.path().is_dir()
    };
    let entries = WalkDir::new(root).into_iter().flatten();
    entries
        .filter(move |entry| !is_dir(entry))
        .map(move |entry| joined(&base, entry.path(), above))
}

/// `base`, and then `path` without its first `above` components.
fn joined(base: &Path, path: &Path, above: usize) -> PathBuf {
    base.components()
        .chain(path.components().skip(above))
        .collect()
}

impl Wild {
    fn find<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = PathBuf> {
        let root = dir.join(&self.base);
        let above = root.components().count();
        let fits = |part: &GlobMatcher, name: &OsStr| part.is_match(name);
        expand(root, &self.parts, usize::MAX, fits, |path| {
            !is_link_to_dir(path)
        })
        .flat_map(move |path| files_under(dir, joined(&self.base, &path, above)))
        .filter(|name| self.covers(name))
    }

    fn covers(&self, name: &Path) -> bool {
        let mut ancestors = name.ancestors().take_while(|path| *path != self.base);
        ancestors.any(|path| self.matcher.is_match(path))
    }
}

impl Pattern {
    fn new(written: &str) -> Result<Pattern, GlobError> {
        let error = |cause: String| GlobError {
            pattern: written.to_owned(),
            cause,
        };
        if written.trim().is_empty() {
            return Err(error("is empty; name a file".into()));
        }
        let slashed = written.replace('\\', "/");
        let parts = Path::new(&slashed)
            .components()
            .filter(|part| *part != Component::CurDir);
        let literal: PathBuf = parts.collect();
        let plain = |part: &Component<'_>| {
            !part
                .as_os_str()
                .to_string_lossy()
                .contains(['*', '?', '[', '{'])
        };
        let base: PathBuf = literal.components().take_while(plain).collect();
        if base == literal {
            return Ok(Pattern {
                literal,
                wild: None,
            });
        }
        let compile = |text: &OsStr| {
            let text = text.to_string_lossy();
            let glob = GlobBuilder::new(&text).literal_separator(true).build();
            glob.map(|glob| glob.compile_matcher())
        };
        let matcher = compile(literal.as_os_str())
            .map_err(|e| error(format!("is not a pattern: {}", e.kind())))?;
        // A part that is no pattern by itself has a slash inside its braces.
        let part = |part: Component<'_>| match part.as_os_str() {
            name if plain(&part) => Some(Part::Name(name.into())),
            name if name.to_string_lossy().contains("**") => None,
            name => compile(name).ok().map(Part::Wild),
        };
        let rest = literal.components().skip(base.components().count());
        let parts = rest.map_while(part).collect();
        Ok(Pattern {
            literal,
            wild: Some(Wild {
                matcher,
                base,
                parts,
            }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finding_and_matching_agree() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("a/b")).unwrap();
        let files = ["top.md", "a/[id].md", "a/b/deep.md", "a/b/deep.json"];
        files
            .iter()
            .for_each(|name| std::fs::write(dir.path().join(name), "").unwrap());
        std::os::unix::fs::symlink("b", dir.path().join("a/link")).unwrap();
        for (pattern, count) in [
            ("*.md", 1),
            ("./**/*.md", 3),
            ("a/[id].md", 1),
            (r"a\b\*", 2),
            ("a/", 3),
            ("{a,z}", 3),
            ("a/*/deep.md", 1),
            ("{a/b,z}/*.md", 1),
            ("*/**/deep.*", 2),
            (".", 4),
        ] {
            let globs = Globs::inside(&[pattern]).unwrap();
            assert_eq!(globs.find(dir.path()).count(), count, "{pattern}");
            assert_eq!(
                files
                    .iter()
                    .filter(|name| globs.matches(Path::new(name)))
                    .count(),
                count,
                "{pattern}"
            );
        }
        assert!(Globs::inside(&["../x"]).is_err() && Globs::inside(&["/x"]).is_err());
    }
}
