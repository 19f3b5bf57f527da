//! The JSON that the commands and the service read and write. It has types of its own, so that a
//! change to the core's cannot change what is sent.

mod answers;
mod reports;
mod request;
mod runs;
#[cfg(feature = "runner")]
mod summary;

pub use self::answers::{Classified, Decision, Reconciled};
pub use self::reports::{Replayed, Schedule};
pub use self::request::Request;
#[cfg(feature = "runner")]
pub(crate) use self::runs::as_text;
pub use self::runs::{Entry, Route, Run, Spend};
#[cfg(feature = "runner")]
pub use self::summary::Summary;
