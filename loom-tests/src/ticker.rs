//! `TickerClock`, as a generator's call rate rises and drops again.
//!
//! In a model, 4 IDs in a millisecond are a high rate, and 1 call in 4 then reads the clock.

use loom::thread::{self, JoinHandle};
use tickflake::{
    Generator, ManualClock,
    model::{ModelTicker, simulate_host_clock},
};

use crate::support::*;

struct Fixture {
    ids: Generator,
    clock: ManualClock,
    ticker: ModelTicker,
}

fn run_on_ticker(body: impl FnOnce(&Fixture)) {
    let ((builder, clock), ticker) = (builder("node:2,sequence:5,epoch=0"), ModelTicker::new());
    let _simulation = simulate_host_clock(&clock);
    let ids = builder.node(1).clock(ticker.to_clock()).build().unwrap();
    body(&Fixture { ids, clock, ticker });
}

impl Fixture {
    fn start_thread(&self) -> JoinHandle<()> {
        spawn(&self.ticker, |ticker| ticker.run())
    }

    /// Checks that the thread parks with nothing published, that a low rate is then exact and leaves
    /// it parked, and that the next burst wakes it. None of this is explored.
    fn assert_thread_parks(&self, ticker_thread: JoinHandle<()>) {
        let get_settled_time = || {
            (0..12).for_each(|_| thread::yield_now());
            self.ticker.get_published_ms()
        };
        loom::stop_exploring();
        assert_eq!(get_settled_time(), None, "a time stays published with no thread to update it");

        self.clock.set(T + 9);
        assert!(take(&self.ids, 3).iter().all(|&id| time_of(&self.ids, id) == T + 9));
        assert_eq!(self.ticker.get_published_ms(), None, "a low rate woke the thread");

        take(&self.ids, 2);
        assert_eq!(get_settled_time(), None, "the burst did not wake the thread");
        self.ticker.stop();
        ticker_thread.join().unwrap();
    }
}

/// The call that reaches a high rate meets the thread at every point of its way to parking.
#[test]
fn the_rate_rises_while_the_thread_parks() {
    let was_published = Witness::default();
    let witness = was_published.clone();
    bounded_model(3, move || {
        run_on_ticker(|fixture| {
            let before = take(&fixture.ids, 3);
            let ticker_thread = fixture.start_thread();
            merge([before, take(&fixture.ids, 2)]);
            witness.note(fixture.ticker.get_published_ms().is_some());
            fixture.assert_thread_parks(ticker_thread);
        });
    });
    was_published.assert("was the time published");
}

/// The clock advances as a burst ends. The thread publishes, times out and parks at every point of
/// the last calls, which publish for it when it is delayed.
#[test]
fn a_burst_ends_while_the_thread_is_delayed() {
    let (was_late, was_exact) = (Witness::default(), Witness::default());
    let witnesses = [was_exact.clone(), was_late.clone()];
    bounded_model(3, move || {
        run_on_ticker(|fixture @ Fixture { ids, clock, .. }| {
            let burst = take(ids, 11);
            let ticker_thread = fixture.start_thread();
            clock.set(T + 1);
            thread::yield_now();
            let last = take(ids, 2);

            witnesses[usize::from(time_of(ids, last[0]) == T)].note(true);
            assert_eq!(time_of(ids, last[1]), T + 1, "the 13th call has to read the clock");
            merge([burst, last]);
            fixture.assert_thread_parks(ticker_thread);
        });
    });
    was_late.assert("was an ID late");
    was_exact.assert("was the thread in time");
}

#[test]
fn two_callers_reach_a_high_rate() {
    bounded_model(2, || {
        run_on_ticker(|Fixture { ids, .. }| {
            let before = take(ids, 2);
            let other = spawn(ids, |ids| take(&ids, 2));
            merge([before, take(ids, 2), other.join().unwrap()]);
        });
    });
}

#[test]
fn a_low_rate_is_exact_beside_a_high_one() {
    bounded_model(3, || {
        run_on_ticker(|Fixture { ids, clock, ticker }| {
            let low_rate = builder(EIGHT_PER_TICK).0.node(2).clock(ticker.to_clock());
            let low_rate = low_rate.build().unwrap();
            take(ids, 3);
            take(&low_rate, 1);
            let other = spawn(ids, |ids| take(&ids, 1));
            thread::yield_now();
            clock.set(T + 1);
            assert_eq!(time_of(&low_rate, take(&low_rate, 1)[0]), T + 1);
            other.join().unwrap();
        });
    });
}

/// loom reports a deadlock if the thread misses the request.
#[test]
fn the_thread_stops_whether_it_is_parked_or_running() {
    bounded_model(3, || {
        run_on_ticker(|fixture| {
            take(&fixture.ids, 3);
            let ticker_thread = fixture.start_thread();
            take(&fixture.ids, 1);
            fixture.ticker.stop();
            ticker_thread.join().unwrap();
        });
    });
}
