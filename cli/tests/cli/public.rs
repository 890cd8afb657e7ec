//! `conceal` and `reveal`.

use std::fs::{self, File};

use crate::support::{Ran, Sandbox};

const OLD: &str = "000102030405060708090a0b0c0d0e0f";
const NEW: &str = "2b7e151628aed2a6abf7158809cf4f3c";
const ID: &str = "809402089079287825";
const UNDER_OLD: &str = "ord_1j2Jbk67NIJzGQazQjlsHX";
const UNDER_NEW: &str = "ord_4eKyIBpu9GAAYgophHFtCY";

fn run(keys: &str, args: &[&str], input: &str) -> Ran {
    let sandbox = Sandbox::new();
    let path = sandbox.path().join("input");
    fs::write(&path, input).unwrap();
    let mut command = sandbox.command(args);
    command.env("TICKFLAKE_KEYS", keys).stdin(File::open(path).unwrap()).output().unwrap().into()
}

#[test]
fn the_first_key_conceals_and_any_reveals() {
    assert_eq!(run(OLD, &["conceal", "ord", ID], "").ok(), format!("{UNDER_OLD}\n"));

    let keys = format!("{NEW},{OLD}");
    assert_eq!(run(&keys, &["conceal", "ord", ID], "").ok(), format!("{UNDER_NEW}\n"));
    let revealed = run(&keys, &["reveal", "ord", UNDER_OLD, UNDER_NEW], "").ok();
    assert_eq!(revealed, format!("{ID}\n{ID}\n"));
}

#[test]
fn both_read_standard_input_and_take_a_format_in_any_letter_case() {
    let concealed = run(OLD, &["conceal", "ord", "--format", "Base32"], "id\r\n0PEWJX5G0FC0H\r\n");
    assert_eq!(concealed.ok(), format!("{UNDER_OLD}\n"));

    let input = format!("\u{feff}{UNDER_OLD}\r\n\r\n \"{UNDER_OLD}\" \r\n");
    let revealed = run(OLD, &["reveal", "ord", "--format", "HEX"], &input).ok();
    assert_eq!(revealed, "0b3b92e96007b011\n".repeat(2));
}

#[test]
fn both_read_a_column_of_a_table() {
    let table = format!("Orders\n\nlink;order_id;user_id\n{UNDER_OLD};{ID};7\n");
    let concealed = run(OLD, &["conceal", "ord", "--column", "order_id"], &table);
    assert_eq!(concealed.ok(), format!("{UNDER_OLD}\n"));
    assert_eq!(run(OLD, &["reveal", "ord", "--column", "link"], &table).ok(), format!("{ID}\n"));
}

#[test]
fn what_is_not_genuine_is_reported_and_the_rest_goes_on() {
    for wrong in [UNDER_NEW, &UNDER_OLD.replace("ord", "usr"), &UNDER_OLD.replace('X', "Y"), ID] {
        let cause = format!("line 1: {wrong:?} is not a valid public ID for the prefix ord");
        let ran = run(OLD, &["reveal", "ord"], &format!("{wrong}\n{UNDER_OLD}\n"));
        assert_eq!(ran.fails(1, &cause), format!("{ID}\n"));
    }
    let ran = run(OLD, &["conceal", "ord", "-1", ID], "");
    assert_eq!(ran.fails(1, "argument 1"), format!("{UNDER_OLD}\n"));
}

#[test]
fn a_wrong_key_or_prefix_is_bad_usage_and_no_key_is_shown() {
    let ran = run(&format!("{OLD},{NEW}0"), &["conceal", "ord", ID], "");
    assert!(!ran.stderr.contains(&NEW[..8]) && !ran.stderr.contains(&OLD[..8]), "{ran:?}");
    ran.fails(2, "TICKFLAKE_KEYS: key 2 is 33 bytes long");
    assert!(!run(NEW, &["reveal", "--help"], "").ok().contains(NEW));

    run(OLD, &["conceal", "ord_", ID], "").fails(2, "is not a prefix");
    let unset = Sandbox::new().command(&["reveal", "ord"]).env_remove("TICKFLAKE_KEYS").output();
    Ran::from(unset.unwrap()).fails(2, "TICKFLAKE_KEYS is not set");
}
