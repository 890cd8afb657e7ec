//! `tickflake next`

use crate::{
    args::FormatArg,
    console::Quoted,
    failure::Failure,
    input::{key::Hash, whole_number},
    issuer::{self, IssuerArgs},
    store::local,
};

mod keys;
mod print;
mod signals;

use keys::Keys;
use print::Wanted;

/// Print new IDs, one per line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How many IDs to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1)]
    count: u64,
    #[command(flatten)]
    format: FormatArg,
    /// For a layout with a gene field: an integer, such as a user's ID, whose low bits are copied
    /// into each ID so that both go to the same shard
    #[arg(long, value_name = "K", group = "keyed")]
    key: Option<String>,
    /// Read keys from standard input, as `route` does, and print one ID for each, in their order. If
    /// any key is bad, no ID is printed
    #[arg(long, group = "keyed", conflicts_with = "count")]
    keys: bool,
    /// For a layout with a gene field: the IDs are for rows that have no key, such as users, and
    /// spread evenly over the genes
    #[arg(long, conflicts_with = "keyed")]
    root: bool,
    /// Take each key as text and hash it, as `route --hash` does
    #[arg(long, requires = "keyed")]
    hash: bool,
    /// With --keys, the column of a table to read [default: id, or the only one with a name like
    /// user_id]
    #[arg(long, value_name = "NAME", requires = "keys", conflicts_with_all = ["key", "root"])]
    column: Option<String>,
    /// Read a table from standard input, and print it as CSV with a new ID added to each row
    #[arg(long, conflicts_with = "count")]
    keep: bool,
    /// With --keys, take each key as it is, even if it looks rounded
    #[arg(long, requires = "keys", conflicts_with_all = ["key", "root"])]
    exact: bool,
    /// Lease from a directory in your home. The IDs are then unique only for this user on this host.
    /// On a terminal, this is what happens if no store is named
    #[arg(long, conflicts_with_all = ["store", "state_dir"], help_heading = "Lease")]
    local: bool,
    #[command(flatten)]
    issuer: IssuerArgs,
}

const EXAMPLES: &str = "\
Each run leases a node, a number that no other running generator has, from a pool in a store.
IDs are unique among all runs and services that use the same store, pool and layout.

Examples:
  tickflake next --local -n 5
  tickflake next --store postgres://ids@db/shop --format base32
  tickflake next --keep < new_users.csv
  tickflake next --layout gene --key 189
  tickflake next --layout gene --key ada@example.com --hash
  tickflake next --layout gene --keys --column user_id --keep < orders.csv
  tickflake next -n 10000000 --layout wide --state-dir /var/lib/ids > ids.txt";

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let keys = Keys {
        hash: args.hash.then_some(Hash::Text),
        column: args.column.as_deref(),
        is_exact: args.exact,
    };
    let wanted = args.wanted()?;
    let config = local::or_named(args.issuer.flags(), args.local)?;
    let watcher = signals::Watcher::start();
    let generator = watcher.build(&args.issuer, &config)?;
    let printed = match &wanted {
        Some(wanted) if args.keep => print::print_rows(&generator, wanted, args.format.format),
        Some(wanted) => print::ids(&generator, wanted, args.format.format),
        None if args.keep => keys.keep(&generator, args.format.format),
        None => keys.print(&generator, args.format.format),
    };
    issuer::close(&generator);
    printed
}

impl Args {
    /// `None` for `--keys`, whose keys have yet to be read.
    fn wanted(&self) -> Result<Option<Wanted>, Failure> {
        let given = [("--key", self.key.is_some()), ("--keys", self.keys), ("--root", self.root)];
        let flag = given.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag));
        let usage = |why: String| Err(Failure::Usage(why));
        Ok(Some(match (flag, self.issuer.layout().gene_count(), &self.key) {
            (None, None, _) => Wanted::Plain(self.count),
            (None, Some(_), _) => {
                return usage(
                    "the layout has a gene, so its IDs need a --key, --keys or --root".into(),
                );
            }
            (Some(flag), None, _) => {
                return usage(format!(
                    "{flag} needs a layout with a gene; add --layout gene, or omit {flag}"
                ));
            }
            (.., Some(key)) if self.hash => {
                Wanted::ForKey(self.count, tickflake::route::key(key.as_bytes()))
            }
            (.., Some(key)) => match whole_number(key, &['.'], false).unwrap_or(key).parse() {
                Ok(key) => Wanted::ForKey(self.count, key),
                Err(_) => {
                    return usage(format!(
                        "--key {} is not an integer from 0 to {}; for text, add --hash",
                        Quoted(key),
                        u64::MAX
                    ));
                }
            },
            _ if self.root => Wanted::Roots(self.count),
            _ => return Ok(None),
        }))
    }
}
