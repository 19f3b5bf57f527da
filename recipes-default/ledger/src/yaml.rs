//! Parsing YAML within a plugin's limits.

use serde::de::DeserializeOwned;

/// Counts what aliases expand to as well, which defuses an alias bomb.
const MAX_EVENTS: usize = 50_000;

const MAX_SCALAR_BYTES: usize = 2 << 20;

/// Each document in `yaml` that is not empty, or what is wrong with it.
pub fn documents<T: DeserializeOwned>(yaml: &str) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: MAX_EVENTS,
            max_recorded_anchor_events: MAX_EVENTS,
            max_recorded_anchor_bytes: MAX_SCALAR_BYTES,
            max_total_scalar_bytes: MAX_SCALAR_BYTES,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_EVENTS },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(yaml, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}
