//! The library's errors as JavaScript's.

use std::fmt::Display;

use napi::{JsError, JsTypeError, bindgen_prelude::*};
use tickflake::ErrorKind;

/// An `Error` whose `code` is the kind.
pub(crate) fn to_js<'env>(env: &Env, error: &tickflake::Error) -> Result<Unknown<'env>> {
    let value = JsError::from(Error::new(error.kind().as_str(), error)).into_unknown(*env);
    if let Some(wait) = error.retry_after() {
        Object::from_unknown(value)?.set("retryAfterMs", wait.as_secs_f64() * 1e3)?;
    }
    Ok(value)
}

#[cold]
pub(crate) fn throw(env: &Env, error: tickflake::Error) -> Error {
    to_js(env, &error).map_or_else(|failure| failure, Error::from)
}

pub(crate) fn fail(env: &Env, kind: ErrorKind, message: impl Display) -> Error {
    throw(env, tickflake::Error::new(kind, message))
}

pub(crate) fn fail_by_type(env: &Env, kind: ErrorKind, message: impl Display) -> Error {
    JsTypeError::from(Error::new(kind.as_str(), message)).into_unknown(*env).into()
}
