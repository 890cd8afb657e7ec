//! `tickflake route`

use tickflake::{
    Layout,
    route::{Modulo, Ring, key},
};

use crate::support::{Ran, Sandbox, pipe, run};

fn words(line: &str) -> Vec<&str> {
    ["route"].into_iter().chain(line.split(' ')).collect()
}

fn route(line: &str) -> Ran {
    run(&words(line))
}

/// The second column.
fn shards(line: &str) -> Vec<String> {
    route(line).ok().lines().map(|line| line.split_once('\t').unwrap().1.to_owned()).collect()
}

#[test]
fn each_key_is_printed_with_its_shard() {
    assert_eq!(route("--modulo 4x16 189 32").ok(), "189\tdb3.table13\n32\tdb2.table0\n");
    assert_eq!(route("--calendar 3x3 2024-09-12").ok(), "2024-09-12\tdb2.table0\n");
    assert_eq!(shards("--interval month 2024-09-12 1593572310593806338"), ["2024-09", "2022-11"]);
    assert_eq!(shards("--interval 2days --start 2014-05-21 2014-05-22"), ["2014-05-21"]);
    assert_eq!(shards("--interval 3mo 2024-09-12"), ["2024-07"]);
    assert_eq!(shards("--interval year 2024-09-12"), ["2024"]);
    assert_eq!(shards("--ring db0,db1=2,db2=1 1 189"), ["db1", "db0"]);
    assert_eq!(shards("--ring db0,db1=2,db2=1 --virtual-nodes 160 1 189"), ["db0", "db1"]);
}

#[test]
fn a_user_and_its_orders_share_a_table() {
    let orders = run(&["next", "--local", "--layout", "gene", "--key", "189", "-n", "40"]).ok();
    let routed = pipe(&words("--gene 1x16"), format!("189\n{orders}")).ok();
    assert_eq!(routed.lines().filter(|line| line.ends_with("\tdb0.table13")).count(), 41);
}

#[test]
fn ids_are_read_by_their_layout_and_the_cut_over() {
    let spec = "time:41,gene:7,sequence:15,epoch=1288834974657";
    let id = spec.parse::<Layout>().unwrap().compose(1_700_000_000_000, 0, 0, 13).unwrap();
    assert_eq!(shards(&format!("--gene 1x16 --layout {spec} --ids {id}")), ["db0.table13"]);

    let ran = route(&format!("--gene 1x16 --layout {spec} --cut-over {id} 189 {id}"));
    assert_eq!(ran.fails(1, "189 has no gene"), format!("{id}\tdb0.table13\n"));
}

#[test]
fn hashed_keys_go_where_the_library_sends_them() {
    let modulo = Modulo::new(4, 16).unwrap();
    assert_eq!(shards("--modulo 4x16 --hash 189"), [modulo.route(key(b"189")).to_string()]);
    assert_eq!(shards("--modulo 4x16 --hash=number 189"), [modulo.hashed().route(189).to_string()]);

    let ring = Ring::builder().member("a", 1).member("b", 2).build().unwrap();
    let keys = ["id", " padded ", "\"quoted\"", "a,b|c", "张三", "(3 rows)"];
    let expected = keys.map(|text| format!("{text}\t{}\n", ring.route(key(text.as_bytes()))));
    assert_eq!(pipe(&words("--ring a=1,b=2 --hash"), keys.join("\r\n")).ok(), expected.concat());
}

#[test]
fn the_zone_is_utc_or_the_one_named_and_never_the_hosts() {
    // The last millisecond of September in Shanghai, the next, and the last in UTC.
    let instants = [1_727_711_999_999, 1_727_712_000_000, 1_727_740_799_999];
    let ids = instants.map(|ms| Layout::TWITTER.compose(ms, 1, 0, None).unwrap().to_string());
    let values = format!("{} 2024-09-30T23:59:59.999 2024-10-01", ids.join(" "));
    for host in ["UTC", "Asia/Shanghai"] {
        for (flag, months) in [
            ("", "09 09 09 09 10"),
            (" --tz Asia/Shanghai", "09 10 10 09 10"),
            (" --tz +08:00", "09 10 10 09 10"),
        ] {
            let (sandbox, line) = (Sandbox::new(), format!("--interval month{flag} {values}"));
            let ran = Ran::from(sandbox.command(&words(&line)).env("TZ", host).output().unwrap());
            let routed = ran.ok();
            let routed: Vec<_> = routed.lines().map(|line| &line[line.len() - 2..]).collect();
            assert_eq!(routed.join(" "), months);
        }
    }
}

#[test]
fn a_spreadsheets_column_routes_as_a_clean_list_does() {
    let saved = "\u{feff}\"user_id\"\r\n\"189\"\r\n\r\n  32 \r\n";
    assert_eq!(pipe(&words("--modulo 4x16"), saved).ok(), route("--modulo 4x16 189 32").ok());
}

#[test]
fn a_bad_line_is_reported_and_the_rest_goes_on() {
    let ran = pipe(&words("--modulo 1x2"), "1\nalice\n2\n");
    let cause = "line 2: \"alice\" is not an integer; to take keys as text, add --hash";
    assert_eq!(ran.fails(1, cause), "1\tdb0.table1\n2\tdb0.table0\n");

    route("--modulo 1x2 1.83E+18").fails(1, "as text");
    route("--interval month 1.83E+18").fails(1, "as text");
    route("--calendar 3x3 2024-02-30").fails(1, "not a date");
    route("--interval day 45548").fails(1, "format the column as dates");
    route("--calendar 3x3 1969-12-31").fails(1, "1970");
    route("--interval day --start 2024-01-01 2023-12-31").fails(1, "before the first period");
    route("--ring a --hash a\nb").fails(1, "more than one line");
}

#[test]
fn a_number_that_could_be_a_date_is_refused() {
    for number in ["20240912", "202409120830", "20240912083000", "1726144200", "1726144200000"] {
        for router in ["--interval month", "--calendar 3x3", "--interval day --layout js53"] {
            assert_eq!(route(&format!("{router} {number}")).fails(1, "write 2024-09-12T"), "");
        }
    }
    route("--interval month 202409").fails(1, "write 2024-09-01T");
    assert_eq!(route("--interval month --exact 20240912").ok(), "20240912\t2010-11\n");
    assert_eq!(shards("--interval month 0"), ["2010-11"]);
}

#[test]
fn a_summary_counts_empty_shards_too() {
    let expected = "\
db0.table0  4   80.0%  ########################################
db0.table1  0    0.0%
db1.table0  1   20.0%  ##########
db1.table1  0    0.0%
5 keys over 4 shards, max/mean 3.20
";
    assert_eq!(route("--modulo 2x2 --summary 0 4 8 12 2").ok(), expected);
    let with_bad_line = pipe(&words("--modulo 2x2 --summary"), "0\n4\nx\n8\n12\n2\n");
    assert_eq!(with_bad_line.fails(1, "line 3"), expected);
    assert_eq!(route("--modulo 2x2 --summary").ok(), "0 keys\n");

    let months = route("--interval month --summary 2024-12-31 2024-10-01").ok();
    let names: Vec<_> = months.lines().map(|line| line.split("  ").next().unwrap()).collect();
    assert_eq!(names, ["2024-10", "2024-11", "2024-12", "2 keys over 3 shards, max/mean 1.50"]);
}

#[test]
fn a_summary_of_a_weighted_ring_allows_for_the_weights() {
    // These keys go to db0, db1, db1 and db1.
    let summary = route("--ring db0=1,db1=2,db2=1 --summary 189 0 1 2").ok();
    assert!(summary.ends_with("max/mean 2.25, or 1.50 per unit of weight\n"), "{summary}");
}

#[test]
fn a_plan_lists_each_move_and_the_total() {
    let doubled =
        "db0.table0\tdb1.table0\t25%\ndb0.table1\tdb1.table1\t25%\n50% of the keys move\n";
    assert_eq!(route("--gene 1x2 --to 2x2").ok(), doubled);
    assert_eq!(route("--modulo 1x2 --hash --to 2x2").ok(), doubled);
    assert_eq!(route("--ring a,b --to b,a").ok(), "0% of the keys move\n");
    assert_eq!(route("--ring a --to b").ok(), "a\tb\t100%\n100% of the keys move\n");

    // db2 holds 1,107,512,284 of the 2^32 positions.
    let grown = route("--ring db0,db1=2 --to db0,db1=2,db2").ok();
    assert!(grown.ends_with("\n25.78627979% of the keys move\n"), "{grown}");
}

#[test]
fn bad_settings_are_usage_errors() {
    for (line, cause) in [
        ("189", "--modulo"),
        ("--modulo 4x16 --ring a", "cannot be used with"),
        ("--modulo 64", "such as 4x16"),
        ("--modulo 0x16", "at least 1x1"),
        ("--modulo 4x16 --to a=1", "such as 4x16"),
        ("--modulo 4x16 --to 8x16 189", "cannot be used with"),
        ("--modulo 4x16 --virtual-nodes 8", "cannot be used with"),
        ("--gene 3x16", "128 genes"),
        ("--gene 4x16 --to 16x16", "128 genes"),
        ("--gene 4x16 --layout twitter", "no gene"),
        ("--calendar 3x3 --hash", "cannot be used with"),
        ("--calendar 3x3 --tz Mars/Olympus", "unknown zone"),
        ("--interval 5m", "3months"),
        ("--interval 0days", "cannot be 0"),
        ("--interval day --start 2024-09-12T08:00", "no time"),
        ("--ring=", "empty"),
        ("--ring a,a", "duplicate"),
        ("--ring a=0", "weight 0"),
        ("--ring a=0.5", "whole number"),
        ("--ring a\tb", "control character"),
        ("--ring a=1000000", "16777216"),
    ] {
        assert_eq!(route(line).fails(2, cause), "");
    }
}
