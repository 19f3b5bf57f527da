//! Bounds the decisions that wait for a recipe.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::problem::Problem;
use crate::types::Code;

/// Decisions of one code that may be in hand. The limit is for each code, so a slow recipe uses up
/// only its own.
const BACKLOG: usize = 512;

#[derive(Default)]
pub(super) struct Backlog(Mutex<HashMap<Code, usize>>);

pub(super) struct InHand<'a>(&'a Backlog, &'a Code);

impl Backlog {
    pub(super) fn join<'a>(&'a self, code: &'a Code) -> Result<InHand<'a>, Problem> {
        let mut codes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = codes.entry(code.clone()).or_default();
        if *count == BACKLOG {
            return Err(Problem::busy(format!(
                "{BACKLOG} decisions of {code} are already waiting; try again"
            )));
        }
        *count += 1;
        Ok(InHand(self, code))
    }
}

impl Drop for InHand<'_> {
    fn drop(&mut self) {
        let mut codes = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        match codes.get_mut(self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = codes.remove(self.1),
        }
    }
}
