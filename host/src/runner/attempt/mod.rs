//! One attempt of the command: starting it, watching it and concluding from how it ended.

mod conclusion;
mod launch;
mod rescue;
mod senses;
mod stragglers;
mod watching;

pub(super) use self::conclusion::{conclude, obstacle};
pub(super) use self::launch::{Launched, launch};
pub(super) use self::rescue::recover;
pub(super) use self::watching::{Attempt, Exit, Watched};
