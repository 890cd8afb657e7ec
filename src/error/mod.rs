use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

mod kind;
mod quote;

pub use kind::ErrorKind;
pub(crate) use quote::Quoted;
pub use quote::without_password;

/// The error of every fallible call in this crate.
///
/// The message is for people: it names the value, the limit and what to do. Programs should branch
/// on [`kind`](Error::kind) and [`retry_after`](Error::retry_after) instead.
///
/// ```
/// use tickflake::{ErrorKind, Generator};
///
/// let error = Generator::builder().node(1024).build().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidConfig);
/// assert!(error.to_string().contains("1023"));
/// ```
#[derive(Clone)]
pub struct Error(Repr);

#[derive(Clone)]
enum Repr {
    Full(Arc<Details>),
    /// Made without allocating: a number and a time in microseconds, for the wording to show.
    Brief(&'static Wording, u64, u64),
}

/// A message that is put together only when it is displayed, from a number and a time.
pub(crate) struct Wording {
    kind: ErrorKind,
    /// Whether the time is how soon to retry.
    is_passing: bool,
    write: Write,
}

type Write = fn(&mut fmt::Formatter<'_>, u64, Duration) -> fmt::Result;

impl Wording {
    /// For an error that waiting cures.
    pub(crate) const fn passing(kind: ErrorKind, write: Write) -> Wording {
        Wording { kind, is_passing: true, write }
    }

    pub(crate) const fn lasting(kind: ErrorKind, write: Write) -> Wording {
        Wording { kind, is_passing: false, write }
    }

    pub(crate) fn error(&'static self, number: u64, time: Duration) -> Error {
        Error(Repr::Brief(self, number, u64::try_from(time.as_micros()).unwrap_or(u64::MAX)))
    }
}

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
    source: Option<Arc<Source>>,
}

/// `AssertUnwindSafe` is sound here: the source is only ever read, so a panic cannot leave it half
/// changed.
type Source = AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>;

impl Error {
    /// Makes an error, such as one for your own store's backend to return.
    ///
    /// ```
    /// use std::{error::Error as _, io};
    /// use tickflake::{Error, ErrorKind};
    ///
    /// let cause = io::Error::from(io::ErrorKind::TimedOut);
    /// let error = Error::new(ErrorKind::StoreUnavailable, format!("cannot reach etcd: {cause}"));
    /// assert!(error.with_source(cause).source().is_some_and(|cause| cause.is::<io::Error>()));
    /// ```
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        let message = message.to_string();
        Error(Repr::Full(Arc::new(Details { kind, message, retry_after: None, source: None })))
    }

    /// Sets what [`source`](std::error::Error::source) returns. Logs show only the message, so it
    /// should make sense without the source.
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        self.changed(|details| details.source = Some(Arc::new(AssertUnwindSafe(source.into()))))
    }

    pub(crate) fn retry_in(self, wait: Duration) -> Error {
        self.changed(|details| details.retry_after = Some(wait))
    }

    /// Puts what was being attempted in front of the message.
    pub(crate) fn context(self, what: impl fmt::Display) -> Error {
        self.changed(|details| details.message = format!("{what}: {}", details.message))
    }

    fn changed(self, change: impl FnOnce(&mut Details)) -> Error {
        let (kind, retry_after) = (self.kind(), self.retry_after());
        let mut details = match self.0 {
            Repr::Full(details) => details,
            Repr::Brief(..) => {
                Arc::new(Details { kind, message: self.to_string(), retry_after, source: None })
            }
        };
        change(Arc::make_mut(&mut details));
        Error(Repr::Full(details))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Repr::Full(details) => details.kind,
            Repr::Brief(wording, ..) => wording.kind,
        }
    }

    /// How soon the same call is worth repeating, if waiting can help.
    pub fn retry_after(&self) -> Option<Duration> {
        match &self.0 {
            Repr::Full(details) => details.retry_after,
            Repr::Brief(wording, _, micros) => {
                wording.is_passing.then(|| Duration::from_micros(*micros))
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Full(details) => f.write_str(&details.message),
            Repr::Brief(wording, number, micros) => {
                (wording.write)(f, *number, Duration::from_micros(*micros))
            }
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &self.to_string())
            .field("retry_after", &self.retry_after())
            .finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let Repr::Full(details) = &self.0 else { return None };
        Some(&*details.source.as_ref()?.0)
    }
}

/// Builds an [`Error`] from the name of a kind and a format string.
macro_rules! err {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub(crate) use err;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_takes_three_words() {
        assert!(size_of::<Error>() <= 24);
    }

    #[test]
    fn a_cause_survives_context_and_leaves_the_error_unwind_safe() {
        fn safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe + Send + Sync>(_: &T) {}
        let error = err!(StoreUnavailable, "down").with_source(fmt::Error).context("pool");
        safe(&error);
        assert!(std::error::Error::source(&error).is_some_and(|cause| cause.is::<fmt::Error>()));
    }
}
