//! What `sql` prints, piped into real servers through their own clients.

use std::{
    io::{Seek, Write},
    process::Command,
};

use jiff::Timestamp;
use tickflake::{Id, Layout};

use crate::{sql::sql, support::Ran};
use testkit::{mysql::MysqlServer, postgres::PostgresServer};

/// Every preset that `layout --help` lists, and one with a split node and an uneven tick.
pub(crate) fn layouts() -> Vec<String> {
    let help = crate::support::run(&["layout", "--help"]).ok();
    let presets = help.split_once("Presets:").unwrap().1.lines().next().unwrap();
    let presets = presets.split(',').map(str::trim);
    let odd = "time:36,a:3,sequence:6,b:4,gene:2,c:5,epoch=1288834974657,tick=70ms";
    let layouts: Vec<_> = presets.chain([odd]).map(String::from).collect();
    assert!(layouts.len() > 10, "{layouts:?}");
    layouts
}

enum Server {
    Postgres(PostgresServer),
    Mysql(MysqlServer),
}

impl Server {
    /// Runs a script, and returns its rows with tabs between the columns.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let server = match self {
            Server::Postgres(server) => server,
            // Nothing may depend on the session's time zone.
            Server::Mysql(server) => {
                let script = ["time", "first_id"].iter().fold(script.to_owned(), |script, name| {
                    script.replace(&format!("tickflake_{name}("), &format!("tickflake_{name}_utc("))
                });
                return server.sql(&format!("SET time_zone='+08:00';\n{script}"));
            }
        };
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(script.as_bytes()).and_then(|()| input.rewind()).unwrap();
        let mut psql = Command::new("psql");
        psql.args(["-XqAt", "-F\t", "-Pnull=NULL", "-vON_ERROR_STOP=1", &server.url()]);
        psql.env("PGTZ", "Asia/Shanghai").env("PGCLIENTENCODING", "UTF8").stdin(input);
        Ran::from(psql.output().unwrap()).ok().trim_end().to_owned()
    }

    #[track_caller]
    fn install(&self, options: &str, more: &[&str]) {
        self.run(&sql(&format!("{} {options}", self.pick("postgres", "mysql")), more).ok());
    }

    fn pick<T>(&self, postgres: T, mysql: T) -> T {
        if matches!(self, Server::Postgres(_)) { postgres } else { mysql }
    }

    fn instant(&self, unix_micros: u64) -> String {
        let text = Timestamp::from_microsecond(unix_micros as i64).unwrap().strftime("%F %T%.6f");
        self.pick(format!("timestamptz '{text}Z'"), format!("TIMESTAMP '{text}'"))
    }
}

fn check_functions(server: &Server, spec: &str) {
    server.install("--layout", &[spec]);
    let layout: Layout = spec.parse().unwrap();
    let (epoch, expiry) = (layout.epoch_unix_ms(), layout.expiry_unix_ms());
    let highest = layout.id_range(epoch..expiry).unwrap().end().get();
    let first_id = |ms| layout.id_range(ms..ms + 1).unwrap().start().get();

    let mut rng = fastrand::Rng::with_seed(1);
    let mut cases = Vec::new();
    for id in (0..60).map(|_| rng.u64(..=highest)).chain([0, highest]).collect::<Vec<_>>() {
        let parts = layout.decode(Id::new(id)).unwrap();
        let time = server.instant(parts.unix_ms() * 1000);
        cases.push((
            format!("(tickflake_time({id}) = {time}) IS TRUE"),
            server.pick("t", "1").into(),
        ));
        cases.push((format!("tickflake_unix_ms({id})"), parts.unix_ms().to_string()));
        cases.push((format!("tickflake_node({id})"), parts.node().to_string()));
        cases.extend(parts.gene().map(|gene| (format!("tickflake_gene({id})"), gene.to_string())));

        let tick = layout.tick().as_micros() as u64;
        for micros in [0, rng.u64(..tick), tick - 1].map(|into| parts.unix_ms() * 1000 + into) {
            let call = format!("tickflake_first_id({})", server.instant(micros));
            cases.push((call, first_id(micros / 1000).to_string()));
        }
    }
    let past_the_last = (highest + 1).min(i64::MAX as u64).to_string();
    cases.push((format!("tickflake_first_id({})", server.instant(expiry * 1000)), past_the_last));
    cases.push(("tickflake_first_id('1969-06-01')".into(), "0".into()));
    let mut nulls =
        ["first_id(NULL)", "node(NULL)", "node(-1)", "time(-1)"].map(String::from).to_vec();
    nulls.extend(server.pick(None, Some("time(9223372036854775808)".to_owned())));
    nulls.extend(i64::try_from(highest + 1).map(|too_wide| format!("unix_ms({too_wide})")));
    cases.extend(nulls.iter().map(|call| (format!("tickflake_{call}"), "NULL".into())));

    let script: String = cases.iter().map(|(call, _)| format!("SELECT {call};\n")).collect();
    let answers = server.run(&script);
    assert_eq!(answers.lines().count(), cases.len());
    for ((call, expected), answer) in cases.iter().zip(answers.lines()) {
        assert_eq!(answer, expected, "{call} in {spec}");
    }
}

/// The names have each server's quote in them, and would end a statement if they were not quoted.
fn check_partitions(server: &Server) {
    let (table, column) = (r#"Or"d`ers; --é'$$"#, "Order id");
    let quoted_table = server.pick(r#""Or""d`ers; --é'$$""#, r#"`Or"d``ers; --é'$$`"#);
    let id = server.pick(r#""Order id""#, "`Order id`");
    let partitioned = server.pick(format!("PARTITION BY RANGE ({id})"), String::new());
    server.run(&format!("CREATE TABLE {quoted_table} ({id} BIGINT) {partitioned};"));

    let names = ["--partition", table, "--column", column];
    server.install("--by month --from 2024-08 --to 2024-10", &names);
    server.install("--by month --from 2024-10 --to 2024-12 --add", &names);
    server.install("--name", &[table]);
    server.install("--name tickflake", &[]);

    // The lowest and the highest ID of each month.
    let ms = |month| format!("2024-{month:02}-01T00:00Z").parse::<Timestamp>().unwrap();
    let ms = |month| ms(month).as_millisecond() as u64;
    for month in 8..12 {
        let (low, high) = Layout::TWITTER.id_range(ms(month)..ms(month + 1)).unwrap().into_inner();
        let partition = server.pick(
            format!("{}_2024_{month:02}\"", quoted_table.trim_end_matches('"')),
            format!("{quoted_table} PARTITION (p2024_{month:02})"),
        );
        let insert = format!("INSERT INTO {quoted_table} VALUES ({low}), ({high});");
        let found = server.run(&format!("{insert} SELECT * FROM {partition} ORDER BY 1;"));
        assert_eq!(found, format!("{low}\n{high}"));
    }

    let [from, to] =
        [9, 10].map(|m| format!("tickflake_first_id({})", server.instant(ms(m) * 1000)));
    let query = format!("SELECT * FROM {quoted_table} WHERE {id} >= {from} AND {id} < {to};");
    assert_eq!(server.run(&query).lines().count(), 2);
    if let Server::Postgres(_) = server {
        let plan = server.run(&format!("EXPLAIN {query}"));
        let is_read = |month: &u32| plan.contains(&format!("2024_{month:02}"));
        assert_eq!((8..12).filter(is_read).collect::<Vec<_>>(), [9], "{plan}");
    } else {
        // MySQL's EXPLAIN calls no stored function, so count the reads: the table has no index, and
        // a partition takes one for each of its two rows, and in MariaDB one for its end.
        let counted = "SHOW SESSION STATUS LIKE 'Handler_read_rnd_next';";
        let output = server.run(&format!("FLUSH STATUS; {query} {counted}"));
        assert!(matches!(output.rsplit_once('\t'), Some((_, "2" | "3"))), "{output}");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn postgres_agrees_with_the_library_and_prunes_partitions() {
    let server = Server::Postgres(PostgresServer::start());
    layouts().iter().for_each(|spec| check_functions(&server, spec));
    check_partitions(&server);

    let hour_ago = "tickflake_first_id(now() - interval '1 hour')";
    let age = format!("SELECT round(extract(epoch FROM now() - tickflake_time({hour_ago})));");
    assert_eq!(server.run(&age), "3600");

    let forever = "SELECT tickflake_first_id('-infinity'), tickflake_first_id('infinity');";
    assert_eq!(server.run(forever), "0\t9223372036854775807");
    server.run("CREATE TABLE t (id BIGINT); CREATE INDEX ON t (tickflake_time(id));");
    let plan = server.run("EXPLAIN VERBOSE SELECT tickflake_time(id), tickflake_node(id) FROM t;");
    assert!(!plan.contains("tickflake_"), "a function is not inlined: {plan}");
}

#[test]
#[ignore = "needs mariadb-server-core and mariadb-client-core"]
fn mysql_agrees_with_the_library_and_prunes_partitions() {
    let server = Server::Mysql(MysqlServer::start());
    layouts().iter().for_each(|spec| check_functions(&server, spec));
    check_partitions(&server);
}

#[test]
#[ignore = "needs mariadb-server-core and mariadb-client-core"]
fn mysql_keeps_its_functions_if_the_user_may_not_make_new_ones() {
    let server = MysqlServer::with_options(&["--log-bin=binlog", "--server-id=1"]);
    let script = sql("mysql", &[]).ok();
    server.sql("CREATE USER app; GRANT ALL ON test.* TO app");
    let as_app = || Ran::from(server.try_sql_as("app", &script));
    server.sql("SET GLOBAL log_bin_trust_function_creators = 1");
    as_app().ok();
    server.sql("SET GLOBAL log_bin_trust_function_creators = 0");
    as_app().fails(1, "ERROR 1419");
    assert_eq!(
        server.sql("SELECT tickflake_time_utc(0), tickflake_node(4096)"),
        "2010-11-04 01:42:54.657000\t1"
    );
}

#[test]
#[ignore = "needs mariadb-server-core and mariadb-client-core"]
fn mysql_deletes_no_new_row_in_any_time_zone() {
    let server = MysqlServer::start();
    server.sql(&sql("mysql", &[]).ok());
    let id = |ago_ms: i64| {
        let unix_ms = Timestamp::now().as_millisecond() - ago_ms;
        Layout::TWITTER.compose(unix_ms as u64, 1, 0, None).unwrap()
    };
    let (old, new) = (id(7_200_000), id(0));
    server.sql("CREATE TABLE t (id BIGINT PRIMARY KEY)");
    // The session has used the functions in UTC before, so nothing may be cached from then.
    let delete = |zone: &str, how: &str, condition: &str| {
        Ran::from(server.try_sql(&format!(
            "REPLACE INTO t VALUES ({old}), ({new}); SET sql_mode = '', time_zone = '+00:00';
             SET @a = tickflake_first_id(NOW()), @b = tickflake_time(0), time_zone = '{zone}';
             {how} FROM t WHERE {condition};"
        )))
    };
    let left = || server.sql("SELECT id FROM t ORDER BY id");
    let conditions = |suffix: &str, now: &str| {
        [
            format!("id < tickflake_first_id{suffix}({now} - INTERVAL 1 HOUR)"),
            format!("tickflake_time{suffix}(id) < {now} - INTERVAL 1 HOUR"),
        ]
    };

    for condition in [conditions("", "NOW()"), conditions("", "UTC_TIMESTAMP()")].concat() {
        delete("+00:00", "DELETE", &condition).ok();
        assert_eq!(left(), new.to_string(), "{condition}");
        for (zone, how) in [("+08:00", "DELETE"), ("-05:00", "DELETE IGNORE")] {
            delete(zone, how, &condition).fails(1, "add _utc to the function name");
            assert_eq!(left(), format!("{old}\n{new}"), "{condition}");
        }
    }
    for condition in conditions("_utc", "UTC_TIMESTAMP()") {
        delete("+08:00", "DELETE", &condition).ok();
        assert_eq!(left(), new.to_string(), "{condition}");
    }
    // What the plain names are kept from doing.
    delete("+08:00", "DELETE", &conditions("_utc", "NOW()")[0]).ok();
    assert_eq!(left(), "");
}
