//! Giving the lease back on SIGINT or SIGTERM, and then dying of the signal, as a shell expects.

use std::{
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use tickflake::{__private::Config, Generator};

use crate::{console, failure::Failure, issuer::IssuerArgs};

/// What the main thread shares with the one that waits for a signal. That is a thread of its own,
/// since the main one may be stuck writing to a full pipe.
#[derive(Default)]
pub(super) struct Watcher {
    /// Set when the build has ended, to `None` if it failed.
    generator: OnceLock<Option<Generator>>,
    /// Relaxed: if the main thread misses it, it stops when it finds the generator closed.
    is_stopping: AtomicBool,
}

impl Watcher {
    /// Call it before the claim, so that a signal during the claim leaves no node held.
    pub(super) fn start() -> Arc<Watcher> {
        let watcher = Arc::<Watcher>::default();
        if let Err(error) = Arc::clone(&watcher).spawn() {
            console::warning(format_args!(
                "cannot watch for signals, so an interrupt will not release the lease: {error}"
            ));
        }
        watcher
    }

    /// Builds the generator, and keeps it to close. It does not return if a signal has come by then.
    pub(super) fn build(&self, issuer: &IssuerArgs, config: &Config) -> Result<Generator, Failure> {
        let built = issuer.build(config, &self.is_stopping);
        self.generator.get_or_init(|| built.as_ref().ok().cloned());
        if self.is_stopping.load(Relaxed) {
            await_the_end();
        }
        built
    }

    #[cfg(unix)]
    fn spawn(self: Arc<Watcher>) -> io::Result<()> {
        use std::time::Duration;

        use signal_hook::{consts, iterator::Signals, low_level::emulate_default_handler};

        use crate::issuer;

        /// Time for the last write to finish. A write to a file is not atomic, so dying sooner could
        /// cut a line.
        const LAST_WRITE: Duration = Duration::from_millis(100);
        const POLL: Duration = Duration::from_millis(10);

        let mut signals = Signals::new([consts::SIGINT, consts::SIGTERM])?;
        let watch = move || {
            let Some(signal) = signals.forever().next() else { return };
            self.is_stopping.store(true, Relaxed);
            if self.generator.get().is_none() {
                issuer::note_last_claim();
            }
            // The build ends within a bound, now that it has been told to stop.
            while self.generator.get().is_none() && signals.pending().next().is_none() {
                thread::sleep(POLL);
            }
            if let Some(Some(generator)) = self.generator.get() {
                issuer::close(generator);
                thread::sleep(LAST_WRITE);
            }
            let _ = emulate_default_handler(signal);
            std::process::exit(128 + signal);
        };
        thread::Builder::new().spawn(watch).map(drop)
    }

    #[cfg(not(unix))]
    fn spawn(self: Arc<Watcher>) -> io::Result<()> {
        Ok(())
    }
}

/// Leaves it to the watcher to end the process.
pub(super) fn await_the_end() -> ! {
    loop {
        thread::park();
    }
}
