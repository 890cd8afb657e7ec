//! `next --keys`, `next --root` and `next --keep`.

use std::collections::BTreeSet;

use crate::support::{Ran, pipe, run};

fn next(options: &str, input: impl AsRef<[u8]>) -> Ran {
    let options = format!("next --local --layout gene --keys {options}");
    pipe(&Vec::from_iter(options.split_whitespace()), input)
}

fn genes(output: &str) -> Vec<u64> {
    let ids = Vec::from_iter(output.lines().map(|id| id.parse::<u64>().unwrap()));
    assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
    ids.iter().map(|id| id % 128).collect()
}

#[test]
fn each_key_gets_its_id_in_order_across_batches() {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..300_000).map(|_| rng.u64(..)));
    let input = String::from_iter(keys.iter().map(|key| format!("{key}\n")));
    assert!(genes(&next("", input).ok()).into_iter().eq(keys.iter().map(|key| key % 128)));
    assert_eq!(next("", "").ok(), "");
}

#[test]
fn the_input_is_read_as_route_reads_it() {
    for input in [
        "189\r\n\r\n7\r\n",
        "\u{feff}Orders of May\n\ntotal;User ID\n3,5;189\n;\n4;7\n",
        " user_id \n---------\n     189\n       7\n(2 rows)\n",
    ] {
        assert_eq!(genes(&next("", input).ok()), [61, 7], "{input}");
    }
    assert_eq!(genes(&next("--column buyer", "id,buyer\n1,189\n").ok()), [61]);
    let hashed = tickflake::route::key(b"ada@example.com") % 128;
    assert_eq!(genes(&next("--hash", "ada@example.com\n").ok()), [hashed]);
}

#[test]
fn a_bad_key_shifts_no_id() {
    let input = "user_id,total\n189,1\n-4,2\n,3\n7,4\n";
    for cause in ["line 3: ", "line 4: ", "no ID was printed"] {
        assert_eq!(next("", input).fails(1, cause), "");
    }
    let table = next("--keep", input).fails(1, "line 3: ");
    let (rows, added): (Vec<_>, Vec<_>) =
        table.lines().map(|row| row.rsplit_once(',').unwrap()).unzip();
    assert_eq!(rows, Vec::from_iter(input.lines()));
    assert_eq!((added[0], added[2], added[3]), ("user_id_new_id", "", ""));
    assert_eq!(genes(&format!("{}\n{}", added[1], added[4])), [61, 7]);
}

#[test]
fn roots_spread_over_the_genes() {
    let roots = run(&["next", "--local", "--layout=gene", "--root", "-n5000"]).ok();
    assert_eq!(BTreeSet::from_iter(genes(&roots)).len(), 128);
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    for flags in ["-n 2", "--key 1", "--root"] {
        next(flags, "1\n").fails(2, "cannot be used with");
    }
    pipe(&["next", "--local", "--keys"], "1\n").fails(2, "--keys needs a layout with a gene");
    run(&["next", "--local", "--layout=gene", "--keep"]).fails(2, "--keys");
    run(&["next", "--local", "--keep", "-n2"]).fails(2, "cannot be used with");
}

/// Splits each line of `table` into the input's row and the added cell.
fn split_added_column(table: &str) -> (Vec<&str>, Vec<&str>) {
    table.lines().map(|row| row.rsplit_once([',', ';']).unwrap()).unzip()
}

#[test]
fn keep_adds_an_id_to_each_row_of_any_table() {
    let assert_rows = |input: &str, expected_rows: &[&str]| {
        let table = pipe(&["next", "--local", "--keep"], input).ok();
        let (rows, added) = split_added_column(&table);
        assert_eq!((&rows[..], added[0]), (expected_rows, "new_id"), "{input}");
        let ids = Vec::from_iter(added[1..].iter().map(|id| id.parse::<u64>().unwrap()));
        assert!(ids.is_sorted_by(|a, b| a < b), "{table}");
    };
    for input in [
        "name,email\nAda,a@example.com\n,b@example.com\n\"Lovelace, Ada\",\n",
        "name\nAda\nGrace\nEdsger; Niklaus\nBarbara\n",
        ",name\n0,Ada\n1,Grace\n",
        "a,a,user_id,order_id\n1,2,1593572310593810000,1593572310593820000\n",
        "name,email\n",
    ] {
        assert_rows(input, &Vec::from_iter(input.lines()));
    }
    let titled = "\u{feff}Users, May\r\nExported 2024;;\r\n\r\nname;age;city\r\nAda;36;London\r\n";
    assert_rows(titled, &["name;age;city", "Ada;36;London"]);
    assert_rows(" name | age\n------+----\n Ada  |  36\n(1 row)\n", &["name,age", "Ada,36"]);

    pipe(&["next", "--local", "--keep"], "1,Ada\n2,Grace\n").fails(1, "add a header row");
    pipe(&["next", "--local", "--keep"], "").fails(1, "the input is empty");
}

#[test]
fn keep_takes_one_key_or_none_for_all_rows() {
    let get_genes = |flag| {
        let input = format!("name\n{}", "Ada\n".repeat(200));
        let table = pipe(&["next", "--local", "--layout=gene", "--keep", flag], input).ok();
        genes(&split_added_column(&table).1[1..].join("\n"))
    };
    assert_eq!(get_genes("--key=189"), [61; 200]);
    assert!(BTreeSet::from_iter(get_genes("--root")).len() > 50);
}
