//! The generator behind `next`, `serve` and `run`, and the flags that set it up.

use std::{
    ops::RangeInclusive,
    sync::Mutex,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use tickflake::{
    __private::{Config, build_unless},
    Generator, GeneratorBuilder, Id, Layout, Regression,
};

use crate::{
    args::{self, LayoutArg},
    console,
    failure::Failure,
    store::StoreArgs,
};

// The layout, the store and the nodes to claim from. `backfill` takes these too.
#[derive(clap::Args)]
pub(crate) struct LeaseArgs {
    #[command(flatten)]
    pub(crate) layout: LayoutArg,

    /// Lease this node rather than any free one. With --node-span, it is the first of the nodes
    #[arg(long, value_name = "N", conflicts_with = "nodes", help_heading = "Lease")]
    pub(crate) node: Option<u64>,
    /// Lease only from among these nodes, such as 960-1023 or 0-31,960-1023
    #[arg(long, value_name = "A-B", value_parser = args::nodes, help_heading = "Lease")]
    #[arg(value_delimiter = ',')]
    pub(crate) nodes: Vec<RangeInclusive<u64>>,
    #[command(flatten, next_help_heading = "Lease")]
    store: StoreArgs,
    /// Fail if the pool does not exist, rather than create it. This catches a wrong URL or path
    #[arg(long, help_heading = "Lease")]
    must_exist: bool,
    /// How long to wait for a node [default: a little over the ttl]
    #[arg(long, value_name = "TIME", value_parser = args::duration, help_heading = "Lease")]
    pub(crate) claim_timeout: Option<Duration>,
}

impl LeaseArgs {
    /// The settings that the flags give, without those from the environment.
    pub(crate) fn to_config(&self) -> Config {
        Config { must_exist: self.must_exist, ..self.store.flags(Some(self.layout.layout)) }
    }
}

#[derive(clap::Args)]
pub(crate) struct IssuerArgs {
    #[command(flatten)]
    lease: LeaseArgs,
    /// Lease exactly this many nodes, up to 256. N nodes can issue N times as many IDs per second
    /// [default: 1, and up to 32 while the sequence keeps running out, unless --node is given]
    #[arg(long, value_name = "N", help_heading = "Lease")]
    pub(crate) node_span: Option<u64>,

    /// What to do when the clock moves backward
    #[arg(long, value_name = "POLICY", default_value = "wait", help_heading = "Clock")]
    on_regression: Policy,
    /// If the clock moves backward by at most this much, wait for it to catch up; otherwise fail
    /// [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = args::duration, help_heading = "Clock")]
    max_wait: Option<Duration>,
    /// How far the time in IDs may run ahead of the clock, so that a burst need not wait for the
    /// next tick [default: 0s]
    #[arg(long, value_name = "TIME", value_parser = args::duration, help_heading = "Clock")]
    max_lead: Option<Duration>,
    /// Issue only IDs above this one, such as the highest in a table. Write it in decimal
    #[arg(long, value_name = "ID", help_heading = "Clock")]
    above: Option<Id>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Policy {
    Refuse,
    Wait,
}

impl IssuerArgs {
    pub(crate) fn layout(&self) -> Layout {
        self.lease.layout.layout
    }

    pub(crate) fn max_lead(&self) -> Duration {
        self.max_lead.unwrap_or_default()
    }

    /// What the flags say of the store.
    pub(crate) fn flags(&self) -> Config {
        self.lease.to_config()
    }

    /// Blocks until the store has granted a node, or the claim timeout has passed. Once `stop` is
    /// set, it gives back whatever it has claimed, and fails.
    pub(crate) fn build(&self, config: &Config, stop: &AtomicBool) -> Result<Generator, Failure> {
        // Relaxed: the flag guards no data.
        Ok(build_unless(config.apply(self.builder()?)?, || stop.load(Relaxed))?)
    }

    /// Whether a flag says what to do when the clock goes back.
    #[cfg(unix)]
    pub(crate) fn has_regression_policy(&self) -> bool {
        matches!(self.on_regression, Policy::Refuse) || self.max_wait.is_some()
    }

    pub(crate) fn builder(&self) -> Result<GeneratorBuilder, Failure> {
        let regression = match (self.on_regression, self.max_wait) {
            (Policy::Wait, max) => max.map_or_else(Regression::default, Regression::Wait),
            (Policy::Refuse, None) => Regression::Refuse,
            (Policy::Refuse, Some(_)) => {
                return Err(Failure::Usage("--max-wait needs --on-regression wait".to_owned()));
            }
        };
        let mut builder = Generator::builder().on_regression(regression).max_lead(self.max_lead());
        // An explicit `node_span`, even of 1, turns automatic node scaling off.
        if let Some(node_count) = self.node_span {
            builder = builder.node_span(node_count);
        }
        if let Some(node) = self.lease.node {
            builder = builder.node(node);
        }
        if !self.lease.nodes.is_empty() {
            builder = builder.node_ranges(self.lease.nodes.clone());
        }
        if let Some(id) = self.above {
            builder = builder.above(id);
        }
        if let Some(timeout) = self.lease.claim_timeout {
            builder = builder.claim_timeout(timeout);
        }
        Ok(builder)
    }
}

#[cfg(any(unix, feature = "serve"))]
pub(crate) fn note_last_claim() {
    console::note("releasing any nodes that were claimed; signal again to stop now");
}

/// Gives the nodes back. A failure is only a warning: the IDs are still unique, and the lease runs
/// out by itself.
pub(crate) fn close(generator: &Generator) {
    // Only the first call waits for the store, so a second thread could end the process too soon.
    static CLOSING: Mutex<()> = Mutex::new(());
    let _alone = CLOSING.lock();
    if let Err(error) = generator.close() {
        console::warning(format_args!("cannot release the lease: {error}"));
    }
}
