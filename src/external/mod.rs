//! Other crates' traits for our types, a file for each crate.
//!
//! To a database, an ID is a signed `BIGINT`. Writing an ID whose top bit is set fails, because it
//! would be stored as a negative number and sort first. Reading a negative number fails too.

#[cfg(feature = "diesel2")]
mod diesel2;
#[cfg(feature = "postgres-types02")]
mod postgres_types02;
#[cfg(any(feature = "schemars1", feature = "utoipa6"))]
mod schema;
#[cfg(feature = "schemars1")]
mod schemars1;
#[cfg(feature = "sea-orm2")]
mod sea_orm2;
#[cfg(feature = "serde")]
pub mod serde;
#[cfg(feature = "sqlx09")]
mod sqlx09;
#[cfg(feature = "utoipa6")]
mod utoipa6;
