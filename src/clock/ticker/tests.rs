//! Generators on a ticker whose thread never runs, which is as delayed as a thread can be.

use std::{any::Any, time::Duration};

use super::*;
use crate::{Generator, Id, Layout, ManualClock, clock::simulation::simulate_host_clock};

const START_MS: u64 = 1_800_000_000_000;

struct Fixture {
    ids: Generator,
    clock: ManualClock,
    ticker: Arc<Ticker>,
    _simulation: Box<dyn Any>,
}

impl Fixture {
    fn new(layout: Layout) -> Fixture {
        let (clock, ticker) = (ManualClock::new(START_MS), Ticker::new());
        let _simulation = Box::new(simulate_host_clock(&clock));
        let builder = Generator::builder().layout(layout).clock(Arc::clone(&ticker));
        Fixture { ids: builder.node(1).build().unwrap(), clock, ticker, _simulation }
    }

    /// Calls `next_id` `count` times, and returns how many of its IDs have a late timestamp.
    fn count_late_from(&self, count: u64, mut next_id: impl FnMut(u64) -> Id) -> usize {
        let decode_ms = |id| self.ids.layout().decode(id).unwrap().unix_ms();
        (0..count).filter(|&key| decode_ms(next_id(key)) != self.clock.read().ms()).count()
    }

    fn count_late(&self, count: u64) -> usize {
        self.count_late_from(count, |key| match self.ids.layout().gene_count() {
            Some(_) => self.ids.try_next_id_for(key).unwrap(),
            None => self.ids.try_next_id().unwrap(),
        })
    }

    fn advance_ms(&self, millis: u64) {
        self.clock.advance(Duration::from_millis(millis));
    }

    fn is_thread_woken(&self) -> bool {
        self.ticker.get_published_ms().is_some()
    }
}

#[test]
fn a_low_rate_is_exact_and_wakes_no_thread() {
    for layout in [Layout::TWITTER, Layout::GENE] {
        let fixture = Fixture::new(layout);
        for count in [1, 255, 2, 255, 255, 100] {
            assert_eq!(fixture.count_late(count), 0);
            fixture.advance_ms(1);
        }
        assert!(!fixture.is_thread_woken());
        fixture.count_late(400);
        assert!(fixture.is_thread_woken());
    }
}

#[test]
fn so_are_a_local_handle_at_a_low_rate_and_fill() {
    let fixture = Fixture::new(Layout::WIDE);
    let mut local = fixture.ids.local();
    for _ in 0..3 {
        assert_eq!(fixture.count_late_from(255, |_| local.next_id().unwrap()), 0);
        (0..300).for_each(|_| fixture.ids.fill(&mut [Id::default(); 10]).unwrap());
        fixture.advance_ms(1);
    }
    assert!(!fixture.is_thread_woken());
}

#[test]
fn a_low_rate_ignores_the_time_that_is_published_for_another_generator() {
    let fixture = Fixture::new(Layout::TWITTER);
    let other = Generator::builder().clock(Arc::clone(&fixture.ticker)).node(2).build().unwrap();
    let mut local = other.local();
    fixture.count_late(1000);
    fixture.count_late_from(2, |_| other.next_id().and_then(|_| local.next_id()).unwrap());

    fixture.advance_ms(1);
    assert_eq!(fixture.count_late_from(1, |_| local.next_id().unwrap()), 0);
    assert_eq!(fixture.count_late_from(1, |_| other.next_id().unwrap()), 0);
    assert_eq!(fixture.ticker.get_published_ms(), Some(START_MS), "it must have been stale");
}

#[test]
fn at_most_256_ids_in_a_row_are_issued_without_a_reading() {
    let two_genes = "time:41,node:2,gene:1,sequence:12,epoch=0".parse().unwrap();
    for layout in [Layout::TWITTER, Layout::GENE, two_genes] {
        let count_late_after = |burst_size| {
            let fixture = Fixture::new(layout);
            fixture.count_late(burst_size);
            fixture.advance_ms(1);
            fixture.count_late(600)
        };
        let max_count = (600..856).step_by(5).map(count_late_after).max().unwrap();
        assert!((100..256).contains(&max_count), "{max_count} IDs were late in {layout}");
    }
}

#[test]
fn a_local_handle_takes_a_reading_for_each_block() {
    let fixture = Fixture::new(Layout::TWITTER);
    let mut local = fixture.ids.local();
    // Blocks of 1 to 128, two of 256, and the first ID of a third.
    fixture.count_late_from(255 + 512 + 1, |_| local.next_id().unwrap());
    fixture.advance_ms(1);
    assert_eq!(fixture.count_late_from(1000, |_| local.next_id().unwrap()), 255);
}

#[test]
fn the_rate_stays_high_while_bursts_continue_and_then_drops() {
    let fixture = Fixture::new(Layout::WIDE);
    let uses_published_time = || {
        // Only a generator that uses the published time misses this step, which is then undone.
        fixture.advance_ms(1);
        let late_count = fixture.count_late(1);
        fixture.clock.set(fixture.clock.read().ms() - late_count as u64);
        late_count > 0
    };
    fixture.count_late(1000);
    for (gap_ms, expected) in [(1, true), (2, true), (1, true), (3, false)] {
        fixture.advance_ms(gap_ms);
        fixture.ticker.refresh_time(fixture.clock.read());
        fixture.count_late(1);
        assert_eq!(uses_published_time(), expected);
        fixture.count_late(1000);
    }
}

#[test]
fn try_next_id_neither_blocks_nor_allocates_to_wake_the_thread() {
    let fixture = Fixture::new(Layout::TWITTER);
    let allocations = allocation_counter::measure(|| {
        let guard = lock(&fixture.ticker.is_stopped);
        fixture.count_late(1000);
        assert!(!fixture.is_thread_woken());
        drop(guard);
        fixture.count_late(1);
        assert!(fixture.is_thread_woken());
    });
    assert_eq!(allocations.count_total, 0);
}
