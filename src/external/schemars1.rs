//! An ID is a string with a pattern to schemars.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::schema::Described;
use crate::id::{Id, TypedId};
#[cfg(feature = "public-id")]
use crate::public_id::{Prefix, PublicId};

macro_rules! as_string {
    ($id:ident $(<$T:ident $(: $bound:ident)?>)?) => {
        impl $(<$T $(: $bound)?>)? JsonSchema for $id $(<$T>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                Self::name()
            }

            fn schema_id() -> Cow<'static, str> {
                format!("tickflake::{}", Self::name()).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "type": "string",
                    "description": Self::DESCRIPTION,
                    "pattern": Self::pattern(),
                    "examples": [Self::example()],
                })
            }
        }
    };
}

as_string!(Id);
as_string!(TypedId<T>);
#[cfg(feature = "public-id")]
as_string!(PublicId<T: Prefix>);
