//! What every store's URL has in common: a scheme, and a limit on its length.

pub(super) const MAX_URL_LEN: usize = 8192;

pub(super) const POOL_IS_A_SETTING: &str =
    "a URL cannot name a pool, so use TICKFLAKE_POOL, --pool or the setting `pool`";

/// Django, Rails and SQLAlchemy have spellings of their own, the last as `NAME+DRIVER`.
pub(super) fn is_postgres_scheme(scheme: &str) -> bool {
    let names = ["postgres", "postgresql", "pgsql", "psql", "postgis", "timescale", "timescalegis"];
    names.contains(&without_driver(scheme))
}

/// As [`is_postgres_scheme`].
pub(super) fn is_mysql_scheme(scheme: &str) -> bool {
    let names = ["mysql", "mariadb", "mysql2", "trilogy", "mysqlgis", "mysql-connector"];
    names.contains(&without_driver(scheme))
}

fn without_driver(scheme: &str) -> &str {
    scheme.split_once('+').map_or(scheme, |(name, _)| name)
}
