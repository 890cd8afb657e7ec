//! The `Generator` class.

use std::{
    iter,
    sync::{Arc, OnceLock},
};

use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{PyDict, PyList, PyTuple},
};
use tickflake::{
    __private::{Config, Place, without_password},
    ErrorKind, Id,
};

use crate::{
    args::{self, Arg},
    errors::{self, fail, raise},
    issue, layouts,
    member::{self, Member},
    parts::Parts,
    settings::Settings,
    wait,
};

/// Issues IDs that never repeat, in whichever process it is called.
///
/// Creating one does no I/O. Its first call in each process leases a node, which is released by
/// `close()`, or when the generator is dropped or the process exits. So create one, and keep it.
#[pyclass(frozen, weakref, module = "tickflake")]
pub(crate) struct Generator {
    first: Arc<Member>,
    settings: Settings,
    /// As they were given, for a pickle.
    options: Py<PyDict>,
    /// For children that are forked after `close`.
    is_closed: OnceLock<()>,
}

#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (store=None, **options))]
    fn new(
        py: Python<'_>,
        store: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Generator> {
        let given = PyDict::new(py);
        for (name, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            given.set_item(name, value)?;
        }
        Ok(Generator::unclaimed(py, Settings::new(store, &given)?, given.unbind()))
    }

    /// A new ID. With a gene layout, it takes the key whose low bits the ID is to carry.
    #[pyo3(signature = (key=None))]
    fn next_id(&self, py: Python<'_>, key: Option<&Bound<'_, PyAny>>) -> PyResult<u64> {
        let key = args::key(key)?;
        match self.first.latest().map(|ids| issue::try_one(ids, key)) {
            Some(Ok(id)) => Ok(id.get()),
            _ => issue::one(py, self.claimed_for(py, key.is_some())?, key).map(Id::get),
        }
    }

    /// A list of `n` increasing IDs, up to ten million.
    #[pyo3(signature = (n, key=None))]
    fn next_ids<'py>(
        &self,
        n: &Bound<'py, PyAny>,
        key: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, key) = (n.py(), args::key(key)?);
        let count = Arg::input(&"n", n).whole(issue::MAX_LIST)? as usize;
        let mut ids = issue::try_small_batch(self.first.latest(), iter::repeat_n(key, count));
        if ids.is_empty() {
            ids = issue::many(py, self.claimed_for(py, key.is_some())?, count, key)?;
        } else if ids.len() < count {
            ids.extend(issue::many(py, self.claimed(py)?, count - ids.len(), key)?);
        }
        PyList::new(py, ids.into_iter().map(Id::get))
    }

    /// One ID for each key, in their order. It is much faster than a loop of `next_id`.
    fn ids_for<'py>(&self, keys: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let (py, keys) = (keys.py(), issue::read_keys(keys)?);
        let mut ids = issue::try_small_batch(self.first.latest(), keys.iter().copied().map(Some));
        if ids.is_empty() {
            ids = issue::for_keys(py, self.claimed_for(py, true)?, keys)?;
        } else if ids.len() < keys.len() {
            ids.extend(issue::for_keys(py, self.claimed(py)?, keys[ids.len()..].to_vec())?);
        }
        PyList::new(py, ids.into_iter().map(Id::get))
    }

    /// Fills a buffer of 64-bit integers, such as a NumPy array, with increasing IDs. After an error,
    /// use none of it.
    #[pyo3(signature = (buffer, key=None))]
    fn fill(&self, buffer: &Bound<'_, PyAny>, key: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let (view, key) = (issue::writable(buffer)?, args::key(key)?);
        issue::into_view(&view, self.claimed_for(buffer.py(), key.is_some())?, key)
    }

    /// A key for a row that belongs to no other, such as a user. Such rows spread over the genes.
    fn root_key(&self, py: Python<'_>) -> PyResult<u64> {
        Ok(self.claimed(py)?.root_key())
    }

    /// Splits an ID into its fields, in this generator's layout. It leases no node.
    fn decode(&self, id: &Bound<'_, PyAny>) -> PyResult<Parts> {
        Parts::new(id, self.settings.layout)
    }

    /// The layout's spec.
    #[getter]
    fn layout(&self) -> String {
        self.settings.layout.to_string()
    }

    /// The generator's status. Like any first call, it leases a node if this process has none.
    fn status<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let class = py.import("tickflake._records")?.getattr("Status")?;
        let status = match self.claimed(py) {
            Ok(ids) => ids.status(),
            Err(error) if error.is_instance_of::<errors::Error>(py) => {
                let error = self.is_closed.get().is_none().then_some(error);
                return class.call1((false, PyList::empty(py), None::<f64>, error));
            }
            Err(interrupt) => return Err(interrupt),
        };
        let fields = (
            status.is_ready(),
            status.nodes(),
            status.lease_left().map(|left| left.as_secs_f64()),
            status.last_store_error().cloned().map(raise),
            status.store_errors(),
            status.leases_lost(),
            status.regressions(),
        );
        class.call1(fields)
    }

    /// Stops the generator and releases this process's nodes, within 5 seconds.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.mark_closed(py);
        let member = Arc::clone(self.first.here(py));
        wait::run(py, false, move |_| member.close())
    }

    fn __enter__(this: Bound<'_, Generator>) -> Bound<'_, Generator> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(_exception.py())
    }

    /// An open generator with the same settings, which leases nodes of its own.
    fn __copy__(&self, py: Python<'_>) -> Generator {
        Generator::unclaimed(py, self.settings.clone(), self.options.clone_ref(py))
    }

    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> Generator {
        self.__copy__(memo.py())
    }

    /// A pickle may end up in a cache or a queue, so it never holds a password.
    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((Bound<'py, PyAny>,), Bound<'py, PyDict>)> {
        if let Some(Config { place: Some(Place::Url(url)), .. }) = &self.settings.pool
            && without_password(url) != *url
        {
            let message = "this generator cannot be pickled, because its store URL contains a \
                password; create a Generator in the other process, or call tickflake.next_id() \
                there";
            return Err(fail(ErrorKind::InvalidConfig, message));
        }
        self._arguments(py)
    }

    /// They include the pool, layout and ttl, since another process may have another environment.
    fn _arguments<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((Bound<'py, PyAny>,), Bound<'py, PyDict>)> {
        let pool = self.settings.pool.as_ref();
        let pool = pool.ok_or_else(|| raise(self.settings.stays_in_its_process()))?;
        let options = self.options.bind(py).copy()?;
        options.set_item("pool", pool.pool())?;
        options.set_item("layout", self.layout())?;
        options.set_item("ttl", pool.ttl.map(|ttl| ttl.as_secs_f64()))?;
        let store = match &pool.place {
            Some(Place::Directory(dir)) => dir.into_bound_py_any(py)?,
            Some(Place::Url(url)) => url.into_bound_py_any(py)?,
            None => py.None().into_bound(py),
        };
        Ok(((store,), options))
    }
}

impl Generator {
    fn unclaimed(py: Python<'_>, settings: Settings, options: Py<PyDict>) -> Generator {
        layouts::register_generator(py, settings.layout);
        Generator { first: Member::new(py), settings, options, is_closed: OnceLock::new() }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.get().is_some()
    }

    fn mark_closed(&self, py: Python<'_>) {
        if self.is_closed.set(()).is_ok() {
            layouts::unregister_generator(py, self.settings.layout);
        }
    }

    fn claimed(&self, py: Python<'_>) -> PyResult<&tickflake::Generator> {
        match self.is_closed.get() {
            None => self.first.here(py).claimed(py, &self.settings),
            Some(()) => Err(member::closed()),
        }
    }

    #[inline(never)]
    pub(crate) fn claimed_for(
        &self,
        py: Python<'_>,
        has_key: bool,
    ) -> PyResult<&tickflake::Generator> {
        issue::check_key(self.settings.layout, has_key)?;
        self.claimed(py)
    }
}

impl Drop for Generator {
    /// Dropping the library's generator would do, but would hold the GIL while the store answers.
    fn drop(&mut self) {
        Python::try_attach(|py| {
            self.mark_closed(py);
            self.first.latest().map(|ids| py.detach(|| ids.close()))
        });
    }
}
