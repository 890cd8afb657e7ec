//! The `tokio` feature. Most tests have one thread, so a call that blocked it would starve the task
//! that ends its wait.

use std::{collections::HashSet, time::Duration};

use tickflake::{
    ErrorKind, FileStore, Generator, GeneratorBuilder, Id, Layout, ManualClock, Regression,
    SequenceStart,
};
use tokio::time::{sleep, timeout};

const NOW: u64 = 1_800_000_000_000;
const A_WHILE: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(30);

fn manual(spec: &str) -> (GeneratorBuilder, ManualClock) {
    let clock = ManualClock::new(NOW);
    let builder = Generator::builder().layout(spec.parse().unwrap()).node(0).clock(clock.clone());
    (builder.sequence_start(SequenceStart::Zero).on_regression(Regression::Wait(PATIENCE)), clock)
}

/// Returns once `count` calls have had to wait.
async fn wait_for_waiters(ids: &Generator, count: u64) {
    let poll = async {
        while ids.status().waits() < count {
            sleep(Duration::from_millis(1)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap();
}

#[tokio::test]
async fn a_full_tick_is_waited_out_while_other_tasks_run() {
    let (builder, clock) = manual("gene");
    let ids = builder.build_async().await.unwrap();
    for _ in 0..32 {
        ids.next_id_for_async(189).await.unwrap();
    }
    let (id, ()) = tokio::join!(ids.next_id_for_async(189), async {
        wait_for_waiters(&ids, 1).await;
        clock.set(NOW + 1);
    });
    assert_eq!(id.unwrap(), Layout::GENE.compose(NOW + 1, 0, 0, 189 % 128).unwrap());
    assert_eq!(ids.next_id_async().await.unwrap_err().kind(), ErrorKind::InvalidConfig);
}

#[tokio::test]
async fn a_cancelled_call_uses_up_nothing() {
    let (builder, clock) = manual("twitter");
    let ids = builder.build_async().await.unwrap();
    let first = ids.next_id_async().await.unwrap();
    clock.set(NOW - 100);
    timeout(A_WHILE, ids.next_id_async()).await.unwrap_err();
    clock.set(NOW);
    assert_eq!(ids.next_id_async().await.unwrap().get(), first.get() + 1);
}

#[tokio::test]
async fn waits_are_bounded_and_end_on_close() {
    let (builder, clock) = manual("twitter");
    let hasty = builder.clone().on_regression(Regression::Wait(A_WHILE)).build().unwrap();
    let patient = builder.build().unwrap();
    hasty.next_id().and(patient.next_id()).unwrap();
    clock.set(NOW - 1);
    assert_eq!(hasty.next_id_async().await.unwrap_err().kind(), ErrorKind::ClockRegression);

    let (id, ()) = tokio::join!(patient.next_id_async(), async {
        wait_for_waiters(&patient, 1).await;
        patient.close().unwrap();
    });
    assert_eq!(id.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_loop_that_never_waits_still_lets_other_tasks_run() {
    let ids = manual("wide").0.build_async().await.unwrap();
    let other = tokio::spawn(async {});
    for _ in 0..10_000 {
        ids.next_id_async().await.unwrap();
    }
    assert!(other.is_finished());
}

#[tokio::test]
async fn a_build_waits_for_its_node_and_a_cancelled_one_keeps_none() {
    let dir = tempfile::tempdir().unwrap();
    let builder =
        || Generator::builder().node(3).store(FileStore::new(dir.path())).claim_timeout(PATIENCE);
    let holder = builder().build_async().await.unwrap();
    let held = holder.next_id_async().await.unwrap();
    timeout(A_WHILE, builder().build_async()).await.unwrap_err();

    // The timeout shows that the build has been polled, and is waiting.
    let mut successor = std::pin::pin!(builder().build_async());
    timeout(A_WHILE, &mut successor).await.unwrap_err();
    holder.close().unwrap();
    assert!(successor.await.unwrap().next_id_async().await.unwrap() > held);

    // Cancelled at its first wait, whether or not the claim has been made by then.
    tokio::select! {
        biased;
        _ = builder().build_async() => {}
        () = async {} => {}
    }
    builder().build_async().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_on_several_threads_get_distinct_increasing_ids() {
    let layout = "time:41,node:4,sequence:8,epoch=1288834974657".parse().unwrap();
    let ids = Generator::builder().layout(layout).node(9).build_async().await.unwrap();
    let task = |ids: Generator| async move {
        let mut mine = Vec::new();
        for _ in 0..2_000 {
            mine.push(ids.next_id_async().await.unwrap());
        }
        mine
    };
    let mut all = HashSet::new();
    for task in [(); 8].map(|()| tokio::spawn(task(ids.clone()))) {
        let mine = task.await.unwrap();
        assert!(mine.is_sorted());
        all.extend(mine);
    }
    assert_eq!(all.len(), 16_000);
}

#[tokio::test]
#[cfg(unix)]
async fn cancelling_a_build_does_not_wait_for_a_store_that_hangs() {
    let dir = tempfile::tempdir().unwrap();
    let fifo = std::process::Command::new("mkfifo").arg(dir.path().join("pool")).status();
    assert!(fifo.unwrap().success());

    let build = Generator::builder().store(FileStore::new(dir.path())).build_async();
    let began = std::time::Instant::now();
    assert!(tokio::time::timeout(Duration::from_millis(50), build).await.is_err());
    assert!(began.elapsed() < Duration::from_secs(5), "it waited as `close` does");
}

#[tokio::test]
async fn a_span_is_used_up_and_given_back_without_blocking() {
    let dir = tempfile::tempdir().unwrap();
    let (builder, clock) = manual("time:41,node:2,sequence:1,epoch=0");
    let builder = builder.node_span(4).store(FileStore::new(dir.path()));
    let ids = builder.clone().build_async().await.unwrap();
    for low_bits in 0..8 {
        assert_eq!(ids.next_id_async().await.unwrap().get(), NOW << 3 | low_bits);
    }
    ids.close_async().await.unwrap();
    ids.close_async().await.unwrap();
    assert_eq!(ids.next_id_async().await.unwrap_err().kind(), ErrorKind::Closed);

    clock.set(NOW + 1);
    builder.claim_timeout(Duration::ZERO).build_async().await.unwrap();
}

#[tokio::test]
#[cfg(unix)]
async fn closing_leaves_the_thread_free_while_a_store_hangs() {
    let dir = tempfile::tempdir().unwrap();
    let store = FileStore::new(dir.path()).ttl(Duration::from_millis(100));
    let ids = manual("twitter").0.store(store).build_async().await.unwrap();
    // The renewal thread finds its node lost, and then blocks for ever on reading the pool.
    let fifo = dir.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    std::fs::rename(fifo, dir.path().join("pool")).unwrap();
    std::fs::remove_file(dir.path().join("node-0")).unwrap();
    while ids.status().leases_lost() == 0 {
        sleep(A_WHILE).await;
    }

    let mut closing = std::pin::pin!(ids.close_async());
    assert!(timeout(A_WHILE, &mut closing).await.is_err(), "it blocked the timer's thread");
    assert_eq!(closing.await.unwrap_err().kind(), ErrorKind::StoreUnavailable);
}

#[tokio::test(start_paused = true)]
async fn an_auto_advancing_clock_needs_no_timer() {
    let builder = manual("gene").0.clock(ManualClock::new(NOW).with_auto_advance());
    let (ids, mut batch) = (builder.build_async().await.unwrap(), vec![Id::default(); 1_000]);
    let issue_ids = async {
        ids.fill_for_async(189, &mut batch).await.unwrap();
        for _ in 0..1_000 {
            batch.push(ids.next_id_for_async(189).await.unwrap());
        }
    };
    timeout(Duration::from_millis(1), issue_ids).await.unwrap();
    let expected = (0..2_000).map(|n| Layout::GENE.compose(NOW + n / 32, 0, n % 32, 61).unwrap());
    assert_eq!(batch, Vec::from_iter(expected));
    assert_eq!(ids.fill_async(&mut []).await.unwrap_err().kind(), ErrorKind::InvalidConfig);
}

/// A generator with two IDs a tick for each of two genes, and `count` tasks that wait for gene 0.
/// A call may wait for a second.
async fn queue_calls(
    count: u64,
) -> (Generator, ManualClock, Vec<tokio::task::JoinHandle<Result<Id, tickflake::Error>>>) {
    let (builder, clock) = manual("time:41,sequence:1,gene:1,epoch=0");
    let ids = builder.on_regression(Regression::Refuse).build().unwrap();
    ids.fill_for(0, &mut [Id::default(); 2]).unwrap();
    let spawn_call = |ids: Generator| tokio::spawn(async move { ids.next_id_for_async(0).await });
    let tasks = Vec::from_iter((0..count).map(|_| spawn_call(ids.clone())));
    wait_for_waiters(&ids, count).await;
    (ids, clock, tasks)
}

#[tokio::test]
async fn a_queue_that_moves_is_served_in_order_and_does_not_time_out() {
    let (ids, clock, tasks) = queue_calls(60).await;
    let mut other_gene = std::pin::pin!(ids.next_id_for_async(1));
    assert!(timeout(Duration::ZERO, &mut other_gene).await.unwrap().is_ok());

    // The last call waits for 1.5 s.
    let mut issued = Vec::new();
    for (index, task) in tasks.into_iter().enumerate() {
        if index % 2 == 0 {
            sleep(Duration::from_millis(50)).await;
            clock.advance(Duration::from_millis(1));
        }
        issued.push(task.await.unwrap().unwrap().get());
    }
    assert_eq!(issued, Vec::from_iter((0..60).map(|n| ((NOW + 1) << 2) + 2 * n)));
}

#[tokio::test]
async fn a_queue_that_is_stuck_fails_every_call_after_one_timeout() {
    let (_ids, _, tasks) = queue_calls(1_000).await;
    let check_results = async {
        for task in tasks {
            assert_eq!(task.await.unwrap().unwrap_err().kind(), ErrorKind::SequenceExhausted);
        }
    };
    timeout(PATIENCE, check_results).await.unwrap();
}

#[tokio::test]
async fn a_call_that_is_no_longer_polled_does_not_block_its_queue() {
    let (ids, clock, _) = queue_calls(0).await;
    let mut abandoned = std::pin::pin!(ids.next_id_for_async(0));
    timeout(A_WHILE, &mut abandoned).await.unwrap_err();
    assert_eq!(ids.status().waits(), 1);
    clock.set(NOW + 1);
    timeout(PATIENCE, ids.next_id_for_async(0)).await.unwrap().unwrap();
    clock.set(NOW + 2);
    timeout(Duration::ZERO, ids.next_id_for_async(0)).await.unwrap().unwrap();
}
