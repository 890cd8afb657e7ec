//! Choosing the layout for `decode`, `id_range` and `describe_layout`.

use std::{
    cell::RefCell,
    env,
    ffi::{OsStr, OsString},
    sync::{Mutex, MutexGuard, PoisonError},
};

use pyo3::prelude::*;
use tickflake::{
    __private::{LAYOUT_VARIABLE, layout_or_variable},
    Error, ErrorKind, Layout,
};

use crate::{
    args::Arg,
    errors::{fail, raise},
};

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { configured: None, open_counts: Vec::new() });

struct Registry {
    /// The layout of `configure()` or of Django's settings.
    configured: Option<Layout>,
    /// For each layout that a generator was created with, the number of those that are still open.
    open_counts: Vec<(Layout, usize)>,
}

impl Registry {
    /// The open generators' layouts or, if none is open, the closed generators'.
    fn iter_candidates(&self) -> impl Iterator<Item = &Layout> {
        let minimum_count = usize::from(self.open_counts.iter().any(|(_, count)| *count > 0));
        let entries = self.open_counts.iter().filter(move |(_, count)| *count >= minimum_count);
        entries.map(|(layout, _)| layout)
    }
}

/// Only an attached thread takes the lock. A fork waits for such threads, so a child process never
/// inherits it locked.
fn lock_registry(_: Python<'_>) -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn register_generator(py: Python<'_>, layout: Layout) {
    let open_counts = &mut lock_registry(py).open_counts;
    match open_counts.iter_mut().find(|(known, _)| *known == layout) {
        Some((_, count)) => *count += 1,
        None => open_counts.push((layout, 1)),
    }
}

pub(crate) fn unregister_generator(py: Python<'_>, layout: Layout) {
    let open_counts = &mut lock_registry(py).open_counts;
    if let Some((_, count)) = open_counts.iter_mut().find(|(known, _)| *known == layout) {
        *count -= 1;
    }
}

/// Makes `layout` the default, whatever generators exist.
#[pyfunction]
pub(crate) fn set_configured_layout(layout: &Bound<'_, PyAny>) -> PyResult<()> {
    let configured = resolve_layout(layout.py(), Some(layout))?;
    lock_registry(layout.py()).configured = Some(configured);
    Ok(())
}

/// The `layout` argument, or else the configured layout, the generators' layout,
/// `TICKFLAKE_LAYOUT` or `twitter`, in that order.
#[inline]
pub(crate) fn resolve_layout(
    py: Python<'_>,
    layout: Option<&Bound<'_, PyAny>>,
) -> PyResult<Layout> {
    if let Some(layout) = layout {
        let spec = Arg::setting(&"layout", layout).text()?;
        return parse_cached(spec.as_ref(), || spec.parse());
    }
    let registry = lock_registry(py);
    if let Some(configured) = registry.configured {
        return Ok(configured);
    }
    let mut candidates = registry.iter_candidates();
    match (candidates.next(), candidates.next()) {
        (Some(only), None) => Ok(*only),
        (Some(first), Some(second)) => Err(fail(
            ErrorKind::InvalidConfig,
            format_args!(
                "layout is required, because this process has generators with different layouts, \
                 {first} and {second}; pass layout=ids.layout, or call ids.decode(id)"
            ),
        )),
        (None, _) => read_layout_variable(),
    }
}

fn read_layout_variable() -> PyResult<Layout> {
    match env::var_os(LAYOUT_VARIABLE) {
        Some(spec) => parse_cached(&spec, || layout_or_variable(None, |_| Some(spec.clone()))),
        None => Ok(Layout::default()),
    }
}

/// Remembers the thread's last spec, because parsing one costs several times as much as decoding.
fn parse_cached(spec: &OsStr, parse: impl FnOnce() -> Result<Layout, Error>) -> PyResult<Layout> {
    thread_local! {
        static LAST_PARSED: RefCell<Option<(OsString, Layout)>> = const { RefCell::new(None) };
    }
    LAST_PARSED.with_borrow_mut(|last_parsed| match last_parsed {
        Some((last_spec, layout)) if last_spec == spec => Ok(*layout),
        _ => Ok(last_parsed.insert((spec.to_owned(), parse().map_err(raise)?)).1),
    })
}
