//! The settings of a pool, which every store has.

use std::time::Duration;

/// The pool of a store that was not given a name for one.
pub(crate) const DEFAULT_POOL: &str = "default";

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) pool: String,
    pub(super) ttl: Duration,
    pub(super) must_exist: bool,
    pub(super) separate: bool,
}

impl Settings {
    pub(super) fn with_ttl(ttl: Duration) -> Settings {
        Settings { pool: DEFAULT_POOL.to_owned(), ttl, must_exist: false, separate: false }
    }
}

/// Gives a store on a server its setters. `$settings` leads from `$this` to its [`Settings`].
macro_rules! server_setters {
    ($type:ident, |$this:ident| $settings:expr) => {
        impl $type {
            /// The pool's name: 1 to 512 bytes, and `default` by default. Only Redis allows a
            /// control character in it.
            ///
            /// The first pool that is made in a store is its *main pool*. Any other is refused, unless
            /// it is [`separate`](Self::separate).
            #[must_use]
            pub fn pool(mut self, name: impl Into<String>) -> $type {
                self.settings_mut().pool = name.into();
                self
            }

            /// Whether this pool is independent of the store's main pool. Off by default.
            ///
            /// Two pools lease the same nodes, and so issue the same IDs. Set this only if this pool's
            /// IDs are never stored with the main pool's, or if the two use disjoint nodes.
            #[must_use]
            pub fn separate(mut self, separate: bool) -> $type {
                self.settings_mut().separate = separate;
                self
            }

            /// How far ahead a node is reserved: from 100 ms to a day, and 15 s by default.
            ///
            /// A generator keeps issuing IDs through an outage of nearly four fifths of the ttl. After
            /// a restart, a failover or a data loss, new claims wait for the ttl plus one second. All
            /// clients of a store must use the same ttl.
            #[must_use]
            pub fn ttl(mut self, ttl: std::time::Duration) -> $type {
                self.settings_mut().ttl = ttl;
                self
            }

            /// Whether to fail if the pool does not exist, rather than make it. Off by default.
            ///
            /// This catches a URL that names the wrong server or database, where a second pool would
            /// be made. `build` then fails with [`PoolMissing`](crate::ErrorKind::PoolMissing).
            /// Running generators still recreate a pool that the store loses.
            #[must_use]
            pub fn must_exist(mut self, must: bool) -> $type {
                self.settings_mut().must_exist = must;
                self
            }

            pub(in crate::stores) fn settings_mut(&mut self) -> &mut $crate::stores::Settings {
                let $this = self;
                $settings
            }
        }
    };
}
pub(super) use server_setters;
