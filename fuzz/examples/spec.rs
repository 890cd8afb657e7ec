//! Any spec that parses gives a layout that round-trips, and on which nothing overflows.

#![no_main]

use tickflake::{Generator, Id, Layout, ManualClock};

libfuzzer_sys::fuzz_target!(|spec: &str| {
    let Ok(layout) = spec.parse::<Layout>() else { return };
    assert_eq!(layout.to_string().parse::<Layout>().unwrap(), layout);
    assert!(layout.max_ids_per_second() > 0);

    let highest = *layout.id_range(0..u64::MAX).unwrap().end();
    for id in [Id::new(0), highest] {
        let parts = layout.decode(id).unwrap();
        let again = layout.compose(parts.unix_ms(), parts.node(), parts.sequence(), parts.gene());
        assert_eq!(again.unwrap(), id);
    }

    let clock = ManualClock::new(layout.expiry_unix_ms() - 1);
    let builder = Generator::builder().layout(layout).node(layout.node_count() - 1);
    let Ok(ids) = builder.clock(clock.clone()).build() else { return };
    let issue = || ids.try_next_id().or_else(|_| ids.try_next_id_for(u64::MAX));
    let first = issue().unwrap();
    assert!(first < issue().unwrap() && i64::try_from(first).is_ok());
    for time in [0, u64::MAX] {
        clock.set(time);
        assert!(issue().ok().is_none_or(|id| first < id && id <= highest));
    }
});
