//! `tickflake.next_id`, which uses the process's own generator.
//!
//! PyO3's wrapper costs more than issuing an ID, so the call without arguments is written against
//! the C API. Any other call, and one that must claim, wait or fail, goes on to a PyO3 function.

#![allow(unsafe_code)]

use std::{
    cell::{RefCell, RefMut},
    ffi::CStr,
};

use pyo3::{
    ffi::{self, Py_ssize_t, PyObject},
    prelude::*,
    sync::PyOnceLock,
    types::PyCFunction,
};
use tickflake::Id;

use crate::{args, errors, generator::Generator, issue};

const DOCSTRING: &CStr = c"next_id(key=None)\n--\n\n\
    A new ID from the process's own generator. With a gene layout, it takes a key.";

/// `issue_or_claim` as a Python function.
static FALLBACK: PyOnceLock<Py<PyCFunction>> = PyOnceLock::new();

thread_local! {
    /// The process's generator as this thread last saw it. If that has been replaced, or is the
    /// parent's, it refuses the call, which then looks again.
    static LAST_SEEN: RefCell<Option<tickflake::Generator>> = const { RefCell::new(None) };
}

pub(crate) fn add_to_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    FALLBACK.get_or_try_init(py, || wrap_pyfunction!(issue_or_claim, module).map(Bound::unbind))?;
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"next_id".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: next_id },
        ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
        ml_doc: DOCSTRING.as_ptr(),
    }));
    let module_name = module.name()?;
    // SAFETY: `definition` is never freed, and its flags match the signature of `next_id`. The
    // result is a new reference, or null with an exception set.
    let function = unsafe {
        let function = ffi::PyCFunction_NewEx(definition, module.as_ptr(), module_name.as_ptr());
        Bound::from_owned_ptr_or_err(py, function)?
    };
    module.add("next_id", function)
}

unsafe extern "C" fn next_id(
    _module: *mut PyObject,
    arguments: *const *mut PyObject,
    positional_count: Py_ssize_t,
    keyword_names: *mut PyObject,
) -> *mut PyObject {
    let has_arguments = positional_count > 0 || !keyword_names.is_null();
    // SAFETY: Python calls this on an attached thread, with arguments in the vectorcall convention.
    // `add_to_module` set `FALLBACK` before it created this function's object.
    unsafe {
        if !has_arguments && let Some(id) = try_issue(None) {
            return ffi::PyLong_FromUnsignedLongLong(id.get());
        }
        let fallback = FALLBACK.get(Python::assume_attached()).unwrap_unchecked().as_ptr();
        ffi::PyObject_Vectorcall(fallback, arguments, positional_count as usize, keyword_names)
    }
}

/// It cannot panic, even while the thread's local storage is being destroyed.
#[inline(always)]
fn try_issue(key: Option<u64>) -> Option<Id> {
    LAST_SEEN.try_with(|seen| issue::try_one(seen.try_borrow().ok()?.as_ref()?, key).ok()).ok()?
}

#[pyfunction]
#[pyo3(name = "next_id", signature = (key=None))]
fn issue_or_claim(py: Python<'_>, key: Option<&Bound<'_, PyAny>>) -> PyResult<u64> {
    let key = args::key(key)?;
    try_issue(key).map_or_else(|| issue_from_current_generator(py, key), Ok).map(Id::get)
}

#[inline(never)]
fn issue_from_current_generator(py: Python<'_>, key: Option<u64>) -> PyResult<Id> {
    let current = || py.import("tickflake._process")?.call_method0("get_generator");
    loop {
        let generator = current()?;
        let own = generator.cast::<Generator>()?.get();
        let id = own.claimed_for(py, key.is_some()).and_then(|ids| {
            // It is borrowed if this is a log handler's call, from within another.
            let remember = |mut seen: RefMut<'_, _>| *seen = Some(ids.clone());
            LAST_SEEN.with(|seen| seen.try_borrow_mut().map(remember).ok());
            issue::one(py, ids, key)
        });
        match id {
            // Another thread has called `tickflake.close()` or `configure()` meanwhile.
            Err(error)
                if error.is_instance_of::<errors::Error>(py)
                    && own.is_closed()
                    && !current()?.is(&generator) => {}
            id => return id,
        }
    }
}
