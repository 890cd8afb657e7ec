//! `tickflake run`

use std::{ffi::OsString, time::Duration};

use tickflake::{__private::ExternalLease, Error, Layout, SystemClock};

use crate::{
    failure::Failure,
    issuer::IssuerArgs,
    job::{self, Lease, Signals},
    store,
};

/// It applies to a directory too, whose usual ttl is so short that a slow disk could stop the
/// command.
const DEFAULT_TTL: Duration = Duration::from_secs(15);

/// Node fields whose variables would be the whole node's, or one that tickflake reads.
const RESERVED_FIELD_NAMES: [&str; 10] = [
    "node",
    "pool",
    "ttl",
    "layout",
    "store_url",
    "redis_url",
    "token",
    "extra_token",
    "metrics_token",
    "fencing_token",
];

/// Lease a node for a program that has a Snowflake generator of its own
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("node", |arg| arg.help("Lease this node rather than any free one")))]
#[command(mut_arg("ttl", |arg| arg.help(TTL_HELP)))]
#[command(mut_arg("max_lead", |arg| arg.help(MAX_LEAD_HELP)))]
#[command(mut_arg("above", |arg| arg.help(ABOVE_HELP)))]
#[command(mut_arg("node_span", |arg| arg.hide(true)))]
#[command(mut_arg("on_regression", |arg| arg.hide(true)))]
#[command(mut_arg("max_wait", |arg| arg.hide(true)))]
pub(crate) struct Args {
    /// The program and its arguments. It is run directly, not through a shell
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    issuer: IssuerArgs,
}

const TTL_HELP: &str =
    "How long the lease lasts unless it is renewed [default: TICKFLAKE_TTL, or else 15s]";

const MAX_LEAD_HELP: &str =
    "How far the command's generator may run ahead of the clock [default: 0s]";

const ABOVE_HELP: &str =
    "Start the command only once the clock is past this ID, such as the highest in a table";

const AFTER_HELP: &str = "\
The command gets TICKFLAKE_NODE, and a variable for each of the node's fields: in the default
layout, TICKFLAKE_DATACENTER and TICKFLAKE_WORKER. It must give them to one generator, which has
the same layout.

Signals are forwarded to the command, and tickflake exits as the command does: with the same status,
or by the same signal. The status is 127 if the command is not found, and 126 if it cannot be
executed. If the lease cannot be renewed, the command and all of its descendants are stopped before
it expires, and the status is 1. Choose a --ttl of three times the store's longest failover.

Examples:
  tickflake run -- java -jar app.jar
  tickflake run --state-dir /var/lib/app/ids -- sh -c './app --node \"$TICKFLAKE_NODE\"'";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let (issuer, layout) = (&args.issuer, args.issuer.layout());
    check_usage(issuer, &layout).map_err(Failure::Usage)?;
    let mut config = store::required(issuer.flags(), "")?;
    config.ttl.get_or_insert(DEFAULT_TTL);

    let signals = Signals::intercept()?;
    let builder = config.apply(issuer.builder()?)?.node_span(1).clock(SystemClock::new());
    let lease = ExternalLease::claim(builder, || signals.termination_signal().is_some())
        .map_err(|error| signals.termination_signal().map_or(error.into(), Failure::Signal))?;

    let fields = ExternalLease::split_node(&layout, lease.node()).chain([("node", lease.node())]);
    let variables =
        Vec::from_iter(fields.map(|(name, value)| {
            (format!("TICKFLAKE_{}", name.to_uppercase()), value.to_string())
        }));
    let lease = NodeLease { lease, max_lead: issuer.max_lead() };
    job::run_command(&args.command, &variables, signals, lease)
}

fn check_usage(issuer: &IssuerArgs, layout: &Layout) -> Result<(), String> {
    if let Some(node_count) = issuer.node_span.filter(|&count| count != 1) {
        return Err(format!(
            "--node-span {node_count} is not for `run`, which leases 1 node; start each \
             generator under a `run` of its own"
        ));
    }
    if layout.gene_count().is_some() {
        return Err(format!(
            "the layout {layout} has a gene, which the command's generator would not fill in; use \
             a layout without one, or get the IDs from `tickflake serve`"
        ));
    }
    if issuer.has_regression_policy() {
        return Err("--on-regression and --max-wait are not for `run`: the command's generator \
                    decides what to do when the clock steps back"
            .to_owned());
    }
    let names = Vec::from_iter(ExternalLease::split_node(layout, 0).map(|(name, _)| name));
    match names.iter().find(|name| RESERVED_FIELD_NAMES.contains(name) && names != ["node"]) {
        Some(name) => Err(format!(
            "the layout's field {name} would be passed as TICKFLAKE_{}, which is a reserved \
             variable; rename the field",
            name.to_uppercase()
        )),
        None => Ok(()),
    }
}

struct NodeLease {
    lease: ExternalLease,
    max_lead: Duration,
}

impl Lease for NodeLease {
    // Another generator may have the node already, so every further ID can be a duplicate.
    const HAS_GRACE_PERIOD_AFTER_LOSS: bool = false;
    // A daemon would go on issuing IDs on the released node.
    const ALLOWS_DAEMONS: bool = false;

    fn name(&self) -> String {
        format!("the lease on node {}", self.lease.node())
    }

    fn usable_ttl(&self) -> Duration {
        self.lease.ttl().saturating_sub(self.max_lead)
    }

    fn check(&mut self) -> Result<Duration, Error> {
        self.lease.check()
    }

    fn expiry_unix_ms(&self) -> Option<u64> {
        Some(self.lease.deadline_ms())
    }

    fn request_renewal(&self) {
        self.lease.request_renewal();
    }

    fn explain_expiry(&self) -> String {
        let (skew, age, ttl) =
            (self.lease.clock_skew(), self.lease.renewal_age(), self.lease.ttl());
        if skew > age {
            return format!(
                "the system clock is {skew:.1?} ahead of the store's. Correct the one that is wrong"
            );
        }
        let cause = match self.lease.renewal_error() {
            Some(error) => format!("renewals are failing: {error}"),
            None => format!("the store has not confirmed a renewal for {age:.1?}"),
        };
        format!("{cause}. --ttl is {ttl:?}; use three times the store's longest failover")
    }

    fn release(self) -> Result<(), Error> {
        self.lease.release()
    }
}
