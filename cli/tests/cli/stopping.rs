//! A signal that comes while the store's answer to a claim is on its way.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::process::ExitStatusExt,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use tickflake::{AnyStore, Layout, Store};

use crate::support::{Ran, Sandbox};
use testkit::{PATIENCE, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer, signal};

/// A proxy to `port` that calls `delay` before it passes on each reply. Returns its own port.
fn slow_proxy(port: u16, delay: impl Fn() + Send + Sync + 'static) -> u16 {
    let (listener, delay) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(delay));
    let own_port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            let (delay, mut reply) = (Arc::clone(&delay), vec![0; 1 << 16]);
            thread::spawn(move || {
                while let Ok(len @ 1..) = server.read(&mut reply) {
                    delay();
                    let _ = client.write_all(&reply[..len]);
                }
            });
        }
    });
    own_port
}

fn a_signal_during_the_claim_leaves_no_node_held(url: &str, port: u16) {
    let store = AnyStore::new(url).unwrap().ttl(Duration::from_secs(600));
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    let held = move || store.status().unwrap().unwrap().holders().len();

    let serve = cfg!(feature = "serve").then_some(&["serve", "--listen=127.0.0.1:0"][..]);
    for command in [&["next"][..]].into_iter().chain(serve) {
        // The first reply that follows a grant waits here until the signal has been sent.
        let ((granted, is_granted), held_now) = (mpsc::channel(), held.clone());
        let slow_port = slow_proxy(port, move || {
            let (signalled, is_signalled) = mpsc::channel::<()>();
            if held_now() > 0 && granted.send(signalled).is_ok() {
                let _ = is_signalled.recv();
                thread::sleep(Duration::from_millis(300));
            }
        });
        let slow_url = url.replace(&format!(":{port}"), &format!(":{slow_port}"));
        let (sandbox, flags) = (Sandbox::new(), ["--node-span=16", "--ttl=10m", "--store"]);
        let child = sandbox.command(command).args(flags).arg(slow_url).spawn().unwrap();

        let signalled = is_granted.recv_timeout(PATIENCE).unwrap();
        assert!(held() > 0);
        signal(child.id(), "TERM");
        drop((is_granted, signalled));
        let output = child.wait_with_output().unwrap();
        let (status, ran) = (output.status, Ran::from(output));
        assert!(ran.stderr.contains("releasing any nodes") && ran.stdout.is_empty(), "{ran:?}");
        assert_eq!(held(), 0, "{ran:?}");
        match command[0] {
            "next" => assert_eq!(status.signal(), Some(15)),
            _ => assert!(status.success() && !ran.stderr.contains("listening"), "{ran:?}"),
        }
    }
}

#[test]
#[ignore = "needs redis-server"]
fn on_redis() {
    let server = RedisServer::start();
    a_signal_during_the_claim_leaves_no_node_held(&server.url(), server.port());
}

#[test]
#[ignore = "needs postgresql"]
fn on_postgres() {
    let server = PostgresServer::start();
    a_signal_during_the_claim_leaves_no_node_held(&server.url(), server.port());
}

#[test]
#[ignore = "needs mariadb"]
fn on_mysql() {
    let server = MysqlServer::start();
    a_signal_during_the_claim_leaves_no_node_held(&server.url(), server.port());
}

#[test]
fn a_claim_that_never_ends_does_not_keep_next_from_stopping() {
    let (sandbox, silent) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let store = format!("--store=redis://{}", silent.local_addr().unwrap());
    let mut child = sandbox.command(&["next", &store, "--claim-timeout=1h"]).spawn().unwrap();
    let _claiming = silent.accept().unwrap();
    signal(child.id(), "TERM");
    assert_eq!(testkit::eventually(|| child.try_wait().unwrap()).signal(), Some(15));
}

/// Without the signal, it would wait for ten minutes.
#[test]
#[ignore = "needs redis-server"]
fn a_signal_ends_the_wait_for_a_node() {
    let server = RedisServer::start();
    let flags = ["next", "--ttl=10m", "--store", &server.url()];
    let child = Sandbox::new().command(&flags).spawn().unwrap();
    testkit::wait_until("it has made the pool", || {
        server.command(&["EXISTS", "tickflake:pool:default"]) == "1"
    });
    signal(child.id(), "INT");
    assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(2));
}
