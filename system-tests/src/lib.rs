//! Checks that the tests of several stores share. The tests themselves are in `tests/`.

#![allow(missing_docs, missing_debug_implementations)]

pub mod backends;
pub mod certificates;
pub mod crowd;
pub mod members;
pub mod witnesses;

// Only `tests/drivers` uses these. They are optional, which a dev-dependency cannot be.
#[cfg(feature = "drivers")]
use {boon as _, bson as _, postcard as _, quick_xml as _, serde_urlencoded as _, toml as _};
