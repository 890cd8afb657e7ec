use std::{collections::HashSet, sync::Barrier, thread, time::Duration};

use tickflake::{Backfill, ErrorKind, FileStore, Generator, Id, Layout, ManualClock};

const THEN: u64 = 1_600_000_000_000;

fn backfill(layout: Layout) -> Backfill {
    Backfill::assuming_unused(layout, layout.node_count() - 1).unwrap()
}

#[test]
fn the_output_is_pinned() {
    let mut plain = backfill(Layout::TWITTER);
    let ids = [THEN, THEN - 1, THEN].map(|time| plain.id_at(time).unwrap().get());
    assert_eq!(ids, [1305120710460436917, 1305120710456242707, 1305120710460436918]);

    let mut genes = backfill(Layout::GENE);
    let ids = [189, 190, 189].map(|key| genes.id_at_for(THEN, key).unwrap().get());
    assert_eq!(ids, [1305120710460436541, 1305120710460436542, 1305120710460436669]);
}

#[test]
fn rows_in_any_order_get_distinct_ids_with_their_times_and_a_rerun_agrees() {
    let mut rng = fastrand::Rng::with_seed(1);
    let times: Vec<_> = (0..30_000).map(|_| THEN + rng.u64(..10_000)).collect();
    for layout in [Layout::TWITTER, Layout::SONYFLAKE, Layout::MASTODON] {
        let run = || {
            let mut backfill = backfill(layout);
            times.iter().map(|&time| backfill.id_at(time).unwrap()).collect::<Vec<_>>()
        };
        let ids = run();
        assert_eq!(ids, run());
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), times.len());
        for (id, time) in ids.into_iter().zip(&times) {
            let parts = layout.decode(id).unwrap();
            assert_eq!(parts.unix_ms(), time - time % layout.tick().as_millis() as u64);
            assert_eq!(parts.node(), layout.node_count() - 1);
        }
    }
}

#[test]
fn a_tick_holds_its_full_capacity_and_no_more() {
    let mut backfill = backfill(Layout::TWITTER);
    let ids: HashSet<_> = (0..4096).map(|_| backfill.id_at(THEN).unwrap()).collect();
    assert_eq!(ids.len(), 4096);
    assert!(ids.iter().all(|&id| Layout::TWITTER.decode(id).unwrap().unix_ms() == THEN));

    let error = backfill.id_at(THEN).unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::SequenceExhausted, None));
    assert!(error.to_string().contains("4096"), "{error}");
    backfill.id_at(THEN + 1).unwrap();
}

#[test]
fn each_gene_has_a_capacity_of_its_own() {
    let mut backfill = backfill(Layout::GENE);
    let ids: HashSet<_> = (0..4096).map(|key| backfill.id_at_for(THEN, key).unwrap()).collect();
    assert_eq!(ids.len(), 4096);
    assert_eq!(backfill.id_at_for(THEN, 189).unwrap_err().kind(), ErrorKind::SequenceExhausted);
    let id = backfill.id_at_for(THEN + 1, 189).unwrap();
    assert_eq!(Layout::GENE.decode(id).unwrap().gene(), Some(189 % 128));
}

#[test]
fn one_row_a_second_spreads_over_shards() {
    let mut backfill = backfill(Layout::TWITTER);
    let mut shards = [0; 16];
    for second in 0..16_000 {
        shards[(backfill.id_at(THEN + second * 1000).unwrap().get() % 16) as usize] += 1;
    }
    assert!(shards.iter().all(|rows| (880..1120).contains(rows)), "{shards:?}");
}

#[test]
fn it_stays_below_a_generator_that_starts_on_its_node_at_the_cutoff() {
    // In the middle of a 10 ms tick.
    let (layout, cutoff) = (Layout::SONYFLAKE, THEN + 5);
    let builder = Generator::builder().layout(layout).node(1).clock(ManualClock::new(cutoff));
    let live = builder.build().unwrap().next_id().unwrap();

    let mut backfill = Backfill::assuming_unused(layout, 1).unwrap().cutoff(cutoff);
    let old: Vec<Id> =
        (THEN - 20..THEN + 20).filter_map(|time| backfill.id_at(time).ok()).collect();
    assert_eq!(old.len(), 20);
    assert!(old.iter().all(|&id| id < live));
}

#[test]
fn forgetting_changes_no_id_and_refuses_what_it_could_repeat() {
    let (mut keeping, mut forgetting) = (backfill(Layout::TWITTER), backfill(Layout::TWITTER));
    for time in (0..3000).map(|row| THEN + row / 3) {
        forgetting.forget_before(time);
        assert_eq!(forgetting.id_at(time).unwrap(), keeping.id_at(time).unwrap());
    }
    assert!(format!("{forgetting:?}").contains("counts: 1,"), "{forgetting:?}");

    forgetting.forget_before(0);
    assert_eq!(forgetting.id_at(THEN + 998).unwrap_err().kind(), ErrorKind::InvalidInput);
    forgetting.forget_before(u64::MAX);
    assert_eq!(forgetting.id_at(THEN + 999).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn forgetting_behind_a_window_of_unsorted_rows_changes_no_id_and_bounds_the_counts() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut keeping, mut forgetting) = (backfill(Layout::GENE), backfill(Layout::GENE));
    let mut ids = HashSet::new();
    for window_start in (0..20_000).map(|row| THEN + row / 4) {
        let (unix_ms, key) = (window_start + rng.u64(..20), rng.u64(..3));
        forgetting.forget_before(window_start);
        let id = forgetting.id_at_for(unix_ms, key).unwrap();
        assert_eq!(id, keeping.id_at_for(unix_ms, key).unwrap());
        assert!(ids.insert(id));
    }
    let description = format!("{forgetting:?}");
    let count = description.split_once("counts: ").unwrap().1.split_once(',').unwrap().0;
    assert!(count.parse::<usize>().unwrap() <= 3 * 20 * 3, "{description}");
}

#[test]
fn bad_nodes_times_and_calls_are_refused() {
    let layout = Layout::TWITTER;
    assert_eq!(
        Backfill::assuming_unused(layout, 1024).unwrap_err().kind(),
        ErrorKind::InvalidConfig
    );

    let mut plain = backfill(layout);
    plain.id_at(layout.epoch_unix_ms()).unwrap();
    for time in [layout.epoch_unix_ms() - 1, THEN / 1000, layout.expiry_unix_ms() - 1, u64::MAX] {
        assert_eq!(plain.id_at(time).unwrap_err().kind(), ErrorKind::TimeOutOfRange, "{time}");
    }
    assert_eq!(plain.id_at_for(THEN, 1).unwrap_err().kind(), ErrorKind::InvalidConfig);
    assert_eq!(backfill(Layout::GENE).id_at(THEN).unwrap_err().kind(), ErrorKind::InvalidConfig);
}

#[track_caller]
fn assert_refused(outcome: Result<Backfill, tickflake::Error>, words: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidConfig, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_node_serves_one_backfill_and_a_rerun_has_to_say_so() {
    for layout in [Layout::TWITTER, Layout::SONYFLAKE, Layout::GENE] {
        let dir = tempfile::tempdir().unwrap();
        let claim = |node| Backfill::new(layout, node, FileStore::new(dir.path()));
        let first_id = |mut backfill: Backfill| match layout.gene_count() {
            Some(_) => backfill.id_at_for(THEN, 189).unwrap(),
            None => backfill.id_at(THEN).unwrap(),
        };
        let first = first_id(claim(5).unwrap());
        for _ in 0..2 {
            assert_refused(claim(5), "node 5 has been used");
        }
        assert_ne!(first_id(claim(6).unwrap()), first);
        assert_eq!(first_id(Backfill::assuming_unused(layout, 5).unwrap()), first);
    }
}

#[test]
fn of_backfills_that_start_at_once_only_one_gets_the_node() {
    let (dir, start) = (tempfile::tempdir().unwrap(), Barrier::new(4));
    let claim = || {
        start.wait();
        Backfill::new(Layout::TWITTER, 5, FileStore::new(dir.path())).ok()
    };
    let outcomes = thread::scope(|scope| [(); 4].map(|()| scope.spawn(claim)).map(|t| t.join()));
    assert_eq!(outcomes.into_iter().filter_map(Result::unwrap).count(), 1);
}

#[test]
fn a_node_with_live_ids_is_refused_and_so_is_the_databases() {
    let dir = tempfile::tempdir().unwrap();
    let (layout, store) = (Layout::TWITTER, FileStore::new(dir.path()));
    let live = Generator::builder().node(5).store(store.clone()).clock(ManualClock::new(THEN));
    let live = live.build().unwrap().next_id().unwrap();

    let unchecked = Backfill::assuming_unused(layout, 5).unwrap().id_at(THEN).unwrap();
    assert_eq!(unchecked, live, "this is the duplicate that the store prevents");
    assert_refused(Backfill::new(layout, 5, store.clone()), "node 5 has been used");
    assert_refused(Backfill::new(layout, 1023, store), "node 1023 is kept for IDs that a database");
}

#[test]
fn a_later_holder_of_the_node_stays_past_the_cutoff_whatever_its_clock_says() {
    let dir = tempfile::tempdir().unwrap();
    let (layout, store) = (Layout::TWITTER, FileStore::new(dir.path()));
    let mut backfill = Backfill::new(layout, 5, store.clone()).unwrap().cutoff(u64::MAX);
    let member = Generator::builder().node(5).store(store);

    let behind = member.clone().clock(ManualClock::new(THEN)).claim_timeout(Duration::ZERO);
    assert_eq!(behind.build().unwrap_err().kind(), ErrorKind::LeaseNotStarted);

    let live = layout.decode(member.build().unwrap().next_id().unwrap()).unwrap();
    assert_eq!(backfill.id_at(live.unix_ms()).unwrap_err().kind(), ErrorKind::TimeOutOfRange);
}
