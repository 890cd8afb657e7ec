//! Starting a background thread, even in the child of a threaded parent.
//!
//! In a Rust program, `std::thread` takes a process-wide lock whenever a thread starts or ends, to
//! record its stack. A child that is forked at such a moment inherits that lock held, and every
//! thread that it starts through `std::thread` then hangs. So on Unix this calls the C library.

use std::{ffi::CStr, io};

pub(crate) use imp::JoinHandle;

/// The standard library's default. musl's own is too small for a TLS handshake.
const STACK_BYTES: usize = 2 << 20;

type Task = Box<dyn FnOnce() + Send>;

/// Runs `task` on a new thread, with all signals blocked. Linux shows the first 15 bytes of `name`.
/// Dropping the handle detaches the thread.
pub(crate) fn spawn(
    name: &'static CStr,
    task: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle> {
    spawn_with_stack(name, STACK_BYTES, Box::new(task))
}

pub(super) fn spawn_with_stack(
    name: &'static CStr,
    bytes: usize,
    task: Task,
) -> io::Result<JoinHandle> {
    with_signals_blocked(|| imp::start_thread(name, bytes, task))
}

/// Calls `start_thread` with all signals blocked, so that the new thread inherits that mask. A
/// program that reads signals with `sigwait` or `signalfd` would be killed by one that reached it.
#[allow(unsafe_code)]
pub(crate) fn with_signals_blocked<T>(start_thread: impl FnOnce() -> T) -> T {
    #[cfg(unix)]
    // SAFETY: all zeros are a valid `sigset_t`, and only this thread's mask changes.
    let old_mask = unsafe {
        let (mut all, mut old_mask) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut old_mask);
        old_mask
    };
    let result = start_thread();
    #[cfg(unix)]
    // SAFETY: it restores the mask that was saved above.
    unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, &old_mask, std::ptr::null_mut())
    };
    result
}

#[cfg(all(unix, not(all(tickflake_loom, feature = "__loom"))))]
#[allow(unsafe_code)]
mod imp {
    use std::{
        ffi::{CStr, c_void},
        io,
        mem::{ManuallyDrop, MaybeUninit},
        panic, ptr,
    };

    use super::Task;
    use crate::sys::fork;

    /// In a forked child it does nothing, since the C library reuses the parent's thread IDs there.
    #[derive(Debug)]
    pub(crate) struct JoinHandle {
        /// A `pthread_t`, which on some systems is a pointer, and so is not `Send`.
        thread: usize,
        fork_generation: u64,
    }

    impl JoinHandle {
        pub(crate) fn join(self) {
            let handle = ManuallyDrop::new(self);
            if handle.fork_generation == fork::generation() {
                // SAFETY: the thread is this process's, and has been neither joined nor detached.
                unsafe { libc::pthread_join(handle.thread as libc::pthread_t, ptr::null_mut()) };
            }
        }
    }

    impl Drop for JoinHandle {
        fn drop(&mut self) {
            if self.fork_generation == fork::generation() {
                // SAFETY: as in `join`.
                unsafe { libc::pthread_detach(self.thread as libc::pthread_t) };
            }
        }
    }

    type NamedTask = (&'static CStr, Task);

    extern "C" fn run_task(task: *mut c_void) -> *mut c_void {
        // SAFETY: `start_thread` gave up this box, and only this thread has it.
        let (_name, task) = *unsafe { Box::from_raw(task.cast::<NamedTask>()) };
        #[cfg(target_os = "linux")]
        // SAFETY: the name ends with a NUL, and the kernel copies it.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, _name.as_ptr())
        };
        // The panic hook has shown the message, and unwinding out of here would abort the process.
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(task));
        ptr::null_mut()
    }

    pub(super) fn start_thread(
        name: &'static CStr,
        stack_bytes: usize,
        task: Task,
    ) -> io::Result<JoinHandle> {
        let fork_generation = fork::watch();
        let task = Box::into_raw(Box::<NamedTask>::new((name, task)));
        let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: the attributes are used only between their initialisation and their destruction.
        // The task is `Send` and `'static`, and is taken back only if no thread was started.
        unsafe {
            let attributes = attributes.as_mut_ptr();
            let mut code = libc::pthread_attr_init(attributes);
            if code == 0 {
                libc::pthread_attr_setstacksize(attributes, stack_bytes);
                code = libc::pthread_create(thread.as_mut_ptr(), attributes, run_task, task.cast());
                libc::pthread_attr_destroy(attributes);
            }
            if code != 0 {
                drop(Box::from_raw(task));
                return Err(io::Error::from_raw_os_error(code));
            }
            #[allow(clippy::unnecessary_cast, reason = "`pthread_t` is already `usize` on macOS")]
            let thread = thread.assume_init() as usize;
            Ok(JoinHandle { thread, fork_generation })
        }
    }
}

#[cfg(not(all(unix, not(all(tickflake_loom, feature = "__loom")))))]
mod imp {
    use std::{ffi::CStr, io, panic::AssertUnwindSafe};

    use crate::sys::sync::thread;

    #[derive(Debug)]
    pub(crate) struct JoinHandle(AssertUnwindSafe<thread::JoinHandle<()>>);

    impl JoinHandle {
        pub(crate) fn join(self) {
            // The panic hook has shown the message of any panic.
            let _ = self.0.0.join();
        }
    }

    pub(super) fn start_thread(name: &CStr, _: usize, task: super::Task) -> io::Result<JoinHandle> {
        let thread = thread::Builder::new().name(name.to_string_lossy().into()).spawn(task)?;
        Ok(JoinHandle(AssertUnwindSafe(thread)))
    }
}
