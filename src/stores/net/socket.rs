//! Looking a server up and connecting to it, in a way that a forked child does not inherit.

use std::{
    fmt, io,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::mpsc,
    time::Duration,
};

use socket2::{Domain, Socket, Type};

use crate::sys::{
    fork::{ParentOnly, resolve_without_fork, without_fork},
    spawn,
};

/// A host's name or IP address, and a port.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

type Found = io::Result<Vec<SocketAddr>>;

impl Address {
    /// What the name stands for at this moment.
    pub(crate) fn resolve(&self, timeout: Duration) -> Found {
        let (sender, found) = crate::sys::channel::bounded(1);
        self.look_up(move |addresses| sender.send(addresses))?;
        found.recv_timeout(timeout).map_err(|error| match error {
            mpsc::RecvTimeoutError::Timeout => io::Error::other("looking up the name timed out"),
            _ => io::Error::other("cannot start a thread to look up the name"),
        })?
    }

    /// As [`resolve`](Address::resolve), for a caller that has a timeout of its own.
    #[cfg(feature = "__async")]
    pub(crate) async fn resolve_async(&self) -> Found {
        let (sender, found) = tokio::sync::oneshot::channel();
        self.look_up(move |addresses| drop(sender.send(addresses)))?;
        found.await.map_err(io::Error::other)?
    }

    /// The system's resolver takes no timeout, so it gets a thread that can be left behind.
    fn look_up(&self, deliver: impl FnOnce(Found) + Send + 'static) -> io::Result<()> {
        if let Ok(ip) = self.host.parse() {
            deliver(Ok(vec![SocketAddr::new(ip, self.port)]));
            return Ok(());
        }
        let name = (self.host.clone(), self.port);
        let look_up = move || deliver(name.to_socket_addrs().map(Vec::from_iter));
        // A failure's own kind is `WouldBlock`, which would pass for a timeout and be retried at once.
        spawn(c"tickflake-dns", || drop(resolve_without_fork(look_up)))
            .map(drop)
            .map_err(io::Error::other)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

pub(crate) fn connect(to: SocketAddr, timeout: Duration) -> io::Result<(TcpStream, ParentOnly)> {
    let (socket, mark) = tcp_socket(to)?;
    socket.connect_timeout(&to.into(), timeout)?;
    Ok((socket.into(), mark))
}

#[cfg(feature = "__async")]
pub(crate) async fn connect_async(
    to: SocketAddr,
) -> io::Result<(tokio::net::TcpStream, ParentOnly)> {
    let (socket, mark) = tcp_socket(to)?;
    socket.set_nonblocking(true)?;
    Ok((tokio::net::TcpSocket::from_std_stream(socket.into()).connect(to).await?, mark))
}

fn tcp_socket(to: SocketAddr) -> io::Result<(Socket, ParentOnly)> {
    without_fork(|| {
        let socket = Socket::new(Domain::for_address(to), Type::STREAM, None)?;
        socket.set_tcp_nodelay(true)?;
        let mark = ParentOnly::mark(&socket);
        Ok((socket, mark))
    })
}
