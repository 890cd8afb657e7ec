//! IDs as other software meets them: as text, as settings and in async code.
//!
//! The tests with other crates' formats and database drivers are in `system-tests/`.

mod backfill;
mod ranges;
mod settings;
mod text;
mod typed;

#[cfg(feature = "tokio")]
mod asynchronous;
#[cfg(feature = "public-id")]
mod public;
