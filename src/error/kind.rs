use std::fmt;

/// The cause of an [`Error`](crate::Error).
///
/// ```
/// assert_eq!(tickflake::ErrorKind::ClockRegression.as_str(), "clock_regression");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A layout's name or spec is wrong.
    InvalidLayout,
    /// A setting is missing, out of range or in conflict with another. Also a call that does not
    /// suit the layout, such as one without a key on a gene layout.
    InvalidConfig,
    /// A text is not an ID, or a value does not fit where it has to go.
    InvalidInput,
    /// The time is before the layout's epoch or past its expiry.
    TimeOutOfRange,
    /// The clock is behind a time that has already been used.
    ClockRegression,
    /// Every ID of the current tick has been issued.
    SequenceExhausted,
    /// The generator was closed.
    Closed,
    /// The generator was inherited through `fork`.
    Forked,
    /// Every node that the generator may claim is held by another.
    NoFreeNode,
    /// The store cannot lease a node yet, because an earlier lease may still be running: a holder
    /// crashed, the store lost its data, or a clock is or was wrong.
    LeaseNotStarted,
    /// The lease has run out, and has not been renewed or replaced yet.
    LeaseExpired,
    /// The pool was made with another layout or ttl, or the store has another main pool.
    PoolMismatch,
    /// The store cannot be reached, read or written.
    StoreUnavailable,
    /// The store rejects the credentials, or a command that is needed.
    StoreDenied,
    /// The store holds a record that is damaged, or from a newer release.
    StoreDamaged,
    /// Somebody else holds the lock.
    LockContended,
    /// The lock expired or was taken away while it was held.
    LockLost,
    /// The store cannot do this at all, such as list its pools.
    Unsupported,
    /// The store no longer counts a node as this generator's. This kind appears in a
    /// [`Status`](crate::Status), or comes from `close`. A call for an ID fails with `LeaseExpired`
    /// instead.
    LeaseLost,
    /// The pool does not exist, and `must_exist` is set on the store.
    PoolMissing,
    /// The pool cannot be deleted while a generator may still hold one of its nodes.
    PoolInUse,
}

impl ErrorKind {
    /// A `snake_case` label for logs and metrics. It never changes between releases.
    pub const fn as_str(self) -> &'static str {
        match self {
            ErrorKind::InvalidLayout => "invalid_layout",
            ErrorKind::InvalidConfig => "invalid_config",
            ErrorKind::InvalidInput => "invalid_input",
            ErrorKind::TimeOutOfRange => "time_out_of_range",
            ErrorKind::ClockRegression => "clock_regression",
            ErrorKind::SequenceExhausted => "sequence_exhausted",
            ErrorKind::Closed => "closed",
            ErrorKind::Forked => "forked",
            ErrorKind::NoFreeNode => "no_free_node",
            ErrorKind::LeaseNotStarted => "lease_not_started",
            ErrorKind::LeaseExpired => "lease_expired",
            ErrorKind::PoolMismatch => "pool_mismatch",
            ErrorKind::StoreUnavailable => "store_unavailable",
            ErrorKind::StoreDenied => "store_denied",
            ErrorKind::StoreDamaged => "store_damaged",
            ErrorKind::LockContended => "lock_contended",
            ErrorKind::LockLost => "lock_lost",
            ErrorKind::Unsupported => "unsupported",
            ErrorKind::LeaseLost => "lease_lost",
            ErrorKind::PoolMissing => "pool_missing",
            ErrorKind::PoolInUse => "pool_in_use",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
