//! The library's warnings, sent to `process.emitWarning`.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
};

use log::{LevelFilter, Log, Metadata, Record};
use napi::{
    bindgen_prelude::*,
    threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking},
};
use napi_derive::napi;

use crate::handles;

/// It is weak, so it does not keep its thread alive.
type Listener = ThreadsafeFunction<String, (), String, Status, false, true>;

/// One for each thread that has loaded the package. The oldest gets the warnings.
static LISTENERS: Mutex<Vec<(ThreadId, Listener)>> = Mutex::new(Vec::new());

/// Called once by each thread that loads the package.
#[napi(catch_unwind)]
fn attach(env: &Env, listener: Listener) -> Result<()> {
    if log::set_logger(&Bridge).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
    let this = thread::current().id();
    listeners().push((this, listener));
    env.add_env_cleanup_hook(this, |this| {
        listeners().retain(|(thread, _)| *thread != this);
        handles::drop_all();
    })
    .map(drop)
}

fn listeners() -> MutexGuard<'static, Vec<(ThreadId, Listener)>> {
    LISTENERS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Bridge;

impl Log for Bridge {
    /// The stores' clients log too, and what they show is not ours to vouch for.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tickflake")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata())
            && let Some((_, listener)) = listeners().first()
        {
            listener.call(record.args().to_string(), NonBlocking);
        }
    }

    fn flush(&self) {}
}
