//! A state directory as a whole: its `pool` file, and the signs that it is the wrong one.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use super::{
    create::{self, failed},
    origin::Origin,
    record::RecordFile,
};
use crate::{
    error::{Error, err},
    layout::Layout,
    stores::{DEFAULT_POOL, main_pool},
};

const POOL_FILE: &str = "pool";

/// Escaped, this still fits the 255 bytes of a file name.
const MAX_POOL_LEN: usize = 80;

pub(super) struct Directory {
    /// The path that the user gave, which is also the default pool's.
    store: PathBuf,
    path: PathBuf,
}

impl Directory {
    /// The path is made absolute, so that a later change of directory cannot move the store.
    pub(super) fn new(store: &Path, pool: &str) -> Result<Directory, Error> {
        // A URL taken as a path would make a separate pool, in a directory whose name may contain a
        // password.
        if store.to_str().is_some_and(is_url) {
            return Err(err!(
                InvalidConfig,
                "the state directory is a URL, not a path; pass a URL to AnyStore or --store"
            ));
        }
        let store = std::path::absolute(store).map_err(|error| {
            err!(InvalidConfig, "{store:?} cannot be a state directory: {error}")
        })?;
        match pool.len() {
            _ if pool == DEFAULT_POOL => Ok(Directory { path: store.clone(), store }),
            1..=MAX_POOL_LEN => Ok(Directory { path: store.join(subdirectory(pool)), store }),
            len => Err(err!(InvalidConfig, "`pool` has {len} bytes; use 1 to {MAX_POOL_LEN}")),
        }
    }

    pub(super) fn store(&self) -> &Path {
        &self.store
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn pool_path(&self) -> PathBuf {
        self.path.join(POOL_FILE)
    }

    pub(super) fn origin_path(&self) -> PathBuf {
        self.path.join("origin")
    }

    pub(super) fn node_path(&self, node: u64) -> PathBuf {
        self.path.join(format!("node-{node}"))
    }

    /// The nodes that have a file, in order.
    pub(super) fn nodes(&self) -> Result<Vec<u64>, Error> {
        let node = |name: &String| name.strip_prefix("node-")?.parse().ok();
        let mut nodes: Vec<u64> = names_in(&self.path)?.iter().filter_map(node).collect();
        nodes.sort_unstable();
        Ok(nodes)
    }

    /// The names of all the store's pools, in order.
    pub(super) fn pools(&self) -> Result<Vec<String>, Error> {
        let (store, names) = (&self.store, names_in(&self.store)?);
        let named = names.iter().filter(|name| has_pool(&store.join(name)));
        let mut pools: Vec<_> = named.filter_map(|name| pool_in(name)).collect();
        pools.extend(has_pool(store).then(|| DEFAULT_POOL.to_owned()));
        pools.sort();
        Ok(pools)
    }

    /// Whether the pool's file is known not to exist. Any other error is reported when the file is
    /// opened.
    pub(super) fn lacks_pool(&self) -> bool {
        matches!(self.pool_path().try_exists(), Ok(false))
    }

    /// Records the layout in a new directory, and compares it in an old one. Returns whether this
    /// call made the pool.
    pub(super) fn join_pool(&self, ours: Layout) -> Result<bool, Error> {
        let (file, is_new) = create::retry_if_deleted(|| {
            create::directory(&self.path)?;
            if self.lacks_pool() {
                Origin::initialize(self)?;
            }
            RecordFile::open(self.pool_path(), &format!("layout={ours}"))
        })?;
        let theirs = read_layout(&file)?;
        if theirs != ours {
            return Err(main_pool::explain_layout_mismatch(&theirs.to_string(), ours).context(self));
        }
        Ok(is_new)
    }

    /// A hint for a mistyped name or path: the store's other pools, and the stores in the same
    /// parent directory.
    pub(super) fn siblings_hint(&self) -> String {
        /// Limits the search, since the parent may have as many entries as `/tmp`.
        const MAX_LOOKED_AT: usize = 1000;
        const MAX_SHOWN: usize = 10;

        let mut pools = self.pools().unwrap_or_default();
        pools.retain(|pool| {
            Directory::new(&self.store, pool).is_ok_and(|dir| dir.path != self.path)
        });
        let entries = self.store.parent().and_then(|parent| fs::read_dir(parent).ok());
        let mut stores: Vec<_> = (entries.into_iter().flatten().take(MAX_LOOKED_AT).flatten())
            .filter(|entry| entry.path() != self.store && has_pool(&entry.path()))
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        stores.sort();

        let clause = |(what, names): (&str, Vec<String>)| {
            let shown =
                Vec::from_iter(names.iter().take(MAX_SHOWN).map(|name| format!("{name:?}")));
            (!shown.is_empty()).then(|| format!(" ({what} {})", shown.join(", ")))
        };
        let lists = [("the store's other pools are", pools), ("the stores beside it are", stores)];
        lists.into_iter().filter_map(clause).collect()
    }

    /// The file system's name, if it is one that a container usually has to itself.
    #[cfg(target_os = "linux")]
    pub(super) fn private_file_system(&self) -> Option<&'static str> {
        use std::os::unix::fs::MetadataExt;

        let device = fs::metadata(&self.path).ok()?.dev();
        let device = format!("{}:{}", libc::major(device), libc::minor(device));
        // As proc(5) has it: the device is the third word, and the type comes after a dash.
        let mounts = fs::read_to_string("/proc/self/mountinfo").ok()?;
        let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(&device))?;
        match mount.split_once(" - ")?.1.split(' ').next()? {
            "overlay" | "fuse.fuse-overlayfs" => Some("overlayfs"),
            "tmpfs" => Some("tmpfs"),
            _ => None,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn private_file_system(&self) -> Option<&'static str> {
        None
    }
}

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// A scheme of one letter is a drive, as in `C://ids`.
fn is_url(path: &str) -> bool {
    let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    path.split_once("://").is_some_and(|(scheme, _)| scheme.len() > 1 && is_scheme(scheme))
}

fn has_pool(dir: &Path) -> bool {
    dir.join(POOL_FILE).is_file()
}

fn names_in(dir: &Path) -> Result<Vec<String>, Error> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
    match fs::read_dir(dir).and_then(|entries| entries.map(name).collect()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(failed("list", dir)),
    }
}

pub(super) fn read_layout(pool_file: &RecordFile) -> Result<Layout, Error> {
    pool_file.read(|body| body.strip_prefix("layout=")?.parse().ok())
}

/// Escapes all but `a-z`, `0-9`, `-` and `_`, so that a name is never a path.
fn subdirectory(pool: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("pool-{}", pool.bytes().map(escape).collect::<String>())
}

/// The pool whose [`subdirectory`] has this name.
fn pool_in(name: &str) -> Option<String> {
    let pool = percent_decode_str(name.strip_prefix("pool-")?).decode_utf8().ok()?;
    (subdirectory(&pool) == name).then(|| pool.into_owned())
}
