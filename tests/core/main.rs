//! Layouts, generators and the file store, through the public API.

mod above;
mod admin;
mod batches;
mod building;
mod file_store;
mod generating;
mod genes;
mod layouts;
mod logging;
mod losses;
mod manual;
mod scaling;
mod spans;
mod support;
mod threads;
mod waiting;
