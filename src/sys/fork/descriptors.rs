//! The sockets and locked files that a forked child must let go of.
//!
//! A file's lock, or a connection, lasts while any process has a descriptor for it. So a child that
//! kept its parent's would keep a node locked, or a server's session open, after the parent died.

pub(crate) use imp::ParentOnly;
#[cfg(unix)]
pub(super) use imp::close_all;

#[cfg(unix)]
#[allow(unsafe_code)]
mod imp {
    use std::{
        collections::BTreeMap,
        mem::MaybeUninit,
        os::fd::{AsRawFd, RawFd},
    };

    use crate::sys::fork::ForkSafe;

    /// Each descriptor, and how many times it is marked.
    static MARKED: ForkSafe<BTreeMap<Descriptor, usize>> = ForkSafe::new(BTreeMap::new());

    /// While this exists, children close one descriptor. It may outlive that descriptor.
    ///
    /// Open and mark within one `without_fork`, or a child can slip in between.
    #[derive(Debug)]
    pub(crate) struct ParentOnly(Option<Descriptor>);

    /// The inode tells a descriptor from a later one that was given the same number.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Descriptor {
        number: RawFd,
        device: libc::dev_t,
        inode: libc::ino_t,
    }

    impl ParentOnly {
        pub(crate) fn mark(open: &impl AsRawFd) -> ParentOnly {
            let descriptor = Descriptor::of(open.as_raw_fd());
            descriptor.inspect(|new| MARKED.with(|marked| *marked.entry(*new).or_default() += 1));
            ParentOnly(descriptor)
        }
    }

    impl Drop for ParentOnly {
        fn drop(&mut self) {
            let Some(old) = self.0 else { return };
            MARKED.with(|marked| {
                if let Some(count @ 2..) = marked.remove(&old) {
                    marked.insert(old, count - 1);
                }
            });
        }
    }

    impl Descriptor {
        /// `None` if it is closed, or has no inode, as with some systems' sockets.
        fn of(number: RawFd) -> Option<Descriptor> {
            let mut status = MaybeUninit::uninit();
            // SAFETY: `fstat` takes any number, and fills the whole struct when it returns 0.
            let status = unsafe {
                (libc::fstat(number, status.as_mut_ptr()) == 0).then(|| status.assume_init())?
            };
            let (device, inode) = (status.st_dev, status.st_ino);
            (inode != 0).then_some(Descriptor { number, device, inode })
        }
    }

    /// Runs in a new child. It puts `/dev/null` in each descriptor's place, so that an inherited
    /// value which is dropped later closes that, and not a file that got the same number.
    pub(in crate::sys::fork) fn close_all() {
        // The lock is held only if the fork gave up waiting for its holder.
        let Ok(marked) = MARKED.0.try_lock() else { return };
        for old in marked.keys().filter(|old| Descriptor::of(old.number) == Some(**old)) {
            // SAFETY: the path ends with a NUL. The descriptor that is replaced belongs to this
            // crate, and stays open. The one that is closed was opened here.
            unsafe {
                let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
                if null >= 0 {
                    libc::dup2(null, old.number);
                    libc::fcntl(old.number, libc::F_SETFD, libc::FD_CLOEXEC);
                    libc::close(null);
                }
            }
        }
    }
}

#[cfg(not(unix))]
mod imp {
    /// There is no `fork` here.
    #[derive(Debug)]
    pub(crate) struct ParentOnly;

    impl ParentOnly {
        pub(crate) fn mark<T>(_: &T) -> ParentOnly {
            ParentOnly
        }
    }
}
