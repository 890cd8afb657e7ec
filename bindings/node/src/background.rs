//! Waiting off the event loop.

use std::{
    panic::{self, AssertUnwindSafe},
    thread,
};

use napi::bindgen_prelude::*;
use tickflake::ErrorKind;

use crate::errors::{fail, throw};

/// A promise of what `finish` makes, back on the event loop, of the result of `work`.
///
/// The work gets a thread of its own. In libuv's pool, four claims that wait would stall all of
/// the process's file and DNS calls.
pub(crate) fn run<T: Send + 'static, V: ToNapiValue + 'static>(
    env: &Env,
    work: impl FnOnce() -> std::result::Result<T, tickflake::Error> + Send + 'static,
    finish: impl FnOnce(T) -> Result<V> + Send + 'static,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    let thread = thread::Builder::new().name("tickflake-wait".into()).spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        deferred.resolve(move |env| match outcome {
            Ok(result) => finish(result.map_err(|error| throw(&env, error))?),
            Err(_) => Err(Error::from_reason("tickflake panicked, which is a bug")),
        });
    });
    match thread {
        Ok(_) => Ok(promise),
        Err(error) => {
            let message = format!(
                "cannot start a background thread: {error}; raise the process's thread or memory limit"
            );
            Err(fail(env, ErrorKind::StoreUnavailable, message))
        }
    }
}
