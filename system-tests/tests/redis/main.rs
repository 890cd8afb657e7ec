//! `RedisStore` and `Lock`, against real servers. Tests with processes are in `tests/process`.

#![cfg(unix)]

#[cfg(target_os = "linux")]
mod network;
mod support;

mod access;
mod admin;
mod clocks;
mod copies;
mod crowds;
mod faults;
mod lock;
mod mistakes;
#[cfg(target_os = "linux")]
mod partitions;
mod pool;
mod simulation;
mod tls;
mod topology;
