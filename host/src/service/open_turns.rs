//! The turns that this replica watches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::watchdog::Turn;

/// Sweeps, 30 s apart, for which an aborted turn can still be asked about.
const KEPT_FOR_SWEEPS: u8 = 20;

/// Each turn, with the sweeps that have found it aborted.
#[derive(Default)]
pub(super) struct OpenTurns(Mutex<HashMap<String, (Arc<Turn>, u8)>>);

impl OpenTurns {
    pub(super) fn all(&self) -> MutexGuard<'_, HashMap<String, (Arc<Turn>, u8)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn len(&self) -> usize {
        self.all().len()
    }

    pub(super) fn sweep(&self) {
        self.all().retain(|_, (turn, sweeps)| {
            *sweeps += u8::from(turn.abort().is_some());
            *sweeps <= KEPT_FOR_SWEEPS
        });
    }

    pub(super) fn get(&self, id: &str) -> Option<Arc<Turn>> {
        Some(self.all().get(id)?.0.clone())
    }
}
