//! What all subcommands have in common.

use crate::support::{Sandbox, pipe, run};

#[test]
fn every_subcommand_has_examples() {
    let help = run(&["--help"]).ok();
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|&name| name != "help").collect();
    assert!(names.contains(&"next"), "{help}");
    for name in names {
        assert!(run(&[name, "--help"]).ok().contains("Examples:"), "{name}");
    }
}

#[test]
fn bad_usage_exits_with_2_and_other_failures_with_1() {
    assert_eq!(run(&[]).fails(2, "Usage"), "");
    assert_eq!(run(&["next", "--local", "--layout", "twiter"]).fails(2, "twitter, gene"), "");
    assert_eq!(run(&["next", "--local", "--node", "1024"]).fails(2, "1023"), "");
    assert_eq!(pipe(&["decode"], "12x\n").fails(1, "line 1"), "");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let runs: [&[&str]; 5] = [
        &["next", "--local", "-n", "1000000000000"],
        &["decode", "1593572310593806338"],
        &["range", "2024", "2025"],
        &["layout"],
        &["completions", "bash"],
    ];
    for args in runs {
        let (_, writer) = std::io::pipe().unwrap();
        let output = Sandbox::new().command(args).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    for args in
        [&["next", "--local"][..], &["decode", "1"], &["range", "2024", "2025"], &["layout"]]
    {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let output = Sandbox::new().command(args).stdout(full).output().unwrap();
        crate::support::Ran::from(output).fails(1, "cannot write the output");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(run(&["completions", shell]).ok().contains("claim-timeout"), "{shell}");
    }
}
