//! The lock.

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use tickflake::{ErrorKind, redis::Lock};

use crate::support::*;
use testkit::{proxy::Proxy, redis::RedisServer};

const KEY: &str = "tickflake:{lock:job}";
const HISTORY: &str = "tickflake:{lock:job}:history";

fn job(url: String) -> Lock {
    Lock::new(url, "job").unwrap()
}

/// Has 20 contenders read a counter in Redis and write it back with 1 added.
fn count_to_twenty(server: &RedisServer, with_lock: bool) -> (u32, Vec<(u32, u64)>) {
    let read = || server.command(&["GET", "counter"]).parse::<u32>().unwrap();
    let start = Barrier::new(20);
    let contend = || {
        start.wait();
        let guard = with_lock.then(|| job(server.url()).lock(secs(60)).unwrap());
        let seen = read();
        thread::sleep(ms(20));
        server.ok(&format!("SET counter {}", seen + 1));
        (seen, guard.map_or(0, |guard| guard.fencing_token()))
    };
    server.ok("SET counter 0");
    let turns = thread::scope(|scope| [(); 20].map(|()| scope.spawn(contend)).map(|t| t.join()));
    (read(), turns.map(Result::unwrap).into())
}

#[test]
#[ignore = "needs redis-server"]
fn twenty_contenders_count_to_twenty_only_with_the_lock() {
    let server = RedisServer::start();
    let (count, mut turns) = count_to_twenty(&server, true);
    assert_eq!(count, 20);
    turns.sort();
    assert!(turns.is_sorted_by(|earlier, later| earlier.1 < later.1), "{turns:?}");
    assert!(count_to_twenty(&server, false).0 < 20);
}

#[test]
#[ignore = "needs redis-server"]
fn long_work_keeps_a_renewed_lock() {
    let server = RedisServer::start();
    let lock = job(server.url()).ttl(secs(5));
    let guard = lock.try_lock().unwrap();
    fails(lock.lock(secs(7)), ErrorKind::LockContended, &["\"job\"", "7s"]);
    guard.watch(ms(10)).unwrap();
    guard.release().unwrap();
    assert_eq!(server.command(&["EXISTS", KEY]), "0");
}

#[test]
#[ignore = "needs redis-server"]
fn long_work_loses_a_fixed_lock_and_cannot_touch_its_successor() {
    let server = RedisServer::start();
    let late = job(server.url()).ttl(secs(1)).auto_renew(false).try_lock().unwrap();
    let successor = job(server.url()).lock(secs(30)).unwrap();
    assert!(successor.fencing_token() > late.fencing_token());

    fails(late.check(), ErrorKind::LockLost, &["1s ran out"]);
    assert_eq!(late.time_left(), Duration::ZERO);
    fails(late.extend(), ErrorKind::LockLost, &[]);
    fails(late.release(), ErrorKind::LockLost, &[]);
    successor.release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_unaware_of_its_loss_cannot_touch_its_successor() {
    let server = RedisServer::start();
    let lock = job(server.url()).auto_renew(false);
    let [extending, releasing] = [(); 2].map(|()| (lock.try_lock().unwrap(), server.flush()).0);
    let successor = lock.ttl(secs(600)).try_lock().unwrap();

    fails(extending.extend(), ErrorKind::LockLost, &["deleted"]);
    fails(extending.check(), ErrorKind::LockLost, &["deleted"]);
    fails(releasing.release(), ErrorKind::LockLost, &["deleted"]);
    assert!(server.command(&["TTL", KEY]).parse::<u32>().unwrap() > 500);
    successor.release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_fixed_lock_can_be_extended_and_a_drop_releases_it() {
    let server = RedisServer::start();
    let lock = job(server.url()).auto_renew(false);
    let guard = lock.try_lock().unwrap();
    server.command(&["PEXPIRE", KEY, "10000"]);
    guard.extend().unwrap();
    let error = fails(lock.try_lock(), ErrorKind::LockContended, &[]);
    assert!(error.retry_after().unwrap() > secs(10) && guard.time_left() > secs(10));
    drop(guard);
    lock.try_lock().unwrap().release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn the_holder_is_told_of_an_eviction_or_of_an_outage_that_outlasts_the_lease() {
    let server = RedisServer::start();
    let guard = job(server.url()).ttl(secs(9)).try_lock().unwrap();
    server.ok("CONFIG SET maxmemory-policy volatile-lru maxmemory 1");
    fails(guard.watch(secs(60)), ErrorKind::LockLost, &["lost its data"]);
    server.ok("CONFIG SET maxmemory 0");

    let guard = job(server.url()).ttl(secs(3)).try_lock().unwrap();
    server.pause();
    fails(guard.watch(secs(60)), ErrorKind::LockLost, &["ran out"]);
    server.resume();
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_outlasts_full_memory_and_a_silent_connection() {
    let server = RedisServer::start();
    let proxy = Proxy::to(server.port());
    let guard = job(proxy.url()).ttl(secs(6)).try_lock().unwrap();
    proxy.forget_connections();
    server.ok("CONFIG SET maxmemory 1");
    let other = Lock::new(server.url(), "other").unwrap();
    fails(other.try_lock(), ErrorKind::StoreUnavailable, &["memory is full"]);
    guard.watch(secs(7)).unwrap();
    guard.release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_logger_that_blocks_delays_no_renewal() {
    let (server, warned) = (RedisServer::start(), || warnings(&[STALLS_THE_LOGGER]));
    assert_eq!(warned(), 0);
    let guard =
        Lock::new(server.url(), STALLS_THE_LOGGER).unwrap().ttl(secs(6)).try_lock().unwrap();
    server.ok("ACL SETUSER default -eval");
    wait_until("a renewal has failed", || warned() == 1);
    server.ok("ACL SETUSER default +eval");
    guard.watch(secs(6)).unwrap();
    guard.release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_dead_server_is_not_contention_and_is_waited_out() {
    let mut server = RedisServer::start();
    let lock = job(server.url());
    server.stop();
    fails(lock.try_lock(), ErrorKind::StoreUnavailable, &["refused"]);
    let began = Instant::now();
    fails(lock.lock(ms(300)), ErrorKind::StoreUnavailable, &["300ms"]);
    assert!(began.elapsed() >= ms(300));

    let waiter = thread::spawn(move || lock.lock(Duration::MAX)?.release());
    server.restart();
    waiter.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_holder_keeps_its_lock_through_a_restart_that_loses_it() {
    let mut server = RedisServer::start();
    let url = server.url();
    let locks = [job(url.clone()), Lock::new(url, "fixed").unwrap().auto_renew(false)];
    let guards = locks.each_ref().map(|lock| lock.try_lock().unwrap());
    server.restart();
    assert!(server.command(&["INFO", "persistence"]).contains("rdb_last_load_keys_loaded:0"));
    for (lock, guard) in locks.iter().zip(guards) {
        fails(lock.try_lock(), ErrorKind::LockContended, &[]);
        let fence = guard.fencing_token();
        guard.release().unwrap();
        assert!(lock.try_lock().unwrap().fencing_token() > fence);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn holders_keep_their_locks_from_waiting_clients_through_a_restart_with_a_long_load() {
    // Loading 250 keys takes 2.5 s, during which the server replies LOADING.
    let config = "key-load-delay 10000\nloading-process-events-interval-bytes 1024";
    let mut server = RedisServer::with_config(config);
    let populate = "for i = 1, 250 do redis.call('SET', i, redis.sha1hex(i)) end";
    server.command(&["EVAL", populate, "0"]);
    server.save();
    // Without a delay, each lock would be a race that its holder wins half of the time.
    let create_lock = |index| Lock::new(server.url(), format!("job-{index}")).unwrap();
    let locks = Vec::from_iter((0..12).map(create_lock));
    let guards = Vec::from_iter(locks.iter().map(|lock| lock.try_lock().unwrap()));
    let free_lock = create_lock(12);

    thread::scope(|scope| {
        for lock in &locks {
            scope.spawn(|| lock.lock(secs(60)).unwrap().release().unwrap());
        }
        server.restart();
        let info = server.command(&["INFO", "server", "persistence"]);
        assert!(info.contains("rdb_last_load_keys_loaded:250"), "{info}");
        assert!(!["0", "1"].iter().any(|n| info.contains(&format!("uptime_in_seconds:{n}\r"))));
        free_lock.try_lock().unwrap().release().unwrap();

        let first_attempt = server.command(&["HGET", "tickflake:lock-server", "first_attempt"]);
        let (run_id, first_attempt_ms) = first_attempt.split_once(' ').unwrap();
        assert!(info.contains(&format!("run_id:{run_id}")), "{first_attempt}");
        assert!(now_ms() >= first_attempt_ms.parse::<u64>().unwrap() + 1000);
        guards.into_iter().for_each(|guard| guard.release().unwrap());
    });
}

#[test]
#[ignore = "needs redis-server"]
fn after_a_restart_a_holder_replaces_an_earlier_one_but_never_a_later_one() {
    let mut server = RedisServer::start();
    let earlier = job(server.url()).try_lock().unwrap();
    server.save();
    earlier.release().unwrap();
    server.ok("ACL SETUSER holder on >secret ~* +@all");
    server.ok("CONFIG REWRITE");
    let guard = job(format!("redis://holder:secret@{}", server.address())).try_lock().unwrap();
    let token = server.command(&["GET", KEY]);
    server.restart();
    wait_until("it is back", || server.command(&["GET", KEY]) == token);

    // Shut out of the next server, it misses a later holder, who comes and goes.
    server.ok("ACL SETUSER holder -eval");
    server.ok("CONFIG REWRITE");
    std::fs::remove_file(server.dir().join("dump.rdb")).unwrap();
    server.restart();
    job(server.url()).try_lock().unwrap().release().unwrap();
    server.ok("ACL SETUSER holder +eval");
    fails(guard.watch(secs(20)), ErrorKind::LockLost, &["lost its data"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_retry_after_a_lost_reply_recognises_its_own_token() {
    let server = RedisServer::start();
    let proxy = Proxy::to(server.port());
    let lock = job(proxy.url());
    proxy.lose_replies(1);
    let guard = lock.try_lock().unwrap();
    assert_eq!(proxy.replies_to_lose(), 0);
    proxy.lose_replies(1);
    guard.release().unwrap();

    // Across calls too.
    proxy.lose_replies(100);
    fails(lock.try_lock(), ErrorKind::StoreUnavailable, &["does not answer"]);
    proxy.lose_replies(0);
    fails(job(server.url()).try_lock(), ErrorKind::LockContended, &[]);
    lock.try_lock().unwrap().release().unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn fencing_tokens_rise_through_losses_and_past_the_clock() {
    let mut server = RedisServer::start();
    let lock = job(server.url());
    let take = || lock.try_lock().unwrap().fencing_token();
    let mut fences = vec![take()];
    server.save();
    fences.extend([take(), take()]);
    server.restart();
    fences.push(take());
    server.flush();
    fences.push(take());
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");

    // As if the clock had gone back since this one was given.
    server.command(&["HSET", HISTORY, "fence", "9000000000000001"]);
    assert_eq!([take(), take()], [9_000_000_000_000_002, 9_000_000_000_000_003]);
}

#[test]
#[ignore = "needs redis-server"]
fn the_stored_format_is_pinned() {
    let server = RedisServer::start();
    let guard = job(server.url()).try_lock().unwrap();
    let token = server.command(&["GET", KEY]);
    assert!(token.len() == 32 && u128::from_str_radix(&token, 16).is_ok(), "{token}");
    assert_eq!(server.command(&["HGET", HISTORY, "fence"]), guard.fencing_token().to_string());
    assert!(guard.fencing_token().abs_diff(now_ms() * 1000) < 60_000_000);
    drop(guard);
    assert_eq!(server.command(&["HGET", HISTORY, "released"]), token);
    assert_eq!(server.command(&["KEYS", "*"]), HISTORY);
    assert!((172_000..=172_800).contains(&server.command(&["TTL", HISTORY]).parse().unwrap()));
}

#[test]
fn settings_out_of_range_are_refused_before_connecting() {
    let url = format!("redis://127.0.0.1:{}", testkit::free_port());
    fails(Lock::new(&url, ""), ErrorKind::InvalidConfig, &["1 to 512"]);
    fails(job(url).ttl(Duration::MAX).lock(secs(9)), ErrorKind::InvalidConfig, &["to 1d"]);
}
