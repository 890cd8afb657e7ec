//! `SystemClock`, on a simulated wall clock and counter.
//!
//! A thread's third call in a millisecond fills its cache, and later calls use the counter.

use tickflake::{Generator, ManualClock, SystemClock, model::simulate_host_clock};

use crate::support::*;

/// Runs `body` on a generator whose host clock follows the manual one.
fn run_on_system_clock(body: impl FnOnce(&Generator, &ManualClock)) {
    let (builder, clock) = builder("node:2,sequence:5,epoch=0");
    let _simulation = simulate_host_clock(&clock);
    body(&builder.node(1).clock(SystemClock::new()).build().unwrap(), &clock);
}

/// The millisecond ends at every point of the calls that fill the cache and use it.
#[test]
fn no_id_is_older_than_its_call() {
    let was_cached = Witness::default();
    let witness = was_cached.clone();
    model(move || {
        run_on_system_clock(|ids, clock| {
            let other = spawn(clock, |clock| clock.set(T + 1));
            let racing = take(ids, 4);
            other.join().unwrap();
            witness.note(time_of(ids, racing[3]) == T);
            let last = take(ids, 1);
            assert_eq!(time_of(ids, last[0]), T + 1);
            merge([[racing, last].concat()]);
        });
    });
    was_cached.assert("did a call use the counter");
}

/// One thread's cache has the old millisecond while the other thread starts the new tick.
#[test]
fn a_cached_reading_races_a_new_tick() {
    bounded_model(3, || {
        run_on_system_clock(|ids, clock| {
            let before = take(ids, 3);
            let other = spawn(&(ids.clone(), clock.clone()), |(ids, clock)| {
                clock.set(T + 1);
                take(&ids, 2)
            });
            merge([[before, take(ids, 2)].concat(), other.join().unwrap()]);
        });
    });
}
