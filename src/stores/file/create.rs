//! Creating files and directories atomically and durably, with an owner and a mode that let the
//! store's other users write to them.

use std::{
    error::Error as _,
    fs::{self, File, TryLockError},
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::os;
use crate::{
    error::{Error, err},
    lease::RETRY_INTERVAL,
    sys::fork::{ParentOnly, without_fork},
};

/// Makes `dir` and its missing parents.
pub(super) fn directory(dir: &Path) -> Result<(), Error> {
    let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.is_dir()).collect();
    fs::create_dir_all(dir).map_err(failed("create the directory", dir))?;
    for new in missing.into_iter().rev() {
        share_with_parents_owner(new);
        sync_parent(new).map_err(failed("create the directory", new))?;
    }
    Ok(())
}

/// Makes the file appear whole or not at all, so an empty one is always damage. Returns false if
/// another process created it first.
///
/// A draft is hard-linked into place, because a rename would replace a file that another process
/// has just created and locked.
pub(super) fn file(path: &Path, text: &str) -> Result<bool, Error> {
    let draft = path.with_extension(format!("{:016x}.tmp", RandomState::new().hash_one(path)));
    let linked = File::create_new(&draft).and_then(|mut file| {
        share_with_parents_owner(&draft);
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::hard_link(&draft, path)
    });
    // A draft left behind is never read.
    let _ = fs::remove_file(&draft);
    match linked {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => sync_parent(path).map(|()| linked.is_ok()),
    }
    .map_err(failed("create", path))
}

/// The right to create one file, which processes take in turn. It only saves work, since many
/// processes that start together would each write and sync a draft. Nothing goes wrong if two have
/// it.
pub(super) struct Turn {
    path: PathBuf,
    lock: Option<(ParentOnly, File)>,
}

impl Turn {
    /// `None` while another process has the turn.
    pub(super) fn take(target: &Path) -> Option<Turn> {
        let path = target.with_extension("turn.tmp");
        // If this cannot be made, neither can the draft, whose error is the one to report.
        let open = || File::create_new(&path).or_else(|_| File::open(&path)).ok();
        let lock = without_fork(|| open().map(|file| (ParentOnly::mark(&file), file)));
        match lock.as_ref().map(|(_, file)| os::try_lock(file)) {
            Some(Err(TryLockError::WouldBlock)) => None,
            _ => Some(Turn { path, lock }),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        if let Some((_, file)) = &self.lock {
            os::unlock(file);
        }
    }
}

/// Lets whoever can write to the parent directory write to `new` too, so that what root or a
/// colleague makes in a service's directory does not lock the service out.
#[cfg(unix)]
fn share_with_parents_owner(new: &Path) {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

    let share = || -> io::Result<()> {
        let parent = fs::metadata(new.parent().unwrap_or(new))?;
        // Do not follow a symbolic link: the parent's owner could have put one here, to be made the
        // owner of its target.
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW).open(new)?;
        let own = file.metadata()?;
        // In a directory such as /tmp, entries are meant to stay with the user who made them.
        let is_sticky = parent.mode() & 0o1000 != 0;
        if is_sticky || (own.is_file() && own.nlink() != 1) {
            return Ok(());
        }
        if parent.mode() & 0o020 != 0 && fchown(&file, None, Some(parent.gid())).is_ok() {
            let for_group = if own.is_dir() { 0o070 } else { 0o060 };
            file.set_permissions(fs::Permissions::from_mode(own.mode() | for_group))?;
        }
        fchown(&file, Some(parent.uid()), Some(parent.gid()))
    };
    // Only root may change a file's owner, so failure is normal. The user who made the file can
    // still use it.
    let _ = share();
}

#[cfg(not(unix))]
fn share_with_parents_owner(_: &Path) {}

fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        // Only Unix can open a directory to sync it.
        Some(parent) if cfg!(unix) => File::open(parent)?.sync_all(),
        _ => Ok(()),
    }
}

pub(super) fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        err!(StoreUnavailable, "cannot {verb} {}: {error}", path.display()).with_source(error)
    }
}

/// Runs `operation` again if a file or a directory disappears under it, as when `pool delete` runs
/// concurrently. `operation` must create whatever it needs.
pub(super) fn retry_if_deleted<T>(
    mut operation: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    /// One deletion can fail only a few attempts. More failures mean a cause that persists.
    const MAX_ATTEMPTS: usize = 16;

    let get_io_kind = |error: &Error| error.source()?.downcast_ref().map(io::Error::kind);
    for _ in 1..MAX_ATTEMPTS {
        match operation().map_err(|error| (get_io_kind(&error), error)) {
            // `create_dir_all` returns `AlreadyExists` if the directory is removed just after `mkdir`.
            Err((Some(io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists), _)) => {}
            outcome => return outcome.map_err(|(_, error)| error),
        }
    }
    // With a retry time, a build keeps trying until its claim timeout.
    operation().map_err(|error| match get_io_kind(&error) {
        Some(io::ErrorKind::NotFound) => error
            .context(
                "a part of the store's path keeps disappearing, as under a repeated `pool delete`",
            )
            .retry_in(RETRY_INTERVAL),
        _ => error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losing_the_race_to_create_a_file_leaves_the_winners() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        assert!(file(&path, "first").unwrap() && !file(&path, "second").unwrap());
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
        // This name is too long to link to, though the draft's is not. The draft must not stay.
        assert!(file(&path.with_extension("x".repeat(300)), "").is_err());
    }

    #[test]
    fn one_rival_has_the_turn_and_a_crashed_one_does_not_keep_it() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        fs::write(dir.path().join("file.turn.tmp"), "").unwrap();
        let turn = Turn::take(&path).unwrap();
        assert!(Turn::take(&path).is_none());
        drop(turn);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    }
}
