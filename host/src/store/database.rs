//! The connection, and transactions on it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, TransactionBehavior};

use super::error::{StoreError, sql_error, unusable};
use super::schema;
use crate::commit::Commit;

/// Counts and the journal. Clones share one connection; processes can share one directory.
/// Its methods block on the disk.
#[derive(Clone, Debug)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    dir: Option<Arc<Path>>,
}

/// Whether a write must survive a power cut. All survive a crash of the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Synced,
    Buffered,
}

impl Durability {
    pub(super) fn of(commit: &Commit) -> Durability {
        match commit.is_decisive() {
            true => Durability::Synced,
            false => Durability::Buffered,
        }
    }
}

impl Store {
    /// Opens the database in `dir`, creating both for this user alone.
    /// [`dirs::state`](crate::dirs::state) is where the command keeps its own.
    pub fn open(dir: impl AsRef<Path>) -> Result<Store, StoreError> {
        let dir = dir.as_ref();
        let dir = crate::dirs::create_private(dir)
            .and_then(|()| dir.canonicalize())
            .map_err(|error| unusable(dir, error))?;
        let connection = schema::open(&dir)?;
        Ok(Store {
            connection: Arc::new(connection.into()),
            dir: Some(dir.into()),
        })
    }

    /// Counts that last as long as the process, and no journal.
    pub fn in_memory() -> Store {
        Store {
            connection: Arc::new(schema::in_memory().into()),
            dir: None,
        }
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.dir.is_some()
    }

    pub(crate) fn dir(&self) -> &Path {
        self.dir.as_deref().unwrap_or(Path::new("memory"))
    }

    /// Where a supervised run keeps its command, its stdin and its locks.
    pub(crate) fn run_dir(&self, id: &str) -> PathBuf {
        self.dir().join("runs").join(id)
    }

    /// Runs `access` off the async threads, unless there is no disk to wait for.
    pub(crate) async fn offload<T: Send + 'static>(
        &self,
        access: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> T {
        let store = self.clone();
        match self.is_durable() {
            true => crate::offload(move || access(&store)).await,
            false => access(&store),
        }
    }

    #[cfg(feature = "runner")]
    pub(crate) fn unusable(&self, cause: impl std::fmt::Display) -> StoreError {
        unusable(self.dir(), cause)
    }

    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        query(&self.lock()).map_err(|error| sql_error(self.dir(), &error))
    }

    /// One transaction. It takes the write lock first, since upgrading a read fails without waiting.
    pub(crate) fn write<T>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let transact = |connection: &mut Connection| {
            let level = if durability == Durability::Synced {
                "FULL"
            } else {
                "NORMAL"
            };
            connection.pragma_update(None, "synchronous", level)?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        };
        transact(&mut self.lock()).map_err(|error| sql_error(self.dir(), &error))
    }
}
