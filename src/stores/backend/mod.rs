//! Leasing nodes from any store that can compare and swap.
//!
//! Implement [`Backend`], which takes two methods, and give it to
//! [`PoolStore::new`](crate::PoolStore::new). Then test it: [`check`] tries the contract on your
//! store, and [`check_loss`] shows that the backend reports a fault that loses writes.
//!
//! In the repository, `examples/sqlite_backend.rs` is a complete backend, and `docs/stores.md` says
//! what the protocol assumes.

use std::{fmt::Debug, sync::Arc, time::Instant};

use crate::error::{Error, err};

mod conformance;
mod snapshot;

pub use conformance::{check, check_loss};
pub use snapshot::{Entry, Snapshot, Swap};

/// A store of text under keys, which can compare and swap one key.
///
/// | text | is |
/// |---|---|
/// | a pool's name | 1 to 512 bytes with no control character. Names that differ in any byte, even by case or a trailing space, are different pools |
/// | a key | 1 to 32 of `a-z`, `0-9` and `-`, with no `-` at either end |
/// | a value | 1 to 1,024 printable ASCII characters. No value is written twice |
///
/// **Threads.** Calls block. They come from a generator's own thread, or from whoever administers a
/// pool, and several may be under way at once. An async client can hand each call to its runtime,
/// and wait on a channel until the deadline.
///
/// **Deadlines.** A call returns by its `deadline`, with an error if need be. One that overruns
/// cannot cause a duplicate, but it holds up its generator's renewals.
///
/// **Errors** come from [`Error::new`], and show no secret. Use the kind `StoreDenied` for bad
/// credentials or a missing right, `InvalidConfig` for what else no retry can cure, and otherwise
/// `StoreUnavailable`. A failed call is followed by others, so connect again when one needs it.
pub trait Backend: Debug + Send + Sync + 'static {
    /// Reads `keys` of `pool`, or all of its keys if `None`. Keys that are absent are left out.
    ///
    /// The answer must show every swap that ended before the call began, so it cannot come from a
    /// cache or a replica. It need not be atomic, but then the order matters: **the last of
    /// `keys` after the others, and then the identity and the time**. With `None`, the keys may be
    /// read in any order.
    fn read(&self, pool: &str, keys: Option<&[&str]>, deadline: Instant)
    -> Result<Snapshot, Error>;

    /// Sets `key` to `new` if it is still as `old` was read, or is still absent if `old` is `None`.
    /// Returns whether it did.
    ///
    /// The comparison and the write are one atomic step. Compare either the entry's value or its
    /// version. A key that has gone since `old` was read stays absent.
    ///
    /// **Send the write at most once.** If its outcome is unknown, return an error: it may then
    /// take effect at any later time, or never.
    fn swap(
        &self,
        pool: &str,
        key: &str,
        old: Option<&Entry>,
        new: &str,
        deadline: Instant,
    ) -> Result<bool, Error>;

    /// Does each of `swaps` as [`swap`](Backend::swap) would, and returns for each whether it
    /// was done. Their keys all differ. They may be done in any order, and need not be one atomic step.
    ///
    /// A generator with several nodes writes them all through this. By default it calls `swap`
    /// for one after another, and allows each the time from now to `deadline`. Replace it if the store
    /// can take many writes in one round trip. If any outcome is unknown, return an error.
    fn swap_many(&self, pool: &str, swaps: &[Swap], deadline: Instant) -> Result<Vec<bool>, Error> {
        let each = deadline.saturating_duration_since(Instant::now());
        let swap =
            |one: &Swap| self.swap(pool, one.key(), one.old(), one.value(), Instant::now() + each);
        swaps.iter().map(swap).collect()
    }

    /// Whether one key may be lost while the rest of its pool stays and the identity does not
    /// change, as when people delete Kubernetes objects. `false` by default.
    ///
    /// If so, the pool keeps track of the nodes that it has granted. A node's first claim then
    /// costs more, and contends with other first claims. The answer must never change.
    fn keys_can_vanish(&self) -> bool {
        false
    }

    /// The names of the pools that have a key, in any order. Repeats do no harm.
    ///
    /// Without it, pools cannot be listed. So if the record of the store's main pool is missing, the
    /// next pool to be named takes the place.
    fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
        let _ = deadline;
        Err(err!(Unsupported, "this store cannot list its pools"))
    }

    /// Removes `old`'s key if it is still as `old` was read, in one atomic step. Returns whether it
    /// did.
    ///
    /// Without it, pools cannot be deleted.
    fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
        let _ = (pool, old, deadline);
        Err(err!(Unsupported, "this store cannot delete a pool"))
    }
}

macro_rules! forward_backend {
    ($pointer:ident) => {
        impl<B: Backend + ?Sized> Backend for $pointer<B> {
            fn read(
                &self,
                pool: &str,
                keys: Option<&[&str]>,
                deadline: Instant,
            ) -> Result<Snapshot, Error> {
                (**self).read(pool, keys, deadline)
            }

            fn swap(
                &self,
                pool: &str,
                key: &str,
                old: Option<&Entry>,
                new: &str,
                deadline: Instant,
            ) -> Result<bool, Error> {
                (**self).swap(pool, key, old, new, deadline)
            }

            fn swap_many(
                &self,
                pool: &str,
                swaps: &[Swap],
                deadline: Instant,
            ) -> Result<Vec<bool>, Error> {
                (**self).swap_many(pool, swaps, deadline)
            }

            fn keys_can_vanish(&self) -> bool {
                (**self).keys_can_vanish()
            }

            fn pools(&self, deadline: Instant) -> Result<Vec<String>, Error> {
                (**self).pools(deadline)
            }

            fn remove(&self, pool: &str, old: &Entry, deadline: Instant) -> Result<bool, Error> {
                (**self).remove(pool, old, deadline)
            }
        }
    };
}
forward_backend!(Arc);
forward_backend!(Box);

#[cfg(doctest)]
#[doc = include_str!("../../../docs/stores.md")]
struct StoresPage;
