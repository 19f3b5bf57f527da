//! Why a file cannot be judged.

#[derive(Debug)]
pub enum Unreadable {
    /// It was read and is broken, so it gives no result.
    Malformed(String),
    /// It could not be read, so it might give any result.
    Opaque(String),
}
