//! A file that holds one checksummed line: `tickflake VERSION BODY CHECKSUM`.
//!
//! A record is rewritten in place, with one write well inside a disk sector. It has no older copy
//! to fall back on, because an older end could hand out the same time twice.

use std::{
    fs::{File, Metadata, TryLockError},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    create::{self, Turn, failed},
    os,
};
use crate::{
    error::{Error, Quoted, err},
    sys::fork::{ParentOnly, without_fork},
};

const VERSION: &str = "1";

/// Above any record. A longer file is damaged, and is not read to its end.
const MAX_LEN: u64 = 1024;

pub(super) struct RecordFile {
    file: File,
    path: PathBuf,
    /// Set once the file is locked.
    parent_only: Option<ParentOnly>,
}

impl RecordFile {
    /// Opens `path`, first creating it with `initial` if it does not exist. Also returns whether
    /// this call created it.
    pub(super) fn open(path: PathBuf, initial: &str) -> Result<(RecordFile, bool), Error> {
        /// A rival that has had the turn for longer than this is paused, and is not waited for.
        const PATIENCE: Duration = Duration::from_secs(2);
        const POLL: Duration = Duration::from_millis(10);

        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            match RecordFile::try_open(&path, initial)? {
                Some(opened) => return Ok(opened),
                None => thread::sleep(POLL),
            }
        }
        RecordFile::create(&path, initial)
    }

    /// Like `open`, but it gives `None` while a rival is creating the file.
    fn try_open(path: &Path, initial: &str) -> Result<Option<(RecordFile, bool)>, Error> {
        match RecordFile::existing(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Turn::take(path).map(|_turn| RecordFile::create(path, initial)).transpose()
            }
            opened => Ok(Some((opened.map_err(failed("open", path))?, false))),
        }
    }

    fn create(path: &Path, initial: &str) -> Result<(RecordFile, bool), Error> {
        // The rival who had the turn before may have made it by now.
        let is_new = !path.exists() && create::file(path, &encode(initial))?;
        Ok((RecordFile::existing(path).map_err(failed("open", path))?, is_new))
    }

    fn existing(path: &Path) -> io::Result<RecordFile> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok(RecordFile { file, path: path.to_owned(), parent_only: None })
    }

    /// Opens `path` for reading only, if it exists.
    pub(super) fn inspect(path: PathBuf) -> Result<Option<RecordFile>, Error> {
        match File::open(&path) {
            Ok(file) => Ok(Some(RecordFile { file, path, parent_only: None })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed("open", &path)(error)),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn get_metadata(&self) -> Result<Metadata, Error> {
        self.file.metadata().map_err(failed("inspect", &self.path))
    }

    /// Like `try_open`, but it also takes the file's lock, until this is dropped or the process ends.
    /// It gives `None` if somebody else has the lock.
    pub(super) fn try_lock(path: &Path, initial: &str) -> Result<Option<RecordFile>, Error> {
        // A child that was forked between opening and marking would share the lock.
        let open_and_lock = || without_fork(|| RecordFile::existing(path).map(RecordFile::lock));
        match open_and_lock() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let Some(_created) = RecordFile::try_open(path, initial)? else { return Ok(None) };
                open_and_lock()
            }
            opened => opened,
        }
        .map_err(failed("open", path))?
    }

    fn lock(mut self) -> Result<Option<RecordFile>, Error> {
        match os::try_lock(&self.file) {
            Ok(()) => self.parent_only = Some(ParentOnly::mark(&self.file)),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(failed("lock", &self.path)(error)),
        }
        Ok(Some(self))
    }

    /// Reads the record, and has `parse` make sense of its body.
    pub(super) fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, Error> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        match file.rewind() {
            // Whatever cannot seek is still read, and so reported as damage.
            Err(error) if error.kind() != io::ErrorKind::NotSeekable => Err(error),
            _ => file.take(MAX_LEN).read_to_end(&mut bytes),
        }
        .map_err(failed("read", &self.path))?;

        let path = self.path.display();
        let text = String::from_utf8_lossy(&bytes);
        match decode(&text) {
            Some((VERSION, body)) => parse(body),
            Some((version, _)) => {
                let version = Quoted(version);
                return Err(err!(
                    StoreDamaged,
                    "{path} has format {version}, and this release reads only {VERSION}; upgrade \
                     tickflake"
                ));
            }
            None => None,
        }
        .ok_or_else(|| {
            err!(
                StoreDamaged,
                "{path} is damaged; delete it once no process holds it and the clock is past \
                 every ID issued from this directory"
            )
        })
    }

    /// Replaces the record with one of the same length, and returns when that is on disk.
    pub(super) fn write(&mut self, body: &str) -> Result<(), Error> {
        let file = &mut self.file;
        file.rewind()
            .and_then(|()| file.write_all(encode(body).as_bytes()))
            .and_then(|()| file.sync_data())
            .map_err(failed("write", &self.path))
    }

    /// Whether the path still leads to this file.
    pub(super) fn is_in_place(&self) -> Result<bool, Error> {
        match os::is_at(&self.file, &self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            same => same.map_err(failed("inspect", &self.path)),
        }
    }
}

impl Drop for RecordFile {
    fn drop(&mut self) {
        os::unlock(&self.file);
    }
}

fn encode(body: &str) -> String {
    let line = format!("tickflake {VERSION} {body}");
    format!("{line} {}", checksum(&line))
}

/// The version and the body of an intact record.
fn decode(text: &str) -> Option<(&str, &str)> {
    let (line, _) = text.rsplit_once(' ').filter(|&(line, sum)| sum == checksum(line))?;
    line.strip_prefix("tickflake ")?.split_once(' ')
}

fn checksum(line: &str) -> String {
    format!("{:016x}\n", xxh3_64(line.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_unlocks_even_while_a_forked_child_has_the_file_open() {
        let dir = tempfile::tempdir().unwrap();
        let [first, second] =
            [(); 2].map(|()| RecordFile::open(dir.path().join("f"), "").unwrap().0);
        assert!(os::try_lock(&first.file).is_ok() && os::try_lock(&second.file).is_err());
        let _as_a_child_has_it = first.file.try_clone().unwrap();
        drop(first);
        os::try_lock(&second.file).unwrap();
    }
}
