//! The named layouts. Users store IDs made with them, so none may ever change.

use super::Layout;

const TWITTER_EPOCH: u64 = 1_288_834_974_657;

impl Layout {
    /// `twitter`, the classic and the default: time 41, datacenter 5, worker 5, sequence 12.
    pub const TWITTER: Layout = Layout::new(
        &[("time", 41), ("datacenter", 5), ("worker", 5), ("sequence", 12)],
        TWITTER_EPOCH,
        1,
    );

    /// `gene`, for IDs that share a shard with another key: time 41, datacenter 5, worker 5,
    /// sequence 5, gene 7.
    pub const GENE: Layout = Layout::new(
        &[("time", 41), ("datacenter", 5), ("worker", 5), ("sequence", 5), ("gene", 7)],
        TWITTER_EPOCH,
        1,
    );

    /// `wide`, for a few very busy nodes: time 41, node 4, sequence 18.
    pub const WIDE: Layout =
        Layout::new(&[("time", 41), ("node", 4), ("sequence", 18)], TWITTER_EPOCH, 1);

    /// `js53`, exact as a JavaScript number: time 38 in 10 ms ticks, node 6, sequence 9.
    pub const JS53: Layout =
        Layout::new(&[("time", 38), ("node", 6), ("sequence", 9)], 1_767_225_600_000, 10);

    /// `discord`: time 42, worker 5, process 5, sequence 12.
    pub const DISCORD: Layout = Layout::new(
        &[("time", 42), ("worker", 5), ("process", 5), ("sequence", 12)],
        1_420_070_400_000,
        1,
    );

    /// `instagram`: time 41, shard 13, sequence 10.
    pub const INSTAGRAM: Layout =
        Layout::new(&[("time", 41), ("shard", 13), ("sequence", 10)], 1_314_220_021_721, 1);

    /// `sonyflake`, as version 1 of Sonyflake has it: time 39 in 10 ms ticks from 2014-09-01,
    /// sequence 8, machine 16.
    pub const SONYFLAKE: Layout =
        Layout::new(&[("time", 39), ("sequence", 8), ("machine", 16)], 1_409_529_600_000, 10);

    /// `sonyflake2`, the default of version 2 of Sonyflake: the same fields, from 2025-01-01.
    pub const SONYFLAKE2: Layout =
        Layout::new(&[("time", 39), ("sequence", 8), ("machine", 16)], 1_735_689_600_000, 10);

    /// `mastodon`: time 48, sequence 16. Its only node is 0.
    pub const MASTODON: Layout = Layout::new(&[("time", 48), ("sequence", 16)], 0, 1);

    /// `tsid`: time 42, node 10, sequence 12.
    pub const TSID: Layout =
        Layout::new(&[("time", 42), ("node", 10), ("sequence", 12)], 1_577_836_800_000, 1);
}

pub(super) static PRESETS: [(&str, Layout); 10] = [
    ("twitter", Layout::TWITTER),
    ("gene", Layout::GENE),
    ("wide", Layout::WIDE),
    ("js53", Layout::JS53),
    ("discord", Layout::DISCORD),
    ("instagram", Layout::INSTAGRAM),
    ("sonyflake", Layout::SONYFLAKE),
    ("sonyflake2", Layout::SONYFLAKE2),
    ("mastodon", Layout::MASTODON),
    ("tsid", Layout::TSID),
];
