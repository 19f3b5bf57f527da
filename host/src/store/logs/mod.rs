//! What each attempt printed, and its agents' steps. A log is a file of lines, each after a letter
//! that says where it came from. When it is full it takes the place of the part before it.

mod format;
mod reader;
#[cfg(feature = "runner")]
mod writer;

pub use self::format::Origin;
pub(super) use self::format::files;
pub use self::reader::LogReader;
#[cfg(feature = "runner")]
pub(crate) use self::writer::LogWriter;
