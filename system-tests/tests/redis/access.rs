//! URLs, passwords and ACLs.

use tickflake::{
    ErrorKind, Layout, Store,
    redis::{Lock, RedisStore},
};

use crate::support::*;
use testkit::redis::RedisServer;

/// The rule as the manual gives it.
pub(crate) fn documented_rule() -> &'static str {
    let manual = include_str!("../../../docs/redis.md");
    manual.lines().find_map(|line| line.strip_prefix("ACL SETUSER ids on >PASSWORD ")).unwrap()
}

/// Takes every step of a pool and a lock.
pub(crate) fn exercise(server: &RedisServer, url: &str) -> Result<(), tickflake::Error> {
    server.flush();
    let store = RedisStore::new(url)?.ttl(secs(600));
    store.create_assuming_unused(Layout::TWITTER)?;
    let ids = member(&store).build()?;
    store.status()?;
    ids.close()?;

    let lock = Lock::new(url, "job")?;
    let guard = lock.try_lock()?;
    match lock.try_lock() {
        Err(error) if error.kind() == ErrorKind::LockContended => {}
        other => panic!("{:?}", other?),
    }
    guard.extend()?;
    guard.release()
}

#[test]
fn a_bad_url_is_refused_without_showing_any_of_it() {
    let long = format!("redis://:hunter2@{}", "h".repeat(9_000));
    let cases = [
        ("", "must start with"),
        (":hunter2@host", "must start with"),
        ("http://:hunter2@host", "must start with"),
        ("redis://:hunter2@", "HOST:PORT"),
        ("redis://user:hunter2", "HOST:PORT"),
        ("redis://:hunter2@host:65536", "65535"),
        ("redis://user:12/hunter2@host", "%2F"),
        ("redis://host/hunter2", "database"),
        ("redis://host?db=hunter2", "database"),
        ("redis://:hunter2@host/1?db=2", "different databases"),
        ("redis://:hunter2%ff@host", "UTF-8"),
        ("redis://host?password=hunter2", "only options"),
        ("redis://:hunter2@host?ca=ca.pem", "with rediss"),
        ("rediss://:hunter2@host?cert=me.pem", "go together"),
        ("redis+sentinel://:hunter2@host", "/SERVICE"),
        ("redis+sentinel://host/main&sentinel_password=hunter2", "start with ?"),
        (&long, "8192"),
    ];
    for (url, words) in cases {
        let error = fails(RedisStore::new(url), ErrorKind::InvalidConfig, &[words]);
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn debug_output_has_no_password() {
    let url = "redis+sentinel://me:hunter2@127.0.0.1/main?sentinel_password=hunter2";
    let shown = format!("{:?}", (member(&RedisStore::new(url).unwrap()), Lock::new(url, "job")));
    assert!(shown.contains("127.0.0.1") && !shown.contains("hunter2"), "{shown}");
}

#[test]
#[ignore = "needs redis-server"]
fn a_password_and_a_database_are_used() {
    let server = RedisServer::start();
    server.ok("CONFIG SET requirepass p@ss/hunter2");
    let status = |login: &str, database: u32| {
        RedisStore::new(format!("redis://{login}localhost:{}/{database}", server.port()))?.status()
    };
    fails(status("", 0), ErrorKind::StoreDenied, &["requires a password"]);
    let error = fails(status(":hunter2@", 0), ErrorKind::StoreDenied, &["WRONGPASS"]);
    assert!(!error.to_string().contains("hunter2"));

    let login = ":p%40ss%2Fhunter2@";
    let store = created(&format!("redis://{login}127.0.0.1:{}/3", server.port()), secs(15));
    member(&store).build().unwrap().next_id().unwrap();
    assert!(status(login, 3).unwrap().is_some() && status(login, 0).unwrap().is_none());
    fails(status(login, 99), ErrorKind::InvalidConfig, &["out of range"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_repeats_the_password_is_not_quoted() {
    let server = RedisServer::with_config("rename-command AUTH ''");
    let store = RedisStore::new(format!("redis://:hunter2@127.0.0.1:{}", server.port())).unwrap();
    assert!(!fails(store.status(), ErrorKind::StoreDenied, &[]).to_string().contains("hunter2"));
}

#[test]
#[ignore = "needs redis-server"]
fn the_documented_acl_rule_is_enough_and_has_nothing_to_spare() {
    let (server, rule) = (RedisServer::start(), documented_rule());
    // Users have set this up, so it may never grow.
    let released = "~tickflake:* +eval +time +info +hget +hmget +hgetall +hset +hdel +del +get +set +pexpire +pttl";
    assert_eq!(rule, released);
    let url = format!("redis://ids:secret@127.0.0.1:{}", server.port());
    server.ok(&format!("ACL SETUSER ids on >secret {rule}"));
    exercise(&server, &url).unwrap();
    // The first member of a store looks for older pools, if it may.
    let log = server.command(&["ACL", "LOG"]);
    assert_eq!((log.matches("object\n").count(), log.contains("object\nscan")), (1, true), "{log}");

    server.ok("ACL SETUSER ids +select");
    exercise(&server, &format!("{url}/1")).unwrap();

    for needed in rule.split(' ') {
        let rest: Vec<_> = rule.split(' ').filter(|&word| word != needed).collect();
        server.ok(&format!("ACL SETUSER ids reset on >secret {}", rest.join(" ")));
        let advice = if needed == "+info" { needed } else { rule };
        fails(exercise(&server, &url), ErrorKind::StoreDenied, &[advice]);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_denied_info_is_refused_unless_loss_detection_is_off() {
    let server = RedisServer::start();
    server.ok("ACL SETUSER ids on >secret ~* +@all -@dangerous");
    let store = RedisStore::new(format!("redis://ids:secret@127.0.0.1:{}", server.port())).unwrap();
    fails(member(&store).build(), ErrorKind::StoreDenied, &["+info", "`detect_loss`"]);

    let store = store.detect_loss(false);
    store.create_assuming_unused(Layout::TWITTER).unwrap();
    member(&store).build().unwrap().next_id().unwrap();
    server.flush();
    fails(member(&store).claim_timeout(ms(0)).build(), ErrorKind::LeaseNotStarted, &["resume in"]);
}

#[test]
#[ignore = "needs redis-server"]
fn valkeys_scheme_and_a_database_as_an_option_are_understood() {
    let server = RedisServer::start();
    created(&format!("valkey://{}?db=1", server.address()), secs(15));
    assert_eq!(server.command(&["-n", "1", "EXISTS", "tickflake:pool:default"]), "1");
    assert!(
        RedisStore::new(format!("{}/1?db=1", server.url())).unwrap().status().unwrap().is_some()
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_denied_command_is_named_and_leaves_no_lock_held() {
    let server = RedisServer::start();
    let lock = Lock::new(server.url(), "job").unwrap();
    server.ok("ACL SETUSER default -time");
    fails(lock.try_lock(), ErrorKind::StoreDenied, &["denies TIME"]);
    fails(
        RedisStore::new(server.url()).unwrap().status(),
        ErrorKind::StoreDenied,
        &["denies TIME"],
    );
    server.ok("ACL SETUSER default +time -hset");
    fails(lock.try_lock(), ErrorKind::StoreDenied, &["+hset"]);
    assert_eq!(server.command(&["DBSIZE"]), "0");
}
