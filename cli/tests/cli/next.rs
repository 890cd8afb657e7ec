use std::{
    collections::HashSet,
    fs,
    io::{BufRead, BufReader},
    process::Child,
};

use tickflake::{Encoding, Id, Layout};

use crate::support::{Ran, Sandbox, run};

const ENDLESS: &str = "1000000000000";

fn ids(output: &str) -> Vec<Id> {
    output.lines().map(|line| line.parse().unwrap()).collect()
}

fn node(output: &str) -> u64 {
    Layout::TWITTER.decode(ids(output)[0]).unwrap().node()
}

/// The lines of `stderr`, except the warnings that depend on the machine: on where temporary files
/// are kept, and on how fast its disk is.
fn said(stderr: &str) -> Vec<&str> {
    let varies = |line: &&str| line.contains("other containers") || line.contains("first claim");
    stderr.lines().filter(|line| !varies(line)).collect()
}

/// Starts an endless run, and returns once it holds its node.
fn holder(sandbox: &Sandbox, args: &[&str]) -> Child {
    let mut child =
        sandbox.command(&["next", "--local", "-n", ENDLESS]).args(args).spawn().unwrap();
    // One byte at a time, so that the rest of the output stays in the pipe.
    let mut stdout = BufReader::with_capacity(1, child.stdout.as_mut().unwrap());
    assert!(stdout.read_line(&mut String::new()).unwrap() > 0);
    child
}

#[test]
fn later_runs_print_higher_ids() {
    let sandbox = Sandbox::new();
    let first = sandbox.run(&["next", "--local"]);
    assert_eq!(said(&first.stderr), [""; 0]);
    let later = sandbox.run(&["next", "--local", "-n", "10000", "--max-lead", "1s"]).ok();
    let all = ids(&(first.ok() + &later + &sandbox.run(&["next", "--local"]).ok()));
    assert_eq!(all.len(), 10_002);
    assert!(all.is_sorted_by(|a, b| a < b));
    assert_eq!(sandbox.run(&["next", "--local", "-n", "0"]).ok(), "");
}

#[test]
fn simultaneous_runs_into_one_pipe_give_whole_distinct_lines() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    let start = |()| {
        let mut command = sandbox.command(&["next", "--local", "-n", "20000"]);
        command.stdout(writer.try_clone().unwrap()).spawn().unwrap()
    };
    let children = [(); 6].map(start);
    drop(writer);
    let output = std::io::read_to_string(reader).unwrap();
    assert_eq!(ids(&output).into_iter().collect::<HashSet<_>>().len(), 120_000);
    assert!(output.lines().all(|line| line.len() == 19));
    for child in children {
        Ran::from(child.wait_with_output().unwrap()).ok();
    }
}

#[test]
fn flags_choose_the_node_the_gene_and_the_form() {
    assert_eq!(node(&run(&["next", "--local", "--node", "7"]).ok()), 7);
    assert!(node(&run(&["next", "--local", "--nodes", "960-1023"]).ok()) >= 960);

    let genes = |args: &[&str]| {
        let output =
            run(&[&["next", "--local", "-n", "100", "--layout", "gene", "--key"], args].concat())
                .ok();
        let gene = |id| Layout::GENE.decode(id).unwrap().gene().unwrap();
        ids(&output).into_iter().map(gene).collect::<Vec<_>>()
    };
    assert_eq!(genes(&["189"]), [189 % 128; 100]);
    assert_eq!(genes(&["ada", "--hash"]), [tickflake::route::key(b"ada") % 128; 100]);

    for form in [Encoding::Hex, Encoding::Base32, Encoding::Base62] {
        let output = run(&["next", "--local", "--node", "7", "--format", &form.to_string()]).ok();
        let id = Id::parse(output.trim_end(), form).unwrap();
        assert_eq!(Layout::TWITTER.decode(id).unwrap().node(), 7);
    }
}

#[test]
fn a_span_is_claimed_among_several_ranges() {
    const LAYOUT: &str = "time:41,node:10,sequence:1,epoch=0,tick=100ms";
    let args = [
        "next",
        "--local",
        "-n",
        "12",
        "--layout",
        LAYOUT,
        "--node-span",
        "3",
        "--nodes",
        "7,20-21",
    ];
    let ids = ids(&run(&args).ok());
    assert!(ids.is_sorted_by(|a, b| a < b));
    let nodes = ids.into_iter().map(|id| LAYOUT.parse::<Layout>().unwrap().decode(id).unwrap());
    assert_eq!(nodes.map(|parts| parts.node()).collect::<HashSet<_>>(), [7, 20, 21].into());
    run(&["next", "--local", "--node-span", "300"]).fails(2, "1 to 256");
}

#[test]
fn ids_stay_above_a_given_one() {
    let soon = ids(&run(&["next", "--local"]).ok())[0].get() + (500 << 22);
    assert!(ids(&run(&["next", "--local", "--above", &soon.to_string()]).ok())[0].get() > soon);
    run(&["next", "--local", "--above", "9000000000000000000"]).fails(1, "decodes to 2078-");
}

#[test]
fn a_second_pool_must_be_separate() {
    let sandbox = Sandbox::new();
    let on = |line: &str| sandbox.run(&Vec::from_iter(line.split(' ').chain(["--state-dir=ids"])));
    on("next --pool orders").ok();
    for line in ["next", "next --pool order", "pool create --pool order"] {
        assert_eq!(on(line).fails(1, "main pool is \"orders\""), "");
    }
    on("next --pool order --must-exist").fails(1, "are \"orders\")");
    on("next --pool order --separate").ok();
}

#[test]
fn a_script_must_name_a_store() {
    let sandbox = Sandbox::new();
    let line = "export TICKFLAKE_STORE_URL=";
    assert_eq!(sandbox.run(&["next"]).fails(2, line), "");
    sandbox.run(&["next", "--node=7"]).fails(2, "add --local");
    sandbox.run(&["pool", "status"]).fails(2, line);
    if cfg!(feature = "serve") {
        sandbox.run(&["serve", "--listen=127.0.0.1:0"]).fails(2, line);
    }
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs util-linux's script, for a terminal"]
fn a_terminal_needs_no_store_unless_redis_is_named_for_locks() {
    let sandbox = Sandbox::new();
    let next = format!("'{}' next", env!("CARGO_BIN_EXE_tickflake"));
    let on_terminal = || sandbox.program("script", &["-qec", &next, "/dev/null"]);
    let shown = Ran::from(on_terminal().output().unwrap()).ok();
    assert!(shown.contains("on this host only"), "{shown}");
    assert_eq!(ids(shown.lines().last().unwrap().trim()).len(), 1);

    let ran = Ran::from(on_terminal().env("TICKFLAKE_REDIS_URL", "redis://x").output().unwrap());
    let shown = ran.fails(2, "");
    assert!(shown.contains("export TICKFLAKE_STORE_URL=\"$TICKFLAKE_REDIS_URL\""), "{shown}");
}

#[test]
fn bad_settings_are_bad_usage() {
    let cases: [(&[&str], &str); 11] = [
        (&["--nodes", "1000-1024"], "1023"),
        (&["--nodes", "9-3"], "960-1023"),
        (&["--ttl", "15"], "with its unit"),
        (&["--ttl", "1ms"], "100ms"),
        (&["--ttl", "2s", "--max-lead", "1s"], "half the store's ttl"),
        (&["--on-regression", "refuse", "--max-wait", "1s"], "--on-regression wait"),
        (&["--key", "1"], "--layout gene"),
        (&["--layout", "gene"], "--key"),
        (&["--layout", "gene", "--key", "ada"], "--hash"),
        (&["--pool", ""], "0 bytes"),
        (&["--format", "octal"], "base62"),
    ];
    for (args, cause) in cases {
        assert_eq!(run(&[&["next", "--local"], args].concat()).fails(2, cause), "");
    }
}

#[test]
#[cfg(unix)]
fn the_directories_are_pinned() {
    const TWITTER: &str = "tickflake/layout-b469b4bcbcc1c7c1";
    let sandbox = Sandbox::new();
    let uses = |args: &[&str], state_home: &str, dir: &str| {
        let mut command = sandbox.command(&["next", "--node=0"]);
        command.args((!args.contains(&"--state-dir")).then_some("--local"));
        Ran::from(command.args(args).env("XDG_STATE_HOME", state_home).output().unwrap()).ok();
        let dir = sandbox.path().join(dir);
        assert!(dir.join("node-0").exists(), "{dir:?}");
        fs::remove_dir_all(dir).unwrap();
    };
    let xdg = sandbox.path().join("xdg");
    let xdg = xdg.to_str().unwrap();
    uses(&[], "", &format!(".local/state/{TWITTER}"));
    uses(&[], "relative", &format!(".local/state/{TWITTER}"));
    uses(&["--pool", "default"], xdg, &format!("xdg/{TWITTER}"));
    uses(&["--layout", &Layout::TWITTER.to_string()], xdg, &format!("xdg/{TWITTER}"));
    uses(&["--pool", "orders", "--separate"], xdg, &format!("xdg/{TWITTER}/pool-orders"));
    uses(&["--state-dir", "mine"], xdg, "mine");
    uses(&["--state-dir", "mine", "--pool", "../Up"], xdg, "mine/pool-%2E%2E%2F%55p");
}

#[test]
fn an_unwritable_home_points_to_the_flag_that_avoids_it() {
    let sandbox = Sandbox::new();
    // Nobody can make a directory under a file, not even root.
    let home = sandbox.path().join("file");
    fs::write(&home, "").unwrap();
    let mut command = sandbox.command(&["next", "--local"]);
    command.env("HOME", &home).env("LOCALAPPDATA", &home);
    assert_eq!(Ran::from(command.output().unwrap()).fails(1, "--state-dir"), "");
    let mut command = sandbox.command(&["next", "--state-dir", "d"]);
    Ran::from(command.env("HOME", &home).output().unwrap()).ok();
}

#[test]
fn layouts_share_the_default_directory_but_not_a_given_one() {
    let sandbox = Sandbox::new();
    sandbox.run(&["next", "--local"]).ok();
    sandbox.run(&["next", "--local", "--layout", "wide"]).ok();
    sandbox.run(&["next", "--state-dir", "d"]).ok();
    sandbox
        .run(&["next", "--state-dir", "d", "--layout", "wide"])
        .fails(1, "`layout` has the fields");
}

#[test]
fn a_held_node_is_waited_for_aloud_and_a_closed_pipe_frees_it() {
    let sandbox = Sandbox::new();
    let mut child = holder(&sandbox, &["--node", "5", "--ttl", "1h"]);
    let ran = sandbox.run(&["next", "--local", "--node", "5", "--claim-timeout", "4s"]);
    assert!(said(&ran.stderr)[0].starts_with("warning: waiting"), "{ran:?}");
    assert_eq!(ran.fails(1, "no node is free"), "");

    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(node(&sandbox.run(&["next", "--local", "--node", "5"]).ok()), 5);
}

#[test]
#[cfg(unix)]
fn a_signal_frees_the_node_and_cuts_no_line() {
    use std::os::unix::process::ExitStatusExt;

    for (signal, frees_the_node) in [(15, true), (2, true), (9, false)] {
        let sandbox = Sandbox::new();
        let mut child = holder(&sandbox, &["--ttl", "1h", "--node", "0"]);
        testkit::signal(child.id(), &signal.to_string());
        assert_eq!(child.wait().unwrap().signal(), Some(signal));

        let Ran { stdout, stderr, .. } = child.wait_with_output().unwrap().into();
        assert!(stdout.ends_with('\n') && stdout.lines().all(|line| line.len() == 19));
        assert_eq!(said(&stderr), [""; 0]);
        assert_eq!(node(&sandbox.run(&["next", "--local"]).ok()) == 0, frees_the_node);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs libfaketime"]
fn flags_choose_what_a_step_back_does() {
    use testkit::wall_clock::WallClock;

    let cases = [
        ("--on-regression=refuse", "error: the clock went back", 1),
        ("--max-wait=2s", "error: cannot wait over 2s", 1),
        ("--max-wait=2h", "warning: waiting", 0),
    ];
    for (flag, message, status) in cases {
        let (sandbox, clock) = (Sandbox::new(), WallClock::new());
        // More than a pipe holds, so the run outlasts the step.
        let mut command = sandbox.command(&["next", "--local", "-n", "100000", flag]);
        let mut child = clock.govern(&mut command).spawn().unwrap();

        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        stdout.read_line(&mut String::new()).unwrap();
        clock.set_offset_ms(-3_600_000);
        std::thread::spawn(move || std::io::copy(&mut stdout, &mut std::io::sink()));
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let verdict = said.find(|line| line.starts_with("error") || line.contains("waiting"));
        clock.set_offset_ms(0);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert!(verdict.as_ref().is_some_and(|line| line.starts_with(message)), "{verdict:?}");
    }
}

#[test]
fn it_claims_more_nodes_at_a_high_call_rate_unless_node_span_is_given() {
    const LAYOUT: &str = "time:41,node:10,sequence:2,epoch=1288834974657,tick=50ms";
    let layout: Layout = LAYOUT.parse().unwrap();
    let decode_node = |id: Id| layout.decode(id).unwrap().node();
    let sandbox = Sandbox::new();

    let pinned = sandbox.run(&["next", "--local", "--layout", LAYOUT, "-n60", "--node-span=1"]);
    assert_eq!(HashSet::<u64>::from_iter(ids(&pinned.ok()).into_iter().map(decode_node)).len(), 1);

    let mut child =
        sandbox.command(&["next", "--local", "--layout", LAYOUT, "-n2000"]).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut nodes = lines.map(|line| decode_node(line.unwrap().parse().unwrap()));
    let first_node = nodes.next().unwrap();
    assert!(nodes.any(|node| node != first_node));
    drop(nodes);
    assert!(child.wait().unwrap().success());
}
