//! Reading IDs and layouts. `_ids.py` gives the results their types.

use pyo3::{
    prelude::*,
    types::{PyBytes, PyString},
};
use tickflake::{Encoding, Id, route};

use crate::{args::Arg, errors::raise, layouts::resolve_layout};

type Fields = Vec<(String, u64)>;

/// The spec, the widths, the epoch and expiry in Unix milliseconds, the tick, the numbers of nodes
/// and genes, and the most IDs a second.
#[pyfunction]
#[allow(clippy::type_complexity)]
pub(crate) fn describe_layout(
    py: Python<'_>,
    layout: Option<&Bound<'_, PyAny>>,
) -> PyResult<(String, Fields, u64, u64, f64, u64, Option<u64>, u64)> {
    let layout = resolve_layout(py, layout)?;
    Ok((
        layout.to_string(),
        layout.fields().map(|(name, width)| (name.to_owned(), width.into())).collect(),
        layout.epoch_unix_ms(),
        layout.expiry_unix_ms(),
        layout.tick().as_secs_f64(),
        layout.node_count(),
        layout.gene_count(),
        layout.max_ids_per_second(),
    ))
}

#[pyfunction]
pub(crate) fn id_range(
    py: Python<'_>,
    start_ms: u64,
    end_ms: u64,
    layout: Option<&Bound<'_, PyAny>>,
) -> PyResult<(u64, u64)> {
    let range = resolve_layout(py, layout)?.id_range(start_ms..end_ms).map_err(raise)?;
    Ok((range.start().get(), range.end().get()))
}

/// An integer or its decimal digits as an `int`.
#[pyfunction]
pub(crate) fn to_id(id: &Bound<'_, PyAny>) -> PyResult<u64> {
    Arg::input(&"an ID", id).parse_id(u64::MAX)
}

/// Writes an ID in "decimal", "hex", "base32" or "base62".
#[pyfunction]
pub(crate) fn to_text<'py>(
    id: &Bound<'py, PyAny>,
    encoding: &Bound<'_, PyAny>,
) -> PyResult<Bound<'py, PyString>> {
    Ok(PyString::new(id.py(), &Arg::input(&"id", id).id()?.encode(named(encoding)?)))
}

/// Reads what `to_text` wrote.
#[pyfunction]
pub(crate) fn from_text(text: &Bound<'_, PyAny>, encoding: &Bound<'_, PyAny>) -> PyResult<u64> {
    Id::parse(Arg::input(&"text", text).text()?, named(encoding)?).map(Id::get).map_err(raise)
}

/// The key for a name, a UUID's text or other bytes, as the command line's `--hash` makes it.
#[pyfunction]
pub(crate) fn hash_key(name: &Bound<'_, PyAny>) -> PyResult<u64> {
    let arg = Arg::input(&"name", name);
    match name.cast::<PyBytes>() {
        Ok(bytes) => Ok(route::key(bytes.as_bytes())),
        Err(_) if name.is_instance_of::<PyString>() => Ok(route::key(arg.text()?.as_bytes())),
        Err(_) => Err(arg.must_be("a str or bytes")),
    }
}

fn named(encoding: &Bound<'_, PyAny>) -> PyResult<Encoding> {
    Arg::setting(&"encoding", encoding).text()?.parse().map_err(raise)
}
