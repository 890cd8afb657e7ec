use serde_json::{Value, json};
use tickflake::Layout;

use crate::{
    input::fill,
    support::{pipe, run},
};

const DISCORD: &str = "175928847299117063";

fn json(args: &[&str]) -> Value {
    serde_json::from_str(&run(&[&["decode", "--json"], args].concat()).ok()).unwrap()
}

#[test]
fn the_three_outputs_are_pinned() {
    let output =
        |flags: &[&str]| run(&[&["decode", "--layout=discord", DISCORD], flags].concat()).ok();
    assert_eq!(
        output(&[]),
        "175928847299117063\t2016-04-30T11:18:25.796Z\tnode=32\tworker=1\tprocess=0\tsequence=7\n"
    );
    assert_eq!(
        output(&["--csv", "--tz", "Asia/Shanghai"]),
        "id,unix_ms,time,node,worker,process,sequence\n\
         175928847299117063,1462015105796,2016-04-30T19:18:25.796+08:00,32,1,0,7\n"
    );
    assert_eq!(
        output(&["--json"]).trim_end(),
        r#"{"id":"175928847299117063","unix_ms":1462015105796,"time":"2016-04-30T11:18:25.796Z","node":32,"sequence":7,"fields":{"worker":1,"process":0}}"#
    );
}

#[test]
fn published_ids_decode() {
    assert_eq!(json(&["1593572310593806338"])["unix_ms"], 1668772220644u64);
    assert_eq!(
        json(&["--layout=instagram", "11637205501278089"])["fields"],
        json!({"shard": 1341})
    );
    assert_eq!(json(&["--layout=sonyflake", "133591991580950539"])["sequence"], 5);
    let a_day_in = ((8_640_000u64 << 24) | (5 << 16) | 11).to_string();
    assert_eq!(json(&["--layout=sonyflake2", &a_day_in])["time"], "2025-01-02T00:00:00.000Z");
    let tsid = json(&["--layout=tsid", "--format=base32", "0pewjx5g0fc0h"]);
    assert_eq!((&tsid["id"], &tsid["node"]), (&json!("809402089079287825"), &json!(123)));
}

#[test]
fn json_has_a_gene_only_where_the_layout_does() {
    assert_eq!(json(&["--layout=gene", "189"])["gene"], 61);
    assert_eq!(json(&["189"]).get("gene"), None);
    assert_eq!(json(&["--layout=mastodon", "189"])["fields"], json!({}));
}

#[test]
fn csv_columns_have_distinct_names() {
    let cases = [
        ("wide", "id,unix_ms,time,node,sequence"),
        (
            "time:41,id:2,node:8,sequence:12,epoch=0",
            "id,unix_ms,time,node,fields.id,fields.node,sequence",
        ),
    ];
    for (layout, header) in cases {
        let output = run(&["decode", "--csv", "--layout", layout, DISCORD]).ok();
        assert_eq!(output.lines().next(), Some(header));
        // The reader refuses a record whose length differs from the header's.
        let record = csv::Reader::from_reader(output.as_bytes()).records().next().unwrap().unwrap();
        assert_eq!(&record[0], DISCORD);
    }
}

#[test]
fn a_bad_argument_is_named_and_the_rest_goes_on() {
    let output = run(&["decode", "1", "-2", "3,"]).fails(1, "argument 2: \"-2\"");
    assert_eq!(output, run(&["decode", "1", "3"]).ok());
    run(&["decode", "--layout=js53", DISCORD]).fails(1, "53 bits");
    run(&["decode", "--layout=mastodon", "18446744073709551615"]).fails(1, "9999");
    run(&["decode", "--json", "--csv", "1"]).fails(2, "--csv");
}

#[test]
fn a_summary_has_the_nodes_and_the_span_of_time() {
    let id = |seconds: u64, node| {
        Layout::TWITTER.compose(1_726_144_200_000 + 1000 * seconds, node, 0, None).unwrap()
    };
    let (lowest, highest) = (id(0, 2), id(9, 1));
    let list = format!("{highest}\n{}\noops\n{lowest}\n{}\n", id(5, 7), id(3, 1));
    let summary = |flags: &[&str]| {
        pipe(&[&["decode", "--summary"], flags].concat(), &list).fails(1, "line 3")
    };
    let expected = format!(
        "\
ids      4
lowest   2024-09-12T12:30:00.000Z  {lowest}
highest  2024-09-12T12:30:09.000Z  {highest}
nodes    1-2,7
unused   0,3-6,8-1023

 node  ids  first                     last
    1    2  2024-09-12T12:30:03.000Z  2024-09-12T12:30:09.000Z
    2    1  2024-09-12T12:30:00.000Z  2024-09-12T12:30:00.000Z
    7    1  2024-09-12T12:30:05.000Z  2024-09-12T12:30:05.000Z
"
    );
    assert_eq!(summary(&[]), expected);

    let json: Value = serde_json::from_str(&summary(&["--json"])).unwrap();
    assert_eq!((&json["ids"], &json["highest"]), (&json!(4), &json!(highest.to_string())));
    assert_eq!((&json["nodes"][2]["node"], &json["nodes"][0]["ids"]), (&json!(7), &json!(2)));
    let csv = summary(&["--csv"]);
    assert!(csv.lines().nth(1).unwrap().starts_with(&format!("1,2,{},{highest},", id(3, 1))));
    assert_eq!(
        pipe(&["decode", "--summary", "--json"], "").ok(),
        "{\"ids\":0,\"unused\":\"0-1023\",\"nodes\":[]}\n"
    );
}

#[test]
fn a_log_is_copied_with_a_note_for_each_id() {
    let untouched = format!(
        "pid=4321 at=1726144200000 x@A 0.@A 9000000000000000000\n\n{} @A\n",
        "x".repeat(3 << 20)
    );
    let log = fill(&format!("{untouched}{{\"order\":@A}} order_@B.\r\nlast"));
    let ran = pipe(&["decode", "--annotate"], &log);
    assert_eq!(ran.stderr, "warning: line 3: not annotated: the limit is 1048576 bytes\n");
    let notes =
        fill(" [@A 2022-11-18T11:50:20.644Z node=378] [@B 2015-08-26T11:58:19.780Z node=138]\r\n");
    let output = ran.ok();
    assert!(output == log.replace("\r\n", &notes), "{}", &output[output.len() - 300..]);
}
