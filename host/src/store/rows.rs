//! Values into and out of rows.

use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::Stored;

pub(super) fn to_json<'a, T>(value: &'a T) -> rusqlite::Result<String>
where
    Stored<&'a T>: Serialize,
{
    serde_json::to_string(&Stored(value))
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(super) fn from_json<T>(row: &Row<'_>, column: usize) -> rusqlite::Result<T>
where
    Stored<T>: DeserializeOwned,
{
    match serde_json::from_str(row.get_ref(column)?.as_str()?) {
        Ok(Stored(value)) => Ok(value),
        Err(error) => Err(rusqlite::Error::FromSqlConversionFailure(
            column,
            Type::Text,
            error.into(),
        )),
    }
}

pub(super) fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    let millis = row.get(column)?;
    Timestamp::from_millisecond(millis)
        .map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, millis))
}

/// What was read from a row. One that is damaged, or is of a later release, costs only itself.
pub(super) fn unless_damaged<T>(
    what: impl std::fmt::Display,
    read: rusqlite::Result<T>,
) -> Option<T> {
    read.inspect_err(|error| {
        let cause: &dyn std::error::Error = std::error::Error::source(error).unwrap_or(error);
        tracing::warn!("{what} is damaged or unknown, and is left out ({cause})");
    })
    .ok()
}
