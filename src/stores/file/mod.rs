use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    DEFAULT_POOL, PoolStatus, Sealed, Settings, Store,
    main_pool::{self, Vetted},
};
use crate::lease::{LeaseRequest, Session, check_ttl};
use crate::{error::Error, layout::Layout};

mod admin;
mod create;
mod directory;
mod node;
mod origin;
mod os;
mod record;
mod records;
mod session;

use directory::Directory;
use session::FileSession;

/// Leases nodes from a directory, to the processes of one host.
///
/// All of them must use the same directory, on a file system with working locks and hard links. Its
/// files must not be deleted, or restored from a backup.
///
/// ```
/// use tickflake::{FileStore, Generator};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let dir = dir.path();
/// let first = Generator::builder().store(FileStore::new(dir)).build()?;
/// let second = Generator::builder().store(FileStore::new(dir)).build()?;
/// assert_ne!(first.status().node(), second.status().node());
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FileStore {
    dir: PathBuf,
    pub(super) settings: Settings,
}

impl FileStore {
    /// A store in `dir`. If there is no pool there, the first generator makes one, with a warning.
    pub fn new(dir: impl AsRef<Path>) -> FileStore {
        FileStore {
            dir: dir.as_ref().to_owned(),
            settings: Settings::with_ttl(Duration::from_secs(3)),
        }
    }

    /// The pool's name: any text of 1 to 80 bytes. The pool `default` is the directory itself, and
    /// each other is a subdirectory.
    ///
    /// The first pool that is made in a directory is its *main pool*. Any other is refused, unless it
    /// is [`separate`](FileStore::separate).
    #[must_use]
    pub fn pool(mut self, name: impl Into<String>) -> FileStore {
        self.settings.pool = name.into();
        self
    }

    /// Whether this pool is independent of the directory's main pool. Off by default.
    ///
    /// Two pools lease the same nodes, and so issue the same IDs. Set this only if this pool's IDs are
    /// never stored with the main pool's, or if the two use disjoint nodes.
    #[must_use]
    pub fn separate(mut self, separate: bool) -> FileStore {
        self.settings.separate = separate;
        self
    }

    /// How far ahead a node is reserved: from 100 ms to a day, and 3 s by default.
    ///
    /// After a crash, the node stays unusable for up to this long. Processes that share a
    /// directory need not agree on it.
    #[must_use]
    pub fn ttl(mut self, ttl: Duration) -> FileStore {
        self.settings.ttl = ttl;
        self
    }

    /// Whether to fail with [`PoolMissing`](crate::ErrorKind::PoolMissing) rather than make a pool.
    /// Off by default.
    ///
    /// It catches a mistyped path or a volume that is not mounted, either of which would lease
    /// the same nodes as the real directory does.
    ///
    /// ```
    /// use tickflake::{FileStore, Generator, Layout, Store};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let dir = dir.path();
    /// let store = FileStore::new(dir).must_exist(true);
    /// assert!(Generator::builder().store(store.clone()).build().is_err());
    /// store.create(Layout::TWITTER)?;
    /// assert!(Generator::builder().store(store).build().is_ok());
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    #[must_use]
    pub fn must_exist(mut self, must: bool) -> FileStore {
        self.settings.must_exist = must;
        self
    }

    fn directory(&self) -> Result<Directory, Error> {
        Directory::new(&self.dir, &self.settings.pool)
    }
}

impl Store for FileStore {
    fn create(&self, layout: Layout) -> Result<bool, Error> {
        main_pool::create(&mut self.directory()?, &self.settings, |dir| dir.join_pool(layout))
    }

    /// The same as `create`, since a directory has no wait.
    fn create_assuming_unused(&self, layout: Layout) -> Result<bool, Error> {
        self.create(layout)
    }

    fn status(&self) -> Result<Option<PoolStatus>, Error> {
        admin::status(&self.directory()?, check_ttl(self.settings.ttl)?)
    }

    fn list(&self) -> Result<Vec<String>, Error> {
        Directory::new(&self.dir, DEFAULT_POOL)?.pools()
    }

    fn delete(&self) -> Result<bool, Error> {
        let (mut dir, pool) = (self.directory()?, &self.settings.pool);
        let existed =
            create::retry_if_deleted(|| admin::delete(&dir))? | main_pool::leave(&mut dir, pool)?;
        if pool != DEFAULT_POOL {
            // This fails, harmlessly, if the directory has anything else in it.
            let _ = std::fs::remove_dir(dir.path());
        }
        Ok(existed)
    }
}

impl Sealed for FileStore {
    fn open(&self, terms: LeaseRequest) -> Result<Box<dyn Session>, Error> {
        let (dir, ttl) = (self.directory()?, check_ttl(self.settings.ttl)?);
        let session = FileSession::new(dir, ttl, self.settings.must_exist, terms);
        Ok(Box::new(Vetted::new(session, &self.settings)))
    }
}
