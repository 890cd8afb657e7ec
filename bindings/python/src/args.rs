//! Reading arguments. PyO3's own conversions would raise errors that have no kind, and would take
//! `True` for 1.

use std::{env, fmt::Display, time::Duration};

use pyo3::{
    exceptions::PyOverflowError,
    prelude::*,
    types::{PyBool, PyDelta, PyFloat, PyInt, PyString},
};
use tickflake::{__private::layout_or_variable, Error, ErrorKind, Id, Layout};

use crate::errors::{fail, fail_by_type, raise};

/// An argument, with its name and the kind of error that a bad value gets.
pub(crate) struct Arg<'a, 'py> {
    name: &'a dyn Display,
    kind: ErrorKind,
    pub(crate) value: &'a Bound<'py, PyAny>,
}

impl<'a, 'py> Arg<'a, 'py> {
    pub(crate) fn input(name: &'a dyn Display, value: &'a Bound<'py, PyAny>) -> Arg<'a, 'py> {
        Arg { name, kind: ErrorKind::InvalidInput, value }
    }

    pub(crate) fn setting(name: &'a dyn Display, value: &'a Bound<'py, PyAny>) -> Arg<'a, 'py> {
        Arg { name, kind: ErrorKind::InvalidConfig, value }
    }

    /// It shows the type alone, since the value may be a secret that was given in the wrong place.
    pub(crate) fn must_be(&self, wanted: &str) -> PyErr {
        let got = self.value.get_type().name().map_or(String::new(), |name| name.to_string());
        fail_by_type(self.kind, format_args!("{} must be {wanted}, not {got}", self.name))
    }

    /// For a number only.
    fn out_of_range(&self, range: impl Display) -> PyErr {
        let shown = self.value.str().ok().filter(|text| text.len().is_ok_and(|len| len <= 48));
        let shown = shown.map_or("a huge number".to_owned(), |text| text.to_string());
        fail(self.kind, format_args!("{} must be {range}, not {shown}", self.name))
    }

    pub(crate) fn text(&self) -> PyResult<&'a str> {
        let text = self.value.cast::<PyString>().map_err(|_| self.must_be("a str"))?;
        text.to_str().map_err(|_| {
            let name = self.name;
            fail(self.kind, format_args!("{name} is not valid Unicode: it contains a surrogate"))
        })
    }

    pub(crate) fn flag(&self) -> PyResult<bool> {
        self.value.extract().map_err(|_| self.must_be("True or False"))
    }

    /// An `int`, or anything else with `__index__`, such as NumPy's integers.
    #[inline]
    pub(crate) fn whole(&self, max: u64) -> PyResult<u64> {
        // CPython's signed conversion is several times faster than its unsigned one.
        if self.value.is_exact_instance_of::<PyInt>()
            && let Ok(number @ 0..) = self.value.extract::<i64>()
            && number as u64 <= max
        {
            return Ok(number as u64);
        }
        self.convert_index(max)
    }

    #[cold]
    fn convert_index(&self, max: u64) -> PyResult<u64> {
        match self.value.extract() {
            _ if self.value.is_instance_of::<PyBool>() => Err(self.must_be("an int")),
            Ok(number) if number <= max => Ok(number),
            Err(error) if !error.is_instance_of::<PyOverflowError>(self.value.py()) => {
                Err(self.must_be("an int"))
            }
            _ => Err(self.out_of_range(format_args!("from 0 to {max}"))),
        }
    }

    /// An ID or a key: an integer, or its decimal digits as JSON carries them.
    #[inline]
    pub(crate) fn id(&self) -> PyResult<Id> {
        let add_name = |error| fail(self.kind, format_args!("{}: {error}", self.name));
        self.convert_id(u64::MAX, add_name).map(Id::new)
    }

    /// Like `id`, for a value that is not a named parameter, so that no name precedes a parse error.
    #[inline]
    pub(crate) fn parse_id(&self, max: u64) -> PyResult<u64> {
        self.convert_id(max, raise)
    }

    #[inline]
    fn convert_id(&self, max: u64, map_error: impl Fn(Error) -> PyErr) -> PyResult<u64> {
        if self.value.is_exact_instance_of::<PyInt>() {
            self.whole(max)
        } else if self.value.is_instance_of::<PyString>() {
            match self.text()?.parse::<Id>().map_err(map_error)?.get() {
                id if id <= max => Ok(id),
                _ => Err(self.out_of_range(format_args!("from 0 to {max}"))),
            }
        } else if self.value.is_instance_of::<PyFloat>() {
            Err(self.must_be("an int or a str, which keep every digit"))
        } else {
            self.whole(max)
        }
    }

    pub(crate) fn duration(&self) -> PyResult<Duration> {
        let seconds = match self.value.is_instance_of::<PyDelta>() {
            true => self.value.call_method0("total_seconds")?.extract().ok(),
            false => self.value.extract().ok().filter(|_| !self.value.is_instance_of::<PyBool>()),
        };
        let seconds: f64 = seconds.ok_or_else(|| self.must_be("seconds or a timedelta"))?;
        // To the microsecond, or 0.3 would be a hair under 300 ms.
        let micros = (seconds * 1e6).round();
        (0.0..1e15)
            .contains(&micros)
            .then(|| Duration::from_micros(micros as u64))
            .ok_or_else(|| self.out_of_range("from 0 to a billion seconds"))
    }
}

pub(crate) fn key(key: Option<&Bound<'_, PyAny>>) -> PyResult<Option<u64>> {
    key.map(|key| Arg::input(&"key", key).id().map(Id::get)).transpose()
}

/// The layout that is given, or else the environment's, or else the default.
pub(crate) fn layout(layout: Option<&Bound<'_, PyAny>>) -> PyResult<Layout> {
    layout_or_variable(given_layout(layout)?, |name| env::var_os(name)).map_err(raise)
}

pub(crate) fn given_layout(layout: Option<&Bound<'_, PyAny>>) -> PyResult<Option<Layout>> {
    layout.map(|spec| Arg::setting(&"layout", spec).text()?.parse().map_err(raise)).transpose()
}
