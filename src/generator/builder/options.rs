//! The choices that a builder takes as enums.

use std::{fmt, str::FromStr, time::Duration};

use crate::{
    error::{Error, Quoted, err},
    time::parse_duration,
};

/// What a call does when the clock is behind a time that has already been used.
///
/// ```
/// use tickflake::{ErrorKind, Generator, ManualClock, Regression};
///
/// let clock = ManualClock::new(1_800_000_000_000);
/// let builder = Generator::builder().node(1).clock(clock.clone());
/// let ids = builder.on_regression(Regression::Refuse).build()?;
///
/// ids.next_id()?;
/// clock.set(1_799_999_999_999);
/// assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::ClockRegression);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Regression {
    /// Return an error at once.
    Refuse,
    /// Sleep until the clock catches up, if it is at most this far behind; otherwise refuse.
    Wait(Duration),
}

impl Regression {
    pub(crate) fn get_max_wait(self) -> Duration {
        match self {
            Regression::Refuse => Duration::ZERO,
            Regression::Wait(max_wait) => max_wait,
        }
    }
}

/// Wait for up to 5 seconds.
impl Default for Regression {
    fn default() -> Regression {
        Regression::Wait(Duration::from_secs(5))
    }
}

/// Writes `refuse`, or `wait:` and the bound, as in `wait:5s`.
impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Regression::Refuse => f.write_str("refuse"),
            Regression::Wait(max) => write!(f, "wait:{max:?}"),
        }
    }
}

/// Reads what `Display` writes, in either letter case. `wait` alone means `wait:5s`.
///
/// ```
/// use std::time::Duration;
/// use tickflake::Regression;
///
/// assert_eq!("wait:250ms".parse::<Regression>()?, Regression::Wait(Duration::from_millis(250)));
///
/// let forever = Regression::Wait(Duration::MAX);
/// assert_eq!(forever.to_string().parse::<Regression>()?, forever);
/// # Ok::<(), tickflake::Error>(())
/// ```
impl FromStr for Regression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Regression, Error> {
        let policy = match text.trim().to_ascii_lowercase().as_str() {
            "refuse" => Some(Regression::Refuse),
            "wait" => Some(Regression::default()),
            other => other
                .strip_prefix("wait:")
                .and_then(|max| parse_duration(max.trim()))
                .map(Regression::Wait),
        };
        policy.ok_or_else(|| {
            err!(
                InvalidConfig,
                "{} is not a regression policy: use refuse, wait, or a bound such as wait:5s",
                Quoted(text)
            )
        })
    }
}

/// Where the sequence starts in a new tick.
///
/// ```
/// use tickflake::{Generator, Layout, ManualClock, SequenceStart};
///
/// let builder = Generator::builder().node(1).clock(ManualClock::new(1_800_000_000_000));
/// let ids = builder.sequence_start(SequenceStart::Zero).build()?;
/// assert_eq!(Layout::TWITTER.decode(ids.next_id()?)?.sequence(), 0);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SequenceStart {
    /// Start at a pseudo-random number in the lowest quarter of the range, so that `id % n` is evenly
    /// spread even at a low call rate. After a tick that used over half of its sequence, start at 0,
    /// so that all of the tick's IDs can be used.
    ///
    /// Each generator has a random seed of its own for this, except on a
    /// [`ManualClock`](crate::ManualClock), where the starts are the same in every run. It applies
    /// only where the sequence is the lowest field.
    #[default]
    Spread,
    /// Always start at 0, as the classic generators do. At low traffic nearly every ID then has the
    /// sequence 0, so `id % n` is badly spread.
    Zero,
}

/// Writes `spread` or `zero`.
impl fmt::Display for SequenceStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            SequenceStart::Spread => "spread",
            SequenceStart::Zero => "zero",
        })
    }
}

/// Reads what `Display` writes, in any letter case.
impl FromStr for SequenceStart {
    type Err = Error;

    fn from_str(text: &str) -> Result<SequenceStart, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "spread" => Ok(SequenceStart::Spread),
            "zero" => Ok(SequenceStart::Zero),
            _ => {
                let text = Quoted(text);
                Err(err!(InvalidConfig, "{text} is not a sequence start: use spread or zero"))
            }
        }
    }
}
