//! loom models of tickflake's shipped code. Run `cargo test` in this directory.
//!
//! The layouts are tiny, so that a few calls reach the end of a sequence.

#![cfg(test)]

#[cfg(not(tickflake_loom))]
compile_error!("run cargo inside loom-tests/ with RUSTFLAGS unset, or add `--cfg tickflake_loom`");

mod counter;
mod forks;
mod genes;
mod issuing;
mod leases;
mod regression;
mod scaling;
mod spans;
mod support;
mod ticker;
