//! CSV as programs export it, `--column` and `--keep`.

use crate::{
    input::{A, B, fill, first_column},
    support::{Ran, pipe},
};

fn decode(flags: &[&str], table: &str) -> Ran {
    pipe(&[&["decode"], flags].concat(), fill(table))
}

#[test]
fn every_row_gives_its_id_and_no_other() {
    let tables = [
        "id,text\n@A,\"Crowd:\n12,000 people\"\n@B,\"\n\n(2 rows)\nid,text\n\"",
        "id\ttext\r\n@A\t\"Crowd:\r\n12\tpeople\"\r\n@B\t\r\n",
        "note,id\nEmpty set of bowls,@A\nDE-> FR,@B\n",
        "note;id\nmysql> x;@A\n-[ RECORD 1 ];@B\n",
        ",id\n0,@A\n1,@B\n",
        "id,sha256,2024,\n@A,x,1,\n,,,\n\n@B,y,2,\n",
        "\"Total\n(USD)\",note,id\n1,x,@A\n2,y,@B\n",
        "note, id\n\"a, b\", @A\nc, \"@B\"\n",
        "sep=;\nOrders, 2024-09-12 08:30\n\nn;id\n1;@A\n2;@B\n",
        "Orders by id,,\nn,m,id\n1,2,@A\n3,4,@B\n",
        "Account ID,12345\nn,id\n1,@A\n2,@B\n",
        "id,n\n@A,1\n\u{feff}id,n\nn,id\n2,@B\n",
        "id,\n@A,\n@B\n",
        // `mysql --batch` does not quote.
        "id\ttext\n@A\t\"open\n@B\ta \"word\"\n",
    ];
    for table in tables {
        assert_eq!(first_column(&decode(&[], table).ok()), [A, B], "{table}");
    }
    let latin1 = [b"caf\xe9,id\n\xe9,", A.as_bytes()].concat();
    assert_eq!(first_column(&pipe(&["decode"], latin1).ok()), [A]);
}

#[test]
fn a_bad_row_is_named_by_its_line_and_the_rest_goes_on() {
    let rows = [
        (",note,user id", "line 4: the \"id\" cell is empty"),
        ("pending,id,x", "line 4: \"pending\" is not"),
        ("7,b", "line 4: the row has 2 columns, but the header has 3"),
        ("7,b,c,d", "line 4: the row has 4 columns"),
        ("7,b,\"open\n8,c,\"d", "line 4: a quote is not closed"),
    ];
    for (row, cause) in rows {
        let ran = decode(&[], &format!("id,kind,user\r\n@A,\"a\r\n\",7\r\n{row}\r\n@B,b,42\r\n"));
        assert_eq!(ran.stderr.matches("error").count(), 1, "{ran:?}");
        assert_eq!(first_column(&ran.fails(1, cause)), [A, B]);
    }
    let headless = decode(&[], "@A,\"Crowd:\n12\npeople\"\n");
    assert_eq!(headless.fails(1, "names the ID column"), "");
    let cut = decode(&[], "id,text\n@A,x\n7,\"open\n@B,y\n");
    assert_eq!(first_column(&cut.fails(1, "nothing up to line 4 was read")), [A]);
}

#[test]
fn a_row_may_have_a_mebibyte() {
    for filler in ["x", "\n"] {
        let table = |len: usize| {
            let text = filler.repeat(len - A.len() - 3);
            format!("id,text\n@A,\"{text}\"\n@B,\n")
        };
        assert_eq!(first_column(&decode(&[], &table(1 << 20)).ok()), [A, B]);
        let refusal =
            "line 2: the row is too long, or a quote in it is not closed: the limit is 1048576";
        assert_eq!(decode(&[], &table((1 << 20) + 1)).fails(1, refusal), "");
    }
}

#[test]
fn a_column_that_is_unclear_or_missing_is_one_error() {
    let cases: [(&[&str], &str, &str); 7] = [
        (&[], "text,tweet\n\"Crowd:\n12\n\",@A\n", "one of \"text\", \"tweet\""),
        (
            &[],
            "order_id,user_id\n@A,7\n@B,8\n",
            "\"order_id\", \"user_id\"; choose one with --column",
        ),
        (&[], " order_id | user_id\n @A | 7\n @B | 8\n", "\"order_id\", \"user_id\""),
        (&[], "Title\ntweet,text\n@A,x\n@B,y\n", "one of \"tweet\", \"text\" with --column"),
        (
            &["--column=key"],
            "id;n\n@A;7\n@B;8\n",
            "no column is called \"key\"; the header has \"id\", \"n\"",
        ),
        (&["--column=key"], "id,n\n1,7\n2,8\n", "no column is called \"key\""),
        (&["--column=key"], "@A\n@B\n", "line 1: no header so far has a column called \"key\""),
    ];
    for (flags, table, cause) in cases {
        let ran = decode(flags, table);
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
        assert_eq!(ran.fails(1, cause), "");
    }
}

#[test]
fn a_column_can_be_named() {
    let tables = [
        "id,Tweet\n1,@A\n2,@B\n",
        "tweet\n@A\n@B\n",
        " id | tweet\n----+---\n 1 | @A\n 2 | @B\n(2 rows)\n",
        "-[ RECORD 1 ]\nid    | 1\ntweet | @A\n-[ RECORD 2 ]\nid    | 2\ntweet | @B\n",
        "db=# set x;\nSET\ndb=# select 1;\n tweet\n---\n @A\n @B\n(2 rows)\n",
        "   id = 1\ntweet = @A\n\n   id = 2\ntweet = @B\n",
    ];
    for table in tables {
        assert_eq!(first_column(&decode(&["--column=tweet"], table).ok()), [A, B], "{table}");
    }

    for header in ["User Id", "userId", "USER-ID", "\"user\nid\""] {
        let table = format!("id,{header}\n1,@A\n2,@B\n");
        assert_eq!(first_column(&decode(&["--column=user_id"], &table).ok()), [A, B], "{header}");
    }
    let both = "User Id,USER_ID\n@B,@A\n";
    assert_eq!(first_column(&decode(&["--column=user_id"], both).ok()), [A]);
    decode(&["--column=userid"], both).fails(1, "several columns");

    let route = ["route", "--ring=a,b,c", "--hash"];
    let expected = pipe(&route, " padded \na,\"b\"\n(3 rows)\n").ok();
    for table in [
        "n,key\n1, padded \n2,\"a,\"\"b\"\"\"\n3,(3 rows)\n",
        "key\n padded \n\"a,\"\"b\"\"\"\n(3 rows)\n",
    ] {
        assert_eq!(pipe(&[&route[..], &["--column=key"]].concat(), table).ok(), expected);
    }
    let console =
        pipe(&[&route[..], &["--column=key"]].concat(), " key\n---\n (3 rows)\n(1 row)\n");
    assert_eq!(first_column(&console.ok()), ["(3 rows)"]);
    let dates = pipe(
        &["route", "--interval=day", "--column=at"],
        "id,at\n1,Fri Jan 26 16:32:21 +0000 2018\n",
    );
    assert!(dates.ok().ends_with("\t2018-01-26\n"));
}

#[test]
fn kept_csv_is_copied_as_it_was_written() {
    let table = "Title\r\nnote;\"id\"\r\n\" =1+1\";@A\r\n'=2;oops\r\n\"a;\r\nb,=3\";=\"@A\"\r\n";
    let added = "1668772220644;2022-11-18T11:50:20.644Z;378;2";
    let expected = format!(
        "note;\"id\";id_unix_ms;id_time;id_node;id_sequence\n\
         \" =1+1\";@A;{added}\n'=2;oops;;;;\n\"a;\r\nb,=3\";=\"@A\";{added}\n"
    );
    let layout = "--layout=time:41,node:10,sequence:12,epoch=1288834974657";
    assert_eq!(decode(&["--keep", layout], table).fails(1, "line 4: \"oops\""), fill(&expected));
    decode(&["--keep"], "id,n\n@A,1\nn,id\n2,@B\n").fails(1, "line 3: cannot join");
}

#[test]
fn text_that_becomes_csv_does_not_become_a_formula() {
    let keep = |input| pipe(&["route", "--ring==a=1", "--keep"], input).ok();
    let table = " @note | id | n \n---+---+---\n =1+1 | 7 | -2.5\n +a,\"b\" | 8 | -x\n";
    let expected = "'@note,id,n,id_shard\n'=1+1,7,-2.5,'=a\n\"'+a,\"\"b\"\"\",8,'-x,'=a\n";
    assert_eq!(keep(table), expected);
    assert_eq!(keep("7\n"), "id,id_shard\n7,'=a\n");
    assert_eq!(keep("user_id,n\n"), "user_id,n,user_id_shard\n");
}
