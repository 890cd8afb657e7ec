//! Locking a file and recognising it again, which Windows does differently.

use std::fs::Metadata;

pub(super) use imp::{is_at, try_lock, unlock};

#[cfg(unix)]
pub(super) fn get_device_and_inode(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// The standard library exposes neither number outside Unix.
#[cfg(not(unix))]
pub(super) fn get_device_and_inode(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

#[cfg(not(windows))]
mod imp {
    use std::{
        fs::{self, File, Metadata, TryLockError},
        io,
        path::Path,
    };

    pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
        file.try_lock()
    }

    /// Closing alone would leave the lock with a child that is between `vfork` and `exec`.
    pub(crate) fn unlock(file: &File) {
        let _ = file.unlock();
    }

    pub(crate) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
        Ok(identity(fs::metadata(path)?) == identity(file.metadata()?))
    }

    #[cfg(unix)]
    fn identity(metadata: Metadata) -> impl Eq {
        super::get_device_and_inode(&metadata)
    }

    #[cfg(not(unix))]
    fn identity(metadata: Metadata) -> impl Eq {
        metadata.created().ok()
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod imp {
    use std::{
        fs::{File, TryLockError},
        io,
        os::windows::io::AsRawHandle,
        path::Path,
    };

    use same_file::Handle;
    use windows_sys::Win32::{
        Foundation::ERROR_LOCK_VIOLATION,
        Storage::FileSystem::{LockFile, UnlockFile},
    };

    /// The one byte that is locked, far past any record. Windows lets nobody else read locked bytes,
    /// so `File::try_lock`, which locks them all, would hide a holder's record from `status`.
    const OFFSET: u32 = 1 << 30;

    pub(crate) fn try_lock(file: &File) -> Result<(), TryLockError> {
        // SAFETY: the handle is open, and the other arguments are numbers.
        if unsafe { LockFile(file.as_raw_handle(), OFFSET, 0, 1, 0) } != 0 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        match error.raw_os_error() == Some(ERROR_LOCK_VIOLATION.cast_signed()) {
            true => Err(TryLockError::WouldBlock),
            false => Err(TryLockError::Error(error)),
        }
    }

    /// Windows may take a while to free the locks of a file that is only closed.
    pub(crate) fn unlock(file: &File) {
        // SAFETY: as in `try_lock`.
        unsafe { UnlockFile(file.as_raw_handle(), OFFSET, 0, 1, 0) };
    }

    /// Creation times will not do: NTFS gives a new file that of one just deleted under its name.
    pub(crate) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
        Ok(Handle::from_path(path)? == Handle::from_file(file.try_clone()?)?)
    }
}
