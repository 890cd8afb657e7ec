//! The main pool's records in a directory: the file `main-pool` at the top, and a file
//! `separate-pool` in each separate pool's directory.

use std::{fs, io, path::PathBuf};

use super::{
    create::{self, failed},
    directory::Directory,
    record::RecordFile,
};
use crate::{
    error::Error,
    stores::main_pool::{Key, Records},
};

impl Directory {
    /// The record's directory and its file.
    fn place(&self, key: Key<'_>) -> Result<(PathBuf, PathBuf), Error> {
        let (dir, name) = match key {
            Key::Main => (self.store().to_owned(), "main-pool"),
            Key::Separate(pool) => {
                (Directory::new(self.store(), pool)?.path().to_owned(), "separate-pool")
            }
        };
        let file = dir.join(name);
        Ok((dir, file))
    }
}

impl Records for Directory {
    const WAITS_AFTER_LOSS: bool = false;

    fn get(&mut self, key: Key<'_>) -> Result<Option<String>, Error> {
        let file = RecordFile::inspect(self.place(key)?.1)?;
        file.map(|file| file.read(|body| Some(body.to_owned()))).transpose()
    }

    /// With no wait, a record is settled from the start. So it is only ever made or removed.
    fn swap(&mut self, key: Key<'_>, _: Option<&str>, new: Option<&str>) -> Result<bool, Error> {
        let (dir, path) = self.place(key)?;
        let Some(new) = new else {
            return match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
                outcome => outcome.map(|()| true).map_err(failed("delete", &path)),
            };
        };
        create::retry_if_deleted(|| {
            create::directory(&dir)?;
            Ok(RecordFile::open(path.clone(), new)?.1)
        })
    }

    fn pools(&mut self) -> Result<Vec<String>, Error> {
        Directory::pools(self)
    }
}
