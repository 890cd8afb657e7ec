//! Naming a store, and administering its pools.

use std::path::{self, PathBuf};

use pyo3::{
    prelude::*,
    types::{PyDict, PyString},
};
use tickflake::{
    __private::{self, Config, Place},
    AnyStore, Error,
    ErrorKind::InvalidConfig,
    Store as _,
};

use crate::{
    args::{self, Arg},
    errors::{fail, raise},
    wait,
};

/// The settings that [`config`] reads, apart from the layout.
pub(crate) const OF_A_POOL: [&str; 5] = ["pool", "ttl", "must_exist", "separate", "detect_loss"];

/// The pool that the arguments and the environment name. An option that is `None` must have been
/// left out.
pub(crate) fn config(
    store: Option<&Bound<'_, PyAny>>,
    options: &Bound<'_, PyDict>,
) -> PyResult<Config> {
    let place = |store: &Bound<'_, PyAny>| match store.is_instance_of::<PyString>() {
        true => Ok(Place::Url(Arg::setting(&"store", store).text()?.to_owned())),
        // SQLAlchemy's `URL`, whose `str` hides the password.
        false if store.hasattr("render_as_string")? => {
            Ok(Place::Url(store.call_method1("render_as_string", (false,))?.extract()?))
        }
        false => directory(Arg::setting(&"store", store)),
    };
    let mut config = Config {
        place: store.map(place).transpose()?,
        layout: args::given_layout(options.get_item("layout")?.as_ref())?,
        ..Config::default()
    };
    for (name, value) in options {
        let arg = Arg::setting(&name, &value);
        match name.to_string().as_str() {
            "pool" => config.pool = Some(arg.text()?.to_owned()),
            "ttl" => config.ttl = Some(arg.duration()?),
            "must_exist" => config.must_exist = arg.flag()?,
            "separate" => config.separate = arg.flag()?,
            "detect_loss" => config.detect_loss = Some(arg.flag()?),
            _ => {}
        }
    }
    config.or_env().map_err(raise)
}

/// The path is made absolute now, since a worker may change its directory before it claims.
fn directory(store: Arg<'_, '_>) -> PyResult<Place> {
    let dir: PathBuf = store.value.extract().map_err(|_| store.must_be("a URL or a Path"))?;
    let dir = path::absolute(dir);
    dir.map(Place::Directory)
        .map_err(|error| fail(InvalidConfig, format!("store is not a usable path: {error}")))
}

/// A URL as it may be shown.
#[pyfunction]
pub(crate) fn without_password(url: &str) -> String {
    __private::without_password(url).into_owned()
}

/// Administers the pools of a store, as `tickflake pool` does.
#[pyclass(frozen, module = "tickflake")]
// It holds no connection between calls.
pub(crate) struct Store(Config);

#[pymethods]
impl Store {
    #[new]
    #[pyo3(signature = (store=None, *, pool=None, ttl=None, separate=None, detect_loss=None))]
    fn new(
        py: Python<'_>,
        store: Option<&Bound<'_, PyAny>>,
        pool: Option<&Bound<'_, PyAny>>,
        ttl: Option<&Bound<'_, PyAny>>,
        separate: Option<&Bound<'_, PyAny>>,
        detect_loss: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Store> {
        let options = PyDict::new(py);
        let given =
            [("pool", pool), ("ttl", ttl), ("separate", separate), ("detect_loss", detect_loss)];
        for (name, value) in given.into_iter().filter(|(_, value)| value.is_some()) {
            options.set_item(name, value)?;
        }
        let config = config(store, &options)?;
        config.store().map_err(raise)?;
        Ok(Store(config))
    }

    /// Creates the pool unless it exists, and returns whether it did. It is safe at any time: on a
    /// server, a new pool opens a second more than its ttl later.
    #[pyo3(signature = (layout=None))]
    fn create(&self, py: Python<'_>, layout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        let layout = args::layout(layout)?;
        self.call(py, move |store| store.create(layout))
    }

    /// Like `create`, but a new pool opens at once. Call it only if no generator is using the pool.
    #[pyo3(signature = (layout=None))]
    fn create_assuming_unused(
        &self,
        py: Python<'_>,
        layout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        let layout = args::layout(layout)?;
        self.call(py, move |store| store.create_assuming_unused(layout))
    }

    /// The pool's settings and leases, or None if the pool does not exist.
    fn status<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(status) = self.call(py, |store| store.status())? else { return Ok(None) };
        let (records, seconds) = ("tickflake._records", |ms| ms as f64 / 1000.0);
        let holders = status.holders().iter().map(|holder| {
            let (left, skew) = (holder.time_left().as_secs_f64(), seconds(holder.clock_skew_ms()));
            py.import(records)?
                .call_method1("Holder", (holder.node(), holder.host(), holder.pid(), left, skew))
        });
        let fields = (
            status.layout().to_string(),
            status.ttl().as_secs_f64(),
            status.wait().as_secs_f64(),
            seconds(status.clock_skew_ms()),
            holders.collect::<PyResult<Vec<_>>>()?,
            status.reserved_nodes(),
        );
        py.import(records)?.call_method1("PoolStatus", fields).map(Some)
    }

    /// The names of all the store's pools, in order.
    fn list(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.call(py, |store| store.list())
    }

    /// Deletes the pool, and returns whether it existed. It refuses while a node may be held.
    fn delete(&self, py: Python<'_>) -> PyResult<bool> {
        self.call(py, |store| store.delete())
    }
}

impl Store {
    fn call<T: Send + 'static>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&AnyStore) -> Result<T, Error> + Send + 'static,
    ) -> PyResult<T> {
        let config = self.0.clone();
        wait::run(py, false, move |_| call(&config.store()?))
    }
}
