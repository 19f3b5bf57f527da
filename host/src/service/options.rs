//! The settings of a service.

use std::time::Duration;

/// Who may call, and how much is taken on. Past a limit the answer is 413, 408 or 503.
#[derive(Clone, Debug)]
pub struct Options {
    /// The bearer token. Without one, only loopback and Unix sockets are served.
    pub token: Option<String>,
    /// The most turns that are open at once.
    pub max_turns: usize,
    /// The most connections. Further ones wait to be accepted.
    pub max_connections: usize,
    /// The time for a request's headers, again for its body, and again to take the answer.
    pub read_timeout: Duration,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            token: None,
            max_turns: 100_000,
            max_connections: 10_000,
            read_timeout: Duration::from_secs(10),
        }
    }
}
