//! A store that a URL chooses.

use percent_encoding::percent_decode_str;

#[cfg(feature = "__async")]
use crate::PoolStore;
use crate::{
    FileStore,
    error::{Error, err},
    stores::{
        forward_store,
        scheme::{MAX_URL_LEN, POOL_IS_A_SETTING, is_mysql_scheme, is_postgres_scheme},
        settings::server_setters,
    },
};

/// Leases nodes from whichever store a URL names, for a program that is told at run time.
///
/// | URL | feature |
/// |---|---|
/// | `file:///var/lib/app/ids`, for a [`FileStore`], whose own limits and ttl then apply | none |
/// | `postgres://`, `postgresql://`, and other libraries' spellings such as `postgresql+psycopg://` | `postgres` |
/// | `mysql://`, `mariadb://`, and likewise `mysql2://` | `mysql` |
/// | `kubernetes://` | `kubernetes` |
/// | any of Redis's and Valkey's | `redis` |
///
/// Each store's page in this package's `docs/` gives the rest of the URL. It reads no variable of
/// tickflake's: [`Generator::from_env`](crate::Generator::from_env) does.
///
/// ```no_run
/// use tickflake::{AnyStore, Generator};
///
/// let store = AnyStore::new(std::env::var("DATABASE_URL")?)?;
/// let ids = Generator::builder().store(store).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct AnyStore(Kind);

#[derive(Clone, Debug)]
enum Kind {
    File(FileStore),
    #[cfg(feature = "__async")]
    Pool(PoolStore),
    #[cfg(feature = "redis")]
    Redis(crate::redis::RedisStore),
}

impl AnyStore {
    /// A store at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or is for a store whose feature is off.
    pub fn new(url: impl AsRef<str>) -> Result<AnyStore, Error> {
        let url = url.as_ref().trim();
        let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme).to_ascii_lowercase();
        if scheme == "file" {
            let dir = directory(&url["file://".len()..])
                .map_err(|why| err!(InvalidConfig, "cannot use the file:// URL: {why}"))?;
            return Ok(AnyStore::directory(FileStore::new(dir)));
        }
        match feature_for(&scheme)? {
            #[cfg(feature = "kubernetes")]
            "kubernetes" => crate::kubernetes::KubernetesBackend::new(url).map(AnyStore::over),
            #[cfg(feature = "mysql")]
            "mysql" => crate::mysql::MysqlBackend::new(url).map(AnyStore::over),
            #[cfg(feature = "postgres")]
            "postgres" => crate::postgres::PostgresBackend::new(url).map(AnyStore::over),
            #[cfg(feature = "redis")]
            "redis" => crate::redis::RedisStore::new(url).map(Kind::Redis).map(AnyStore),
            feature => {
                Err(err!(InvalidConfig, "the store's URL needs tickflake's feature `{feature}`"))
            }
        }
    }

    pub(crate) fn directory(store: FileStore) -> AnyStore {
        AnyStore(Kind::File(store))
    }

    /// Whether it is a [`FileStore`].
    #[doc(hidden)]
    pub fn is_directory(&self) -> bool {
        matches!(self.0, Kind::File(_))
    }

    pub(crate) fn without_loss_detection(self) -> Result<AnyStore, Error> {
        #[cfg(feature = "redis")]
        if let Kind::Redis(store) = self.0 {
            return Ok(AnyStore(Kind::Redis(store.detect_loss(false))));
        }
        Err(err!(
            InvalidConfig,
            "`detect_loss` (--no-loss-detection) can be turned off only for Redis"
        ))
    }

    #[cfg(feature = "__async")]
    fn over(backend: impl crate::backend::Backend) -> AnyStore {
        AnyStore(Kind::Pool(PoolStore::new(backend)))
    }
}

server_setters!(AnyStore, |any| match &mut any.0 {
    Kind::File(store) => &mut store.settings,
    #[cfg(feature = "__async")]
    Kind::Pool(store) => store.settings_mut(),
    #[cfg(feature = "redis")]
    Kind::Redis(store) => store.settings_mut(),
});

forward_store!(AnyStore, |any| match &any.0 {
    Kind::File(store) => store,
    #[cfg(feature = "__async")]
    Kind::Pool(store) => store,
    #[cfg(feature = "redis")]
    Kind::Redis(store) => store,
});

/// The error quotes none of the URL: without a scheme, it may start with a password.
fn feature_for(scheme: &str) -> Result<&'static str, Error> {
    match scheme {
        _ if is_postgres_scheme(scheme) => Ok("postgres"),
        _ if is_mysql_scheme(scheme) => Ok("mysql"),
        "kubernetes" => Ok("kubernetes"),
        _ if scheme.starts_with("redis") || scheme.starts_with("valkey") => Ok("redis"),
        _ => Err(err!(
            InvalidConfig,
            "a store's URL must start with postgres://, mysql://, kubernetes://, redis:// or file://"
        )),
    }
}

/// The directory that follows `file://`. It must be absolute, or processes that start in different
/// places would have different pools.
fn directory(rest: &str) -> Result<String, String> {
    let path = rest.strip_prefix("localhost").unwrap_or(rest);
    if !path.starts_with('/') {
        return Err(
            "write three slashes and an absolute path, as in file:///var/lib/app/ids".into()
        );
    }
    if path.len() > MAX_URL_LEN {
        return Err(format!("its path has {} bytes, over {MAX_URL_LEN}", path.len()));
    }
    if path.contains("?pool=") {
        return Err(format!("the option \"pool\" is not supported; {POOL_IS_A_SETTING}"));
    }
    if path.contains(['?', '#']) {
        return Err("it takes no options; in a path, write ? as %3F and # as %23".into());
    }
    let has_drive = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
    let decoded = percent_decode_str(&path[usize::from(has_drive)..]).decode_utf8();
    decoded
        .map(String::from)
        .map_err(|_| "a %XX escape in it is not UTF-8; write % itself as %25".into())
}
