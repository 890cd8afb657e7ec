//! An ID is a `BIGINT` to sqlx, in every database that has an `i64`.

use sqlx::{Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError};

use crate::id::{Id, TypedId};

macro_rules! as_bigint {
    ($id:ident $(<$T:ident>)?) => {
        impl<DB: Database, $($T)?> Type<DB> for $id $(<$T>)?
        where
            i64: Type<DB>,
        {
            fn type_info() -> DB::TypeInfo {
                i64::type_info()
            }

            fn compatible(found: &DB::TypeInfo) -> bool {
                i64::compatible(found)
            }
        }

        /// Fails if the top bit is set.
        impl<'q, DB: Database, $($T)?> Encode<'q, DB> for $id $(<$T>)?
        where
            i64: Encode<'q, DB>,
        {
            fn encode_by_ref(&self, out: &mut DB::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
                i64::try_from(*self)?.encode(out)
            }
        }

        /// Fails for a negative number.
        impl<'r, DB: Database, $($T)?> Decode<'r, DB> for $id $(<$T>)?
        where
            i64: Decode<'r, DB>,
        {
            fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
                Ok(i64::decode(value)?.try_into()?)
            }
        }

        #[cfg(feature = "sqlx09-postgres")]
        impl $(<$T>)? sqlx::postgres::PgHasArrayType for $id $(<$T>)? {
            fn array_type_info() -> sqlx::postgres::PgTypeInfo {
                i64::array_type_info()
            }
        }
    };
}

as_bigint!(Id);
as_bigint!(TypedId<T>);
