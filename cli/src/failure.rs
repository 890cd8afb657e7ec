//! How a subcommand fails, and the exit status that goes with it.

use std::{fmt, io, process::ExitCode};

use tickflake::ErrorKind;

use crate::console;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The command line is wrong. Status 2.
    Usage(String),
    /// Anything else. Status 1.
    Other(String),
    /// Standard output cannot be written. A closed pipe gives status 0, because it only means that
    /// the reader wants no more.
    Output(io::Error),
    /// Exit with this status and no message, because the cause has been reported already.
    Status(u8),
    /// Die of this signal, as a shell expects. Where that is impossible, status 128 + the signal.
    Signal(i32),
}

impl Failure {
    /// Says what went wrong, and gives the exit status.
    pub(crate) fn report(self) -> ExitCode {
        let status = match &self {
            Failure::Status(status) => return ExitCode::from(*status),
            Failure::Signal(signal) => {
                #[cfg(unix)]
                crate::job::raise_fatal_signal(*signal);
                return ExitCode::from(u8::try_from(128 + signal).unwrap_or(u8::MAX));
            }
            Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Failure::Usage(_) => 2,
            Failure::Other(_) | Failure::Output(_) => 1,
        };
        console::error(&self);
        ExitCode::from(status)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Usage(message) | Failure::Other(message) => f.write_str(message),
            Failure::Output(error) => write!(f, "cannot write the output: {error}"),
            Failure::Status(status) => write!(f, "exit status {status}"),
            Failure::Signal(signal) => write!(f, "killed by signal {signal}"),
        }
    }
}

impl From<tickflake::Error> for Failure {
    fn from(error: tickflake::Error) -> Failure {
        match error.kind() {
            ErrorKind::InvalidLayout | ErrorKind::InvalidConfig => {
                Failure::Usage(error.to_string())
            }
            _ => Failure::Other(error.to_string()),
        }
    }
}

/// For writes to standard output only. Any other I/O error needs a message that says what failed.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}
