//! The library's warnings, sent to Python's `logging`.
//!
//! A slow handler holds up no renewal, since the library logs from a thread that does not renew.

use std::{
    sync::{OnceLock, RwLock},
    thread,
    time::{Duration, Instant},
};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

use crate::wait;

/// How long an exit waits for a handler that is writing a warning.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

static HAS_STOPPED: OnceLock<()> = OnceLock::new();

/// Shared by the threads that are writing a warning. Nothing blocks on it, since a forked child may
/// find it held.
static WRITING: RwLock<()> = RwLock::new(());

pub(crate) struct Note {
    level: Level,
    message: String,
}

impl Note {
    pub(crate) fn emit(self, py: Python<'_>) -> PyResult<()> {
        let is_error = self.level == Level::Error;
        py.import("tickflake._greenlets")?.call_method1("log", (is_error, self.message)).map(drop)
    }

    /// For where an exception has no caller to go to.
    pub(crate) fn emit_or_report(self, py: Python<'_>) {
        self.emit(py).unwrap_or_else(|error| error.write_unraisable(py, None));
    }
}

struct Bridge;

impl Log for Bridge {
    /// The stores' clients log too, and what they show is not ours to vouch for.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tickflake") && HAS_STOPPED.get().is_none()
    }

    fn log(&self, record: &Record<'_>) {
        // The lock comes first, so that `stop_logging` either waits for this or is seen by it.
        if let Ok(_writing) = WRITING.try_read()
            && self.enabled(record.metadata())
        {
            let note = Note { level: record.level(), message: record.args().to_string() };
            if let Some(note) = wait::pass_to_caller(note) {
                Python::try_attach(|py| note.emit_or_report(py));
            }
        }
    }

    fn flush(&self) {}
}

pub(crate) fn install() {
    if log::set_logger(&Bridge).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

/// Keeps background threads out of an interpreter that is about to end, and lets those that are in it
/// finish their warnings.
#[pyfunction]
pub(crate) fn stop_logging(py: Python<'_>) {
    HAS_STOPPED.get_or_init(|| ());
    let began = Instant::now();
    while WRITING.try_write().is_err() && began.elapsed() < EXIT_PATIENCE {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}
