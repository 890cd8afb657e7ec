//! IDs through other crates' drivers, formats and schemas.

#![cfg(unix)]

mod diesel;
mod documents;
mod formats;
mod schemas;
mod sea_orm;
mod sqlx_postgres;
mod sqlx_sqlite;
mod tokio_postgres;

use tickflake::Id;

/// A double cannot hold it, so a driver that rounds is found out.
const ID: Id = Id::new(636507967185264641);

/// The lowest ID that a `BIGINT` cannot hold.
const TOO_HIGH: Id = Id::new(1 << 63);

/// Asserts that `result` is an error, and that it or one of its sources mentions `cause`.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::error::Error>, cause: &str) {
    let error = result.unwrap_err();
    assert!(format!("{error} {error:?}").contains(cause), "no {cause:?} in {error:?}");
}
