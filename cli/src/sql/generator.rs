//! The flags for IDs that PostgreSQL issues itself.

use tickflake::{
    __private::{Config, Place, Reservation, SqlGenerator},
    Layout,
};

use super::{Dialect, dialect::split_name};
use crate::failure::Failure;

#[derive(clap::Args)]
#[group(id = "issuing", conflicts_with = "partitions")]
#[command(group(clap::ArgGroup::new("on_a_node").args(["generator", "node"])))]
pub(super) struct Args {
    /// Also make tickflake_next_id(), which issues IDs on the layout's highest node. It takes a key if
    /// the layout has a gene
    #[arg(long)]
    generator: bool,
    /// As --generator, but on this node
    #[arg(long, value_name = "N")]
    node: Option<u64>,
    /// The pool in that database whose members are kept off the node [default: TICKFLAKE_POOL, or
    /// else default]
    #[arg(long, value_name = "NAME", requires = "on_a_node")]
    pool: Option<String>,
    /// Say that these IDs never meet those of any other pool, or that their nodes are apart
    #[arg(long, requires = "on_a_node")]
    separate: bool,
    /// The table of pools, as NAME or SCHEMA.NAME, if the members' URL names a table or a schema
    #[arg(long, value_name = "TABLE", requires = "on_a_node")]
    pools_table: Option<String>,
    /// Print a script that removes tickflake_next_id and gives its node back. The functions that take
    /// IDs apart stay
    #[arg(long)]
    remove: bool,
}

impl Args {
    /// The script that makes `readers`, with the generator if that was asked for, or that removes the
    /// generator.
    pub(super) fn script(
        self,
        dialect: Dialect,
        layout: Layout,
        name: &str,
        readers: String,
    ) -> Result<String, Failure> {
        let installs = self.generator || self.node.is_some();
        if dialect != Dialect::Postgres {
            let why = "only PostgreSQL can issue IDs itself, so --generator, --node and --remove \
                       need postgres";
            return if installs || self.remove {
                Err(Failure::Usage(why.into()))
            } else {
                Ok(readers)
            };
        }
        let (schema, prefix) = split_name(name)?;
        let generator = SqlGenerator { schema, prefix, layout };
        if self.remove {
            return Ok(generator.remove()?);
        } else if !installs {
            return Ok(generator.readers_only(&readers)?);
        }

        let config =
            Config { pool: self.pool, layout: Some(layout), ..Config::default() }.or_env()?;
        let pools = self.pools_table.as_deref().map(split_name).transpose()?;
        let store_url = match &config.place {
            Some(Place::Url(url)) => Some(url.as_str()),
            _ => None,
        };
        let reservation = Reservation {
            node: self.node,
            pool: config.pool(),
            separate: self.separate,
            members_store: store_url,
            pools_schema: pools.and_then(|(schema, _)| schema),
            pools_table: pools.map(|(_, table)| table),
        };
        Ok(generator.install(&reservation, &readers)?)
    }
}
