//! Who holds what in a pool.

use std::time::Duration;

use crate::layout::Layout;

/// A pool at one moment, from [`Store::status`](super::Store::status).
///
/// ```
/// use tickflake::{FileStore, Generator, Store};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let dir = dir.path();
/// let store = FileStore::new(dir);
/// let _ids = Generator::builder().store(store.clone()).node(7).build()?;
/// let status = store.status()?.expect("the build has made the pool");
/// assert_eq!(status.holders()[0].node(), 7);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PoolStatus {
    pub(crate) layout: Layout,
    pub(crate) ttl: Duration,
    pub(crate) wait: Duration,
    /// Where the lease of a node that was never granted starts. 0 if there is no such limit yet.
    pub(crate) floor_ms: u64,
    pub(crate) clock_skew_ms: i64,
    pub(crate) holders: Vec<Holder>,
    pub(crate) reserved: Vec<u64>,
}

impl PoolStatus {
    /// The layout that all clients must use.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The ttl that all clients must use. A directory has none, so there it is the store's setting.
    pub fn ttl(&self) -> Duration {
        self.ttl
    }

    /// How much longer claims must wait because the pool is new, or its store restarted, failed
    /// over or lost data. Usually zero.
    pub fn wait(&self) -> Duration {
        self.wait
    }

    /// How far this host's clock is ahead of the store's, or behind if negative, give or take latency.
    pub fn clock_skew_ms(&self) -> i64 {
        self.clock_skew_ms
    }

    /// The leases that have not run out, in order of node.
    pub fn holders(&self) -> &[Holder] {
        &self.holders
    }

    /// The nodes on which PostgreSQL issues IDs itself, in rising order. No client can lease them.
    pub fn reserved_nodes(&self) -> &[u64] {
        &self.reserved
    }
}

/// A generator that holds a node, in a [`PoolStatus`].
#[derive(Clone, Debug)]
pub struct Holder {
    pub(crate) node: u64,
    pub(crate) time_left: Duration,
    pub(crate) clock_skew_ms: i64,
    pub(crate) pid: u32,
    pub(crate) host: String,
}

impl Holder {
    /// The node.
    pub fn node(&self) -> u64 {
        self.node
    }

    /// The name of the holder's host. It is empty in a directory, which does not record it.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The holder's process ID on that host. It is 0 in a directory.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// How long the lease lasts if it is not renewed.
    pub fn time_left(&self) -> Duration {
        self.time_left
    }

    /// As [`PoolStatus::clock_skew_ms`], for the holder's clock at its last renewal.
    pub fn clock_skew_ms(&self) -> i64 {
        self.clock_skew_ms
    }
}
