//! The validators and the serializer of `tickflake.pydantic.Id`. pydantic calls them directly, since
//! a Python frame would cost more than they do.

use pyo3::{
    import_exception,
    prelude::*,
    types::{PyBool, PyInt, PyString},
};
use tickflake::{Encoding, Id};

use crate::args::Arg;

import_exception!(pydantic_core, PydanticCustomError);
import_exception!(pydantic_core, PydanticSerializationUnexpectedValue);

/// The highest value of a `BIGINT`. No generator issues a higher ID.
const MAX_ID: u64 = i64::MAX as u64;

/// JavaScript's `Number.MAX_SAFE_INTEGER`.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Converts an integer or a str of decimal digits to an `int` that fits a `BIGINT`.
#[pyfunction]
#[pyo3(signature = (value, /))]
pub(crate) fn validate_id<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let id = parse_id(value)?;
    Ok(match value.is_exact_instance_of::<PyInt>() {
        true => value.clone(),
        false => PyInt::new(value.py(), id).into_any(),
    })
}

/// Like `validate_id`, but refuses a JSON number that JavaScript may have rounded.
#[pyfunction]
#[pyo3(signature = (value, /))]
pub(crate) fn validate_json_id(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    match parse_id(value)? {
        id if id <= MAX_SAFE_INTEGER || value.is_instance_of::<PyString>() => Ok(id),
        id => Err(create_validation_error(format!(
            "the ID {id} is a JSON number above {MAX_SAFE_INTEGER}, so JavaScript may have \
             rounded it; send the ID as a string"
        ))),
    }
}

/// An integer's decimal digits.
#[pyfunction]
#[pyo3(signature = (value, /))]
pub(crate) fn serialize_id<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
    match value.extract::<i64>() {
        Ok(id @ 0..) if !value.is_instance_of::<PyBool>() => {
            Ok(PyString::new(value.py(), &Id::new(id as u64).encode(Encoding::Decimal)))
        }
        // Models that skip validation can hold any integer, such as a table's negative key.
        _ if value.hasattr("__index__")? && !value.is_instance_of::<PyBool>() => {
            value.call_method0("__index__")?.str()
        }
        // In a union, this error makes pydantic try the next member.
        _ => Err(PydanticSerializationUnexpectedValue::new_err(format!(
            "an ID must be an int, not {}",
            value.get_type().name()?
        ))),
    }
}

#[inline]
fn parse_id(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    Arg::input(&"an ID", value)
        .parse_id(MAX_ID)
        .map_err(|error| create_validation_error(error.value(value.py()).to_string()))
}

/// pydantic would prefix the message of any other `ValueError`, and would not catch a `TypeError`.
fn create_validation_error(message: String) -> PyErr {
    PydanticCustomError::new_err(("value_error", message))
}
