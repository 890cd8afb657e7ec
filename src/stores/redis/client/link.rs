//! One connection, on which everything has a deadline.
//!
//! The `redis` crate encodes and parses, but the socket is ours: its own connection has no
//! deadline for a name lookup or a whole reply, and panics if rustls has no default provider.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{Cmd, Parser, Value};
use rustls::{ClientConnection, pki_types::ServerName};

use super::{
    Fault,
    url::{Address, Login, TlsOptions},
};
use crate::{
    error::{Error, ErrorKind, Quoted, err},
    stores::net::{
        Lifetime, socket,
        tls::{Remedies, Settings},
    },
    sys::fork::ParentOnly,
};

const REMEDIES: Remedies = Remedies {
    ca: "?ca=PATH",
    name: "give the name to verify with ?tls_name=NAME",
    identity: "name one with ?cert=PATH&key=PATH",
    plain: "use redis://",
};

/// The time that a request has in all, and that each of its round trips has.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) deadline: Instant,
    pub(super) patience: Duration,
}

impl Budget {
    fn next_deadline(self) -> Instant {
        self.deadline.min(Instant::now() + self.patience)
    }
}

pub(super) struct Link {
    pub(super) address: Address,
    pub(super) has_answered: bool,
    pub(super) lifetime: Lifetime,
    wire: Wire,
    parser: Parser,
}

impl Link {
    pub(super) fn open(
        address: &Address,
        tls: Option<&TlsOptions>,
        budget: Budget,
    ) -> Result<Link, Fault> {
        let tls = tls.map(|options| start_tls(options, &address.host));
        let tls = tls.transpose().map_err(Fault::Final)?;
        let socket = connect(address, budget).map_err(|error| Fault::io(address, &error))?;
        Ok(Link {
            address: address.clone(),
            has_answered: false,
            lifetime: Lifetime::begin(Duration::ZERO),
            wire: Wire { socket, tls, failure: None },
            parser: Parser::new(),
        })
    }

    pub(super) fn log_in(&mut self, login: &Login, budget: Budget) -> Result<(), Fault> {
        if login.username.is_none() && login.password.is_none() {
            return Ok(());
        }
        let mut auth = redis::cmd("AUTH");
        auth.arg(&login.username).arg(login.password.as_deref().unwrap_or_default());
        match self.exchange(&auth, budget)? {
            // A server that does not know AUTH repeats its arguments, so the reply is not shown.
            Value::ServerError(error) if !error.to_string().contains("max number of clients") => {
                Err(Fault::Final(err!(
                    StoreDenied,
                    "Redis at {} rejects the user name or the password ({})",
                    self.address,
                    error.code()
                )))
            }
            reply => self.accept(reply).map(drop),
        }
    }

    /// Sends `command`. A reply that is an error becomes a fault.
    pub(super) fn call(&mut self, command: &Cmd, budget: Budget) -> Result<Value, Fault> {
        let reply = self.exchange(command, budget)?;
        self.accept(reply)
    }

    /// Sends `command`. After a fault, the link may be out of step and must be dropped.
    pub(super) fn exchange(&mut self, command: &Cmd, budget: Budget) -> Result<Value, Fault> {
        let reply = self.send_and_receive(command, budget);
        // Waiting cannot cure what is wrong with a certificate, though another server may do.
        let reply = reply.map_err(|fault| match self.wire.failure.take() {
            Some((kind, why)) => Fault::Unfit(Error::new(
                kind,
                format_args!("cannot use Redis at {}: {why}", self.address),
            )),
            None => fault,
        })?;
        self.has_answered = true;
        Ok(reply)
    }

    fn send_and_receive(&mut self, command: &Cmd, budget: Budget) -> Result<Value, Fault> {
        let Link { address, wire, parser, has_answered, .. } = self;
        wire.socket.deadline = budget.next_deadline();
        let sent = wire.write_all(&command.get_packed_command()).and_then(|()| wire.flush());
        sent.map_err(|error| match Fault::io(address, &error) {
            // That is what a server without TLS does with a handshake.
            Fault::Silent(error) if wire.tls.as_ref().is_some_and(|tls| tls.is_handshaking()) => {
                Fault::Silent(err!(StoreUnavailable, "{error}; if it has no TLS, use redis://"))
            }
            fault => fault,
        })?;
        let may_want_tls = wire.tls.is_none() && !*has_answered;
        let hint = if may_want_tls { "; if it requires TLS, use rediss://" } else { "" };
        parser.parse_value(wire).map_err(|error| match error.is_timeout() {
            true => Fault::silent(address),
            false if error.is_io_error() => Fault::broken(address, format_args!("{error}{hint}")),
            false => Fault::broken(address, format_args!("it does not speak plain Redis{hint}")),
        })
    }

    fn accept(&self, reply: Value) -> Result<Value, Fault> {
        match reply {
            Value::ServerError(error) => Err(Fault::refused(&self.address, &error)),
            reply => Ok(reply),
        }
    }
}

fn connect(address: &Address, budget: Budget) -> io::Result<Socket> {
    let mut failure = io::Error::other("the name has no address");
    for candidate in address.resolve(time_to(budget.deadline)?)? {
        match socket::connect(candidate, time_to(budget.next_deadline())?) {
            Ok((stream, _parent_only)) => {
                return Ok(Socket { stream, deadline: budget.deadline, _parent_only });
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn start_tls(options: &TlsOptions, host: &str) -> Result<ClientConnection, Error> {
    let host = options.name.as_deref().unwrap_or(host);
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| err!(InvalidConfig, "{} cannot be a certificate's name", Quoted(host)))?;
    let settings = Settings {
        ca: options.ca.as_deref(),
        identity: options.cert.as_deref().zip(options.key.as_deref()),
        accepts_any_certificate: options.trusts_anyone,
        ..Settings::default()
    };
    ClientConnection::new(Arc::new(settings.load()?), name)
        .map_err(|error| err!(InvalidConfig, "cannot set up TLS: {error}"))
}

fn time_to(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// A socket, with TLS over it or without.
struct Wire {
    socket: Socket,
    tls: Option<ClientConnection>,
    /// Why TLS failed. The parser would not pass that on.
    failure: Option<(ErrorKind, String)>,
}

impl Wire {
    fn with<T>(&mut self, act: impl FnOnce(&mut dyn Stream) -> io::Result<T>) -> io::Result<T> {
        match &mut self.tls {
            Some(tls) => act(&mut rustls::Stream::new(tls, &mut self.socket)).map_err(|error| {
                self.failure = REMEDIES.explain(&error);
                match error.kind() {
                    io::ErrorKind::UnexpectedEof => io::Error::other("it closed the connection"),
                    _ => error,
                }
            }),
            None => act(&mut self.socket),
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with(|stream| stream.read(buffer))
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with(|stream| stream.flush())
    }
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// A socket whose calls share a deadline, so that a trickle of bytes cannot stretch a wait.
struct Socket {
    stream: TcpStream,
    deadline: Instant,
    _parent_only: ParentOnly,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.stream.set_read_timeout(Some(time_to(self.deadline)?))?;
            match self.stream.read(buffer) {
                // A signal interrupts a read that has a timeout, and the parser would give up.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(time_to(self.deadline)?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
