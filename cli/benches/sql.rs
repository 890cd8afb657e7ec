//! How long an insert takes with `tickflake_next_id()`, beside other defaults for a primary key.
//!
//! The server does not wait for the disk, which would hide the differences. Each round tries every
//! default once, and the primary key checks that the IDs are unique. `-- --rounds=5` shortens the run.

#[cfg(unix)]
fn main() {
    unix::main();
}

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
mod unix {
    use std::{process::Command, time::Instant};

    use testkit::{bench::rounds::median, postgres::PostgresServer, succeed};

    const DEFAULT_ROUND_COUNT: usize = 15;

    /// The recipe that people copy: the clock, and a sequence that wraps.
    const RECIPE: &str = "
        CREATE SEQUENCE recipe_sequence;
        CREATE FUNCTION recipe(OUT result bigint) LANGUAGE plpgsql AS $$
        DECLARE number bigint; now_ms bigint;
        BEGIN
          SELECT nextval('recipe_sequence') % 4096 INTO number;
          SELECT floor(extract(epoch FROM clock_timestamp()) * 1000) INTO now_ms;
          result := ((now_ms - 1288834974657) << 22) | (5 << 12) | number;
        END $$;";

    /// A name, and the column's type and default.
    const DEFAULTS: [(&str, &str); 5] = [
        ("`bigserial`", "bigserial"),
        ("`tickflake_next_id()`", "bigint DEFAULT tickflake_next_id()"),
        (
            "`tickflake_next_id(key)`, random keys",
            "bigint DEFAULT gene_next_id((random() * 4096)::bigint)",
        ),
        ("`gen_random_uuid()`", "uuid DEFAULT gen_random_uuid()"),
        ("the usual recipe", "bigint DEFAULT recipe()"),
    ];

    /// A title, the statement's rows, how many statements, and pgbench's protocol.
    const WAYS: [(&str, u32, u32, &str); 3] = [
        ("100,000 rows at once", 100_000, 1, "simple"),
        ("one row, prepared", 1, 3_000, "prepared"),
        ("one row, not prepared", 1, 3_000, "simple"),
    ];

    pub(super) fn main() {
        let round_count = std::env::args()
            .find_map(|arg| {
                Some(arg.strip_prefix("--rounds=")?.parse().expect("--rounds takes a number"))
            })
            .unwrap_or(DEFAULT_ROUND_COUNT);
        let server = PostgresServer::with_config("autovacuum = off\nmax_wal_size = 8GB");
        for options in
            ["--generator", "--generator --layout gene --name gene --pool gene --separate"]
        {
            let mut sql = Command::new(env!("CARGO_BIN_EXE_tickflake"));
            server.sql(&succeed(sql.args(["sql", "postgres"]).args(options.split(' '))));
        }
        server.sql(RECIPE);

        let mut micros = [const { [const { Vec::new() }; WAYS.len()] }; DEFAULTS.len()];
        for round in 0..round_count {
            for (way, &(_, rows, statements, protocol)) in WAYS.iter().enumerate() {
                for default in (0..DEFAULTS.len()).map(|turn| (turn + round) % DEFAULTS.len()) {
                    let column = DEFAULTS[default].1;
                    micros[default][way]
                        .push(micros_per_row(&server, column, rows, statements, protocol));
                }
            }
        }

        println!(
            "PostgreSQL {}, medians of {round_count} rounds\n",
            server.sql("SHOW server_version")
        );
        println!("| default | {} |\n|---|--:|--:|--:|", WAYS.map(|way| way.0).join(" | "));
        for ((name, _), times) in DEFAULTS.iter().zip(&micros) {
            let cells = times.iter().zip(&micros[0]).map(|(own, serial)| {
                let ratio =
                    median(own.iter().zip(serial).map(|(own, serial)| own / serial).collect());
                format!("{ratio:.2} ({:.1} µs)", median(own.clone()))
            });
            println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
        }
        readers(&server, round_count);
    }

    fn micros_per_row(
        server: &PostgresServer,
        column: &str,
        rows: u32,
        statements: u32,
        protocol: &str,
    ) -> f64 {
        server.sql(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id {column} PRIMARY KEY, n int)"
        ));
        let values = if rows == 1 {
            "VALUES (1)".to_owned()
        } else {
            format!("SELECT generate_series(1, {rows})")
        };
        server.write("insert.sql", &format!("INSERT INTO t (n) {values};"));
        let mut pgbench = server.tool("pgbench");
        pgbench.args([
            "-n",
            "-finsert.sql",
            "-M",
            protocol,
            "-t",
            &statements.to_string(),
            &server.url(),
        ]);
        let report = succeed(&mut pgbench);
        assert_eq!(server.sql("SELECT count(*) FROM t"), (rows * statements).to_string());
        let per_second: f64 =
            report.split_once("tps = ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        1e6 / per_second / f64::from(rows)
    }

    fn readers(server: &PostgresServer, round_count: usize) {
        server.sql(
            "CREATE TABLE ids AS SELECT tickflake_next_id() AS id FROM generate_series(1, 1000000)",
        );
        let seconds = |function: &str| {
            let began = Instant::now();
            server.sql(&format!("SELECT max(tickflake_{function}(id)) FROM ids"));
            began.elapsed().as_secs_f64()
        };
        let ratio =
            median((0..round_count).map(|_| seconds("time") / seconds("unix_ms")).collect());
        println!(
            "\nOver a million rows, `tickflake_time` takes {ratio:.2} times as long as `tickflake_unix_ms`."
        );
    }
}
