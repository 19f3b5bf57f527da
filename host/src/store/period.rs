//! The runs of a stretch of time.

use jiff::Timestamp;
use rusqlite::Connection;

use super::database::Store;
use super::error::StoreError;
use super::runs::{ACTIVITY, Run};

/// Runs that a limit kept out of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// All of them.
    pub runs: u64,
    /// Those that have not succeeded.
    pub unfinished: u64,
}

impl Store {
    /// The latest `limit` of the runs that have changed since `since` or have recorded no end.
    pub(crate) fn runs_since(
        &self,
        since: Timestamp,
        limit: Option<u32>,
    ) -> Result<(Vec<Run>, LeftOut), StoreError> {
        let latest = format!("WHERE {ACTIVITY} >= ? ORDER BY {ACTIVITY} DESC");
        let values = [since.as_millisecond(), limit.map_or(-1, i64::from)];
        let left_out = |db: &Connection| {
            let sql = format!(
                "SELECT count(*), count(*) FILTER (WHERE status NOT IN ('succeeded', 'rescued'))
                 FROM (SELECT status FROM runs {latest} LIMIT -1 OFFSET ?)"
            );
            db.query_row(&sql, values, |row| {
                Ok(LeftOut {
                    runs: row.get::<_, i64>(0)?.unsigned_abs(),
                    unfinished: row.get::<_, i64>(1)?.unsigned_abs(),
                })
            })
        };
        self.read(|db| {
            let runs = self.select(db, &format!("{latest} LIMIT ?"), values)?;
            Ok((
                runs,
                limit.map_or(Ok(LeftOut::default()), |_| left_out(db))?,
            ))
        })
    }
}
