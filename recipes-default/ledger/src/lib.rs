//! What the built-in reconcilers share: counting a list's items, and judging files together.

mod finding;
mod ledger;
mod tally;
pub mod yaml;

pub use finding::{Finding, NOT_TEXT, conclude, without_status};
pub use ledger::{FINISHED, Ledger};
pub use tally::Tally;
