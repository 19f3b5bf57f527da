//! Plain values that every layer shares.

mod code;
mod decision;
#[path = "../../sdk/src/duration.rs"]
pub mod duration;
mod failure;
mod history;
pub(crate) mod millis;
mod reconcile;
mod spend;
pub mod text;

pub use code::{Code, InvalidCode};
pub use decision::{Action, ActionKind, Blame, Decision};
pub use failure::{Classification, Failure};
pub use history::History;
pub use reconcile::{Artifact, Outcome, Reconciled};
pub use spend::Spend;
