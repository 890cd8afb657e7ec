//! Processes that share a directory.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
    time::Duration,
};

use tickflake::{FileStore, Generator};

use crate::worker::*;

const EIGHT_NODES: &str = "layout=time:41,node:3,sequence:12,epoch=0";

/// Starts `count` workers at once, and returns them with their nodes in order.
fn start_all(command: &mut Command, count: usize) -> (Vec<Worker>, Vec<u64>) {
    let mut workers: Vec<_> = (0..count).map(|_| Worker::spawn(command)).collect();
    let mut nodes: Vec<_> = workers.iter_mut().map(|worker| worker.reply().unwrap()[0]).collect();
    nodes.sort();
    (workers, nodes)
}

pub(crate) fn fifty_processes_get_fifty_nodes() {
    let dir = tempfile::tempdir().unwrap();
    let (_workers, nodes) = start_all(&mut command("", Some(&dir.path().join("a/b"))), 50);
    assert_eq!(nodes.len(), 50);
    assert_increasing(&nodes);
}

pub(crate) fn a_pool_of_killed_holders_recovers() {
    let dir = tempfile::tempdir().unwrap();
    let command = |settings| command(&format!("{EIGHT_NODES} {settings}"), Some(dir.path()));
    let (mut workers, nodes) = start_all(&mut command(""), 8);
    assert_eq!(nodes, Vec::from_iter(0..8));
    assert_error(Worker::spawn(&mut command("timeout=100")).reply(), "no_free_node", "0 to 7");

    let old = workers.iter_mut().flat_map(|worker| worker.ask(100).unwrap()).max();
    drop(workers);
    let layout = EIGHT_NODES.strip_prefix("layout=").unwrap().parse().unwrap();
    let hasty = Generator::builder().layout(layout).store(FileStore::new(dir.path()));
    // On a slow machine the leases may have run out already.
    if let Err(error) = hasty.claim_timeout(Duration::ZERO).build() {
        assert!(error.retry_after().unwrap() <= Duration::from_secs(3), "over the ttl: {error}");
    }
    assert!(Worker::ready(&mut command("timeout=20000")).take(1).pop() > old);
}

pub(crate) fn a_stopped_holder_keeps_its_node() {
    let dir = tempfile::tempdir().unwrap();
    let command = || command("node=1 ttl=100 timeout=500", Some(dir.path()));
    let mut holder = Worker::ready(&mut command());
    let mut ids = holder.take(1000);

    holder.signal("STOP");
    assert_error(Worker::spawn(&mut command()).reply(), "no_free_node", "node 1");
    holder.signal("CONT");
    ids.extend(holder.take(1000));
    holder.finish();
    ids.extend(Worker::ready(&mut command()).take(1000));
    assert_increasing(&ids);
}

/// At 20 IDs a second, the stop lands in a wait, and outlasts both that wait's bound and the lease.
pub(crate) fn a_call_that_is_stopped_while_it_waits_succeeds() {
    let dir = tempfile::tempdir().unwrap();
    let settings = "layout=time:41,sequence:1,epoch=0,tick=100ms ttl=500";
    let mut worker = Worker::ready(&mut command(settings, Some(dir.path())));
    worker.send(20);
    sleep_ms(200);
    worker.signal("STOP");
    sleep_ms(1200);
    worker.signal("CONT");
    assert_increasing(&worker.reply().unwrap());
}

/// The kills land while files are being created, claimed and renewed, with ticks borrowed.
pub(crate) fn kills_at_random_moments_repeat_nothing() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let dir = tempfile::tempdir().unwrap();
        let settings = "node=0 layout=time:41,sequence:4,epoch=0 ttl=100 lead=40 timeout=20000";
        let mut command = command(settings, Some(dir.path()));
        let mut ids = Vec::new();
        for _ in 0..3 {
            for _ in 0..5 {
                let _doomed = Worker::spawn(&mut command);
                std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
            }
            ids.extend(Worker::ready(&mut command).take(600));
        }
        assert_increasing(&ids);
    }
}

/// Sets the size past which the process's writes fail, as they do on a full disk. Unlike a real
/// one, this can also cut a record in half.
#[allow(unsafe_code)]
fn limit_file_size(pid: u32, bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the first pointer is to a live value, and the second may be null.
    let code = unsafe { libc::prlimit(pid as _, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) };
    assert_eq!(code, 0);
}

pub(crate) fn a_full_disk_is_an_error_and_then_recovers() {
    let dir = tempfile::tempdir().unwrap();
    let in_shell = |setup: &str| {
        let worker = command("node=1 ttl=100", Some(dir.path()));
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("trap '' XFSZ; {setup} exec \"$@\"")).arg("sh");
        Worker::spawn(shell.arg(worker.get_program()).args(worker.get_args()))
    };
    assert_error(in_shell("ulimit -f 0;").reply(), "store_unavailable", "main");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0, "half a file was left");

    let mut worker = in_shell("");
    worker.reply().unwrap();
    let mut ids = worker.take(1000);
    limit_file_size(worker.pid(), 0);
    sleep_ms(300);
    assert_error(worker.ask(1), "lease_expired", "node-1");
    limit_file_size(worker.pid(), libc::RLIM_INFINITY);
    ids.extend(worker.take(1000));
    assert_increasing(&ids);

    // A new end under the old checksum.
    limit_file_size(worker.pid(), 43);
    sleep_ms(300);
    assert_error(worker.ask(1), "lease_expired", "node-1");
    drop(worker);
    assert_error(in_shell("").reply(), "store_damaged", "node-1");
}

pub(crate) fn a_read_only_directory_is_an_error() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = command("", Some(dir.path()));
    fs::set_permissions(&dir, Permissions::from_mode(0o555)).unwrap();

    #[allow(unsafe_code)]
    // SAFETY: `prctl` is a bare system call, so it may run between fork and exec.
    unsafe {
        // Root ignores permissions unless it loses this. For others it fails, and is not needed.
        const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
        command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)));
    }
    let file = dir.path().join("main-pool");
    assert_error(Worker::spawn(&mut command).reply(), "store_unavailable", file.to_str().unwrap());
}
