//! What hosts and their operators do to a state directory.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    process::Command,
    sync::Barrier,
    thread,
};

use libtest_mimic::{Completion, Failed};
use tickflake::{FileStore, Generator};

use crate::worker::*;

/// Makes `flock` succeed without doing anything, as it does on some container volumes.
#[allow(unsafe_code)]
fn with_idle_locks(mut command: Command) -> Command {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

    let op = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        op(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        op(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_flock as u32, 1),
        // An error number of 0 is success.
        op(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO, 0),
        op(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: `prctl` is a bare system call, so it may run between fork and exec. The program
    // outlives the call, which copies it.
    unsafe {
        command.pre_exec(move || {
            let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
    command
}

pub(crate) fn a_lock_that_does_not_exclude_is_found_out() {
    let dir = tempfile::tempdir().unwrap();
    let member = |ttl| {
        let settings = format!("node=1 ttl={ttl} timeout=20000");
        Worker::ready(&mut with_idle_locks(command(&settings, Some(dir.path()))))
    };
    let mut holder = member(2000);
    let mut ids = holder.ask(1000).unwrap();

    // With working locks, this build would time out.
    holder.signal("STOP");
    let mut successor = member(600_000);
    let later = successor.ask(1000).unwrap();
    let record = fs::read(dir.path().join("node-1")).unwrap();

    holder.signal("CONT");
    assert_error(holder.ask(1), "lease_expired", "node 1");
    testkit::wait_until("it warns", || holder.ask("warnings locks do not exclude") == Ok(vec![1]));
    ids.extend(later);
    assert_eq!(fs::read(dir.path().join("node-1")).unwrap(), record);
    ids.extend(successor.ask(1000).unwrap());
    assert_increasing(&ids);
}

#[allow(unsafe_code)]
pub(crate) fn a_thousand_builds_at_once_on_a_new_directory_all_get_nodes() {
    // SAFETY: the pointers are to a live value.
    unsafe {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(8192));
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
    let dir = tempfile::tempdir().unwrap();
    let (store, start) = (FileStore::new(dir.path().join("new")), Barrier::new(1024));
    let build = || {
        start.wait();
        Generator::builder().store(store.clone()).build().and_then(|ids| Ok((ids.next_id()?, ids)))
    };
    let built: Vec<_> = thread::scope(|scope| {
        let builds: Vec<_> = (0..1024).map(|_| scope.spawn(build)).collect();
        builds.into_iter().map(|build| build.join().unwrap().unwrap()).collect()
    });
    let mut nodes: Vec<_> =
        built.iter().map(|(id, ids)| ids.layout().decode(*id).unwrap().node()).collect();
    nodes.sort();
    assert_eq!(nodes, Vec::from_iter(0..1024));
}

pub(crate) fn root_leaves_a_services_directory_usable() -> Result<Completion, Failed> {
    const SERVICE: u32 = 65534;
    let home = tempfile::tempdir()?;
    if fs::metadata(&home)?.uid() != 0 {
        return Ok(Completion::ignored_with("it needs root"));
    }
    // The service may not be able to reach the build directory.
    let program = home.path().join("worker");
    assert!(Command::new("cp").arg(std::env::current_exe()?).arg(&program).status()?.success());
    fs::set_permissions(&home, Permissions::from_mode(0o755))?;

    // The service owns the first, and is in the group of the second, as under a pod's `fsGroup`.
    for (name, owner, mode) in [("owned", SERVICE, 0o700), ("shared", 0, 0o770)] {
        let dir = home.path().join(name);
        fs::create_dir(&dir)?;
        chown(&dir, Some(owner), Some(SERVICE))?;
        fs::set_permissions(&dir, Permissions::from_mode(mode))?;

        let mut as_root = command("", Some(&dir.join("pool-orders")));
        Worker::ready(&mut as_root).finish();
        let mut as_service = Command::new(&program);
        as_service.args(as_root.get_args()).uid(SERVICE).gid(SERVICE);
        // One finds root's files, and the other has to add its own.
        let mut workers = [(); 2].map(|()| Worker::spawn(&mut as_service));
        let nodes = workers.each_mut().map(|worker| worker.reply().unwrap()[0]);
        assert_ne!(nodes[0], nodes[1]);
    }
    Ok(Completion::Completed)
}
