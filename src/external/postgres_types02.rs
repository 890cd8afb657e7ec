//! An ID is a `BIGINT` to tokio-postgres, and to the crates that are built on it.

use std::error::Error;

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};

use crate::id::{Id, TypedId};

type Fault = Box<dyn Error + Sync + Send>;

macro_rules! as_bigint {
    ($id:ident $(<$T:ident>)?) => {
        /// Fails if the top bit is set.
        impl $(<$T>)? ToSql for $id $(<$T>)? {
            fn to_sql(&self, column: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
                i64::try_from(*self)?.to_sql(column, out)
            }

            accepts!(INT8);
            to_sql_checked!();
        }

        /// Fails for a negative number.
        impl $(<$T>)? FromSql<'_> for $id $(<$T>)? {
            fn from_sql(column: &Type, raw: &[u8]) -> Result<Self, Fault> {
                Ok(i64::from_sql(column, raw)?.try_into()?)
            }

            accepts!(INT8);
        }
    };
}

as_bigint!(Id);
as_bigint!(TypedId<T>);
