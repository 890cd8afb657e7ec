//! A generator's arguments, kept so that each process can build from them.

use std::{ops::Range, process};

use pyo3::{
    prelude::*,
    types::{PyDict, PyRange},
};
use tickflake::{
    __private::{Config, build_unless},
    Error,
    ErrorKind::*,
    GeneratorBuilder, Layout,
};

use crate::{
    args::Arg,
    errors::{fail_by_type, raise},
    store::{self, OF_A_POOL},
};

const NAMES: &str = "pool, layout, ttl, must_exist, separate, detect_loss, node, nodes, \
    node_span, above, claim_timeout, on_regression and max_lead";

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    /// `None` if the node is fixed.
    pub(crate) pool: Option<Config>,
    builder: GeneratorBuilder,
    /// The process that gave the settings, which is the only one that may use a fixed node.
    pid: u32,
}

impl Settings {
    /// An option that is `None` must have been left out.
    pub(crate) fn new(
        store: Option<&Bound<'_, PyAny>>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Settings> {
        let config = store::config(store, options)?;
        let (layout, mut is_leased) =
            (config.layout(), config.place.is_some() || !options.contains("node")?);
        let mut builder = tickflake::Generator::builder().layout(layout);
        for (name, value) in options {
            let (arg, name) = (Arg::setting(&name, &value), name.to_string());
            match name.as_str() {
                "layout" => {}
                name if OF_A_POOL.contains(&name) => is_leased = true,
                "node" => builder = builder.node(arg.whole(u64::MAX)?),
                "nodes" => builder = builder.node_ranges(ranges(&arg)?),
                "node_span" => builder = builder.node_span(arg.whole(u64::MAX)?),
                "above" => builder = builder.above(arg.id()?),
                "claim_timeout" => builder = builder.claim_timeout(arg.duration()?),
                "max_lead" => builder = builder.max_lead(arg.duration()?),
                "on_regression" => {
                    builder = builder.on_regression(arg.text()?.parse().map_err(raise)?);
                }
                _ => {
                    let message = format!("{name:?} is not an option; the options are {NAMES}");
                    return Err(fail_by_type(InvalidConfig, message));
                }
            }
        }
        let pool = is_leased.then(|| config.store().map(|_| config)).transpose().map_err(raise)?;
        Ok(Settings { layout, pool, builder, pid: process::id() })
    }

    /// It blocks until the nodes are claimed, or it `is_stopped`.
    pub(crate) fn build(
        &self,
        is_stopped: impl Fn() -> bool,
    ) -> Result<tickflake::Generator, Error> {
        match &self.pool {
            Some(pool) => build_unless(pool.apply(self.builder.clone())?, is_stopped),
            None if self.pid == process::id() => self.builder.clone().build(),
            None => Err(self.stays_in_its_process()),
        }
    }

    pub(crate) fn stays_in_its_process(&self) -> Error {
        let message = format_args!(
            "a generator with a fixed node works only in the process that created it (PID {}), \
             because another process would issue duplicate IDs; pass a store instead of node, so \
             that each process leases its own node",
            self.pid
        );
        Error::new(Forked, message)
    }
}

fn ranges(nodes: &Arg<'_, '_>) -> PyResult<Vec<Range<u64>>> {
    let refuse = || nodes.must_be("a range with a step of 1, or a list of those");
    let ranges = match nodes.value.is_instance_of::<PyRange>() {
        true => vec![nodes.value.clone()],
        false => nodes.value.extract().map_err(|_| refuse())?,
    };
    let bounds = |range: Bound<'_, PyAny>| {
        if !range.is_instance_of::<PyRange>() || range.getattr("step")?.ne(1)? {
            return Err(refuse());
        }
        let bound = |end| Arg::setting(&"each end of nodes", &range.getattr(end)?).whole(u64::MAX);
        Ok(bound("start")?..bound("stop")?)
    };
    ranges.into_iter().map(bounds).collect()
}
