//! A wall clock that a test can step under its own child processes, with libfaketime.

use std::{fs, path::PathBuf, process::Command, sync::Arc};

use tempfile::TempDir;

/// Clones are the same clock.
#[derive(Clone)]
pub struct WallClock {
    dir: Arc<TempDir>,
}

impl Default for WallClock {
    fn default() -> WallClock {
        WallClock::new()
    }
}

impl WallClock {
    pub fn new() -> WallClock {
        let clock = WallClock { dir: Arc::new(tempfile::tempdir().unwrap()) };
        // A server may run as another user.
        #[cfg(unix)]
        fs::set_permissions(clock.dir.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        clock.set_offset_ms(0);
        clock
    }

    /// Puts the clock this far from the true time.
    pub fn set_offset_ms(&self, offset: i64) {
        let draft = self.dir.path().join("draft");
        fs::write(&draft, format!("{:+.3}\n", offset as f64 / 1000.0)).unwrap();
        fs::rename(draft, self.dir.path().join("offset")).unwrap();
    }

    /// Makes `command` run on this clock. Its monotonic clock stays true.
    pub fn govern<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("LD_PRELOAD", library())
            .env("FAKETIME_TIMESTAMP_FILE", self.dir.path().join("offset"))
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    }
}

/// The MT build, since the plain one gives wrong offsets under threads.
fn library() -> PathBuf {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [&*multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"]
        .map(|dir| PathBuf::from(dir).join("faketime/libfaketimeMT.so.1"))
        .into_iter()
        .find(|path| path.exists())
        .expect("libfaketime is not installed; scripts/test --all installs it")
}

/// Removes what libfaketime leaves in shared memory when the child `pid` is killed.
pub fn tidy_after(pid: u32) {
    for name in ["faketime_shm", "sem.faketime_sem"] {
        let _ = fs::remove_file(format!("/dev/shm/{name}_{pid}"));
    }
}
