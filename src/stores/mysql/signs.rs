//! What shows a user with no privileges that writes may have been lost, or that the server is a
//! replica. `docs/protocols.md` says which event changes which sign.

use std::time::Duration;

use mysql_async::{
    Conn, DriverError, Row,
    prelude::{FromRow, Queryable},
};

use super::table::Table;

/// The commands that turn a server into a replica, as MariaDB and MySQL count them.
const REPLICA_COMMANDS: &str = "'Com_change_master', 'Com_start_slave', 'Com_start_all_slaves', \
    'Com_change_replication_source', 'Com_replica_start', 'Com_group_replication_start'";
/// MariaDB's count of the threads that apply another server's writes.
const APPLIERS: &str = "Slaves_running";
/// Members raise the table's counter to the time in microseconds. If it is below this, it was reset.
const LOWEST_MARK: u64 = 1 << 40;

/// A key and its value.
pub(super) type Pair = (Vec<u8>, Vec<u8>);

pub(super) struct Signs {
    pub(super) now_ms: u64,
    pub(super) is_read_only: bool,
    pub(super) is_replica: bool,
    pub(super) is_innodb: bool,
    /// Differs between a primary and its replicas, which replication itself requires.
    server: String,
    /// In Unix seconds.
    started: u64,
    /// When the table was created, in Unix seconds.
    created: u64,
    /// The table's `AUTO_INCREMENT` counter.
    mark: u64,
    replica_commands: u64,
    /// The name of MySQL's binary log, if it still has to be recorded in the table.
    new_log: Option<String>,
}

impl Signs {
    /// Runs `select` and then reads the signs. It is one request, so one server answers it all.
    pub(super) async fn after(
        connection: &mut Conn,
        table: &Table,
        select: &str,
    ) -> mysql_async::Result<(Vec<Pair>, Signs)> {
        let mut answers = connection.query_iter(format!("{select}; {}", questions(table))).await?;
        let pairs = typed(answers.collect().await?)?;
        let counters: Vec<(String, u64)> = typed(answers.collect().await?)?;
        let logs: Vec<(Option<String>, bool)> = typed(answers.collect().await?)?;
        let tables: Vec<(u64, u64, bool)> = typed(answers.collect().await?)?;
        let servers: Vec<(u64, u64, String, bool)> = typed(answers.collect().await?)?;

        let missing = || DriverError::UnexpectedPacket { payload: Vec::new() };
        let (new_log, is_applying) = logs.into_iter().next().ok_or_else(missing)?;
        let (created, mark, is_innodb) = tables.into_iter().next().ok_or_else(missing)?;
        let (now_ms, started, server, is_read_only) =
            servers.into_iter().next().ok_or_else(missing)?;
        let (appliers, commands): (Vec<_>, _) =
            counters.iter().partition(|(name, _)| name == APPLIERS);
        let is_replica = is_applying || appliers.iter().any(|(_, count)| *count > 0);
        let replica_commands = commands.iter().map(|(_, count)| count).sum();
        #[rustfmt::skip]
        let signs = Signs {
            now_ms, is_read_only, is_replica, is_innodb, server, started, created, mark,
            replica_commands, new_log,
        };
        Ok((pairs, signs))
    }

    pub(super) fn identity(&self) -> String {
        let Signs { server, started, replica_commands, created, mark, .. } = self;
        format!("{server} {started} {replica_commands} {created} {mark}")
    }

    /// How long to wait, if the server started or the table was made in this very second. Those times
    /// are in whole seconds, so a second restart within it would go unnoticed.
    pub(super) fn too_young_for(&self) -> Option<Duration> {
        let is_young = [self.started, self.created].contains(&(self.now_ms / 1000));
        is_young.then(|| Duration::from_millis(1000 - self.now_ms % 1000))
    }

    /// The statements that the table needs before the signs can be relied on, if any.
    pub(super) fn preparation(&self, table: &Table) -> Option<String> {
        if self.mark < LOWEST_MARK {
            // The rollback removes the row, and leaves the counter raised. Since no row keeps that
            // number, loading old rows after a TRUNCATE cannot raise the counter again.
            return Some(format!(
                "BEGIN; INSERT INTO {} (pool, name, value, mark) VALUES ('', '', '', {}); ROLLBACK",
                table.quoted(),
                (self.now_ms * 1000).max(LOWEST_MARK)
            ));
        }
        self.new_log.as_ref().map(|log| table.insert("", log, ""))
    }
}

/// Only MariaDB runs what is in `/*M! */`, and only MySQL, from the version given, `/*!80026 */`.
fn questions(table: &Table) -> String {
    let (quoted, in_catalog) = (table.quoted(), table.in_catalog());
    let log =
        "NULL /*!80026 , SUBSTRING_INDEX(REPLACE(@@log_bin_basename, '\\\\', '/'), '/', -1) */";
    // MySQL has no count of appliers. But a wait for the very start of its primary's log gives NULL
    // unless one is running, and the primary's members have left that log's name in the table.
    format!(
        "SHOW GLOBAL STATUS WHERE Variable_name IN ('{APPLIERS}', {REPLICA_COMMANDS}); \
         SELECT IF(SUM(is_stored AND name = own), NULL, MIN(own)), \
             COUNT(COALESCE(NULL /*!80026 , SOURCE_POS_WAIT(CONCAT(name, '.0'), 0, 0.01) */)) > 0 \
         FROM (SELECT name, TRUE AS is_stored FROM {quoted} WHERE pool = '' \
             UNION ALL SELECT COALESCE({log}, 'binlog'), FALSE) AS names, \
             (SELECT CAST(COALESCE({log}) AS BINARY) AS own) AS this_server; \
         SELECT COALESCE(UNIX_TIMESTAMP(create_time), 0), COALESCE(auto_increment, 0), \
             engine <=> 'InnoDB' \
         FROM information_schema.tables WHERE {in_catalog}; \
         SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000), \
             UNIX_TIMESTAMP() - CAST(variable_value AS SIGNED), \
             CONCAT_WS(' ', @@server_id, @@hostname, @@port /*!50700 , @@server_uuid */), \
             CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only \
         FROM /*M! information_schema.global_status */ /*!50700 performance_schema.global_status */ \
         WHERE variable_name = 'Uptime'"
    )
}

/// The client's own conversion panics on a row of another shape.
pub(super) fn typed<T: FromRow>(rows: Vec<Row>) -> mysql_async::Result<Vec<T>> {
    let convert = |row| T::from_row_opt(row).map_err(|error| DriverError::FromRow { row: error.0 });
    Ok(rows.into_iter().map(convert).collect::<Result<_, _>>()?)
}
