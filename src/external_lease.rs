//! A lease on one node, held on behalf of another program's generator.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    clock::Source,
    error::{Error, err},
    generator::{Generator, GeneratorBuilder, Regression, build_unless},
    layout::Layout,
    lease::Lease,
    time::{Human, UnixMs, millis},
};

/// The longest delay before a wait for the lease's start notices that it is cancelled.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// One contiguous lease on one node. The external generator may issue IDs for as long as
/// [`ExternalLease::check`] allows.
///
/// Unless it is released, the node stays reserved until the lease expires.
#[derive(Debug)]
pub struct ExternalLease {
    /// It only renews the lease, and issues no IDs.
    generator: Generator,
    lease: Lease,
    /// The lease's start, or the first tick after `above` if that is later.
    start_ms: u64,
    max_lead_ms: u64,
    /// The renewal thread replaces a lost node, possibly with the same one. This count shows that.
    lost_lease_count: u64,
    renewal_count: u64,
    /// When `check` last saw a successful renewal.
    renewed_at: Instant,
    /// A wall-clock reading in Unix milliseconds, and when it was taken.
    clock_anchor: (u64, Instant),
    has_reported_drift: bool,
}

impl ExternalLease {
    /// Claims one node, and blocks until its lease has started by this host's clock. It fails with
    /// `Closed` soon after `is_cancelled` returns true.
    pub fn claim(
        builder: GeneratorBuilder,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<ExternalLease, Error> {
        let (max_lead, above) = (builder.max_lead, builder.above);
        let generator = build_unless(builder.node_span(1), &is_cancelled)?;
        // Read before the lease, so that any loss of this lease changes the count.
        let (health, layout) = (generator.get_health(), generator.layout());
        let Some(lease) = generator.list_leases().pop() else {
            return Err(err!(LeaseLost, "the node was lost right after it was claimed; try again"));
        };
        let start_ms = lease
            .start_ms
            .max(above.map_or(0, |id| layout.start_of(layout.time.read(id.get()) + 1)));

        // A build returns up to `max_lead` early, but the external generator may not use its lead.
        let timeout = max_lead + layout.tick() + Regression::default().get_max_wait();
        wait_for_start(start_ms, timeout, is_cancelled)?;

        let now = Instant::now();
        let mut external_lease = ExternalLease {
            generator,
            lease,
            start_ms,
            max_lead_ms: millis(max_lead),
            lost_lease_count: health.leases_lost,
            renewal_count: health.round_count,
            renewed_at: now,
            clock_anchor: (read_wall_clock_ms(), now),
            has_reported_drift: false,
        };
        external_lease.check()?;
        Ok(external_lease)
    }

    /// The names of a layout's node fields, with their values in `node`.
    pub fn split_node(layout: &Layout, node: u64) -> impl Iterator<Item = (&str, u64)> {
        layout.node_parts().map(move |(name, bits)| (name, bits.read(node)))
    }

    /// The leased node.
    pub fn node(&self) -> u64 {
        self.lease.node
    }

    /// The store's ttl.
    pub fn ttl(&self) -> Duration {
        self.generator.get_control().map(|control| control.ttl).unwrap_or_default()
    }

    /// The Unix millisecond by which the external generator must stop, as of the latest check.
    pub fn deadline_ms(&self) -> u64 {
        self.lease.end_ms.saturating_sub(self.max_lead_ms)
    }

    /// The error of the latest renewal, if it failed.
    pub fn renewal_error(&self) -> Option<Error> {
        self.generator.get_health().error
    }

    /// The time since a check last saw a successful renewal.
    pub fn renewal_age(&self) -> Duration {
        self.renewed_at.elapsed()
    }

    /// How far this host's clock is ahead of the store's, judging by the latest renewal.
    pub fn clock_skew(&self) -> Duration {
        Duration::from_millis(read_wall_clock_ms().saturating_sub(self.estimate_store_clock_ms()))
    }

    /// Requests a renewal ahead of schedule, without waiting for it.
    pub fn request_renewal(&self) {
        self.generator.request_renewal();
    }

    /// Returns how long the external generator may go on if the lease is never renewed again. After
    /// an error it must stop at once and permanently. This never waits for the store.
    pub fn check(&mut self) -> Result<Duration, Error> {
        self.update_lease()?;
        let (node, now_ms) = (self.node(), read_wall_clock_ms());
        if now_ms < self.start_ms {
            let (now, start) = (UnixMs(now_ms), UnixMs(self.start_ms));
            return Err(err!(
                ClockRegression,
                "the system clock stepped back to {now}, before the lease on node {node} started \
                 at {start}. Check that it is correct"
            ));
        }

        // A generator that counts on the monotonic clock ignores backward steps, so they do not
        // postpone the deadline. But no renewal can cover time that the store's clock has not
        // reached, and counting that would make repeated steps use up the ttl.
        let monotonic_ms = self.read_monotonic_time_ms();
        let latest_ms = now_ms.max(monotonic_ms.min(self.estimate_store_clock_ms()));
        let drift = Duration::from_millis(monotonic_ms.saturating_sub(latest_ms));
        if drift > self.ttl() / 2 && !std::mem::replace(&mut self.has_reported_drift, true) {
            log::warn!(
                "the system clock has stepped back by {} in total. If the command's generator \
                 counts on the monotonic clock, restart it, or its IDs can pass the end of the \
                 lease on node {node}",
                Human(drift)
            );
        }
        Ok(Duration::from_millis(self.deadline_ms().saturating_sub(latest_ms)))
    }

    /// Releases the node from the current time plus `max_lead`. The external generator must have
    /// stopped.
    pub fn release(mut self) -> Result<(), Error> {
        let last_used_ms = self.read_monotonic_time_ms() + self.max_lead_ms;
        mark_used_until(&self.generator, last_used_ms);
        self.generator.close()
    }

    fn update_lease(&mut self) -> Result<(), Error> {
        // The renewal thread counts a loss before it publishes a replacement, so these are read in
        // the opposite order.
        let lease = self.generator.list_leases().pop();
        let health = self.generator.get_health();
        let node = self.node();
        let Some(lease) = lease.filter(|_| health.leases_lost == self.lost_lease_count) else {
            // The renewal thread logs the store's reason.
            return Err(err!(LeaseLost, "the store no longer has the lease on node {node}"));
        };
        if (lease.node, lease.start_ms) != (node, self.lease.start_ms) {
            let end = UnixMs(self.lease.end_ms);
            return Err(err!(
                LeaseLost,
                "the lease on node {node} expired at {end}, before it could be renewed"
            ));
        }
        // After a backward step of the store's clock, a successful renewal may not move the end.
        let has_renewed = health.round_count != self.renewal_count && health.error.is_none();
        if has_renewed || lease.end_ms > self.lease.end_ms {
            self.renewed_at = Instant::now();
        }
        (self.lease, self.renewal_count) = (lease, health.round_count);
        Ok(())
    }

    fn estimate_store_clock_ms(&self) -> u64 {
        self.lease.end_ms.saturating_sub(millis(self.ttl())) + millis(self.renewal_age())
    }

    /// The Unix time that the wall clock would show if it had never stepped back.
    fn read_monotonic_time_ms(&mut self) -> u64 {
        let (anchor_ms, anchored_at) = self.clock_anchor;
        let now_ms = read_wall_clock_ms();
        // Both terms are rounded down, which can lose a millisecond between them.
        let monotonic_ms = anchor_ms + millis(anchored_at.elapsed()) + 1;
        if now_ms > monotonic_ms {
            self.clock_anchor = (now_ms, Instant::now());
        }
        now_ms.max(monotonic_ms)
    }
}

impl Drop for ExternalLease {
    /// The external generator may still be running. After `release`, this changes nothing.
    fn drop(&mut self) {
        mark_used_until(&self.generator, u64::MAX);
    }
}

fn wait_for_start(
    start_ms: u64,
    timeout: Duration,
    is_cancelled: impl Fn() -> bool,
) -> Result<(), Error> {
    let started_at = Instant::now();
    loop {
        let delay = Duration::from_millis(start_ms.saturating_sub(read_wall_clock_ms()));
        if is_cancelled() {
            return Err(err!(Closed, "cancelled before the lease started"));
        } else if delay.is_zero() {
            return Ok(());
        } else if started_at.elapsed() + delay > timeout {
            let (start, delay) = (UnixMs(start_ms), Human(delay));
            return Err(err!(
                ClockRegression,
                "the node cannot be used before {start}, which is {delay} ahead of the system \
                 clock. Check that the clock is correct"
            ));
        }
        thread::sleep(delay.min(CANCEL_POLL_INTERVAL));
    }
}

fn read_wall_clock_ms() -> u64 {
    Source::System.read().ms()
}

/// Makes `close` release the node from the tick after `last_used_ms`.
fn mark_used_until(generator: &Generator, last_used_ms: u64) {
    let layout = generator.layout();
    let tick = layout.tick_at(last_used_ms).min(layout.end_tick() - 1);
    generator.raise_above(layout.last_id_of(tick));
}
