//! The native half of the Python package. `python/tickflake/_native.pyi` has its types.
//!
//! | file | job |
//! |---|---|
//! | `generator`, `settings`, `next_id` | the `Generator` class, its arguments, and the module's `next_id` |
//! | `member` | a generator's claim in one process, and its end when that process exits |
//! | `issue`, `wait` | taking IDs, and waiting without the GIL |
//! | `parts`, `ids`, `layouts` | decoding, text forms, and the default layout for both |
//! | `store`, `codec`, `json`, `pydantic` | pools' administration, public IDs, and IDs in JSON |
//! | `args`, `errors`, `logging` | what crosses between the two languages |

mod args;
mod codec;
mod errors;
mod generator;
mod ids;
mod issue;
mod json;
mod layouts;
mod logging;
mod member;
mod next_id;
mod parts;
mod pydantic;
mod settings;
mod store;
mod wait;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        codec::Codec,
        generator::Generator,
        ids::{describe_layout, from_text, hash_key, id_range, to_id, to_text},
        json::quote_ids,
        layouts::set_configured_layout,
        logging::stop_logging,
        member::{release_all, release_at_c_exit},
        parts::{Parts, decode},
        pydantic::{serialize_id, validate_id, validate_json_id},
        store::{Store, without_password},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::install();
        crate::member::release_at_exit();
        crate::next_id::add_to_module(module)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
