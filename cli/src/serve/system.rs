//! What the server needs from the operating system.

use std::{io, net::SocketAddr};

use tokio::net::TcpStream;

/// Whether only this host can reach `address`.
pub(super) fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// Keeps the system from taking a whole answer that the client is not reading. It would hold
/// megabytes for each such client, and those count against a container's limit on memory.
#[cfg(target_os = "linux")]
pub(super) fn limit_unsent(stream: &TcpStream) {
    /// Bytes that are on their way do not count, so this does not slow a distant client.
    const MAX_UNSENT: u32 = 16 * 1024;

    // Without it the answers still arrive.
    let _ = socket2::SockRef::from(stream).set_tcp_notsent_lowat(MAX_UNSENT);
}

#[cfg(not(target_os = "linux"))]
pub(super) fn limit_unsent(_: &TcpStream) {}

/// Resolves on SIGINT or SIGTERM. One that comes before the first poll is not missed.
#[cfg(unix)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = signals.0.recv() => {}
            _ = signals.1.recv() => {}
        }
    })
}

#[cfg(windows)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(async move { signal.recv().await.unwrap_or_default() })
}

/// Raises the limit on open files, and returns how many of the `wanted` connections fit under it.
///
/// If clients used up all the file descriptors, the generator could not reach its store to renew
/// the lease.
#[cfg(unix)]
pub(super) fn make_room(wanted: u32) -> u32 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// For the store, which may keep a file for each node, and for connections being refused.
    const SPARE: u64 = 2048;

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = (u64::from(wanted) + SPARE).min(maximum.unwrap_or(u64::MAX));
    let mut files = current.unwrap_or(u64::MAX);
    if files < needed
        && setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum }).is_ok()
    {
        files = needed;
    }
    let room = files - SPARE.min(files / 2);
    if room >= wanted.into() {
        return wanted;
    }
    crate::console::warning(format_args!(
        "the limit of {files} open files leaves room for {room} connections; raise it with ulimit -n"
    ));
    room as u32
}

#[cfg(windows)]
pub(super) fn make_room(wanted: u32) -> u32 {
    wanted
}
