//! `tickflake backfill`

use std::slice;

use tickflake::{AnyStore, Backfill};

use crate::{
    args::{FormatArg, ZoneArg},
    console::{self, Quoted},
    failure::Failure,
    input::{
        self, Input, RowValues,
        key::{self, Hash},
    },
    issuer::LeaseArgs,
    store::local,
    when,
};

/// Add IDs to a table of existing rows, with each row's creation time in its ID
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("node", |arg| arg.help(NODE_HELP)))]
pub(crate) struct Args {
    /// The column with each row's creation time. A time with no offset is in --tz
    #[arg(long, value_name = "NAME")]
    time_column: String,
    /// For a layout with a gene field: the column with each row's shard key, such as user_id
    #[arg(long, value_name = "NAME")]
    key_column: Option<String>,
    /// Take each key as text and hash it, as `route --hash` does
    #[arg(long, requires = "key_column")]
    hash: bool,
    /// Take each key as it is, even if it looks rounded
    #[arg(long, requires = "key_column")]
    exact: bool,
    #[command(flatten)]
    zone: ZoneArg,
    #[command(flatten)]
    format: FormatArg,
    /// Use a directory in your home as the store, as `next --local` does
    #[arg(long, conflicts_with_all = ["store", "state_dir"], help_heading = "Lease")]
    local: bool,
    #[command(flatten)]
    lease: LeaseArgs,
}

const NODE_HELP: &str = "Use this node rather than a random unused one. The store refuses a node \
                         that has been used; without a store, nothing checks it";

const EXAMPLES: &str = "\
It reads a table with a header from standard input, and prints it as CSV with the column new_id
added. Give it the same store and layout as the running generators. Each run takes a node that
the store has never granted, so its IDs differ from theirs and from those of other runs.

Examples:
  tickflake backfill --time-column created_at < orders.csv > orders_with_ids.csv
  tickflake backfill --time-column created_at --tz Asia/Shanghai < orders.csv
  tickflake backfill --time-column created_at --layout gene --key-column user_id < orders.csv

A row with a bad time or key is reported with its line and gets an empty cell. The other rows are
still read, and the exit status is 1.";

/// Where the backfill's node comes from.
enum NodeSource {
    Store(AnyStore),
    /// `--node`, with no store to check it.
    Unchecked(u64),
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    args.check_key_column()?;
    let node_source = args.resolve_node_source()?;
    let hash = args.hash.then_some(Hash::Text);
    let table = Input {
        args: &[],
        values: key::values(hash),
        column: args.key_column.as_deref(),
        is_exact: args.exact,
    };

    // The node is claimed at the first valid row. A wrong column name then uses up no node, and the
    // cutoff is later than the snapshot of a query that is piped in.
    let mut claimed = None;
    table.add_id_column(Some(&args.time_column), &mut input::output(), |row| {
        let unix_ms = args.parse_unix_ms(&row)?;
        let key = table.column.map(|_| key::parse(row.key, hash)).transpose()?;
        let backfill = match &mut claimed {
            Some(backfill) => backfill,
            None => {
                claimed.insert(args.start_backfill(&node_source).map_err(input::abort_reading)?)
            }
        };
        let id = match key {
            Some(key) => backfill.id_at_for(unix_ms, key),
            None => backfill.id_at(unix_ms),
        };
        Ok(id?.encode(args.format.format).to_string())
    })
}

impl Args {
    fn check_key_column(&self) -> Result<(), Failure> {
        let message = match (self.lease.layout.layout.gene_count(), &self.key_column) {
            (Some(_), None) => {
                "the layout has a gene, so it needs --key-column; for rows that have no shard key, \
                 name the column of their old primary key"
            }
            (None, Some(_)) => {
                "--key-column needs a layout with a gene; add --layout gene, or omit --key-column"
            }
            _ => return Ok(()),
        };
        Err(Failure::Usage(message.to_owned()))
    }

    fn resolve_node_source(&self) -> Result<NodeSource, Failure> {
        let config = self.lease.to_config();
        match self.lease.node {
            Some(node)
                if !self.local
                    && !config.must_exist
                    && config.clone().or_env()?.place.is_none() =>
            {
                Ok(NodeSource::Unchecked(node))
            }
            _ => Ok(NodeSource::Store(local::or_named(config, self.local)?.store()?)),
        }
    }

    fn start_backfill(&self, node_source: &NodeSource) -> Result<Backfill, Failure> {
        let LeaseArgs { node, nodes, claim_timeout, .. } = &self.lease;
        let layout = self.lease.layout.layout;
        match node_source {
            NodeSource::Store(store) => {
                let default_range = node.map_or(0..=layout.node_count() - 1, |node| node..=node);
                let ranges = if nodes.is_empty() { slice::from_ref(&default_range) } else { nodes };
                let backfill =
                    Backfill::claim_unused_node(layout, ranges, store.clone(), *claim_timeout)?;
                console::note(format_args!("using node {}", backfill.node()));
                Ok(backfill)
            }
            NodeSource::Unchecked(node) => {
                let backfill = Backfill::assuming_unused(layout, *node)?;
                console::warning(format_args!(
                    "no store is named, so nothing checks that --node {node} is unused; IDs can \
                     repeat if a generator or a backfill of other rows uses that node"
                ));
                Ok(backfill)
            }
        }
    }

    fn parse_unix_ms(&self, row: &RowValues<'_>) -> Result<u64, Failure> {
        let instant = when::parse_absolute(row.time, &self.zone.tz).map_err(Failure::Other)?;
        u64::try_from(instant.as_millisecond()).map_err(|_| {
            Failure::Other(format!(
                "{} is before 1970, and so before the layout's epoch",
                Quoted(row.time)
            ))
        })
    }
}
