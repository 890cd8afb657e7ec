//! The library's errors as Python's exceptions.

use std::fmt::Display;

use pyo3::{PyTypeInfo, import_exception, prelude::*};
use tickflake::ErrorKind::{self, *};

import_exception!(tickflake._errors, Error);
import_exception!(tickflake._errors, InvalidTypeError);
import_exception!(tickflake._errors, InvalidValueError);

pub(crate) fn raise(error: tickflake::Error) -> PyErr {
    match error.kind() {
        InvalidLayout | InvalidConfig | InvalidInput | TimeOutOfRange => {
            exception::<InvalidValueError>(error)
        }
        _ => exception::<Error>(error),
    }
}

pub(crate) fn fail(kind: ErrorKind, message: impl Display) -> PyErr {
    raise(tickflake::Error::new(kind, message))
}

pub(crate) fn fail_by_type(kind: ErrorKind, message: impl Display) -> PyErr {
    exception::<InvalidTypeError>(tickflake::Error::new(kind, message))
}

fn exception<Class: PyTypeInfo>(error: tickflake::Error) -> PyErr {
    let retry_after = error.retry_after().map(|wait| wait.as_secs_f64());
    PyErr::new::<Class, _>((error.to_string(), error.kind().as_str(), retry_after))
}
