//! A generator in plain SQL. `docs/sql-ids.md` says how to use it.
//!
//! Each script is one `DO` statement, so that it takes effect whole or not at all, whichever client runs
//! it. Users' text is in it only as string literals, which the server then quotes with `format`.

use super::{
    quote::{anonymous_block, check_name, literal},
    schema::{self, OWN_SCHEMA, REVOKE_DEFAULTS},
    tables::{GUARD_PREFIX, Tables, select_guarded_pools},
};
use crate::{
    Error, Layout,
    config::STORE_VARIABLE,
    error::err,
    stores::{
        check_pool_name,
        main_pool::{
            self, Key,
            record::{self, Main},
        },
        net::sql::DEFAULT_TABLE,
        pool::in_sql::{self, HEAD_KEY, number, text},
        scheme::is_postgres_scheme,
        server::MARGIN,
    },
};

mod word;

use word::Word;

/// As the library's default for a clock that went back.
const MAX_WAIT_MS: u64 = 5_000;

/// The first half of the key of the generator's advisory lock: `tick` in ASCII.
const LOCK_CLASS: u32 = u32::from_be_bytes(*b"tick");

/// The longest ending of an object's name.
const LONGEST_SUFFIX: &str = "_reservation";

const NOW_MS: &str = "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint";

const CHECK_KEY: &str = "
  IF key IS NULL OR key < 0 THEN
    RAISE SQLSTATE '22023' USING MESSAGE = concat('tickflake: the key is ', coalesce(key::text, 'NULL'),
      '; use an integer from 0 to 9223372036854775807');
  END IF;";

/// Writes the scripts for one generator in PostgreSQL.
#[derive(Clone, Copy, Debug)]
pub struct SqlGenerator<'a> {
    /// The schema of its functions. `None` is the session's current one.
    pub schema: Option<&'a str>,
    /// What the functions' names start with.
    pub prefix: &'a str,
    /// The layout of its IDs.
    pub layout: Layout,
}

/// The node that a [`SqlGenerator`] takes, and in which pool.
#[derive(Clone, Copy, Debug)]
pub struct Reservation<'a> {
    /// `None` is the layout's highest, which members take last.
    pub node: Option<u64>,
    /// The pool's name.
    pub pool: &'a str,
    /// Whether its IDs never meet those of other pools, or their nodes are apart.
    pub separate: bool,
    /// The URL of the store that members use, if that is known.
    pub members_store: Option<&'a str>,
    /// The schema of the pools' table, as a URL's `schema`.
    pub pools_schema: Option<&'a str>,
    /// The name of the pools' table, as a URL's `table`.
    pub pools_table: Option<&'a str>,
}

impl SqlGenerator<'_> {
    /// A script that installs or upgrades the generator, and then runs the statements `readers`.
    pub fn install(&self, reservation: &Reservation<'_>, readers: &str) -> Result<String, Error> {
        let (layout, table) = (&self.layout, reservation.pools_table.unwrap_or(DEFAULT_TABLE));
        let node = reservation.node.unwrap_or(layout.node_count() - 1);
        let word = Word::new(layout, node).map_err(|error| err!(InvalidConfig, "{error}"))?;
        check_pool_name(reservation.pool)?;
        Tables::new(reservation.pools_schema, table)?;
        reservation.check_members_store(node)?;

        let [schema, prefix] = self.names(LONGEST_SUFFIX)?;
        let block = format!(
            include_str!("install.sql"),
            schema = schema,
            prefix = prefix,
            pool = literal(Some(reservation.pool)),
            declare_tables = schema::declare_tables(reservation.pools_schema, table),
            layout = layout,
            node = node,
            guard_prefix = GUARD_PREFIX,
            find_or_make_tables = schema::find_or_make_tables(),
            names = find_names(),
            join_pool = join_pool(reservation),
            reserve = reserve(layout, node, reservation.separate),
            own_schema = OWN_SCHEMA,
            state_count = word.state_count(),
            seal = seal("format(kept, 'server')"),
            lock_class = LOCK_CLASS,
            park = word.park("states"),
            parameter = word.if_gene("key bigint", ""),
            max_wait_ms = MAX_WAIT_MS,
            open_tick = open_tick(&word, layout, node),
            next_id = next_id(&word),
            revoke_defaults = REVOKE_DEFAULTS,
            rights = format_args!(include_str!("rights.sql"), own_schema = OWN_SCHEMA),
            readers = readers,
        );
        Ok(format!(
            "-- It issues IDs on node {node}, and reserves that node in its pool.\n{}",
            anonymous_block(&block)
        ))
    }

    /// A script that removes the generator, whatever its layout, and gives its node back.
    pub fn remove(&self) -> Result<String, Error> {
        let [schema, prefix] = self.names(LONGEST_SUFFIX)?;
        Ok(anonymous_block(&format!(
            include_str!("remove.sql"),
            schema = schema,
            prefix = prefix,
            names = find_names(),
            now_ms = NOW_MS,
            guard_prefix = GUARD_PREFIX,
            head_key = HEAD_KEY,
            head_generation = text("head", "generation"),
            node_key = in_sql::node_key_prefix(),
            reserved_key = in_sql::reserved_key(""),
            released = in_sql::released_record(),
        )))
    }

    /// A script that runs the statements `readers`, unless a generator of this name has another layout.
    pub fn readers_only(&self, readers: &str) -> Result<String, Error> {
        let [schema, prefix] = self.names("_settings")?;
        Ok(anonymous_block(&format!(
            include_str!("keep_readers.sql"),
            schema = schema,
            prefix = prefix,
            layout = self.layout,
            readers = readers,
        )))
    }

    /// The schema and the prefix, as literals.
    fn names(&self, suffix: &str) -> Result<[String; 2], Error> {
        self.schema.map_or(Ok(()), |schema| check_name("schema", schema, ""))?;
        check_name("generator", self.prefix, suffix)?;
        Ok([self.schema, Some(self.prefix)].map(literal))
    }
}

impl Reservation<'_> {
    /// A script can reserve a node only in the database that runs it.
    fn check_members_store(&self, node: u64) -> Result<(), Error> {
        let Some(url) = self.members_store.filter(|_| !self.separate) else { return Ok(()) };
        let scheme = url.trim().split(':').next().unwrap_or_default();
        if is_postgres_scheme(&scheme.to_ascii_lowercase()) {
            return Ok(());
        }
        Err(err!(
            InvalidConfig,
            "{STORE_VARIABLE} is not a PostgreSQL URL, so clients lease from a store in which the \
             database cannot reserve node {node}; move their pool to the database, or exclude that \
             node from their --nodes and pass --separate"
        ))
    }
}

/// The statements that set the variables `own`, `installed` and `kept`.
fn find_names() -> String {
    format!(
        include_str!("names.sql"),
        may_use_own_schema = schema::may_use_own_schema(),
        own_schema = OWN_SCHEMA,
    )
}

/// The statements that do for the database what `main_pool::join` does for a member.
fn join_pool(&Reservation { pool, separate, .. }: &Reservation<'_>) -> String {
    let (record_pool, main_key) = in_sql::place(Key::Main);
    format!(
        include_str!("join_pool.sql"),
        separate = separate,
        separate_key = in_sql::place(Key::Separate(pool)).1,
        separate_value = in_sql::value_without_write(&record::SEPARATE),
        record_pool = record_pool,
        main_key = main_key,
        main_value = in_sql::value_without_write(&Main::new(pool, true)),
        value_prefix = in_sql::PREFIX,
        guarded_pools = select_guarded_pools("pools"),
        stored_name = text("stored", "main"),
        our_name = text("ours", "main"),
        damaged = literal(Some(&record::damaged().to_string())),
        mismatch = literal(Some(&main_pool::mismatch("%1$s", "%2$s").to_string())),
    )
}

/// The statements that keep members off the node. If it was not yet reserved, they set `checkpoint_ms`
/// to the earliest time that an ID may have.
fn reserve(layout: &Layout, node: u64, separate: bool) -> String {
    format!(
        include_str!("reserve.sql"),
        node = node,
        separate = separate,
        // Members of a pool in another store take the highest node last, but any other at random.
        needs_pool = !separate && node != layout.node_count() - 1,
        now_ms = NOW_MS,
        epoch_ms = layout.epoch_unix_ms(),
        margin_ms = MARGIN.as_millis(),
        max_wait_ms = MAX_WAIT_MS,
        value_prefix = in_sql::PREFIX,
        head_key = HEAD_KEY,
        node_key = in_sql::node_key(node),
        reserved_key = in_sql::reserved_key(node),
        new_layout = text("NEW.value", "layout"),
        head_layout = text("head", "layout"),
        head_floor = number("head", "floor"),
        head_ttl = number("head", "ttl"),
        lease_end = number("lease", "end"),
        lease_owner = text("lease", "owner"),
        lease_pid = text("lease", "pid"),
        lease_host = text("lease", "host"),
    )
}

/// What the sequence `server` holds while no state is lost. A restart changes the first term, and a
/// restored dump the second.
fn seal(server: &str) -> String {
    format!(
        "(date_part('epoch', pg_postmaster_start_time()) * 1000)::bigint + {server}::regclass::bigint"
    )
}

/// The statements that make the function for the common call, which continues the present tick.
fn next_id(word: &Word<'_>) -> String {
    let (state, is_usable, id) = (word.state(), word.is_usable(), word.id());
    word.if_gene(
        format!(include_str!("next_id_for_key.sql"), state = state, is_usable = is_usable, id = id),
        format!(include_str!("next_id.sql"), is_usable = is_usable, id = id),
    )
}

/// The body of the function for all other calls. Its arguments for `format` are the states, the first
/// state, the sequences `checkpoint` and `server`, the pools' table, the trigger and its function.
fn open_tick(word: &Word<'_>, layout: &Layout, node: u64) -> String {
    let (epoch_ms, tick_length_ms) = (layout.epoch_unix_ms(), word.tick_length_ms());
    format!(
        include_str!("open_tick.sql"),
        check_key = word.if_gene(CHECK_KEY, ""),
        lock_class = LOCK_CLASS,
        max_wait_ms = MAX_WAIT_MS,
        now_ms = NOW_MS,
        seal = seal("%4$L"),
        is_set_back = word.is_set_back(),
        parked_bit = word.parked_bit(),
        park = word.park("%1$L"),
        node = node,
        epoch_ms = epoch_ms,
        tick_length_ms = tick_length_ms,
        tick_ms = format_args!("tick * {tick_length_ms} + {epoch_ms}"),
        end_tick = word.end_tick(),
        expiry_ms = epoch_ms + word.end_tick() * tick_length_ms,
        state = word.state(),
        tick = word.present_tick(),
        count_bits = word.count_bits,
        used_bits = word.used_bits,
        spare_bits = word.count_bits - word.used_bits,
        gap = word.gap(),
        open_other_states = word.open_other_states(),
        spread = word.spread(),
        id = word.id(),
    )
}
