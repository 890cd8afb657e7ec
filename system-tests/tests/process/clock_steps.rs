//! A wall clock that jumps under a running process, or between two.

use std::{iter, time::Instant};

use crate::worker::*;
use testkit::wall_clock::WallClock;

const HOUR_MS: i64 = 3_600_000;

/// Runs `test` on a worker with each real clock, and the IDs that it has issued so far.
fn on_both_clocks(settings: &str, test: impl Fn(&WallClock, &mut Worker, &mut Vec<u64>)) {
    for source in ["system", "ticker"] {
        let (clock, dir) = (WallClock::new(), tempfile::tempdir().unwrap());
        for dir in [None, Some(dir.path())] {
            let mut command = command(&format!("node=1 clock={source} {settings}"), dir);
            clock.set_offset_ms(0);
            let mut worker = Worker::ready(clock.govern(&mut command));
            let mut ids = worker.ask(1000).unwrap();
            test(&clock, &mut worker, &mut ids);
            assert_increasing(&ids);
        }
    }
}

pub(crate) fn a_step_back_is_refused() {
    on_both_clocks("", |clock, worker, ids| {
        clock.set_offset_ms(-HOUR_MS);
        // More than a tick holds, so no cached time can serve them all.
        assert_error(worker.ask(5000), "clock_regression", "cannot wait over 5s");
        clock.set_offset_ms(0);
        ids.extend(worker.ask(1000).unwrap());
    });
    on_both_clocks("regression=refuse", |clock, worker, _| {
        clock.set_offset_ms(-4000);
        assert_error(worker.ask(5000), "clock_regression", "went back");
    });
}

pub(crate) fn a_step_back_is_waited_out() {
    on_both_clocks("", |clock, worker, ids| {
        clock.set_offset_ms(-400);
        ids.extend(worker.ask(5000).unwrap());
        assert!(time_of(*ids.last().unwrap()) <= wall_ms() - 400, "it ran ahead of its clock");
    });
}

pub(crate) fn a_step_forward_is_followed() {
    on_both_clocks("", |clock, worker, ids| {
        clock.set_offset_ms(HOUR_MS);
        let before = wall_ms();
        // A cached reading lasts to the end of its millisecond.
        sleep_ms(1);
        // `TickerClock` is late for at most 256 IDs, however late its thread is.
        ids.extend(worker.ask(257).unwrap());
        let stamp = time_of(*ids.last().unwrap()) - HOUR_MS as u64;
        assert!((before..=wall_ms()).contains(&stamp), "{stamp} is far from {before}");
    });
}

pub(crate) fn steps_under_load_repeat_nothing() {
    on_both_clocks("", |clock, worker, ids| {
        std::thread::scope(|scope| {
            // By time, since libfaketime makes each reading of the clock a thousand times slower.
            let began = Instant::now();
            let more = move || (began.elapsed().as_millis() < 700).then(|| worker.ask(5_000));
            let load = scope.spawn(|| Vec::from_iter(iter::from_fn(more).flat_map(Result::unwrap)));
            let mut rng = fastrand::Rng::with_seed(1);
            while !load.is_finished() {
                clock.set_offset_ms(rng.i64(-10..10));
                sleep_ms(15);
            }
            ids.extend(load.join().unwrap());
        });
    });
}

pub(crate) fn a_killed_holder_restarts_with_the_clock_back() {
    let (clock, dir) = (WallClock::new(), tempfile::tempdir().unwrap());
    let mut command = command("node=1 ttl=500 timeout=20000", Some(dir.path()));
    let mut ids = Worker::ready(clock.govern(&mut command)).take(200_000);
    clock.set_offset_ms(-400);
    ids.extend(Worker::ready(&mut command).take(200_000));
    assert_increasing(&ids);
}

pub(crate) fn quick_restarts_on_a_fixed_node_repeat_nothing() {
    // A tick far longer than a restart takes.
    let mut command = command("node=0 layout=time:41,sequence:12,epoch=0,tick=100ms", None);
    let runs: Vec<_> = (0..5).map(|_| Worker::ready(&mut command).ask(10).unwrap()).collect();
    assert_increasing(&runs.concat());
}

pub(crate) fn the_time_zone_plays_no_part() {
    let settings = "node=1 layout=time:41,node:10,sequence:12,epoch=2010-11-04T01:42:54.657Z";
    for zone in ["UTC", "Asia/Shanghai"] {
        let before = wall_ms();
        let id = Worker::ready(command(settings, None).env("TZ", zone)).ask(1).unwrap()[0];
        assert!((before..=wall_ms()).contains(&time_of(id)), "{zone}");
    }
}

pub(crate) fn no_id_is_older_than_its_call_after_a_pause() {
    let mut worker = Worker::ready(&mut command("node=1", None));
    for _ in 0..30 {
        worker.ask(5_000).unwrap();
        worker.signal("STOP");
        sleep_ms(20);
        let call_ms = wall_ms();
        worker.send(1);
        worker.signal("CONT");
        assert!(time_of(worker.reply().unwrap()[0]) >= call_ms);
    }
}
