//! The reader that `decode` and `route` share.

use std::io::{BufRead, BufReader, Write};

use crate::support::{Sandbox, pipe, run};

pub(crate) const A: &str = "1593572310593806338";
pub(crate) const B: &str = "636507967185264641";

/// Puts the two IDs in place of `@A` and `@B`.
pub(crate) fn fill(template: &str) -> String {
    template.replace("@A", A).replace("@B", B)
}

pub(crate) fn first_column(output: &str) -> Vec<&str> {
    output.lines().map(|line| line.split('\t').next().unwrap()).collect()
}

#[test]
fn a_column_from_a_spreadsheet_reads_as_a_clean_list() {
    let text = fill("\u{feff}Order ID\r\n\r\n\"@A\"\r\n  @B\u{a0}\r\n\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 3] =
        [text.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for file in files {
        let ran = pipe(&["decode"], file);
        assert_eq!(ran.stderr, "note: line 1: reading the column \"Order ID\"\n");
        assert_eq!(first_column(&ran.ok()), [A, B]);
    }
}

#[test]
fn what_people_paste_reads_as_a_clean_list() {
    let pastes = [
        "@A\r@B",
        "订单号\n'@A\n=\"@B\"\n",
        "Orders,,\n,,\nid,,\n@A,,\n@B,,\n",
        "[\n  \"@A\",\n  \"@B\"\n]\n",
        "shop=# select id\nshop-# from orders limit 200;\n id \n-----\n @A\n  @B\n(2 rows)\n\nTime: 0.412 ms\nshop=#\n",
        "-[ RECORD 1 ]---\nid | @A\n-[ RECORD 2 ]---\nid | @B\n",
        "mysql> SELECT id\n    -> FROM t LIMIT 200;\n+----+\n| id |\n+----+\n| @A |\n|  @B |\n+----+\n2 rows in set (0.00 sec)\n",
        "MariaDB [shop]> SELECT id FROM t\\G\n***** 1. row *****\nid: @A\n***** 2. row *****\nid: @B\n",
        "sqlite> select id from t;\n┌────┐\n│ id │\n├────┤\n│ @A │\n│ @B │\n└────┘\n",
        "order_id = @A\n\norder_id = @B\n",
        "| id |\n|---:|\n| `@A` |\n| `@B` |\n",
    ];
    for paste in pastes {
        assert_eq!(first_column(&pipe(&["decode"], fill(paste)).ok()), [A, B], "{paste}");
    }
}

#[test]
fn the_header_of_a_table_picks_the_id_column() {
    let tables = [
        "user_id,note,id\n1,\"a, \"\"b\"\"\",@A\n2,,\"@B\"\n",
        "Paid;Order ID\n1,5;@A\n2;@B\n",
        "note\torderId\n\t@A\n5\" nail\t@B\n",
        " total | id \n-------+----\n  9.50 | @A\n       | @B\n(2 rows)\n",
        "+---+\n| id | user_id |\n+---+\n| @A | 1 |\n+---+\n| total | id |\n| 2 | @B |\n",
        "id|note\n@A|x\nsqlite> select id from t;\n@B\n",
    ];
    for table in tables {
        assert_eq!(first_column(&pipe(&["decode"], fill(table)).ok()), [A, B], "{table}");
    }

    let shifted = pipe(&["decode"], fill("note | id\nx | 7 | @A\n12\ny | \nz | @B\n"));
    assert_eq!(shifted.stderr.matches("error: line").count(), 3, "{shifted:?}");
    assert_eq!(first_column(&shifted.fails(1, "line 2: the row has")), [B]);
}

#[test]
fn a_console_table_has_rows_that_look_like_the_consoles_own_lines() {
    let pastes = [
        "shop=> select 1;\n note | id \n---+---\n Empty set (0 sec) | @A\n shop=> x | @B\n(2 rows)\n",
        " id | text \n---+---\n @A | Crowd:+\n    | 12 \n @B | x\n(2 rows)\n",
        "-[ RECORD 1 ]-\nuser_id | 7\nid      | @A\n-[ RECORD 2 ]-\nuser_id | 8\nid      | @B\n",
        "+-[ RECORD 1 ]-+\n| id | @A |\n| n  | 12 |\n+-[ RECORD 2 ]-+\n| id | @B |\n+----+\n",
        "*** 1. row ***\ntext: a\n\n12\n  id: @A\n*** 2. row ***\ntext:\n  id: @B\n",
        "sqlite> .mode csv\nsqlite> select 1;\nn,id\n\"a\n12\",@A\nsqlite> select a, b;\nid,n\n@B,7\n",
        "note|id\n\"open|@A\nx|@B\n(2 rows)\n",
        "```\nn,id\n7,@A\n8,@B\n```\n",
    ];
    for paste in pastes {
        assert_eq!(first_column(&pipe(&["decode"], fill(paste)).ok()), [A, B], "{paste}");
    }
}

#[test]
fn a_link_or_a_mention_gives_the_id_that_it_points_to() {
    let links = [
        "https://x.com/someone/status/@A?s=20",
        "https://mobile.twitter.com/12345/status/@A/photo/1",
        "x.com/i/web/status/@A#reply",
        "https://discord.com/channels/@B/@B/@A",
        "<https://ptb.discord.com/channels/@me/@B/@A>",
        "https://cdn.discordapp.com/attachments/@B/@A/12.png?ex=1",
        "https://example.social/@someone/@A/",
        "<@@A>",
        "<@!@A>",
        "<#@A>",
        "<a:wave2:@A>",
    ];
    let list = fill(&links.join("\n"));
    assert_eq!(first_column(&pipe(&["decode"], &list).ok()), [A; 11]);
    let routed = pipe(&["route", "--modulo=1x10"], &list).ok();
    assert_eq!(routed.matches("\tdb0.table8\n").count(), 11);

    for other in ["https://x.com/@A", "https://example.com/@A/page/2", "<t:1726144200:R>"] {
        assert_eq!(run(&["decode", &fill(other)]).fails(1, "not a decimal ID"), "");
    }
}

#[test]
fn a_link_is_read_in_the_layout_of_its_site() {
    let discord = ("https://discord.com/channels/1/2/", "175928847299117063", "--layout=discord");
    let x = ("https://x.com/someone/status/", A, "--layout=twitter");
    let mastodon = ("https://example.social/@someone/", "109372843234563822", "--layout=mastodon");
    for ((site, id, layout), given) in
        [(discord, "--tz=UTC"), (x, "--layout=discord"), (mastodon, "--tz=UTC")]
    {
        let link = format!("{site}{id}");
        for output in [&[][..], &["--json"], &["--csv"], &["--summary"], &["--keep"]] {
            let ran = run(&[&["decode", given, &link], output].concat());
            assert_eq!(ran.stderr, "");
            let expected = run(&[&["decode", layout, id], output].concat()).ok();
            assert_eq!(ran.ok().replace(site, ""), expected);
        }
        let routed = run(&["route", "--interval=day", given, &link]).ok();
        assert_eq!(routed.replace(site, ""), run(&["route", "--interval=day", layout, id]).ok());
    }

    let mixed = fill("@A\n<@175928847299117063>\n");
    let table = pipe(&["decode", "--csv"], &mixed).ok();
    assert!(table.ends_with(",2016-04-30T11:18:25.796Z,32,,1,7\n"), "{table}");
    pipe(&["decode", "--summary"], &mixed).fails(1, "line 2: 175928847299117063 is left out");
    assert_eq!(run(&["decode", "https://x.com/jack/status/20"]).fails(1, "no time in it"), "");
}

#[test]
fn a_number_too_small_for_the_layout_is_decoded_with_a_warning_and_not_routed() {
    let small = "29118205491\n29118205492\n";
    let ran = pipe(&["decode"], small);
    assert_eq!(ran.stderr.matches("probably not an ID of this layout").count(), 1, "{ran:?}");
    assert_eq!(ran.ok().lines().count(), 2);
    assert_eq!(pipe(&["route", "--interval=month"], small).fails(1, "probably not an ID"), "");
    assert_eq!(run(&["route", "--modulo=4x16", "189"]).stderr, "");
}

#[test]
fn a_float_is_read_where_it_is_exact() {
    let route = |input| pipe(&["route", "--modulo=4x16"], input);
    for input in ["189.0", "189.00", ",user_id\n0,189.0\n", "n;user_id\n1;189,0\n"] {
        assert_eq!(route(input).ok(), "189\tdb3.table13\n", "{input}");
    }
    route("9007199254740991.0").ok();
    assert_eq!(route("9007199254740992.0").fails(1, "floating-point"), "");
    for unclear in ["189.5", "189.000", "189,000", "189,0", "189."] {
        assert_eq!(route(unclear).fails(1, "line 1"), "");
    }
    assert_eq!(first_column(&run(&["decode", "--exact", &fill("@A.0")]).ok()), [A]);
}

#[test]
fn a_mistyped_first_id_is_not_a_header() {
    for typo in ["l593572310593806338", "15935723I0593806338", "x@A", "-5", "1e5", "NULL", "12a"] {
        let output = pipe(&["decode"], fill(&format!("{typo}\n@B\n"))).fails(1, "line 1: ");
        assert_eq!(first_column(&output), [B]);
    }
    pipe(&["decode"], "oops\n").fails(1, "no value");
    pipe(&["decode"], fill("@A\noops\n")).fails(1, "line 2: \"oops\"");
    assert_eq!(pipe(&["decode"], "").ok(), "");
    assert_eq!(pipe(&["decode"], " id \n----\n(0 rows)\n").ok(), "");
}

#[test]
fn a_header_is_not_read_as_base62() {
    let output = pipe(&["decode", "--format=base62"], "id\n0000000000z\n").ok();
    assert_eq!(first_column(&output), ["61"]);
}

#[test]
fn a_bad_line_is_reported_with_its_number_and_the_rest_goes_on() {
    let long = "7".repeat(200_000);
    let cases: [(&[u8], &str); 8] = [
        (b"1593572310593806336.0", "floating-point number"),
        (b"1.83E+18", "export the column as text"),
        (b"1,593,572", "give one column"),
        (b" 15935723 | 12", "give one column"),
        (b"15935723\t12", "give one column"),
        (b"\xff\xfe12", "UTF-8"),
        (&long.as_bytes()[..4097], "the limit is 4096 bytes"),
        (long.as_bytes(), "the limit is 4096 bytes"),
    ];
    for (line, cause) in cases {
        let ran =
            pipe(&["decode"], [A.as_bytes(), b"", line, B.as_bytes(), b"?"].join(&b"\r\n"[..]));
        let numbers: Vec<_> = ran.stderr.lines().map(|line| &line[..13]).collect();
        assert_eq!(numbers, ["error: line 3", "error: line 5"], "{ran:?}");
        assert_eq!(first_column(&ran.fails(1, cause)), [A, B]);
    }
    assert_eq!(first_column(&pipe(&["decode"], format!("{A:4096}\n")).ok()), [A]);
}

#[test]
fn a_column_of_text_is_read_in_place_of_its_twin() {
    for table in [
        "id,id_str\n1593572310593806300,@A\n",
        "user_id,id_str,id,user_id_str\n@B,@A,1593572310593806300,@B\n",
        "post_id,post_id_str\n1593572310593806300,@A\n",
        "id,user_id,user_id_str\n@A,@B,@B\n",
    ] {
        assert_eq!(first_column(&pipe(&["decode"], fill(table)).ok()), [A], "{table}");
    }
    let named = pipe(&["decode", "--column=id"], fill("id,id_str\n@B,@A\n"));
    assert_eq!(first_column(&named.ok()), [B]);
}

#[test]
fn each_line_is_answered_before_the_next_arrives() {
    for (header, rest) in [("", ""), ("id,text\n", ",\"a\nb\"")] {
        let sandbox = Sandbox::new();
        let mut child =
            sandbox.command(&["decode"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        write!(stdin, "{header}").unwrap();
        // The second looks rounded, so its answer comes once the input has paused.
        for id in [A, "1593572310593806300", B] {
            write!(stdin, "{id}{rest}\r\n").unwrap();
            assert!(answers.next().unwrap().unwrap().starts_with(id));
        }
        drop(stdin);
        assert!(child.wait().unwrap().success());
    }
}
