//! What a store's URL means, beside what it means to the application's own driver.

use std::fs;

use crate::support::{Ran, Sandbox, run};
use testkit::{free_port, postgres::PostgresServer};

#[test]
fn a_pools_name_in_a_url_is_refused_and_a_size_is_not() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let list = |url: String| run(&["pool", "list", "--store", &url]);
    let servers = ["postgres", "mysql", "redis"].map(|s| format!("{s}://u@127.0.0.1:{port}/0"));
    let others = [
        format!("kubernetes://127.0.0.1:{port}/ns"),
        format!("file://{}", sandbox.path().display()),
    ];
    for url in servers.iter().chain(&others) {
        list(format!("{url}?pool=orders")).fails(2, "\"pool\" is not supported; a URL cannot name");
    }
    for url in servers {
        list(format!("{url}?pool=5")).fails(1, "refused");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn pghostaddr_selects_the_same_server_as_for_psql() {
    let (server, sandbox) = (PostgresServer::start(), Sandbox::new());
    let url = server.url().replace("127.0.0.1", "");
    let create = sandbox.command(&["pool", "create", "--pool", "orders", "--store", &url]);
    let query = "SELECT pool FROM tickflake.tickflake_pools WHERE name = 'head'";
    let [_, pools] =
        [create, sandbox.program("psql", &["-XAtc", query, &url])].map(|mut command| {
            Ran::from(command.env("PGHOSTADDR", "127.0.0.1").output().unwrap()).ok()
        });
    assert_eq!(pools, "orders\n");
}

#[test]
#[ignore = "needs postgresql and openssl"]
fn postgres_is_trusted_only_where_psql_trusts_it() {
    let (server, sandbox) = (PostgresServer::start(), Sandbox::new());
    // Whether each lets us in, which must be the same.
    let connects = |options: &str, variables: &[(&str, &str)], cause: &str| {
        let url = format!("{}?{options}", server.url().replace("127.0.0.1", "localhost"));
        let mut psql = sandbox.program("psql", &["-Xc", "SELECT", &url]);
        let mut ours = sandbox.command(&["pool", "list", "--store", &url]);
        let [psql, ours] = [&mut psql, &mut ours]
            .map(|command| Ran::from(command.envs(variables.iter().copied()).output().unwrap()));
        assert_eq!(psql.status == Some(0), ours.status == Some(0), "{psql:?} {ours:?}");
        assert!(ours.stderr.contains(cause), "{ours:?}");
        ours.status == Some(0)
    };
    assert!(connects("", &[], ""));
    assert!(!connects("", &[("PGREQUIRESSL", "1")], "does not support TLS"));

    let read = |name: &str| fs::read_to_string(sandbox.path().join(name)).unwrap();
    for name in ["server", "stranger"] {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} \
             -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        );
        let mut openssl = sandbox.program("openssl", &Vec::from_iter(line.split(' ')));
        Ran::from(openssl.output().unwrap()).ok();
    }
    server.write("data/server.crt", &read("server.crt"));
    server.write("data/server.key", &read("server.key"));
    server.write("data/postgresql.auto.conf", "ssl = on");
    server.stop("fast");
    server.resume();
    assert!(connects("sslmode=require", &[], ""));

    let root = sandbox.path().join(".postgresql/root.crt");
    fs::create_dir(root.parent().unwrap()).unwrap();
    for (ca, is_trusted, cause) in
        [("stranger.crt", false, "certificate"), ("server.crt", true, "")]
    {
        fs::write(&root, read(ca)).unwrap();
        for options in ["sslmode=require", "ssl=true", "sslmode=verify-full"] {
            assert_eq!(connects(options, &[], cause), is_trusted, "{options} with {ca}");
        }
        assert_eq!(connects("", &[("PGREQUIRESSL", "1")], cause), is_trusted, "{ca}");
        assert!(connects("sslmode=prefer", &[], ""));
    }
}
