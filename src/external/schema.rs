//! The descriptions of our ID types that JSON Schema and OpenAPI share.

use std::borrow::Cow;

use crate::id::{Id, TypedId};
#[cfg(feature = "public-id")]
use crate::public_id::{Prefix, PublicId};

/// A type that is a string in JSON.
pub(super) trait Described {
    const DESCRIPTION: &'static str = "A Snowflake ID, in decimal";

    fn name() -> Cow<'static, str>;

    fn pattern() -> String;

    fn example() -> String {
        "809402089079287825".to_owned()
    }
}

impl Described for Id {
    fn name() -> Cow<'static, str> {
        "Id".into()
    }

    fn pattern() -> String {
        "^[0-9]{1,20}$".to_owned()
    }
}

/// All typed IDs look alike, so they share one schema.
impl<T> Described for TypedId<T> {
    fn name() -> Cow<'static, str> {
        "TypedId".into()
    }

    fn pattern() -> String {
        "^[0-9]{1,19}$".to_owned()
    }
}

#[cfg(feature = "public-id")]
impl<T: Prefix> Described for PublicId<T> {
    const DESCRIPTION: &'static str = "An opaque ID";

    fn name() -> Cow<'static, str> {
        format!("PublicId_{}", T::PREFIX).into()
    }

    fn pattern() -> String {
        format!("^{}_[0-9A-Za-z]{{22}}$", T::PREFIX)
    }

    fn example() -> String {
        format!("{}_1j2Jbk67NIJzGQazQjlsHX", T::PREFIX)
    }
}
