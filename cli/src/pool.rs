//! `tickflake pool`

use std::{
    io::{self, Write},
    time::Duration,
};

use serde_json::{Value, json};
use tickflake::{__private::mismatch, Holder, Layout, PoolStatus, Store};

use crate::{
    console::{self, Quoted},
    failure::Failure,
    store::{self, StoreArgs},
};

/// Create, inspect, list or delete pools of nodes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    action: Action,
    #[command(flatten)]
    store: StoreArgs,
    /// With create, the layout that the pool's generators must use [default: TICKFLAKE_LAYOUT, or
    /// else twitter]. With status, fail if the pool's layout differs from this one, or its ttl from
    /// --ttl
    #[arg(long, value_name = "L")]
    layout: Option<Layout>,
    /// With create, open a new pool at once. Use it only if no generator is using the pool: if the
    /// store has in fact just lost the pool, IDs can repeat
    #[arg(long)]
    assume_unused: bool,
    /// With status or list, print JSON
    #[arg(long)]
    json: bool,
}

const EXAMPLES: &str = "\
A pool is a named set of nodes in a store. Each generator leases a node from it, so IDs are unique
among the generators that share the pool. It accepts only the layout that it was created with.

The first pool that is made in a store is its main pool, and any other must be --separate.

On a server, a new pool is indistinguishable from one whose data was lost, so it grants leases only
after the ttl plus 1s, when all earlier leases have expired. `create` starts that wait early, and is
safe to run at any time, as from a deploy hook.

Examples:
  tickflake pool create --store postgres://ids@db/shop
  tickflake pool status --store redis://127.0.0.1 --json
  tickflake pool list --state-dir /var/lib/app/ids";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Create the pool unless it exists, and say when it opens
    Create,
    /// Show who holds which node, how far the clocks differ, and how long new generators must wait
    Status,
    /// Print the names of the store's pools
    List,
    /// Delete the pool. This is refused while a generator may still hold one of its nodes
    Delete,
}

const WHY_WAIT: &str = "a new pool, or one whose store was restarted, failed over or reset, waits \
    for earlier leases to expire";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    if args.json && matches!(args.action, Action::Create | Action::Delete) {
        return Err(Failure::Usage("--json is for status and list".to_owned()));
    }
    let has_terms = args.layout.is_some() || args.store.ttl.is_some();
    if has_terms && matches!(args.action, Action::List | Action::Delete) {
        return Err(Failure::Usage("--layout and --ttl are for create and status".to_owned()));
    }
    if args.assume_unused && !matches!(args.action, Action::Create) {
        return Err(Failure::Usage("--assume-unused is for create".to_owned()));
    }
    // Only `create` reads the layout's variable.
    let unread = (!matches!(args.action, Action::Create)).then(Layout::default);
    let config = store::required(args.store.flags(args.layout.or(unread)), "")?;
    let (store, name) = (config.store()?, Quoted(config.pool()));
    let missing = || {
        let names = store.list().unwrap_or_default();
        let names = Vec::from_iter(names.iter().take(10).map(|name| Quoted(name).to_string()));
        let hint = match names.is_empty() {
            true => String::new(),
            false => format!(" (its pools include {})", names.join(", ")),
        };
        Failure::Other(format!(
            "the pool {name} does not exist in the store{hint}; check --pool and the store's URL \
             or path, or run `tickflake pool create`"
        ))
    };
    match args.action {
        Action::Create => create(&store, &name, config.layout(), args.assume_unused),
        Action::Status => {
            let status = store.status()?.ok_or_else(missing)?;
            // Generators that share a directory may each have their own ttl, so it records none.
            show(config.pool(), &status, (!store.is_directory()).then(|| status.ttl()), &args)
        }
        Action::List => list(&store.list()?, args.json),
        Action::Delete => {
            let note = || console::note(format_args!("deleted the pool {name}"));
            store.delete()?.then(note).ok_or_else(missing)
        }
    }
}

fn create(
    store: &impl Store,
    name: &Quoted<'_>,
    layout: Layout,
    is_unused: bool,
) -> Result<(), Failure> {
    match if is_unused { store.create_assuming_unused(layout) } else { store.create(layout) }? {
        true => console::note(format_args!("created the pool {name}")),
        false => console::note(format_args!("the pool {name} exists already")),
    }
    if let Some(wait) = store.status()?.map(|status| status.wait()).filter(|w| !w.is_zero()) {
        let when = jiff::Timestamp::now().saturating_add(wait + Duration::from_millis(999));
        let when = when.unwrap_or_default().strftime("%T UTC");
        console::note(format_args!("it opens in {wait:.1?}, by {when}: {WHY_WAIT}"));
    }
    Ok(())
}

fn list(names: &[String], as_json: bool) -> Result<(), Failure> {
    let out = &mut io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{}", json!(names))?);
    }
    if names.is_empty() {
        console::note("the store has no pools");
    }
    // A name is escaped only if it has a control character, so that other names can be pasted into
    // `--pool`.
    for name in names {
        match name.contains(char::is_control) {
            true => writeln!(out, "{}", name.escape_debug())?,
            false => writeln!(out, "{name}")?,
        }
    }
    Ok(())
}

fn show(
    name: &str,
    status: &PoolStatus,
    ttl: Option<Duration>,
    args: &Args,
) -> Result<(), Failure> {
    let out = &mut io::stdout().lock();
    match args.json {
        true => writeln!(out, "{}", to_json(name, status, ttl))?,
        false => print(out, name, status, ttl)?,
    }
    let theirs = (status.layout(), status.ttl());
    let ours = (args.layout.unwrap_or(theirs.0), args.store.ttl.unwrap_or(theirs.1));
    if ours == theirs {
        return Ok(());
    }
    let difference = mismatch((&theirs.0.to_string(), theirs.1), ours);
    Err(Failure::Other(format!("the pool {}: {difference}", Quoted(name))))
}

/// The holder's process ID and host, or `None` for a directory, which does not record them.
fn process(holder: &Holder) -> Option<(u32, &str)> {
    (holder.pid() != 0).then(|| (holder.pid(), holder.host()))
}

fn to_json(name: &str, status: &PoolStatus, ttl: Option<Duration>) -> Value {
    let holder = |holder: &Holder| {
        let (pid, host) = process(holder).unzip();
        json!({
            "node": holder.node(),
            "time_left_ms": holder.time_left().as_millis(),
            "clock_skew_ms": holder.clock_skew_ms(),
            "pid": pid,
            "host": host,
        })
    };
    json!({
        "pool": name,
        "layout": status.layout().to_string(),
        "ttl_ms": ttl.map(|ttl| ttl.as_millis()),
        "wait_ms": status.wait().as_millis(),
        "clock_skew_ms": status.clock_skew_ms(),
        "nodes": status.layout().node_count(),
        "holders": Vec::from_iter(status.holders().iter().map(holder)),
        "reserved_nodes": status.reserved_nodes(),
    })
}

fn print(
    out: &mut impl Write,
    name: &str,
    status: &PoolStatus,
    ttl: Option<Duration>,
) -> io::Result<()> {
    let (layout, holders) = (status.layout(), status.holders());
    writeln!(out, "pool    {}", name.escape_debug())?;
    writeln!(out, "layout  {layout}")?;
    match ttl {
        Some(ttl) => writeln!(out, "ttl     {ttl:?}")?,
        None => writeln!(out, "ttl     set by each client")?,
    }
    writeln!(out, "skew    {:+}ms (this host's clock minus the store's)", status.clock_skew_ms())?;
    match status.wait() {
        Duration::ZERO => writeln!(out, "wait    none")?,
        wait => writeln!(out, "wait    {wait:.1?} ({WHY_WAIT})")?,
    }
    writeln!(out, "held    {} of {} nodes", holders.len(), layout.node_count())?;
    for node in status.reserved_nodes() {
        writeln!(out, "sql     node {node} is reserved for IDs that the database issues itself")?;
    }

    if !holders.is_empty() {
        writeln!(out, "\n{:>6} {:>9} {:>9} {:>8}  HOST", "NODE", "LEFT", "SKEW", "PID")?;
    }
    for holder in holders {
        let (node, left, skew) =
            (holder.node(), holder.time_left().as_secs_f64(), holder.clock_skew_ms());
        let (pid, host) =
            process(holder).map_or(("-".to_owned(), "-"), |(pid, host)| (pid.to_string(), host));
        writeln!(out, "{node:>6} {left:>8.1}s {skew:>+7}ms {pid:>8}  {}", host.escape_debug())?;
    }
    out.flush()
}
