//! Where the configuration is looked for.

use std::path::{Path, PathBuf};

use super::document::{ConfigError, Document};
use super::owner;
use super::pinned::Start;
use crate::{dirs, files};

const FILE_NAME: &str = "recipes.toml";
const MAX_MIB: u64 = 4;

/// Where a policy comes from. The default is the embedded policy alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// The file in the working directory. It comes first, if it is trusted.
    local: Option<PathBuf>,
    /// The file that the user named, or the one in their config directory.
    own: Option<PathBuf>,
    /// The one of those that must exist.
    required: Option<PathBuf>,
    run: Option<Run>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Run {
    Known(Start),
    SavedIn(PathBuf),
}

/// The file that a [`Source`] leads to.
pub(super) struct Found {
    /// None for the default policy.
    pub(super) file: Option<PathBuf>,
    pub(super) document: Document,
    /// It is in the working directory, so its plugins' owners matter too.
    pub(super) is_local: bool,
    /// None outside a run.
    pub(super) start: Option<Start>,
    /// Why the file in the working directory is not used, if there is one.
    pub(super) passed_over: Option<ConfigError>,
}

impl Source {
    /// This file, which must exist.
    pub fn file(path: impl AsRef<Path>) -> Source {
        let path = path.as_ref();
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Source {
            own: Some(absolute.clone()),
            required: Some(absolute),
            ..Source::default()
        }
    }

    /// `RECOUP_CONFIG`, else `recipes.toml` in `dir`, else the one in the user's config directory,
    /// else the embedded policy. A file that appears later is picked up.
    ///
    /// The one in `dir` is used only if the user or root owns it and not everyone can write it.
    pub fn discover(dir: impl AsRef<Path>) -> Source {
        if let Some(named) = dirs::variable("RECOUP_CONFIG") {
            return Source::file(named);
        }
        let local = std::path::absolute(dir.as_ref().join(FILE_NAME)).ok();
        let own = dirs::config().map(|place| place.join(FILE_NAME));
        Source {
            own: own.filter(|own| Some(own) != local.as_ref()),
            local,
            ..Source::default()
        }
    }

    /// As [`Source::discover`], for a job that can write in `cwd`. The file there counts only if the
    /// first load finds it, and its reconcilers, `[watchdog]` and `[limits]` stay as that load read them.
    pub fn for_run(cwd: impl AsRef<Path>) -> Source {
        Source {
            run: Some(Run::Known(Start::Now)),
            ..Source::discover(cwd)
        }
    }

    /// Carries on from a [`Source::for_run`], with what [`Policy::pin`](crate::Policy::pin) saved.
    pub fn for_resume(cwd: impl AsRef<Path>, run_dir: impl AsRef<Path>) -> Source {
        let source = Source::discover(cwd);
        let run = Run::SavedIn(run_dir.as_ref().to_owned());
        Source {
            run: source.local.is_some().then_some(run),
            ..source
        }
    }

    /// The file that was named, as opposed to discovered.
    pub fn named_file(&self) -> Option<&Path> {
        self.required.as_deref().filter(|_| self.local.is_none())
    }

    /// From now on `found` is required: when an editor has it renamed away for a moment, some other
    /// policy must not step in.
    pub(super) fn settle_on(&self, found: Option<&Path>, start: Option<&Start>) -> Source {
        Source {
            required: found.map(Path::to_owned),
            run: start.cloned().map(Run::Known),
            ..self.clone()
        }
    }

    /// Reads the best file. `look_at` is told of each path that matters, and says if it exists.
    pub(super) fn open(
        &self,
        mut look_at: impl FnMut(&Path) -> bool,
    ) -> Result<Found, ConfigError> {
        let mut found = Found {
            file: None,
            document: Document::new(Path::new(""), ""),
            is_local: false,
            start: self.start()?,
            passed_over: None,
        };
        let is_required = |path: &PathBuf| self.required.as_ref() == Some(path);
        let mut is_there =
            |path: &&PathBuf| look_at(path) || path.is_symlink() || is_required(path);
        if let Some(file) = self.local.as_ref().filter(&mut is_there) {
            let objection = match found.start {
                _ if is_required(file) => None,
                Some(Start::Without) => owner::objection(file).or(Some("the run began without it")),
                _ => owner::objection(file),
            };
            let Some(objection) = objection else {
                return Ok(Found {
                    file: Some(file.clone()),
                    document: Document::decode(file, owner::read(file, MAX_MIB))?,
                    is_local: true,
                    ..found
                });
            };
            let message = format!("not used, since {objection}; name it with --config to use it");
            found.passed_over = Some(ConfigError::in_file(file, message));
        }
        if let (Some(file), Some(Start::With(pinned))) = (&self.local, &found.start) {
            // By removing the file, a job must not get another policy's guards at the resume.
            found.document = Document::new(file, pinned.text.clone());
            (found.file, found.is_local) = (Some(file.clone()), true);
        } else if let Some(file) = self.own.as_ref().filter(is_there) {
            found.document = Document::decode(file, files::read(file, MAX_MIB))?;
            found.file = Some(file.clone());
        }
        Ok(found)
    }

    fn start(&self) -> Result<Option<Start>, ConfigError> {
        match &self.run {
            None => Ok(None),
            Some(Run::Known(start)) => Ok(Some(start.clone())),
            Some(Run::SavedIn(dir)) => Start::load(dir).map(Some).map_err(|error| {
                let what = "the policy that the run began with cannot be read";
                ConfigError::in_file(dir, format!("{what} ({error}); name one with --config"))
            }),
        }
    }
}
