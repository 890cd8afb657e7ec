//! A server whose clock is wrong, or was.

use std::process::Command;

use tickflake::{
    ErrorKind, Store,
    redis::{Lock, RedisStore},
};

use crate::support::*;
use testkit::{redis::RedisServer, wall_clock::WallClock};

const DAY_MS: i64 = 86_400_000;

fn server_on(clock: &WallClock) -> RedisServer {
    let mut model = Command::new("redis-server");
    let (_, faketime) =
        clock.govern(&mut model).get_envs().find(|(name, _)| *name == "LD_PRELOAD").unwrap();
    // Redis's own allocator reads the clock, and libfaketime allocates when that is first read.
    let preload = format!("libc_malloc_debug.so.0 {}", faketime.unwrap().display());
    let mut server = RedisServer::start();
    server.restart_like(model.env("LD_PRELOAD", preload));
    server
}

#[test]
#[ignore = "needs redis-server and libfaketime"]
fn a_fencing_token_from_a_clock_that_was_ahead_is_remembered_through_idle_days() {
    let clock = WallClock::new();
    let server = server_on(&clock);
    let lock = Lock::new(server.url(), "job").unwrap();
    let fences = [30, 0, 3, 29].map(|days| {
        clock.set_offset_ms(days * DAY_MS);
        lock.try_lock().unwrap().fencing_token()
    });
    assert!(fences[0] > (now_ms() + 29 * DAY_MS as u64) * 1000);
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");

    clock.set_offset_ms(33 * DAY_MS);
    assert_eq!(server.command(&["EXISTS", "tickflake:{lock:job}:history"]), "0");
}

#[test]
#[ignore = "needs redis-server and libfaketime"]
fn a_clock_that_is_or_was_a_year_ahead_is_named_with_a_remedy_that_works() {
    let clock = WallClock::new();
    let server = server_on(&clock);
    let pool = |name| RedisStore::new(server.url()).unwrap().pool(name).separate(true).ttl(secs(2));
    let refused = |name, node, kind, cause| {
        let build = member(&pool(name)).node(node).claim_timeout(ms(0)).build();
        let error = fails(build, kind, &[cause, "stop every client", "delete the key"]);
        assert!(!["create", "crash", "lost"].iter().any(|word| error.to_string().contains(word)));
    };
    let skew_warnings = || warnings(&["clock", "365d"]);
    let before = skew_warnings();
    let holder = member(&pool("held")).node(0).claim_timeout(secs(40)).build().unwrap();

    clock.set_offset_ms(365 * DAY_MS + 3_600_000);
    wait_until("the holder warns", || skew_warnings() > before);
    refused("waiting", 0, ErrorKind::LeaseNotStarted, "Redis's clock is 365d");
    pool("made").create_assuming_unused(holder.layout().to_owned()).unwrap();
    refused("made", 0, ErrorKind::LeaseNotStarted, "Redis's clock is 365d");

    clock.set_offset_ms(0);
    refused("waiting", 0, ErrorKind::LeaseNotStarted, "Redis's clock has gone back");
    refused("held", 0, ErrorKind::NoFreeNode, "Redis's clock has gone back");
    fails(pool("waiting").delete(), ErrorKind::PoolInUse, &["Redis's clock has gone back"]);

    assert_eq!(server.command(&["DEL", "tickflake:pool:waiting"]), "1");
    member(&pool("waiting")).claim_timeout(secs(40)).build().unwrap().next_id().unwrap();
}
