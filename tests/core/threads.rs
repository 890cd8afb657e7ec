//! Real clocks and real threads. Each test has a node of its own, since state is process-wide.

use std::thread;

use tickflake::{FileStore, Generator, GeneratorBuilder, Id, Layout, Regression, TickerClock};

use crate::support::*;

/// Runs `work` on 8 threads. Each one's IDs must increase, and no two may share any.
fn on_eight_threads(work: impl Fn(usize) -> Vec<Id> + Sync) {
    let work = &work;
    let lists = thread::scope(|scope| {
        let threads: [_; 8] = std::array::from_fn(|index| scope.spawn(move || work(index)));
        threads.map(|thread| thread.join().unwrap())
    });
    lists.iter().for_each(|ids| assert_increasing(ids));
    assert_unique(lists.concat());
}

fn strict(node: u64) -> GeneratorBuilder {
    Generator::builder().node(node).on_regression(Regression::Refuse)
}

#[test]
fn eight_threads_issue_two_million_ids_each() {
    let ids = Generator::builder().node(10).build().unwrap();
    on_eight_threads(|_| take(&ids, 2_000_000));
    assert_eq!((ids.status().faults(), ids.status().regressions()), (0, 0));
}

#[test]
fn every_kind_of_call_shares_a_node_across_both_clocks() {
    const EACH: usize = 200_000;
    let default = strict(11).layout(Layout::WIDE);
    let generators =
        [default.clone(), default.clock(TickerClock::new())].map(|b| b.build().unwrap());
    on_eight_threads(|index| {
        let ids = &generators[index % 2];
        let mut local = ids.local();
        let mut batch = vec![Id::default(); EACH];
        match index / 2 {
            0 => batch.chunks_mut(777).for_each(|chunk| ids.fill(chunk).unwrap()),
            1 => batch.fill_with(|| local.next_id().unwrap()),
            _ => batch = take(ids, EACH),
        }
        batch
    });
}

#[test]
fn a_generator_built_for_every_call_repeats_nothing() {
    // The same bits under other names.
    let layouts = [Layout::TWITTER, layout("time:41,host:10,sequence:12,epoch=1288834974657")];
    on_eight_threads(|index| {
        let build = || strict(12).layout(layouts[index % 2]).build().unwrap();
        (0..2_000).map(|_| build().next_id().unwrap()).collect()
    });
}

#[test]
fn generators_on_one_node_close_alone_and_other_epochs_stay_apart() {
    let [first, second] = [(); 2].map(|()| strict(13).build().unwrap());
    let before = first.next_id().unwrap();
    first.close().unwrap();
    assert!(second.next_id().unwrap() > before);
    assert!(strict(13).layout(Layout::TSID).build().unwrap().next_id().unwrap() < before);
}

#[test]
fn the_first_generator_skips_the_tick_it_was_born_in() {
    for node in 0..20 {
        let born = wall_ms();
        let ids = strict(node).layout(Layout::SONYFLAKE).build().unwrap();
        let first = ids.try_next_id().unwrap();
        assert!(Layout::SONYFLAKE.decode(first).unwrap().unix_ms() > born);
    }
}

/// The time of an ID, if it is behind what the wall clock read before the call.
fn lateness(ids: &Generator) -> Option<u64> {
    let (before, stamp, after) = (wall_ms(), next(ids).unix_ms(), wall_ms());
    assert!(stamp <= after, "an ID ran ahead of the clock");
    (stamp < before).then_some(stamp)
}

#[test]
fn the_default_clock_is_exact_at_any_rate() {
    let ids = strict(14).layout(Layout::WIDE).build().unwrap();
    assert_eq!((0..100_000).find_map(|_| lateness(&ids)), None);
}

#[test]
fn the_ticker_clock_is_late_for_at_most_256_ids_and_exact_at_a_low_rate() {
    let ids = strict(15).layout(Layout::WIDE).clock(TickerClock::new()).build().unwrap();
    for _ in 0..3 {
        let mut late_in_a_row = 0;
        for _ in 0..50_000 {
            late_in_a_row = if lateness(&ids).is_some() { late_in_a_row + 1 } else { 0 };
            assert!(late_in_a_row <= 256);
        }
        // However late the thread is, one of these reads the clock, and finds the burst long over.
        thread::sleep(ms(4));
        for _ in 0..256 {
            ids.next_id().unwrap();
            thread::sleep(std::time::Duration::from_micros(20));
        }
        for _ in 0..50 {
            thread::sleep(ms(1));
            assert_eq!(lateness(&ids), None);
        }
    }
}

/// Two directories cannot see each other, so nothing keeps these two off one node.
#[test]
fn quiet_generators_that_share_a_node_by_mistake_rarely_meet() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let pair = dirs.each_ref().map(|dir| strict(0).store(FileStore::new(dir)).build().unwrap());
    let in_one_tick = std::iter::repeat_with(|| {
        thread::sleep(ms(1));
        pair.each_ref().map(next)
    })
    .filter(|[one, other]| one.unix_ms() == other.unix_ms());
    // Each pair meets with a chance of 1 in 1,024.
    let met = in_one_tick.take(50).filter(|[one, other]| one.sequence() == other.sequence());
    assert!(met.count() < 6);
}
