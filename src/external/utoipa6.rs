//! An ID is a string with a pattern to utoipa.

use std::borrow::Cow;

use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

use super::schema::Described;
use crate::id::{Id, TypedId};
#[cfg(feature = "public-id")]
use crate::public_id::{Prefix, PublicId};

macro_rules! as_string {
    ($id:ident $(<$T:ident $(: $bound:ident)?>)?) => {
        impl $(<$T $(: $bound)?>)? PartialSchema for $id $(<$T>)? {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new()
                    .schema_type(Type::String)
                    .description(Some(Self::DESCRIPTION))
                    .pattern(Some(Self::pattern()))
                    .examples([Self::example()])
                    .into()
            }
        }

        impl $(<$T $(: $bound)?>)? ToSchema for $id $(<$T>)? {
            fn name() -> Cow<'static, str> {
                <Self as Described>::name()
            }
        }
    };
}

as_string!(Id);
as_string!(TypedId<T>);
#[cfg(feature = "public-id")]
as_string!(PublicId<T: Prefix>);
