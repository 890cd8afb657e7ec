//! IDs that a spreadsheet or JavaScript has rounded.

use std::fs::{self, File};

use crate::{
    input::{A, first_column},
    support::{Ran, Sandbox, pipe, run},
};

const COMMANDS: [&str; 5] = [
    "decode",
    "route --modulo=4x16",
    "route --ring=a,b --hash",
    "next --state-dir=ids --layout=gene --keys",
    "conceal ord",
];

fn feed(command: &str, lines: &[String]) -> Ran {
    let sandbox = Sandbox::new();
    let path = sandbox.path().join("input");
    fs::write(&path, lines.join("\n")).unwrap();
    let mut command = sandbox.command(&Vec::from_iter(command.split(' ')));
    command.env("TICKFLAKE_KEYS", "0".repeat(32)).stdin(File::open(path).unwrap());
    command.output().unwrap().into()
}

fn ids(count: u64, step: u64) -> impl Iterator<Item = u64> {
    (0..count).map(move |n| A.parse::<u64>().unwrap() + n * step)
}

fn by_javascript(id: u64) -> String {
    (id as f64).to_string()
}

fn by_spreadsheet(id: u64) -> String {
    (id / 10_000 * 10_000).to_string()
}

/// IDs from many ticks, with all kinds of low bits.
const APART: u64 = (7 << 22) + 101;

#[test]
fn rounded_ids_get_no_answer_unless_they_are_said_to_be_exact() {
    for round in [by_javascript, by_spreadsheet] {
        // The IDs of one batch are rounded to a few numbers.
        for (count, step) in [(3, APART), (300, APART), (300, 1)] {
            let rounded = Vec::from_iter(ids(count, step).map(round));
            for command in COMMANDS {
                let ran = feed(command, &rounded);
                assert_eq!(ran.stderr.matches("add --exact").count(), rounded.len(), "{ran:?}");
                assert_eq!(ran.fails(1, "line 1: "), "");
            }
        }
    }
    let rounded = Vec::from_iter(ids(20, APART).map(by_javascript));
    for command in COMMANDS {
        assert_eq!(feed(&format!("{command} --exact"), &rounded).ok().lines().count(), 20);
    }
    assert_eq!(feed("decode --summary", &rounded).fails(1, "rounded"), "ids      0\n");
    assert_eq!(feed(&format!("decode {}", rounded.join(" ")), &[]).fails(1, "argument 1"), "");
}

#[test]
fn the_intact_rows_of_a_table_are_answered_and_all_stay_in_order() {
    let row = |(id, n): (u64, u64)| match n % 3 {
        0 => format!("{n},{}", by_spreadsheet(id)),
        1 => format!("{n},"),
        _ => format!("{n},{}", id | 1),
    };
    let rows =
        Vec::from_iter(["n,id".to_owned()].into_iter().chain(ids(60, APART).zip(0..).map(row)));
    let table = feed("route --modulo=1x2 --keep", &rows).fails(1, "line 2: ");
    assert_eq!(table.lines().count(), rows.len());
    for (n, (row, kept)) in rows.iter().zip(table.lines()).skip(1).enumerate() {
        assert_eq!(kept, format!("{row},{}", if n % 3 == 2 { "db0.table1" } else { "" }));
    }
}

#[test]
fn real_ids_that_end_in_zeros_are_answered() {
    let lookalike = by_javascript(A.parse().unwrap());
    // With a round epoch, the first ID of every day ends in five zeros.
    let midnight = |day| {
        let span = run(&["range", "--layout=discord", &format!("2024-09-{day:02}"), "2025"]).ok();
        span.lines().next().unwrap().to_owned()
    };
    let midnights = Vec::from_iter((1..=8).map(midnight));
    assert!(midnights.iter().all(|id| id.ends_with("00000")));
    let batch = run(&["next", "--state-dir=ids", "-n20000"]).ok();
    let lists = [
        midnights,
        batch.lines().map(str::to_owned).collect(),
        ids(5000, 1 << 22).map(|id| (id & !0xfff).to_string()).collect(),
        vec![lookalike.clone()],
        // One user's many orders.
        [vec![lookalike; 1000], vec![A.to_owned()]].concat(),
    ];
    for list in lists {
        let ran = pipe(&["route", "--modulo=4x16"], list.join("\n"));
        assert_eq!(ran.stderr, "");
        assert_eq!(first_column(&ran.ok()), list);
    }
}
