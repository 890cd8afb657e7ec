//! A layout's arithmetic, as SQL functions.
//!
//! No function calls another, so each works whatever the search path is. That matters in a restore,
//! which empties the search path.

use tickflake::Layout;

use super::Dialect;
use crate::failure::Failure;

/// The highest `BIGINT`.
const MAX_ID: u128 = i64::MAX as u128;

/// True in a MySQL session whose zone is UTC, in winter and in summer, and otherwise an error.
///
/// `SIGNAL` would need a semicolon, and so a `DELIMITER`, which only MySQL's own client knows. An
/// overflow is an error in every SQL mode, and its message quotes the sum that has our text.
const MYSQL_IS_IN_UTC: &str = "~0 + LENGTH(\
    'the session is not in UTC: add _utc to the function name, and use UTC_TIMESTAMP(), not NOW()')\n    \
    * (UNIX_TIMESTAMP('2025-01-01') <> 1735689600 OR UNIX_TIMESTAMP('2025-07-01') <> 1751328000)";

pub(super) fn script(dialect: Dialect, layout: &Layout, name: &str) -> Result<String, Failure> {
    let (id, instant, mut script) = match dialect {
        Dialect::Postgres => ("id bigint", "timestamptz", String::new()),
        // A `bigint` would refuse an unsigned column's higher values.
        Dialect::Mysql => ("id decimal(65)", "datetime(6)", mysql_preamble(name)?),
    };
    let unix_ms = unix_ms(layout);
    let node = joined(layout, |field| !matches!(field, "time" | "sequence" | "gene"));
    let mut readers = vec![
        ("_time", instant, time(dialect, layout, &unix_ms)),
        ("_unix_ms", "bigint", unix_ms),
        ("_node", "bigint", node),
    ];
    if layout.gene_count().is_some() {
        readers.push(("_gene", "bigint", joined(layout, |field| field == "gene")));
    }

    let bits: u32 = layout.fields().map(|(_, width)| width).sum();
    let highest = MAX_ID.min((1 << bits) - 1);
    let mut functions = Vec::from_iter(readers.into_iter().map(|(suffix, returns, value)| {
        let body = format!("CASE WHEN id BETWEEN 0 AND {highest}\n    THEN {value}\n  END");
        (suffix, id.to_owned(), returns, body)
    }));
    functions.push((
        "_first_id",
        format!("instant {instant}"),
        "bigint",
        first_id(dialect, layout),
    ));

    for (suffix, parameter, returns, mut body) in functions {
        // A `datetime` has no zone, so one from `NOW()` cannot be told from one in UTC. The plain
        // names answer only where the two are the same.
        if dialect == Dialect::Mysql && matches!(suffix, "_time" | "_first_id") {
            let in_utc = dialect.qualified(name, &format!("{suffix}_utc"))?;
            script += &create(dialect, &in_utc, &parameter, returns, &body);
            body = format!("CASE WHEN {MYSQL_IS_IN_UTC}\n  THEN {body} END");
        }
        script += &create(dialect, &dialect.qualified(name, suffix)?, &parameter, returns, &body);
    }
    Ok(script)
}

/// MySQL cannot replace a function in one step. So a trial shows that this user may make one, before
/// any is dropped.
fn mysql_preamble(name: &str) -> Result<String, Failure> {
    let trial = Dialect::Mysql.qualified(name, "_trial")?;
    Ok(format!(
        "-- Every datetime here is in UTC.\n\
         -- With binary logging on, making a function needs SUPER or log_bin_trust_function_creators.\n\
         {}DROP FUNCTION {trial};\n",
        create(Dialect::Mysql, &trial, "", "bigint", "0")
    ))
}

/// One statement with no semicolon inside, so that MySQL's client needs no `DELIMITER`.
fn create(dialect: Dialect, name: &str, parameter: &str, returns: &str, body: &str) -> String {
    match dialect {
        Dialect::Postgres => format!(
            "\nCREATE OR REPLACE FUNCTION {name}({parameter}) RETURNS {returns}\n\
             LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$\n  SELECT {body}\n$$;\n"
        ),
        Dialect::Mysql => format!(
            "\nDROP FUNCTION IF EXISTS {name};\n\
             CREATE FUNCTION {name}({parameter}) RETURNS {returns}\n\
             DETERMINISTIC NO SQL SQL SECURITY INVOKER\n  RETURN {body};\n"
        ),
    }
}

fn unix_ms(layout: &Layout) -> String {
    let (shift, epoch) = (time_shift(layout), layout.epoch_unix_ms());
    match layout.tick().as_millis() {
        1 => format!("((id >> {shift}) + {epoch})"),
        tick => format!("((id >> {shift}) * {tick} + {epoch})"),
    }
}

fn time(dialect: Dialect, layout: &Layout, unix_ms: &str) -> String {
    match dialect {
        // PostgreSQL inlines the function only if all of it is immutable, which a sum with a
        // `timestamptz` is not. The product is a float, so late times are added in two parts.
        Dialect::Postgres => {
            let since_1970 = match layout.expiry_unix_ms() < (1 << 53) / 125 {
                true => format!("{unix_ms} * interval '1 ms'"),
                false => format!(
                    "{unix_ms} / 1000 * interval '1 s' + {unix_ms} % 1000 * interval '1 ms'"
                ),
            };
            format!("timezone(interval '0', timestamp 'epoch' + {since_1970})")
        }
        Dialect::Mysql => {
            format!("TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {unix_ms} * 1000 MICROSECOND")
        }
    }
}

/// The fields that `is_wanted` picks, joined into one number.
fn joined(layout: &Layout, is_wanted: impl Fn(&str) -> bool) -> String {
    let (mut terms, mut from, mut to) = (Vec::new(), 0, 0);
    for (name, width) in layout.fields().collect::<Vec<_>>().into_iter().rev() {
        if is_wanted(name) {
            terms.insert(0, format!("((id >> {}) & {})", from - to, ((1u64 << width) - 1) << to));
            to += width;
        }
        from += width;
    }
    if terms.is_empty() { "0".to_owned() } else { terms.join(" | ") }
}

/// The lowest ID of the tick that `instant` is in. Before the epoch it is 0. From the expiry on it
/// is one more than the layout's highest ID, or the highest `BIGINT` if that is lower.
fn first_id(dialect: Dialect, layout: &Layout) -> String {
    let (epoch, expiry) = (layout.epoch_unix_ms(), layout.expiry_unix_ms());
    let (tick, shift) = (layout.tick().as_millis(), time_shift(layout));
    let (unix_ms, cast, divided) = match dialect {
        Dialect::Postgres => {
            ("floor(extract(epoch FROM instant)::numeric * 1000)", "::bigint", "/")
        }
        Dialect::Mysql => ("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', instant) DIV 1000", "", "DIV"),
    };
    let past_the_last = MAX_ID.min((u128::from(expiry - epoch) / tick) << shift);
    format!(
        "CASE\n    \
           WHEN {unix_ms} < {epoch} THEN 0\n    \
           WHEN {unix_ms} >= {expiry} THEN {past_the_last}\n    \
           ELSE (({unix_ms}{cast} - {epoch}) {divided} {tick}) << {shift}\n  \
         END"
    )
}

pub(super) fn time_shift(layout: &Layout) -> u32 {
    layout.fields().skip(1).map(|(_, width)| width).sum()
}
