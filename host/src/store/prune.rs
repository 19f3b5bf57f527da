//! Forgetting old runs.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::database::{Durability, Store};
use super::error::StoreError;
use super::runs::TREES;
use crate::types::Status;
use crate::{dirs, sys};

/// Runs forgotten in one transaction, few enough that no live run waits long for the lock.
const BATCH: usize = 2000;

/// What [`Store::prune`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Runs forgotten, those of the library and the service included.
    pub runs: u64,
    /// Their journal entries.
    pub entries: u64,
    /// Old runs kept because they are paused or crashed, or hold output that was never passed on.
    pub kept_unfinished: u64,
}

impl Store {
    /// Forgets the runs in which nothing has happened for `age`, with their journals, counts and
    /// stdin. Live runs always stay, and paused and crashed ones stay unless `unfinished` is set.
    pub fn prune(&self, age: Duration, unfinished: bool) -> Result<Pruned, StoreError> {
        let cutoff = Timestamp::now()
            .checked_sub(age)
            .unwrap_or(Timestamp::MIN)
            .as_millisecond();
        let ids = self.read(|db| candidates(db, cutoff))?;
        // Large enough for a batch, whose pages would otherwise be written more than once.
        self.read(|db| db.pragma_update(None, "cache_size", -65_536))?;
        let mut pruned = Pruned::default();
        for batch in ids.chunks(BATCH) {
            self.write(Durability::Buffered, |db| {
                batch
                    .iter()
                    .try_for_each(|id| self.forget(db, id, cutoff, unfinished, &mut pruned))
            })?;
            // SQLite's lock is not fair: without a gap, a waiting process might never get a turn.
            std::thread::sleep(Duration::from_millis(2));
        }
        self.remove_unlisted_dirs()?;
        self.read(|db| {
            db.prepare("PRAGMA incremental_vacuum")?
                .query_map([], |_| Ok(()))?
                .try_for_each(|step| step)?;
            db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
        })?;
        Ok(pruned)
    }

    fn forget(
        &self,
        db: &Connection,
        id: &str,
        cutoff: i64,
        unfinished: bool,
        pruned: &mut Pruned,
    ) -> rusqlite::Result<()> {
        let recent = "SELECT 1 FROM journal WHERE id = (SELECT max(id) FROM journal WHERE run = ?) AND at > ?";
        if db.prepare_cached(recent)?.exists(params![id, cutoff])? {
            return Ok(());
        }
        if let Some(run) = self.select(db, "WHERE id = ?", [id])?.pop() {
            // A supervisor passes on the output after it has recorded the end, and while a crashed
            // run's processes live, its directory is how they are found.
            let dir = self.run_dir(id);
            let locks = TREES
                .map(|tree| dir.join(tree))
                .into_iter()
                .chain([self.holder_path(id, run.fence)]);
            let has_files = dir.exists();
            if run.updated.as_millisecond() > cutoff
                || has_files && { locks }.any(|lock| sys::is_locked(&lock))
            {
                return Ok(());
            }
            let is_undelivered = has_files && self.held_path(id, run.progress.attempts).exists();
            if (is_undelivered || matches!(run.status, Status::Paused | Status::Crashed))
                && !unfinished
            {
                pruned.kept_unfinished += 1;
                return Ok(());
            }
            db.prepare_cached("DELETE FROM runs WHERE id = ?")?
                .execute([id])?;
            db.prepare_cached("DELETE FROM routes WHERE key > ?1 || '/' AND key < ?1 || '0'")?
                .execute([id])?;
            if has_files {
                _ = fs::remove_dir_all(dir);
            }
        }
        for sql in [
            "DELETE FROM counts WHERE run = ?",
            "DELETE FROM nodes WHERE run = ?",
        ] {
            db.prepare_cached(sql)?.execute([id])?;
        }
        pruned.entries += db
            .prepare_cached("DELETE FROM journal WHERE run = ?")?
            .execute([id])? as u64;
        pruned.runs += 1;
        Ok(())
    }

    /// A supervisor that was killed before it listed its run leaves a directory behind.
    fn remove_unlisted_dirs(&self) -> Result<(), StoreError> {
        let unlisted = |id: &str| matches!(self.run(id), Err(StoreError::NoSuchRun(_)));
        let settled = SystemTime::now() - Duration::from_secs(3600);
        for dir in fs::read_dir(self.run_dir(""))
            .into_iter()
            .flatten()
            .flatten()
        {
            let old = dir
                .metadata()
                .and_then(|dir| dir.modified())
                .is_ok_and(|time| time < settled);
            if old
                && dirs::is_state(self.dir(), &dir.path())
                && dir.file_name().to_str().is_some_and(unlisted)
            {
                fs::remove_dir_all(dir.path()).map_err(|error| self.unusable(error))?;
            }
        }
        Ok(())
    }
}

/// The runs that began before `cutoff`, in the order in which they were written, so that each page
/// is emptied once. The recent part of the journal is never read.
fn candidates(db: &Connection, cutoff: i64) -> rusqlite::Result<Vec<String>> {
    let now = Timestamp::now().as_millisecond();
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    for sql in [
        "SELECT run, at FROM journal ORDER BY id",
        "SELECT id, started FROM runs ORDER BY number",
    ] {
        let mut statement = db.prepare(sql)?;
        let mut rows = statement.query([])?;
        // A time in the future came from a wrong clock, and says nothing about the rows after it.
        while let Some(row) = rows.next()?
            && !(cutoff + 1..=now).contains(&row.get(1)?)
        {
            let id = row.get_ref(0)?.as_str()?;
            if !seen.contains(id) {
                seen.insert(id.to_owned());
                ids.push(id.to_owned());
            }
        }
    }
    Ok(ids)
}
