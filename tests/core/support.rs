use std::{
    fmt::Debug,
    time::{Duration, Instant, SystemTime},
};

use tempfile::TempDir;
use tickflake::{
    Error, ErrorKind, FileStore, Generator, GeneratorBuilder, Id, Layout, ManualClock, Parts,
};

/// A time within every preset, on a multiple of 10 ms.
pub(crate) const T: u64 = 1_800_000_000_000;

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn layout(spec: &str) -> Layout {
    spec.parse().unwrap()
}

/// A builder without a node, on a clock stopped at `T`.
pub(crate) fn manual(spec: &str) -> (GeneratorBuilder, ManualClock) {
    let clock = ManualClock::new(T);
    (Generator::builder().layout(layout(spec)).clock(clock.clone()), clock)
}

/// Like [`manual`], with a store in a new directory.
pub(crate) fn stored(spec: &str) -> (GeneratorBuilder, ManualClock, TempDir) {
    let (dir, (builder, clock)) = (tempfile::tempdir().unwrap(), manual(spec));
    (builder.store(FileStore::new(dir.path())), clock, dir)
}

pub(crate) fn next(ids: &Generator) -> Parts {
    ids.layout().decode(ids.next_id().unwrap()).unwrap()
}

pub(crate) fn take(ids: &Generator, count: usize) -> Vec<Id> {
    (0..count).map(|_| ids.next_id().unwrap()).collect()
}

pub(crate) fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

#[track_caller]
pub(crate) fn assert_increasing(ids: &[Id]) {
    let wrong = ids.windows(2).find(|pair| pair[0] >= pair[1]);
    assert_eq!(wrong, None, "a duplicate, or disorder");
}

#[track_caller]
pub(crate) fn assert_unique(mut ids: Vec<Id>) {
    ids.sort();
    assert_increasing(&ids);
}

/// Checks the error's kind, and that its message has each of `words`.
#[track_caller]
pub(crate) fn refused<T: Debug>(
    result: Result<T, Error>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(20), "it never came true");
        std::thread::sleep(ms(1));
    }
}
