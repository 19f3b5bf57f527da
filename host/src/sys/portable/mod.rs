//! The backend that needs no subreaper, pidfd or `tee`. docs/install.md says what that costs.

pub(super) mod calls;
pub(super) mod family;
