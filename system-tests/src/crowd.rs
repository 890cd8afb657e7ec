//! A build for every node of the default layout, all at once.

use std::{collections::BTreeSet, sync::Barrier, thread};

use tickflake::GeneratorBuilder;

pub fn assert_all_get_a_node(member: impl Fn() -> GeneratorBuilder + Sync) {
    allow_all_the_files_that_may_be_open();
    let start = Barrier::new(1024);
    let build = || {
        let member = member();
        start.wait();
        let ids = member.build();
        // None is closed until all are built.
        start.wait();
        ids.map(|ids| ids.status().node().unwrap())
    };
    let nodes: BTreeSet<_> = thread::scope(|scope| {
        let builds: Vec<_> = (0..1024).map(|_| scope.spawn(build)).collect();
        builds.into_iter().map(|build| build.join().unwrap().unwrap()).collect()
    });
    assert_eq!(nodes.len(), 1024);
}

#[allow(unsafe_code)]
pub fn allow_all_the_files_that_may_be_open() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live value of the type that they take.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_max.min(10_000).max(limit.rlim_cur);
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
}
