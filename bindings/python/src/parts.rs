//! `decode` and its result.

use jiff::{Timestamp, tz::Offset};
use pyo3::{
    prelude::*,
    types::{IntoPyDict, PyBytes, PyDateTime, PyDict, PyTzInfo},
};
use tickflake::{ErrorKind, Id, Layout};

use crate::{
    args::Arg,
    errors::{fail, raise},
    layouts::resolve_layout,
};

/// The fields of an ID.
// Most callers read one attribute, so each becomes a Python object only when it is read.
#[pyclass(frozen, eq, hash, module = "tickflake")]
#[derive(PartialEq, Hash)]
pub(crate) struct Parts {
    id: Id,
    timestamp: Timestamp,
    layout: Layout,
}

impl Parts {
    #[inline]
    pub(crate) fn new(id: &Bound<'_, PyAny>, layout: Layout) -> PyResult<Parts> {
        let id = Arg::input(&"id", id).id()?;
        let unix_ms = layout.decode(id).map_err(raise)?.unix_ms();
        match i64::try_from(unix_ms).map(Timestamp::from_millisecond) {
            Ok(Ok(timestamp)) => Ok(Parts { id, timestamp, layout }),
            _ => Err(fail(
                ErrorKind::TimeOutOfRange,
                format_args!(
                    "id is {id}, whose time in the layout {layout} is too late for a datetime, \
                     which ends in the year 9999; check the layout"
                ),
            )),
        }
    }

    fn decode_fields(&self) -> PyResult<tickflake::Parts> {
        self.layout.decode(self.id).map_err(raise)
    }
}

#[pymethods]
impl Parts {
    #[classattr]
    fn __match_args__() -> (Name, Name, Name, Name, Name, Name, Name) {
        ATTRIBUTE_NAMES.into()
    }

    #[getter]
    fn id(&self) -> u64 {
        self.id.get()
    }

    /// The start of the ID's tick, in UTC.
    #[getter]
    fn time<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        // The stable ABI has no datetime constructor. The type also accepts the state that pickles
        // hold, whose format therefore never changes, and that is faster than seven int arguments.
        let time = Offset::UTC.to_datetime(self.timestamp);
        let mut state = [0; 10];
        state[..2].copy_from_slice(&time.year().to_be_bytes());
        let middle = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
        state[2..7].copy_from_slice(&middle.map(i8::cast_unsigned));
        state[7..].copy_from_slice(&(time.subsec_nanosecond() / 1000).to_be_bytes()[1..]);
        py.get_type::<PyDateTime>().call1((PyBytes::new(py, &state), PyTzInfo::utc(py)?))
    }

    #[getter]
    fn unix_ms(&self) -> i64 {
        self.timestamp.as_millisecond()
    }

    #[getter]
    fn node(&self) -> PyResult<u64> {
        Ok(self.decode_fields()?.node())
    }

    #[getter]
    fn sequence(&self) -> PyResult<u64> {
        Ok(self.decode_fields()?.sequence())
    }

    #[getter]
    fn gene(&self) -> PyResult<Option<u64>> {
        Ok(self.decode_fields()?.gene())
    }

    /// The fields that make up the node, such as `datacenter` and `worker`.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parts = self.decode_fields()?;
        let names = self.layout.fields().map(|(name, _)| name);
        let node_names = names.filter(|name| !["time", "sequence", "gene"].contains(name));
        node_names.map(|name| (name, parts.field(name))).into_py_dict(py)
    }

    fn __repr__(this: &Bound<'_, Parts>) -> PyResult<String> {
        let format_attribute = |name| Ok(format!("{name}={}", this.getattr(name)?.repr()?));
        let attributes: PyResult<Vec<_>> =
            ATTRIBUTE_NAMES.into_iter().map(format_attribute).collect();
        Ok(format!("Parts({})", attributes?.join(", ")))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (u64, String))> {
        Ok((py.import("tickflake")?.getattr("decode")?, (self.id(), self.layout.to_string())))
    }
}

type Name = &'static str;

const ATTRIBUTE_NAMES: [Name; 7] = ["id", "time", "unix_ms", "node", "sequence", "gene", "fields"];

/// Splits an ID, given as an int or a str of decimal digits, into its fields.
///
/// `layout` defaults to that of `configure()`, or else to that of the process's generators, or else
/// to `TICKFLAKE_LAYOUT`, or else to `twitter`.
#[pyfunction]
#[pyo3(signature = (id, layout=None))]
pub(crate) fn decode(id: &Bound<'_, PyAny>, layout: Option<&Bound<'_, PyAny>>) -> PyResult<Parts> {
    Parts::new(id, resolve_layout(id.py(), layout)?)
}
