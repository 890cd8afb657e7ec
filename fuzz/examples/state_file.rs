//! Whatever a state file holds, a generator either fails to start or leaves a file that the next
//! one starts above.

#![no_main]

use std::{fs, time::Duration};

use tickflake::{ErrorKind, FileStore, Generator, ManualClock};
use xxhash_rust::xxh3::xxh3_64;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choices, line)) = input.split_first() else { return };
    let mut bytes = line.to_vec();
    // A fuzzer would never get past the checksum by itself.
    if choices & 1 == 1 {
        bytes.extend(format!(" {:016x}\n", xxh3_64(line)).bytes());
    }
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(if choices & 2 == 0 { "node-0" } else { "pool" }), bytes).unwrap();

    let builder = Generator::builder()
        .store(FileStore::new(dir.path()))
        .node(0)
        .max_lead(Duration::from_secs(1))
        .claim_timeout(Duration::ZERO)
        .clock(ManualClock::new(1_800_000_000_000));
    let issue = || builder.clone().build()?.try_next_id();
    match issue() {
        Ok(first) => match issue() {
            Ok(second) => assert!(first < second),
            Err(error) => assert_eq!(error.kind(), ErrorKind::LeaseNotStarted, "{error}"),
        },
        Err(error) => {
            let kinds =
                [ErrorKind::StoreDamaged, ErrorKind::PoolMismatch, ErrorKind::LeaseNotStarted];
            assert!(kinds.contains(&error.kind()), "{error}");
        }
    }
});
