//! Taking IDs from a generator that has claimed its nodes.

use std::time::Duration;

use pyo3::{
    prelude::*,
    types::{PyByteArray, PyBytes, PyList, PyMemoryView, PySlice, PyString},
};
use tickflake::{Error, ErrorKind::*, Generator, Id, Layout};

use crate::{
    args::Arg,
    errors::{fail, fail_by_type},
    wait,
};

/// The most IDs in one list, which then takes 400 MB.
pub(crate) const MAX_LIST: u64 = 10_000_000;

/// A wait that is too short for Ctrl-C to matter.
const BRIEF: Duration = Duration::from_millis(10);

/// How many IDs to copy into a buffer at a time. They fit the CPU's second cache.
const IDS_PER_COPY: usize = 1 << 16;

/// Up to this size, single calls cost less than releasing the GIL for a batch call.
const MAX_SMALL_BATCH: usize = 32;

#[inline(always)]
pub(crate) fn try_one(ids: &Generator, key: Option<u64>) -> Result<Id, Error> {
    match key {
        None => ids.try_next_id(),
        Some(key) => ids.try_next_id_for(key),
    }
}

/// The IDs for as many leading `keys` as need no wait. It issues none for a large batch.
pub(crate) fn try_small_batch(
    ids: Option<&Generator>,
    keys: impl ExactSizeIterator<Item = Option<u64>>,
) -> Vec<Id> {
    match ids.filter(|_| keys.len() <= MAX_SMALL_BATCH) {
        Some(ids) => keys.map_while(|key| try_one(ids, key).ok()).collect(),
        None => Vec::new(),
    }
}

pub(crate) fn one(py: Python<'_>, ids: &Generator, key: Option<u64>) -> PyResult<Id> {
    let is_brief = match try_one(ids, key) {
        Ok(id) => return Ok(id),
        Err(error) => error.kind() == SequenceExhausted && ids.layout().tick() <= BRIEF,
    };
    let ids = ids.clone();
    wait::run(py, is_brief, move |_| key.map_or_else(|| ids.next_id(), |key| ids.next_id_for(key)))
}

pub(crate) fn many(
    py: Python<'_>,
    ids: &Generator,
    count: usize,
    key: Option<u64>,
) -> PyResult<Vec<Id>> {
    let ids = ids.clone();
    wait::run(py, is_brief(&ids, count), move |caller| {
        let mut all = vec![Id::default(); count];
        let pieces = all.chunks_mut(brief_count(ids.layout()));
        pieces.take_while(|_| !caller.has_left()).try_for_each(|piece| match key {
            None => ids.fill(piece),
            Some(key) => ids.fill_for(key, piece),
        })?;
        Ok(all)
    })
}

pub(crate) fn for_keys(py: Python<'_>, ids: &Generator, keys: Vec<u64>) -> PyResult<Vec<Id>> {
    let ids = ids.clone();
    wait::run(py, is_brief(&ids, keys.len()), move |caller| {
        let mut all = vec![Id::default(); keys.len()];
        // Long enough to spread over the genes. If all its keys have one gene, it takes a second.
        let piece = brief_count(ids.layout()).saturating_mul(100);
        let pieces = keys.chunks(piece).zip(all.chunks_mut(piece));
        pieces
            .take_while(|_| !caller.has_left())
            .try_for_each(|(keys, piece)| ids.fill_for_keys(keys, piece))?;
        Ok(all)
    })
}

/// Fills `view`, which [`writable`] has made.
pub(crate) fn into_view(
    view: &Bound<'_, PyAny>,
    ids: &Generator,
    key: Option<u64>,
) -> PyResult<()> {
    let (py, count) = (view.py(), view.len()? / size_of::<Id>());
    for start in (0..count).step_by(IDS_PER_COPY) {
        py.check_signals()?;
        let piece = many(py, ids, IDS_PER_COPY.min(count - start), key)?;
        let bytes = PyBytes::new_with(py, size_of_val(&*piece), |bytes| {
            let (places, _) = bytes.as_chunks_mut();
            places.iter_mut().zip(&piece).for_each(|(place, id)| *place = id.get().to_ne_bytes());
            Ok(())
        })?;
        let [from, to] = [start, start + piece.len()].map(|at| (at * size_of::<Id>()) as isize);
        view.set_item(PySlice::new(py, from, to, 1), bytes)?;
    }
    Ok(())
}

/// The bytes of a buffer of 64-bit integers.
pub(crate) fn writable<'py>(buffer: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let view = PyMemoryView::from(buffer).map_err(|_| {
        Arg::input(&"buffer", buffer).must_be("a buffer, such as a NumPy array or an array.array")
    })?;
    let format: String = view.getattr("format")?.extract()?;
    let own_order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let is_integer =
        matches!(format.trim_start_matches(['@', '=', own_order]), "q" | "Q" | "l" | "L");
    if !is_integer || view.getattr("itemsize")?.ne(size_of::<Id>())? {
        let message = format!(
            "buffer must hold 64-bit integers in this machine's byte order, as with dtype=int64 or \
             array(\"q\"), but its format is {format:?}"
        );
        return Err(fail_by_type(InvalidInput, message));
    }
    if view.getattr("readonly")?.is_truthy()? {
        return Err(fail(InvalidInput, "buffer is read-only; pass a writable copy"));
    }
    if !view.getattr("c_contiguous")?.is_truthy()? {
        return Err(fail(InvalidInput, "buffer is not C-contiguous; pass a contiguous copy"));
    }
    // An empty view cannot be cast.
    match view.getattr("nbytes")?.is_truthy()? {
        true => view.call_method1("cast", ("B",)),
        false => Ok(PyBytes::new(buffer.py(), b"").into_any()),
    }
}

pub(crate) fn read_keys(keys: &Bound<'_, PyAny>) -> PyResult<Vec<u64>> {
    let is_text = keys.is_instance_of::<PyString>()
        || keys.is_instance_of::<PyBytes>()
        || keys.is_instance_of::<PyByteArray>();
    let refuse = || Arg::input(&"keys", keys).must_be("an iterable of ints");
    let list = match keys.is_exact_instance_of::<PyList>() {
        _ if is_text => return Err(refuse()),
        true => keys.clone(),
        false => keys.py().import("tickflake._ids")?.call_method1("list_keys", (keys, MAX_LIST))?,
    };
    if list.is_none() {
        return Err(refuse());
    }
    if list.len()? as u64 > MAX_LIST {
        let message =
            format!("keys has more items than the limit of {MAX_LIST}; split it into batches");
        return Err(fail(InvalidInput, message));
    }
    let read = |(index, key)| Arg::input(&format_args!("keys[{index}]"), &key).id().map(Id::get);
    list.cast::<PyList>()?.iter().enumerate().map(read).collect()
}

/// The library makes this check too, but its message names Rust's calls.
pub(crate) fn check_key(layout: Layout, has_key: bool) -> PyResult<()> {
    let message = match (layout.gene_count(), has_key) {
        (Some(_), false) => format!(
            "the layout {layout} has a gene, so each ID needs a key; pass key=..., or \
             key=ids.root_key() for a row that has none"
        ),
        (None, true) => format!(
            "key was passed, but the layout {layout} has no gene; omit key, or use layout=\"gene\""
        ),
        _ => return Ok(()),
    };
    Err(fail(InvalidConfig, message))
}

fn is_brief(ids: &Generator, count: usize) -> bool {
    count <= brief_count(ids.layout()) && ids.layout().tick() <= BRIEF && ids.status().is_ready()
}

/// How many IDs one node can issue for one key in a brief time.
fn brief_count(layout: Layout) -> usize {
    let per_second = layout.max_ids_per_second() / layout.gene_count().unwrap_or(1);
    ((per_second as f64 * BRIEF.as_secs_f64()) as usize).max(1)
}
