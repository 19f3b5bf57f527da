//! Deleting the rows of many runs.

use std::time::Duration;

use rusqlite::{Connection, params};

use super::database::{Durability, Store};
use super::error::StoreError;

/// Runs erased in one transaction, few enough that no live run waits long for the lock.
const BATCH: usize = 2000;

/// Each table, and what picks the rows that go.
const ROWS: [(&str, &str); 5] = [
    ("journal", "run IN (SELECT id FROM gone)"),
    ("counts", "run IN (SELECT id FROM gone)"),
    ("nodes", "run IN (SELECT id FROM gone)"),
    ("runs", "id IN (SELECT id FROM gone WHERE NOT stays_listed)"),
    (
        "routes",
        "key IN (SELECT key FROM gone CROSS JOIN routes ON key > id || '/' AND key < id || '0')",
    ),
];

/// A run whose records are to go.
pub(super) struct Doomed {
    pub(super) id: String,
    /// Its own row stays.
    pub(super) stays_listed: bool,
}

impl Store {
    /// Erases those of `runs` in which nothing has happened since `cutoff`. Gives them, and the number
    /// of their journal entries.
    pub(super) fn erase<'a>(
        &self,
        runs: &'a [Doomed],
        cutoff: i64,
    ) -> Result<(Vec<&'a Doomed>, u64), StoreError> {
        // Ids are random, so every batch writes much of each index again. When few runs are left, it
        // is far less work to put those into emptied tables.
        let all = |db: &Connection| count(db, "SELECT count(DISTINCT run) FROM journal");
        let is_most = runs.len() > BATCH && runs.len() as u64 * 4 >= self.read(all)? * 3;
        // Large enough for a batch, whose pages would otherwise be written more than once.
        self.read(|db| db.pragma_update(None, "cache_size", -65_536))?;
        let (mut erased, mut entries) = (Vec::new(), 0);
        for batch in runs.chunks(if is_most { runs.len() } else { BATCH }) {
            self.write(Durability::Buffered, |db| {
                db.execute_batch("CREATE TEMP TABLE gone (id TEXT PRIMARY KEY, stays_listed) WITHOUT ROWID")?;
                for run in batch {
                    if !is_recent(db, &run.id, cutoff)? {
                        db.prepare_cached("INSERT INTO gone VALUES (?, ?)")?.execute(params![run.id, run.stays_listed])?;
                        erased.push(run);
                    }
                }
                entries += count(db, "SELECT count(*) FROM journal WHERE run IN (SELECT id FROM gone)")?;
                for (table, goes) in ROWS {
                    db.execute_batch(&match is_most {
                        false => format!("DELETE FROM {table} WHERE {goes}"),
                        true => format!(
                            "CREATE TEMP TABLE kept AS SELECT * FROM {table} WHERE NOT ({goes});
                             DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept; DROP TABLE kept"
                        ),
                    })?;
                }
                db.execute_batch("DROP TABLE gone")
            })?;
            // SQLite's lock is not fair: without a gap, a waiting process might never get a turn.
            std::thread::sleep(Duration::from_millis(2));
        }
        self.read(shrink)?;
        Ok((erased, entries))
    }
}

fn count(db: &Connection, sql: &str) -> rusqlite::Result<u64> {
    db.query_row(sql, [], |row| row.get(0))
        .map(i64::unsigned_abs)
}

/// A resume is journalled too, so this tells of one that came after the run was chosen.
pub(super) fn is_recent(db: &Connection, run: &str, cutoff: i64) -> rusqlite::Result<bool> {
    let sql =
        "SELECT 1 FROM journal WHERE id = (SELECT max(id) FROM journal WHERE run = ?) AND at > ?";
    db.prepare_cached(sql)?.exists(params![run, cutoff])
}

/// Gives free pages back to the disk once they are a quarter of the file; fewer are soon used again.
/// An incremental vacuum would search the whole free list for each page.
fn shrink(db: &Connection) -> rusqlite::Result<()> {
    let count = |name| db.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    if count("freelist_count")? * 4 >= count("page_count")?
        && let Err(error) = db.execute_batch("VACUUM")
    {
        tracing::warn!("the database keeps its size, and will use the space again ({error})");
    }
    db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
}
