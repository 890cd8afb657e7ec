//! `backfill`

use std::{collections::BTreeSet, fs};

use tickflake::{Layout, Parts};

use crate::support::{Ran, Sandbox, pipe};

/// 2024-09-12T12:30:00Z
const UNIX_MS: u64 = 1_726_144_200_000;
const ORDERS: &str = "id,created_at\n1,2024-09-12 12:30:00+00\n2,2024-09-12 12:30:00+00\n";

/// Eight nodes, and four IDs in a tick.
const SMALL_LAYOUT: &str = "--layout=time:41,node:3,sequence:2,epoch=1288834974657";

/// Runs `backfill` on the store `ids` in `sandbox`.
fn run_backfill(sandbox: &Sandbox, options: &str, input: impl AsRef<[u8]>) -> Ran {
    let arguments = format!("backfill --time-column=created_at --state-dir=ids {options}");
    let input_path = sandbox.path().join("input.csv");
    fs::write(&input_path, input).unwrap();
    let mut command = sandbox.command(&Vec::from_iter(arguments.split_whitespace()));
    command.stdin(fs::File::open(input_path).unwrap()).output().unwrap().into()
}

/// The last cell of each row under the header.
fn extract_ids(table: &str) -> Vec<&str> {
    table.lines().skip(1).map(|row| row.rsplit([',', ';', '\t']).next().unwrap()).collect()
}

fn decode_ids(layout: Layout, table: &str) -> Vec<Parts> {
    extract_ids(table).iter().map(|id| layout.decode(id.parse().unwrap()).unwrap()).collect()
}

fn decode_times(table: &str) -> Vec<u64> {
    decode_ids(Layout::TWITTER, table).iter().map(Parts::unix_ms).collect()
}

#[test]
fn unsorted_rows_are_copied_and_get_distinct_ids_with_their_times() {
    let mut rng = fastrand::Rng::with_seed(1);
    let times = Vec::from_iter((0..5000).map(|_| UNIX_MS + rng.u64(..500)));
    let rows = Vec::from_iter(times.iter().map(|time| format!("\"a, \"\"b\"\"\",{time},=1")));
    let input = format!("note,created_at,formula\n{}\n", rows.join("\n"));

    let table = run_backfill(&Sandbox::new(), "", &input).fails(0, "using node ");
    assert!(table.starts_with("note,created_at,formula,new_id\n"));
    assert!(table.lines().map(|row| row.rsplit_once(',').unwrap().0).eq(input.lines()));
    assert_eq!(decode_times(&table), times);
    assert_eq!(BTreeSet::from_iter(extract_ids(&table)).len(), times.len());
}

#[test]
fn tables_are_read_as_decode_reads_them() {
    let utf16 = "\u{feff}id\tcreated_at\r\n1\t2024-09-12T12:30:00Z\r\n".encode_utf16();
    let inputs: [&[u8]; 7] = [
        b"\xef\xbb\xbfOrders of May\r\n\r\ntotal;Created At\r\n3,5;2024/9/12 12:30\r\n;\r\n",
        &Vec::from_iter(utf16.flat_map(u16::to_le_bytes)),
        b" id |       created_at\n----+------\n  1 | 2024-09-12 12:30:00+00\n(1 row)\n",
        b"+----+\n| created_at |\n+----+\n| 2024-09-12 12:30:00 |\n+----+\n",
        b"created_at\n2024-09-12 12:30:00.000999\n",
        b"id,created_at\n1,1726144200.0\n",
        b"id, created_at\n1, \"Sep 12, 2024 12:30 PM\"\n",
    ];
    let sandbox = Sandbox::new();
    for input in inputs {
        assert_eq!(decode_times(&run_backfill(&sandbox, "", input).ok()), [UNIX_MS]);
    }
    let local_times = "created_at\n2024-09-12 20:30\n2024-09-12 12:30Z\n";
    let table = run_backfill(&sandbox, "--tz=+08:00", local_times).ok();
    assert_eq!(decode_times(&table), [UNIX_MS; 2]);
}

#[test]
fn a_bad_time_is_reported_with_its_line_and_keeps_its_row() {
    for (time, cause) in [
        ("soon", "\"soon\" is not a date"),
        ("yesterday", "\"yesterday\" is not a date"),
        ("", "the \"created_at\" cell is empty"),
        ("01/02/2024", "\"01/02/2024\" is ambiguous"),
        ("45547.52", "\"45547.52\" looks like a spreadsheet's number"),
        ("1960-01-01", "\"1960-01-01\" is before 1970"),
        ("2005-01-01", "2005-01-01T00:00:00.000Z is before the layout's epoch"),
        ("2070-01-01", "2070-01-01T00:00:00.000Z is not before the backfill's cutoff"),
    ] {
        let input = format!("id,created_at\n1,{time}\n2,{UNIX_MS}\n");
        let table = run_backfill(&Sandbox::new(), "", input).fails(1, &format!("line 2: {cause}"));
        assert!(table.contains(&format!("\n1,{time},\n2,{UNIX_MS},1")), "{table}");
    }
    let one_column = run_backfill(&Sandbox::new(), "", format!("created_at\nsoon\n{UNIX_MS}\n"));
    assert_eq!(one_column.fails(1, "line 2: \"soon\"").lines().count(), 3);
}

#[test]
fn a_missing_column_prints_nothing_and_claims_no_node() {
    let sandbox = Sandbox::new();
    for input in ["id,made\n1,2024-09-12\n", "id,made\n", ""] {
        assert_eq!(run_backfill(&sandbox, "", input).fails(1, "called \"created_at\""), "");
    }
    let options = "--layout=gene --key-column=id";
    run_backfill(&sandbox, options, "id,made\n1,2024-09-12\n").fails(1, "called \"created_at\"");
    assert_eq!(run_backfill(&sandbox, "", "id,created_at\n").ok(), "id,created_at,new_id\n");
    assert!(!sandbox.path().join("ids").exists());
}

#[test]
fn each_run_takes_an_unused_node_until_none_is_left() {
    let sandbox = Sandbox::new();
    sandbox.run(&["next", SMALL_LAYOUT, "--state-dir=ids", "--node=2"]).ok();
    let layout = SMALL_LAYOUT["--layout=".len()..].parse().unwrap();
    let claim_node = |options: &str| {
        let table = run_backfill(&sandbox, &format!("{SMALL_LAYOUT} {options}"), ORDERS).ok();
        decode_ids(layout, &table)[0].node()
    };
    assert_eq!((claim_node("--node=5"), claim_node("--nodes=2-3")), (5, 3));
    assert_eq!(BTreeSet::from_iter((0..4).map(|_| claim_node(""))), BTreeSet::from([0, 1, 4, 6]));

    let refusal = run_backfill(&sandbox, SMALL_LAYOUT, ORDERS);
    assert_eq!(refusal.stderr.matches("error: ").count(), 1, "{refusal:?}");
    assert_eq!(refusal.fails(1, "no unused node"), "");
    let options = format!("{SMALL_LAYOUT} --node=5");
    assert_eq!(run_backfill(&sandbox, &options, ORDERS).fails(2, "node 5 has been used"), "");
}

#[test]
fn a_full_tick_never_overflows_into_another_node() {
    let sandbox = Sandbox::new();
    let input = format!("created_at\n{}", "2024-09-12\n".repeat(5));
    let table = run_backfill(&sandbox, SMALL_LAYOUT, input).fails(1, "line 6: the tick at 2024");
    let ids = extract_ids(&table);
    assert_eq!((BTreeSet::from_iter(&ids[..4]).len(), ids[4]), (4, ""));

    let retry = run_backfill(&sandbox, SMALL_LAYOUT, "created_at,new_id\n2024-09-12,\n").ok();
    assert!(retry.starts_with("created_at,new_id,new_id_2\n"), "{retry}");
    assert!(!ids.contains(&extract_ids(&retry)[0]));
}

#[test]
fn without_a_store_it_needs_a_node_and_then_repeats_its_ids() {
    pipe(&["backfill", "--time-column=created_at"], ORDERS).fails(2, "no store is named");
    let run_unchecked = || {
        pipe(&["backfill", "--time-column=created_at", "--node=7"], ORDERS)
            .fails(0, "nothing checks that --node 7 is unused")
    };
    assert_eq!(run_unchecked(), run_unchecked());
    assert_eq!(run_unchecked(), run_backfill(&Sandbox::new(), "--node=7", ORDERS).ok());
}

#[test]
fn a_key_column_sets_the_gene() {
    let (sandbox, options) = (Sandbox::new(), "--layout=gene --key-column=user_id");
    let decode_genes = |table: &str| {
        let parts = decode_ids(Layout::GENE, table);
        assert!(parts.iter().all(|parts| parts.unix_ms() == UNIX_MS));
        Vec::from_iter(parts.iter().filter_map(Parts::gene))
    };
    let create_table = |keys: &[&str]| {
        let rows = String::from_iter(keys.iter().map(|key| format!("{UNIX_MS},{key}\n")));
        format!("created_at,user_id\n{rows}")
    };
    // The second key looks rounded, so its row is held back until the third has been read.
    let input = create_table(&["189", "1593572310593806300", "1593572310593806338"]);
    assert_eq!(decode_genes(&run_backfill(&sandbox, options, input).ok()), [61, 92, 2]);
    let hashed = run_backfill(&sandbox, &format!("{options} --hash"), create_table(&["ada"]));
    assert_eq!(decode_genes(&hashed.ok()), [tickflake::route::key(b"ada") % 128]);

    run_backfill(&sandbox, options, create_table(&["7", "ada"])).fails(1, "line 3: \"ada\"");
    let rounded = create_table(&["1593572310593810000", "1593572310593820000"]);
    run_backfill(&sandbox, options, rounded).fails(1, "rounded");
    run_backfill(&sandbox, "--layout=gene", ORDERS).fails(2, "needs --key-column");
    run_backfill(&sandbox, "--key-column=id", ORDERS).fails(2, "needs a layout with a gene");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_rows_that_share_their_ticks() {
    use std::io::Write;

    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["backfill", "--time-column=created_at", "--local"]);
    command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "created_at,note").unwrap();
    let mut write_rows_and_get_peak_kib = |row_count: u64| {
        let note = "x".repeat(400);
        (0..row_count).for_each(|row| writeln!(stdin, "{},{note}", UNIX_MS + row % 100).unwrap());
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    // The second batch has 12 MB.
    let peaks_kib = [3000, 30_000].map(&mut write_rows_and_get_peak_kib);
    drop(stdin);
    assert!(child.wait().unwrap().success());
    assert!(peaks_kib[1] < peaks_kib[0] + 3000, "{peaks_kib:?}");
}

#[test]
#[cfg(unix)]
#[ignore = "needs postgresql"]
fn the_manuals_recipe_makes_old_rows_findable_by_time() {
    let manual = include_str!("../../../docs/sql-ids.md");
    let section = manual.split_once("\n## Backfilling old rows\n").unwrap().1;
    let get_block = |language: &str| {
        section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
    };
    let (server, sandbox) = (testkit::postgres::PostgresServer::start(), Sandbox::new());
    sandbox.run(&["pool", "create", "--assume-unused", "--store", &server.url()]).ok();
    server.sql(&sandbox.run(&["sql", "postgres", "--generator"]).ok());
    // Rows an hour apart, three at a time, and a live row. Its zone has a half-hour offset.
    server.sql(
        "ALTER DATABASE postgres SET timezone = 'Asia/Kolkata';
         CREATE TABLE orders (id bigint PRIMARY KEY, created_at timestamptz NOT NULL);
         CREATE TABLE items (order_id bigint REFERENCES orders ON UPDATE CASCADE);
         INSERT INTO orders SELECT n, timestamptz '2024-08-15 00:00:00.123456+00' + n / 3 * interval '1 hour'
           FROM generate_series(1, 5000) n;
         INSERT INTO orders VALUES (tickflake_next_id(), now());
         INSERT INTO items SELECT id FROM orders",
    );

    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_tickflake"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = sandbox.program("sh", &["-ec", get_block("sh")]);
    shell.env("PATH", path).env("TICKFLAKE_STORE_URL", server.url());
    assert!(Ran::from(shell.output().unwrap()).ok().contains("UPDATE 5000"));

    let by_time = server.sql(
        "SELECT * FROM orders WHERE created_at >= '2024-09-01 00:00+00' AND created_at < '2024-10-01 00:00+00'",
    );
    let by_id = server.sql(get_block("sql"));
    assert_eq!(by_time.lines().count(), 30 * 24 * 3);
    assert_eq!(BTreeSet::from_iter(by_id.lines()), BTreeSet::from_iter(by_time.lines()));
    let exact_count = server.sql(
        "SELECT count(*) FROM orders JOIN items ON order_id = id
         WHERE tickflake_node(id) <> 1023 AND tickflake_time(id) = date_trunc('milliseconds', created_at)",
    );
    assert_eq!(exact_count, "5000");
}
