//! Asks reconcilers whether a killed job had in fact finished.

mod changes;
mod declared;
mod panel;
mod saved;
mod snapshot;

pub use self::declared::MAX_ARTIFACT_MIB;
#[cfg(feature = "runner")]
pub(crate) use self::panel::built_in_for;
pub use self::snapshot::Snapshot;
