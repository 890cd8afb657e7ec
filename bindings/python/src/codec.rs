//! Public IDs.

use std::env;

use pyo3::{prelude::*, types::PyString};
use tickflake::{ErrorKind::InvalidConfig, Id, public_id};

use crate::{
    args::Arg,
    errors::{fail, raise},
};

/// Turns IDs into public IDs, such as `ord_1j2Jbk67NIJzGQazQjlsHX`, and back.
///
/// `keys` is as in `TICKFLAKE_KEYS`, which is the default: 32 hex digits for each, with commas between.
#[pyclass(frozen, module = "tickflake")]
pub(crate) struct Codec {
    codec: public_id::Codec,
    #[pyo3(get)]
    prefix: String,
}

#[pymethods]
impl Codec {
    #[new]
    #[pyo3(signature = (prefix, keys=None))]
    fn new(prefix: &Bound<'_, PyAny>, keys: Option<&Bound<'_, PyAny>>) -> PyResult<Codec> {
        let missing = "public IDs need a key: set TICKFLAKE_KEYS, or pass keys; `openssl rand -hex 16` makes one";
        let keys = match keys.map(|keys| (keys, keys.extract::<Vec<String>>())) {
            Some((_, Ok(list))) => list.join(","),
            Some((keys, _)) => Arg::setting(&"keys", keys).text()?.to_owned(),
            None => match env::var_os("TICKFLAKE_KEYS").filter(|text| !text.is_empty()) {
                Some(text) => text.to_string_lossy().into_owned(),
                None => return Err(fail(InvalidConfig, missing)),
            },
        };
        let keys = keys.parse().map_err(raise)?;
        let prefix = Arg::setting(&"prefix", prefix).text()?;
        let codec = public_id::Codec::new(prefix, &keys).map_err(raise)?;
        Ok(Codec { codec, prefix: prefix.to_owned() })
    }

    /// The public form of an ID under the first key. It is the same every time.
    fn conceal<'py>(&self, id: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
        Ok(PyString::new(id.py(), &self.codec.conceal(Arg::input(&"id", id).id()?)))
    }

    /// The ID that a public ID stands for, under any of the keys.
    fn reveal(&self, text: &Bound<'_, PyAny>) -> PyResult<u64> {
        self.codec.reveal(Arg::input(&"a public ID", text).text()?).map(Id::get).map_err(raise)
    }
}
