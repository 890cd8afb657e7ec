//! The command's parent process. It kills the job if the supervisor dies or misses the deadline.
//!
//! It is this same program, since a container image may have no shell. It never writes to stderr,
//! which can block. It exits when the job's last process has.

use std::{
    env,
    ffi::OsString,
    io,
    os::{
        fd::{AsRawFd, FromRawFd, RawFd},
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{self, Command, ExitCode},
    sync::atomic::{AtomicU8, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use nix::{
    libc::{self, SIGKILL},
    unistd::{ForkResult, Pid, fork, getppid},
};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::WaitOptions,
};

use super::{
    KILL_TIMEOUT, RETRY_INTERVAL, inherited,
    protocol::{Channel, Event},
    terminal::GroupMode,
    tree::{self, ProcessGroup},
    wait_for_child,
};
use crate::job::{POLL_INTERVAL, timing::Timestamp};

/// It lacks "tickflake", so that `killall tickflake` leaves the watchdog to kill the job.
const PROCESS_NAME: &std::ffi::CStr = c"lease-watchdog";
const SUBCOMMAND: &str = "__watchdog";

/// The exit status after killing the job at the deadline.
pub(super) const EXIT_EXPIRED: u8 = 3;
/// The exit status if a process has survived SIGKILL.
pub(super) const EXIT_KILL_FAILED: u8 = 4;

/// A wait is split into parts, since the wall clock can step, and since the kernel may lengthen a
/// socket's timeout by an eighth.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// systemd's variables that apply only to the process whose ID they hold.
const PID_VARIABLES: [&str; 3] = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"];

/// SeqCst: it is stored before the kill that lets the reaper thread load it.
static EXIT_STATUS: AtomicU8 = AtomicU8::new(0);

/// Starts the watchdog with the state that the command will inherit from it.
#[allow(unsafe_code)]
pub(super) fn spawn(
    variables: &[(String, String)],
    group_mode: GroupMode,
) -> io::Result<(Pid, Channel)> {
    let (socket, watchdog_socket) = UnixStream::pair()?;
    // This path works even if the executable has been replaced.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0(&*PROCESS_NAME.to_string_lossy()).envs(variables.iter().cloned());
    command.args([SUBCOMMAND, &watchdog_socket.as_raw_fd().to_string(), group_mode.name()]);
    if group_mode != GroupMode::Inherited {
        command.process_group(0);
    }
    let prepare = move || {
        fcntl_setfd(&watchdog_socket, FdFlags::empty())?;
        inherited::restore_initial_state();
        Ok(())
    };
    // SAFETY: `prepare` makes only async-signal-safe calls. It takes no lock and does not allocate.
    let watchdog = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok((Pid::from_raw(watchdog.id().cast_signed()), Channel(socket)))
}

/// Runs the watchdog and returns its exit status, if this process was started as one.
pub(crate) fn run_if_requested() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|arg| arg == SUBCOMMAND)?;
    let descriptor = args.next()?.to_str()?.parse().ok().filter(|&fd| fd > libc::STDERR_FILENO)?;
    let mode_name = args.next()?;
    let group_mode = GroupMode::ALL.into_iter().find(|mode| mode_name == mode.name())?;
    Some(run(descriptor, group_mode).map_or(ExitCode::FAILURE, ExitCode::from))
}

#[allow(unsafe_code)]
fn run(descriptor: RawFd, group_mode: GroupMode) -> io::Result<u8> {
    // systemd sends SIGTERM to every process of a service, and the command may outlast that.
    inherited::block_signals();
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(PROCESS_NAME)?;
    tree::become_subreaper()?;
    // SAFETY: `spawn` passed this descriptor, and nothing else in this process owns it.
    let mut channel = Channel(unsafe { UnixStream::from_raw_fd(descriptor) });
    fcntl_setfd(&channel.0, FdFlags::CLOEXEC)?;
    let mut event_channel = Channel(channel.0.try_clone()?);

    let (argv, deadline) = channel.receive_command()?;
    let Some(deadline) = find_future_deadline(&mut channel, deadline)? else {
        return Ok(EXIT_EXPIRED);
    };
    let (supervisor_pid, watchdog_pid) = (getppid(), Pid::this());
    // SAFETY: this process has only one thread, so its child may call any function.
    let command_pid = match unsafe { fork() } {
        Ok(ForkResult::Parent { child }) => child,
        Ok(ForkResult::Child) => {
            let error = exec_command(&argv, group_mode, &mut channel, supervisor_pid, watchdog_pid);
            return report_exec_error(&mut channel, &error);
        }
        Err(errno) => return report_exec_error(&mut channel, &errno.into()),
    };
    // After the fork, so that the command does not inherit it.
    #[cfg(target_os = "linux")]
    super::priority::reduce_scheduling_latency();
    let mut group = group_mode.separate_from_command(command_pid);
    inherited::release_descriptors();

    let reaper =
        thread::Builder::new().spawn(move || reap_job(command_pid, group, &mut event_channel));
    if reaper.is_ok() && wait_for_deadline(&mut channel, deadline, &mut group).is_ok() {
        EXIT_STATUS.store(EXIT_EXPIRED, SeqCst);
    }
    // The reaper thread ends this process as soon as the job is dead.
    let start = Instant::now();
    loop {
        group.send_signal(SIGKILL);
        tree::signal_trees(tree::list_children(watchdog_pid), SIGKILL);
        if reaper.is_err() || start.elapsed() > KILL_TIMEOUT {
            return reaper.map(|_| EXIT_KILL_FAILED);
        }
        thread::sleep(RETRY_INTERVAL);
        group.refresh();
    }
}

/// Runs in the forked child, and returns only on failure.
#[allow(unsafe_code)]
fn exec_command(
    argv: &[OsString],
    group_mode: GroupMode,
    channel: &mut Channel,
    supervisor_pid: Pid,
    watchdog_pid: Pid,
) -> io::Error {
    // This kills the command itself even if the supervisor and the watchdog die together.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL);
    group_mode.enter_group();
    if getppid() != watchdog_pid || channel.send_event(&Event::Started(Pid::this())).is_err() {
        process::exit(1);
    }

    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    for name in PID_VARIABLES {
        if env::var(name) == Ok(supervisor_pid.to_string()) {
            command.env(name, process::id().to_string());
        }
    }
    // It runs after `exec` has reset SIGPIPE.
    let prepare = || {
        inherited::restore_initial_state();
        Ok(())
    };
    // SAFETY: `exec` does not fork, so `prepare` runs in this single-threaded process.
    unsafe { command.pre_exec(prepare) }.exec()
}

fn report_exec_error(channel: &mut Channel, error: &io::Error) -> io::Result<u8> {
    channel.send_event(&Event::ExecFailed(error.raw_os_error().unwrap_or(libc::EINVAL)))?;
    Ok(1)
}

/// Reaps the command and its orphans, and exits this process when none is left.
fn reap_job(command_pid: Pid, mut group: ProcessGroup, channel: &mut Channel) -> ! {
    let mut is_command_running = true;
    while let Some((pid, status)) = wait_for_child(WaitOptions::empty()) {
        if pid == command_pid && is_command_running {
            is_command_running = status.stopped_signal().is_some();
            let _ = channel.send_event(&Event::StatusChanged(status));
        }
        group.refresh();
    }
    // Without a subreaper, the group's other members are not this process's children.
    while group.exists() {
        thread::sleep(POLL_INTERVAL);
        group.refresh();
    }
    process::exit(EXIT_STATUS.load(SeqCst).into())
}

/// Returns when the latest deadline has passed, or fails when the supervisor closes the channel.
fn wait_for_deadline(
    channel: &mut Channel,
    mut deadline: Timestamp,
    group: &mut ProcessGroup,
) -> io::Result<()> {
    while let Some(current) = find_future_deadline(channel, deadline)? {
        let timeout = current.remaining().min(MAX_WAIT);
        deadline = channel.receive_deadline(timeout)?.unwrap_or(current);
        group.refresh();
    }
    Ok(())
}

/// Returns `deadline` if it has not passed, or else a later one that is already queued.
fn find_future_deadline(
    channel: &mut Channel,
    mut deadline: Timestamp,
) -> io::Result<Option<Timestamp>> {
    while deadline.remaining().is_zero() {
        match channel.receive_deadline(Duration::ZERO)? {
            Some(queued) => deadline = queued,
            None => return Ok(None),
        }
    }
    Ok(Some(deadline))
}
