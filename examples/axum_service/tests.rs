//! Runs the axum example as real processes, by starting this test binary again.

use std::{
    collections::BTreeSet,
    env,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tickflake::{AnyStore, Id, Layout, Store, public_id::Codec};

use testkit::{postgres::PostgresServer, signal, wait_until};

const TEST: &str = "tests::replicas_take_orders_page_through_them_and_stop_gracefully";
const AS_SERVICE: &str = "TICKFLAKE_TEST_AS_SERVICE";
const KEY: &str = "2b7e151628aed2a6abf7158809cf4f3c";

struct Replica {
    child: Child,
    address: String,
}

impl Replica {
    fn start(db: &PostgresServer) -> Replica {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([TEST, "--exact", "--ignored", "--nocapture"]).env(AS_SERVICE, "1");
        command.env("DATABASE_URL", db.url()).env("TICKFLAKE_KEYS", KEY);
        let mut child =
            command.env("LISTEN", "127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()));
        Replica { child, address: address.expect("the service starts") }
    }

    /// The status, and the body if it is JSON.
    fn request(&self, line: &str, body: &str) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let (len, headers) = (body.len(), "Connection: close\r\nContent-Type: application/json");
        let head = format!("{line} HTTP/1.1\r\nHost: shop\r\n{headers}\r\nContent-Length: {len}");
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, serde_json::from_str(body).unwrap_or_default())
    }

    #[track_caller]
    fn ok(&self, line: &str, body: &str) -> Value {
        let (status, answer) = self.request(line, body);
        assert_eq!(status, 200, "{line}: {answer}");
        answer
    }

    fn sign_up(&self) -> String {
        self.ok("POST /users", "")["id"].as_str().unwrap().to_owned()
    }

    fn place(&self, user: &str) -> Value {
        self.ok(&format!("POST /users/{user}/orders"), r#"{"item":"tea"}"#)
    }

    fn node(&self) -> u64 {
        self.ok("GET /ready", "")["node"].as_u64().unwrap()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn codec(prefix: &str) -> Codec {
    Codec::new(prefix, &KEY.parse().unwrap()).unwrap()
}

fn key_of(order: &Value) -> Id {
    codec("ord").reveal(order["id"].as_str().unwrap()).unwrap()
}

fn node_of(order: &Value) -> u64 {
    Layout::TWITTER.decode(key_of(order)).unwrap().node()
}

/// Walks a user's orders seven at a time, while new ones arrive.
fn pages(replica: &Replica, user: &str) -> Vec<Value> {
    let (mut orders, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = replica.ok(&format!("GET /users/{user}/orders?limit=7{cursor}"), "");
        orders.extend_from_slice(page["orders"].as_array().unwrap());
        let Some(next) = page["next"].as_str() else { return orders };
        cursor = format!("&before={next}");
        replica.place(user);
    }
}

fn check_refusals(replica: &Replica, user: &str, order: &Value) {
    let forged = user.replace("usr", "ord");
    let (no_order, no_user) = (codec("ord").conceal(Id::new(1)), codec("usr").conceal(Id::new(1)));
    let cases = [
        (format!("GET /orders/{forged}"), 404),
        (format!("GET /orders/{no_order}"), 404),
        (format!("POST /users/{no_user}/orders"), 404),
        (format!("GET /users/{user}/orders?before={forged}"), 404),
        (format!("GET /orders/{user}"), 404),
        (format!("GET /orders/{}", key_of(order)), 404),
        (format!("GET /users/{user}/orders?before=18446744073709551615"), 404),
    ];
    for (line, status) in cases {
        let body = if line.starts_with("POST") { r#"{"item":"tea"}"# } else { "" };
        assert_eq!(replica.request(&line, body).0, status, "{line}");
    }
}

#[test]
#[ignore = "needs postgresql"]
fn replicas_take_orders_page_through_them_and_stop_gracefully() {
    if env::var_os(AS_SERVICE).is_some() {
        return super::main().unwrap();
    }
    let db = PostgresServer::start();
    let store = AnyStore::new(db.url()).unwrap();
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let held = || {
        let status = store.status().unwrap().unwrap();
        BTreeSet::from_iter(status.holders().iter().map(|holder| holder.node()))
    };
    let [mut first, second] = thread::scope(|scope| {
        let starts = [(); 2].map(|()| scope.spawn(|| Replica::start(&db)));
        starts.map(|start| start.join().unwrap())
    });

    let (user, other) = (first.sign_up(), second.sign_up());
    let mut orders = thread::scope(|scope| {
        let place = |replica: &Replica| Vec::from_iter((0..15).map(|_| replica.place(&user)));
        let runs = [&first, &second].map(|replica| scope.spawn(move || place(replica)));
        runs.map(|run| run.join().unwrap()).concat()
    });
    let (freed, kept) = (first.node(), second.node());
    assert_ne!(freed, kept);
    assert_eq!(BTreeSet::from_iter(orders.iter().map(node_of)), [freed, kept].into());

    let theirs = first.place(&other);
    assert_eq!(theirs, json!({ "id": theirs["id"], "user": other, "item": "tea" }));
    assert_eq!(second.ok(&format!("GET /orders/{}", theirs["id"].as_str().unwrap()), ""), theirs);
    orders.sort_by_key(|order| std::cmp::Reverse(key_of(order)));
    assert_eq!(pages(&second, &user), orders);
    check_refusals(&second, &user, &theirs);

    assert_eq!(held(), [freed, kept].into());
    signal(first.child.id(), "TERM");
    wait_until("the replica has stopped", || first.child.try_wait().unwrap().is_some());
    assert!(first.child.wait().unwrap().success());
    assert_eq!(held(), [kept].into());
    let next = Replica::start(&db).place(&user);
    assert!(node_of(&next) != kept && key_of(&next) > key_of(&theirs));

    // Without the database, the lease runs out.
    db.stop("immediate");
    wait_until("the replica is not ready", || second.request("GET /ready", "").0 == 503);
    assert_eq!(second.request("POST /users", ""), (503, json!({ "error": "lease_expired" })));
}
