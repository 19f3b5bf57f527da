//! Where an agent's work is sent: endpoint, model and credential.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::command::CommandLine;
use super::select::{Scope, Selector};
use crate::files;

/// What tells one route from another.
#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    /// The profile's name.
    pub agent: String,
    /// None for the agent's default. It holds no password and no query.
    pub endpoint: Option<String>,
    /// None for the agent's default.
    pub model: Option<String>,
    /// The key, or else the login's home and account. It is secret: store only a fingerprint.
    pub credential: Vec<u8>,
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("agent", &self.agent)
            .field("endpoint", &self.endpoint)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

/// A profile's `[route]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RouteSources {
    endpoint: Vec<Setting>,
    model: Vec<Setting>,
    key: Vec<Setting>,
    /// What names a login and outlives its tokens.
    account: Vec<Setting>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
enum Setting {
    /// `--model`, or `-c model=` for those of its values that start so.
    Flag(String, String),
    /// `$NAME`.
    Variable(String),
    /// `config.toml#/model`, in a TOML or JSON file under the agent's home.
    File(String, Selector),
    /// `$config.toml#/key`: the variable that is named there.
    Named(Box<Setting>),
}

impl TryFrom<String> for Setting {
    type Error = String;

    fn try_from(text: String) -> Result<Setting, String> {
        Ok(match (text.strip_prefix('$'), text.split_once('#')) {
            (Some(name), None) => Setting::Variable(name.into()),
            (Some(place), Some(_)) => Setting::Named(Box::new(place.to_owned().try_into()?)),
            (None, Some((file, path))) => Setting::File(file.into(), path.to_owned().try_into()?),
            (None, None) if text.starts_with('-') => {
                let (flag, prefix) = text.split_once(' ').unwrap_or((&text, ""));
                Setting::Flag(flag.into(), prefix.into())
            }
            (None, None) => return Err(format!("{text:?} is no --flag, $VARIABLE or FILE#/path")),
        })
    }
}

pub(super) struct Settings<'a> {
    pub command: &'a CommandLine,
    pub home: Option<&'a Path>,
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
}

impl Settings<'_> {
    fn values(&self, setting: &Setting) -> Vec<String> {
        let variable = |name: &str| Some((self.variable)(name)?.to_string_lossy().into_owned());
        let mut values: Vec<String> = match setting {
            Setting::Flag(flag, prefix) => (self.command.values(flag))
                .filter_map(|value| Some(value.strip_prefix(prefix)?.trim_matches('"').into()))
                .collect(),
            Setting::Variable(name) => variable(name).into_iter().collect(),
            Setting::File(file, path) => {
                path.texts(Scope::of(&self.document(file).unwrap_or_default()))
            }
            Setting::Named(place) => {
                let names = self.values(place);
                names.iter().filter_map(|name| variable(name)).collect()
            }
        };
        values.retain(|value| !value.is_empty());
        values
    }

    fn all(&self, settings: &[Setting]) -> Vec<String> {
        settings.iter().flat_map(|s| self.values(s)).collect()
    }

    fn document(&self, file: &str) -> Option<Value> {
        let bytes = files::read(&self.home?.join(file), 16).ok()?;
        match file.ends_with(".toml") {
            true => toml::from_slice(&bytes).ok(),
            false => serde_json::from_slice(&bytes).ok(),
        }
    }
}

impl RouteSources {
    pub fn route(&self, agent: &str, settings: &Settings<'_>) -> Route {
        let endpoints = settings.all(&self.endpoint);
        let endpoints = endpoints.iter().map(|url| without_secrets(url));
        let mut credential = settings.all(&self.key).join("\0").into_bytes();
        if credential.is_empty() {
            let home = settings.home.map(|home| home.components().collect());
            credential = std::path::PathBuf::into_os_string(home.unwrap_or_default()).into_vec();
            credential.push(0);
            credential.extend(settings.all(&self.account).join("\0").bytes());
        }
        Route {
            agent: agent.to_owned(),
            endpoint: endpoints.reduce(|all, one| format!("{all} {one}")),
            model: self.model.iter().find_map(|s| settings.values(s).pop()),
            credential,
        }
    }
}

fn without_secrets(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url).trim_end_matches('/');
    match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, place))) => format!("{scheme}://{place}"),
        _ => url.to_owned(),
    }
}
