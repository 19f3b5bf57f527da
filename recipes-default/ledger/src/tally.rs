//! The items of a list, counted.

use std::ops::AddAssign;

use crate::finding::Finding;

/// How many items are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// Finished.
    pub done: usize,
    /// In any other state, known or not.
    pub open: usize,
    /// Neither finished nor still to do.
    pub cancelled: usize,
}

impl Tally {
    /// One item.
    pub fn of(is_done: bool) -> Tally {
        Tally {
            done: is_done.into(),
            open: (!is_done).into(),
            cancelled: 0,
        }
    }

    /// Whether there is no list.
    pub fn is_empty(&self) -> bool {
        *self == Tally::default()
    }

    /// The objection to a list that is unfinished, or that lost items which it had `before`.
    pub fn check(&self, before: Tally) -> Result<(), String> {
        let (all, owed) = (self.done + self.open, before.done + before.open);
        if self.open > 0 {
            Err(format!("{} of {all} items are not finished", self.open))
        } else if before.open > 0 && self.done < owed {
            Err(format!(
                "only {all} of {owed} items are finished; the rest were removed or cancelled"
            ))
        } else {
            Ok(())
        }
    }

    /// What a list shows that was `before` when the attempt began.
    pub fn judge(&self, before: Tally) -> Result<Finding, String> {
        self.check(before)?;
        Ok(
            if before.open > 0 || (before.is_empty() && self.cancelled == 0) {
                Finding::New(format!("all {} items are finished", self.done))
            } else if before.is_empty() {
                Finding::Old("the list is new, and has cancelled items".into())
            } else {
                // A log of steps grows like this while the work goes on.
                Finding::Old("every item was already finished before the attempt".into())
            },
        )
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.done += other.done;
        self.open += other.open;
        self.cancelled += other.cancelled;
    }
}
