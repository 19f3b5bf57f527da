//! The `[limits]` table.

use std::time::Duration;

use super::document::{ConfigError, Span, Table};
use crate::plugin::Limits;
use crate::types::text;

/// The ceilings hold even when a supervised agent edits the file.
pub(super) fn read(mut table: Table<'_>) -> Result<Limits, ConfigError> {
    table.allow_only(&["time", "memory_mib", "delay"])?;
    let mut limits = Limits::default();
    let mut read = |name: &str, limit: &mut Duration, most: Duration| {
        let Some(entry) = table.take(name) else {
            return Ok(());
        };
        *limit = entry.get::<Span>()?.0;
        if limit.is_zero() || *limit > most {
            return Err(entry.invalid(format_args!(
                "must be above zero and at most {}",
                text::span(most)
            )));
        }
        Ok(())
    };
    read("time", &mut limits.time, Duration::from_secs(60))?;
    read("delay", &mut limits.delay, Duration::from_secs(31 * 86_400))?;
    if let Some(entry) = table.take("memory_mib") {
        match entry.get::<usize>()? {
            mebibytes @ 1..=2048 => limits.memory = mebibytes << 20,
            _ => return Err(entry.invalid("must be from 1 to 2048")),
        }
    }
    Ok(limits)
}
