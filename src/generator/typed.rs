//! Issuing typed IDs.

use super::Generator;
use crate::{
    error::Error,
    id::{Id, TypedId},
};

impl Generator {
    /// Like [`next_id`](Generator::next_id), for a [`TypedId`].
    ///
    /// To get a typed ID from any other call, convert its `Id` with `into`.
    ///
    /// ```
    /// # use tickflake::{Generator, TypedId};
    /// # enum Order {}
    /// # let ids = Generator::builder().node(1).build()?;
    /// let first = ids.next_typed::<Order>()?;
    /// let second: TypedId<Order> = ids.local().next_id()?.into();
    /// assert!(first < second);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `next_id`.
    #[inline(always)]
    pub fn next_typed<T>(&self) -> Result<TypedId<T>, Error> {
        self.next_id().map(TypedId::from)
    }

    /// Like [`next_id_for`](Generator::next_id_for), for a [`TypedId`]. The key may be a number, an
    /// `Id`, or another typed ID.
    ///
    /// ```
    /// # use tickflake::{Generator, Layout};
    /// # enum User {}
    /// # enum Order {}
    /// let ids = Generator::builder().layout(Layout::GENE).node(1).build()?;
    /// let user = ids.next_typed_for::<User>(ids.root_key())?;
    /// let order = ids.next_typed_for::<Order>(user)?;
    /// assert_eq!(u64::from(order) % 128, u64::from(user) % 128);
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `next_id_for`.
    #[inline]
    pub fn next_typed_for<T>(&self, key: impl Into<Id>) -> Result<TypedId<T>, Error> {
        self.next_id_for(key.into().get()).map(TypedId::from)
    }

    /// Like [`next_id_async`](Generator::next_id_async), for a [`TypedId`].
    ///
    /// # Errors
    ///
    /// As for `next_id_async`.
    ///
    /// # Panics
    ///
    /// As for `next_id_async`.
    #[cfg(feature = "tokio")]
    pub async fn next_typed_async<T>(&self) -> Result<TypedId<T>, Error> {
        self.next_id_async().await.map(TypedId::from)
    }
}
