//! The errors of a call that gets no ID.
//!
//! A caller may poll `try_next_id` in a loop, so none of these allocates. Each is a number and a
//! duration, which are formatted only if the error is displayed.

use std::time::Duration;

use super::{Inner, issue::TimedStall, retry::RENEWAL_POLL_INTERVAL, transition::Stall};
use crate::{
    error::{Error, ErrorKind::*, Wording},
    lease::RenewerControl,
    time::{Human, UnixMs, millis},
};

static EXHAUSTED: Wording = Wording::passing(SequenceExhausted, |f, count, wait| {
    write!(
        f,
        "all {count} sequence numbers of this tick are used, on every node held; retry in {}, or \
         use a larger node_span, more sequence bits or a max_lead",
        Human(wait)
    )
});

static EXHAUSTED_ON_MANUAL_CLOCK: Wording = Wording::passing(SequenceExhausted, |f, count, _| {
    write!(
        f,
        "all {count} sequence numbers of this tick are used, and a ManualClock moves only when \
         told to; advance the clock, or make it with_auto_advance"
    )
});

static REGRESSED: Wording = Wording::passing(ClockRegression, |f, resume_ms, wait| {
    let now_ms = resume_ms.saturating_sub(millis(wait + Duration::from_micros(999)));
    let (step, now, resume) = (Human(wait), UnixMs(now_ms), UnixMs(resume_ms));
    write!(
        f,
        "the clock went back by {step}, to {now}; IDs resume at {resume}, or when it is corrected"
    )
});

static NOT_STARTED: Wording = Wording::passing(LeaseNotStarted, |f, resume_ms, wait| {
    let (start, wait) = (UnixMs(resume_ms), Human(wait));
    write!(f, "the lease starts at {start}, {wait} ahead of this clock; wait, or correct the clock")
});

static NOT_RENEWED: Wording = Wording::passing(LeaseExpired, |f, _, wait| {
    write!(f, "the lease has expired, and its renewal is in progress; retry in {}", Human(wait))
});

static LAYOUT_EXPIRED: Wording = Wording::lasting(TimeOutOfRange, |f, now_ms, since_1970| {
    let (expiry, now) = (UnixMs(millis(since_1970)), UnixMs(now_ms));
    write!(
        f,
        "the layout's time runs out at {expiry}, and the clock reads {now}; correct the clock, or \
         move to a layout with more time bits"
    )
});

static INHERITED: Wording = Wording::lasting(Forked, |f, _, _| {
    f.write_str(
        "the generator belongs to the parent process; build a new one after the fork, with a store \
         or a node of its own",
    )
});

static CLOSED: Wording =
    Wording::lasting(Closed, |f, _, _| f.write_str("the generator is closed; build a new one"));

static KEY_REQUIRED: Wording = Wording::lasting(InvalidConfig, |f, _, _| {
    f.write_str(
        "the layout has a gene, so each ID needs a key: use next_id_for or fill_for, with root_key \
         for a row that has none",
    )
});

static KEY_UNSUPPORTED: Wording = Wording::lasting(InvalidConfig, |f, _, _| {
    f.write_str("the layout has no gene field for a key: use next_id or fill, or the gene preset")
});

pub(super) static LOCAL_UNSUPPORTED: Wording = Wording::lasting(InvalidConfig, |f, _, _| {
    f.write_str(
        "the layout has a gene, and a Local takes no key: call next_id_for or fill_for on the \
         Generator instead",
    )
});

impl Inner {
    /// Counts a failed call, and makes its error. It never blocks.
    #[cold]
    pub(super) fn fail_call(&self, stall: TimedStall) -> Error {
        if let Stall::Regressed { resume_ms } = stall.0 {
            self.counters.record_regression(resume_ms);
        }
        self.counters.record_fault();
        self.make_error(stall)
    }

    #[cold]
    pub(super) fn make_error(&self, (stall, now): TimedStall) -> Error {
        let layout = &self.transition.layout;
        match stall {
            Stall::Exhausted { resume_ms } => {
                let is_manual = self.clock.as_manual().is_some();
                let message = if is_manual { &EXHAUSTED_ON_MANUAL_CLOCK } else { &EXHAUSTED };
                message.error(layout.sequence.count(), now.until(resume_ms))
            }
            Stall::Regressed { resume_ms } => REGRESSED.error(resume_ms, now.until(resume_ms)),
            Stall::LeaseNotStarted { resume_ms } => {
                NOT_STARTED.error(resume_ms, now.until(resume_ms))
            }
            Stall::LeaseExpired => {
                let health = self.get_control().and_then(RenewerControl::request_renewal);
                let known = health.and_then(|health| health.no_lease_error);
                known.unwrap_or_else(|| NOT_RENEWED.error(0, RENEWAL_POLL_INTERVAL))
            }
            Stall::LayoutExpired => {
                LAYOUT_EXPIRED.error(now.ms(), Duration::from_millis(layout.expiry_unix_ms()))
            }
            Stall::Closed if self.state.is_inherited() => INHERITED.error(0, Duration::ZERO),
            Stall::Closed => CLOSED.error(0, Duration::ZERO),
        }
    }

    /// The error for a call with a key where the layout has no gene, or the reverse.
    #[cold]
    #[inline(never)]
    pub(super) fn make_key_error(&self) -> Error {
        let has_gene = self.transition.layout.gene_count().is_some();
        if has_gene { &KEY_REQUIRED } else { &KEY_UNSUPPORTED }.error(0, Duration::ZERO)
    }
}
