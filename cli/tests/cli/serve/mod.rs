//! `tickflake serve`

use tickflake::{Id, Layout};

use crate::support::{Ran, Sandbox};

mod clients;
mod lifetime;
mod limits;
mod openapi;
mod overload;
mod server;

use server::{Server, command};

#[test]
fn ids_rise_and_are_counted() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--node=7"]);
    let batches =
        ["", "?n=10000", "?n=2"].map(|query| server.ask(&format!("POST /ids{query}")).ids());
    assert_eq!(batches.each_ref().map(Vec::len), [1, 10_000, 2]);
    assert!(batches.concat().is_sorted_by(|a, b| a < b));

    let id = batches[0][0].to_string();
    assert_eq!(
        server.ask(&format!("GET /ids/{id}")).body,
        sandbox.run(&["decode", "--json", &id]).ok()
    );
    assert_eq!(server.ask("GET /ready").status, 200);

    let metrics = server.ask("GET /metrics");
    let values =
        ["ids_issued_total", "ready", "node_held{node=\"7\"}", "nodes", "leases_lost_total"];
    assert_eq!(values.map(|name| metrics.metric(name)), [10_003.0, 1.0, 1.0, 1.0, 0.0]);
    assert!(metrics.metric("lease_left_seconds") > 0.0);
    assert!(
        metrics.body.lines().all(|line| line.starts_with("tickflake_") || line.starts_with("# "))
    );
}

#[test]
fn each_of_many_keys_gets_its_id_in_order() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--layout=gene"]);
    let body_of = |keys: &[u64]| {
        serde_json::json!({ "keys": Vec::from_iter(keys.iter().map(u64::to_string)) }).to_string()
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..10_001).map(|_| rng.u64(..)));
    let ids = server.ask_with("POST /ids", &body_of(&keys[1..])).ids();
    assert!(ids.iter().map(|id| id % 128).eq(keys[1..].iter().map(|key| key % 128)));
    assert_eq!(std::collections::BTreeSet::from_iter(&ids).len(), 10_000);
    assert_eq!(server.ask_with("POST /ids", r#"{"keys": [189]}"#).ids()[0] % 128, 61);
    assert_eq!(server.ask_with("POST /ids", r#"{"keys":[]}"#).body, "{\"ids\":[]}\n");

    for (body, cause) in [
        (r#"{"keys":["1","x"]}"#, "keys[1] is \"x\""),
        (r#"{"keys":[9007199254740993]}"#, "as a string"),
        (r#"{"keys":[1.0]}"#, "keys[0]"),
        (r#"{"keys":["1"],"n":2}"#, "must be like"),
        ("keys=1", "must be like"),
        (&body_of(&keys), "10001 keys: send at most 10000"),
    ] {
        server.ask_with("POST /ids", body).refuses(400, "invalid_input", cause);
    }
    server.ask_with("POST /ids?n=2", r#"{"keys":["1"]}"#).refuses(
        400,
        "invalid_input",
        "no parameter",
    );
    let huge = server.connect().ask("POST /ids", "Content-Length: 400001\r\n");
    huge.refuses(400, "invalid_input", "over 400000 bytes");
}

#[test]
fn a_key_becomes_the_gene() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &["--layout=gene"]);
    let ids = server.ask("POST /ids?n=100&key=189").ids();
    let gene = |&id| Layout::GENE.decode(Id::new(id)).unwrap().gene().unwrap();
    assert_eq!(ids.iter().map(gene).collect::<Vec<_>>(), [189 % 128; 100]);
    server.ask("POST /ids").refuses(400, "invalid_input", "need a key");
    server.ask("POST /ids?key=ada").refuses(400, "invalid_input", "\"ada\"");
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_uses_no_id() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[]);
    for (request, cause) in [
        ("POST /ids?n=0", "1 to 10000"),
        ("POST /ids?n=10001", "1 to 10000"),
        ("POST /ids?n=99999999999999999999999", "1 to 10000"),
        ("POST /ids?n=%22%0A%FF", "1 to 10000"),
        ("POST /ids?n=1&n=2", "twice"),
        ("POST /ids?count=5", "\"count\" is not a parameter"),
        ("POST /ids?key=1", "no gene"),
        ("GET /ids/12x", "not a decimal"),
        ("GET /ids/%FF", "UTF-8"),
        ("GET /ids/18446744073709551615", "63 bits"),
    ] {
        server.ask(request).refuses(400, "invalid_input", cause);
    }
    server.ask("GET /ids").refuses(405, "method_not_allowed", "POST");
    server.ask("GET /").refuses(404, "not_found", "/ids");

    server.ask_with("POST /ids", r#"{"n":5}"#).refuses(400, "invalid_input", "in the URL");
    assert_eq!(server.metric("ids_issued_total"), 0.0);
    assert_eq!(server.ask_with("POST /ids", "{}").ids().len(), 1);
}

#[test]
fn a_token_guards_all_but_the_probe() {
    let sandbox = Sandbox::new();
    let server = Server::spawn(command(&sandbox, &[]).env("TICKFLAKE_TOKEN", "s3cret\n"));
    for request in ["POST /ids", "GET /ids/1", "GET /metrics", "GET /openapi.json"] {
        let with = |value| server.connect().ask(request, &format!("Authorization: {value}\r\n"));
        for wrong in ["Bearer s3cre", "Bearer s3creT", "Bearer s3cret2", "Bearer", "Basic  s3cret"]
        {
            with(wrong).refuses(401, "unauthorized", "Bearer");
        }
        assert_eq!(server.ask(request).header("www-authenticate"), Some("Bearer"));
        assert_eq!([with("Bearer s3cret").status, with("bearer s3cret").status], [200; 2]);
    }
    assert_eq!(server.ask("GET /ready").status, 200);
}

#[test]
fn two_tokens_overlap_and_the_one_for_metrics_gets_nothing_else() {
    let sandbox = Sandbox::new();
    let names = ["TICKFLAKE_TOKEN", "TICKFLAKE_EXTRA_TOKEN", "TICKFLAKE_METRICS_TOKEN"];
    let server = Server::spawn(command(&sandbox, &[]).envs(names.into_iter().zip(["a", "b", "m"])));
    for (token, expected) in
        [("a", [200; 4]), ("b", [200; 4]), ("m", [401, 401, 200, 401]), ("ab", [401; 4])]
    {
        let header = format!("Authorization: Bearer {token}\r\n");
        let requests = ["POST /ids", "GET /ids/1", "GET /metrics", "GET /openapi.json"];
        assert_eq!(requests.map(|request| server.connect().ask(request, &header).status), expected);
    }

    for (values, cause) in [
        ([None, Some("b"), None], "set TICKFLAKE_TOKEN too"),
        ([None, None, Some("m")], "set TICKFLAKE_TOKEN too"),
        ([Some("a"), Some(""), None], "TICKFLAKE_EXTRA_TOKEN is empty"),
        ([Some("a"), None, Some("a")], "must differ"),
        ([Some("a"), Some("b"), Some("b")], "must differ"),
    ] {
        let set = names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)));
        Ran::from(command(&sandbox, &[]).envs(set).output().unwrap()).fails(2, cause);
    }
}

#[test]
fn the_alerts_and_the_recipe_name_only_metrics_that_exist() {
    let sandbox = Sandbox::new();
    let metrics = Server::start(&sandbox, &[]).ask("GET /metrics");
    let page = include_str!("../../../../docs/deployment.md");
    let alerts = include_str!("../../../../examples/deploy/alerts.yaml");
    let rules = alerts.lines().filter(|line| line.contains("expr:"));
    let in_rules = rules.flat_map(|rule| rule.split("tickflake_").skip(1));
    let in_recipe = page.lines().filter_map(|line| line.trim().strip_prefix("(\""));
    let names = Vec::from_iter(in_rules.chain(in_recipe));
    assert!(names.len() >= 16, "{names:?}");
    for name in names {
        metrics.metric(name.split([' ', '[', '"']).next().unwrap());
    }
}

#[test]
fn bad_settings_are_refused_before_anything_is_bound_or_claimed() {
    let cases: [(&[&str], Option<&str>, &str); 8] = [
        (&["--listen=0.0.0.0:0"], None, "set TICKFLAKE_TOKEN to a secret, or add --no-auth"),
        (&["--listen=[::]:0"], None, "open to other hosts"),
        (&["--listen=0.0.0.0:0"], Some(""), "is empty"),
        (&["--listen=localhost:0"], Some("s3cret s3cret"), "no space"),
        (&["--listen=localhost:0", "--no-auth"], Some("s3cret"), "omit --no-auth"),
        (&["--listen=7471"], None, "such as 127.0.0.1:7471"),
        (&["--idle-timeout=0"], None, "100ms to 1d"),
        (&["--max-connections=0"], None, "1..=1000000"),
    ];
    for (args, token, cause) in cases {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["serve", "--state-dir=state"]);
        command.args(args).envs(token.map(|token| ("TICKFLAKE_TOKEN", token)));
        let ran = Ran::from(command.output().unwrap());
        assert!(!ran.stderr.contains("s3cret") && !sandbox.path().join("state").exists());
        ran.fails(2, cause);
    }
}

#[test]
fn a_port_in_use_fails_before_a_node_is_claimed() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, &[]);
    sandbox
        .run(&["serve", "--listen", &server.address, "--state-dir=state"])
        .fails(1, "cannot listen");
    assert!(!sandbox.path().join("state").exists());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare, and permission to make a network namespace"]
fn a_token_or_the_flag_opens_another_address() {
    let sandbox = Sandbox::new();
    // Nothing outside the namespace can reach it.
    let serve = [
        "-rn",
        env!("CARGO_BIN_EXE_tickflake"),
        "serve",
        "--listen=0.0.0.0:7471",
        "--state-dir=ids",
    ];
    let with_token =
        Server::spawn(sandbox.program("unshare", &serve).env("TICKFLAKE_TOKEN", "s3cret"));
    let with_flag = Server::spawn(sandbox.program("unshare", &serve).arg("--no-auth"));
    assert_eq!([&with_token.address, &with_flag.address], ["0.0.0.0:7471"; 2]);
}
