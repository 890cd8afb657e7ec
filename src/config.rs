//! The one way from names and variables to a generator.
//!
//! The command line and the Python and Node packages only convert their own types into a [`Config`].

use std::{env, ffi::OsString, fmt, path::PathBuf, time::Duration};

use crate::{
    AnyStore, FileStore, Generator, GeneratorBuilder, Layout,
    error::{Error, Quoted, err, without_password},
    lease::check_ttl,
    stores::DEFAULT_POOL,
    time::parse_duration,
};

/// The variable that names the store.
pub const STORE_VARIABLE: &str = "TICKFLAKE_STORE_URL";
/// The variable that names the pool.
const POOL_VARIABLE: &str = "TICKFLAKE_POOL";
/// The variable that names the layout.
pub const LAYOUT_VARIABLE: &str = "TICKFLAKE_LAYOUT";
/// The variable that sets the ttl.
const TTL_VARIABLE: &str = "TICKFLAKE_TTL";

/// Which pool to use, and on what terms.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each is the store's or the builder's setting of that name")]
pub struct Config {
    pub place: Option<Place>,
    pub pool: Option<String>,
    pub layout: Option<Layout>,
    pub ttl: Option<Duration>,
    pub must_exist: bool,
    pub separate: bool,
    pub detect_loss: Option<bool>,
}

/// Where a store is.
#[derive(Clone)]
pub enum Place {
    /// The path of a [`FileStore`].
    Directory(PathBuf),
    /// The URL of an [`AnyStore`].
    Url(String),
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Directory(dir) => dir.fmt(f),
            Place::Url(_) => f.write_str("a URL, which may have a password"),
        }
    }
}

impl Config {
    /// Takes the store, the pool, the layout and the ttl from their variables, where they are not set.
    pub fn or_variables(self, find: impl Fn(&str) -> Option<OsString>) -> Result<Config, Error> {
        let place = match self.place {
            None => variable(STORE_VARIABLE, &find)?.map(Place::Url),
            given => given,
        };
        let pool = match self.pool {
            None => variable(POOL_VARIABLE, &find)?,
            given => given,
        };
        // Pool names are stored and listed, so one must not contain a password.
        if let Some(url) = pool.as_deref().filter(|&name| without_password(name) != name) {
            return Err(err!(InvalidConfig, "{} is a URL, not a pool name", Quoted(url)));
        }
        let layout = Some(layout_or_variable(self.layout, &find)?);
        let ttl = match self.ttl {
            None => variable(TTL_VARIABLE, &find)?.as_deref().map(parse_ttl).transpose()?,
            given => given,
        };
        Ok(Config { place, pool, layout, ttl, ..self })
    }

    /// [`or_variables`](Config::or_variables), with the process's environment.
    pub fn or_env(self) -> Result<Config, Error> {
        self.or_variables(|name| env::var_os(name))
    }

    /// The pool's name.
    pub fn pool(&self) -> &str {
        self.pool.as_deref().unwrap_or(DEFAULT_POOL)
    }

    /// The layout.
    pub fn layout(&self) -> Layout {
        self.layout.unwrap_or_default()
    }

    /// The store. Nothing is contacted yet.
    pub fn store(&self) -> Result<AnyStore, Error> {
        let store = match &self.place {
            Some(Place::Directory(dir)) => AnyStore::directory(FileStore::new(dir)),
            Some(Place::Url(url)) => AnyStore::new(url)?,
            None => return Err(no_store()),
        };
        let store = store.pool(self.pool()).must_exist(self.must_exist).separate(self.separate);
        let store = if let Some(ttl) = self.ttl { store.ttl(ttl) } else { store };
        if self.detect_loss == Some(false) { store.without_loss_detection() } else { Ok(store) }
    }

    /// Gives `builder` the store and the layout.
    pub fn apply(&self, builder: GeneratorBuilder) -> Result<GeneratorBuilder, Error> {
        Ok(builder.layout(self.layout()).store(self.store()?))
    }
}

/// The layout that is `given`, or else its variable's, or else the default.
pub fn layout_or_variable(
    given: Option<Layout>,
    find: impl Fn(&str) -> Option<OsString>,
) -> Result<Layout, Error> {
    if let Some(layout) = given {
        return Ok(layout);
    }
    let Some(text) = variable(LAYOUT_VARIABLE, find)? else { return Ok(Layout::default()) };
    // The error quotes a piece of the text, which could be the password of a misplaced URL.
    without_password(&text).parse().map_err(|error: Error| error.context(LAYOUT_VARIABLE))
}

/// Parses the value of `TICKFLAKE_TTL`. A bare number is rejected, because Python's setting is in
/// seconds and Node's in milliseconds.
fn parse_ttl(text: &str) -> Result<Duration, Error> {
    let ttl = parse_duration(text.trim()).ok_or_else(|| {
        let text = Quoted(text);
        err!(InvalidConfig, "{TTL_VARIABLE} is {text}; use a duration with its unit, such as 60s")
    })?;
    check_ttl(ttl).map_err(|error| error.context(TTL_VARIABLE))
}

/// An empty variable is refused, since it is most likely a value that failed to load.
fn variable(name: &str, find: impl Fn(&str) -> Option<OsString>) -> Result<Option<String>, Error> {
    match find(name).map(OsString::into_string).transpose() {
        Ok(Some(text)) if text.is_empty() => {
            Err(err!(InvalidConfig, "{name} is empty; give it a value, or unset it"))
        }
        text => text.map_err(|_| err!(InvalidConfig, "{name} is not Unicode")),
    }
}

fn no_store() -> Error {
    err!(
        InvalidConfig,
        "no store is named: pass its URL, or set {STORE_VARIABLE}=postgres://USER:PASSWORD@HOST/DATABASE \
         or, on a single host, {STORE_VARIABLE}=file:///var/lib/app/ids"
    )
}

impl Generator {
    /// A generator that leases its node from the store that the environment names. It blocks until
    /// it has one.
    ///
    /// | variable | example | if it is not set |
    /// |---|---|---|
    /// | `TICKFLAKE_STORE_URL` | `postgres://USER:PASSWORD@HOST/DATABASE`, or any URL of an [`AnyStore`] | an error |
    /// | `TICKFLAKE_POOL` | `orders` | `default` |
    /// | `TICKFLAKE_LAYOUT` | `gene` | `twitter` |
    /// | `TICKFLAKE_TTL` | `60s` | 15 s, or 3 s in a directory |
    ///
    /// The command line and the Python and Node packages read the same variables.
    ///
    /// ```no_run
    /// let ids = tickflake::Generator::from_env()?;
    /// println!("{}", ids.next_id()?);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no store is named, a variable is empty or malformed, or as for
    /// [`build`](GeneratorBuilder::build).
    pub fn from_env() -> Result<Generator, Error> {
        GeneratorBuilder::from_env()?.build()
    }
}

impl GeneratorBuilder {
    /// The builder behind [`Generator::from_env`], to add settings to or to build without blocking.
    ///
    /// # Errors
    ///
    /// If no store is named, or a variable is empty or malformed.
    pub fn from_env() -> Result<GeneratorBuilder, Error> {
        Config::default().or_env()?.apply(Generator::builder())
    }
}
