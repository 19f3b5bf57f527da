//! The runs that `recoup run` has supervised.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Connection, Params, Row};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::database::Store;
use super::error::StoreError;
use super::format::Stored;
use super::rows::{from_json, time, unless_damaged};
use crate::sys;
use crate::types::{Progress, Status};

/// The files in a run's directory that the keepers of its process trees lock.
pub(crate) const TREES: [&str; 2] = ["attempt", "hook"];

/// A supervised run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: String,
    /// Its `--name`.
    pub name: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// Its command line, without credentials.
    pub command: String,
    /// Its working directory.
    pub cwd: String,
    /// When it began.
    pub started: Timestamp,
    /// When it last changed.
    pub updated: Timestamp,
    /// How far it has come.
    pub progress: Progress,
    /// Goes up whenever the run changes hands.
    pub(super) fence: i64,
    pub(super) lease_until: i64,
}

impl Store {
    /// The latest `limit` runs, newest first.
    pub fn runs(&self, limit: Option<u32>) -> Result<Vec<Run>, StoreError> {
        self.read(|db| {
            self.select(
                db,
                "ORDER BY number DESC LIMIT ?",
                [limit.map_or(-1, i64::from)],
            )
        })
    }

    /// The run with this id, or else the latest with this name.
    pub fn run(&self, id_or_name: &str) -> Result<Run, StoreError> {
        let clause = "WHERE number = coalesce((SELECT number FROM runs WHERE id = lower(?1)),
                                              (SELECT max(number) FROM runs WHERE name = ?1))";
        let found = self.read(|db| self.select(db, clause, [id_or_name]))?.pop();
        found.ok_or_else(|| StoreError::NoSuchRun(id_or_name.to_owned()))
    }

    pub(super) fn select(
        &self,
        db: &Connection,
        clause: &str,
        parameters: impl Params,
    ) -> rusqlite::Result<Vec<Run>> {
        let read = |row: &Row<'_>| {
            let (id, fence): (String, i64) = (row.get(0)?, row.get(7)?);
            let stored = Stored::deserialize(row.get_ref(4)?.as_str()?.into_deserializer());
            let status = match stored {
                Ok(Stored(Status::Running)) if !sys::is_locked(&self.holder_path(&id, fence)) => {
                    Status::Crashed
                }
                Ok(Stored(status)) => status,
                Err(serde::de::value::Error { .. }) => Status::Crashed,
            };
            let progress =
                unless_damaged(format_args!("the progress of run {id}"), from_json(row, 9));
            Ok(Run {
                id,
                name: row.get(1)?,
                command: row.get(2)?,
                cwd: row.get(3)?,
                status,
                started: time(row, 5).unwrap_or_default(),
                updated: time(row, 6).unwrap_or_default(),
                fence,
                lease_until: row.get(8)?,
                progress: progress.unwrap_or_default(),
            })
        };
        db.prepare_cached(&format!("SELECT * FROM runs {clause}"))?
            .query_map(parameters, |row| Ok(unless_damaged("a run", read(row))))?
            .filter_map(Result::transpose)
            .collect()
    }

    /// The holder locks this file. The kernel unlocks it however the holder dies, which no check of
    /// a process id could match.
    pub(super) fn holder_path(&self, id: &str, fence: i64) -> PathBuf {
        self.run_dir(id).join(format!("holder-{fence}"))
    }

    /// Where an attempt's stdout is held until it has been passed on.
    pub(crate) fn held_path(&self, id: &str, attempt: u32) -> PathBuf {
        self.run_dir(id).join(format!("stdout-{attempt}"))
    }
}
