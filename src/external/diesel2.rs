//! An ID is a `BigInt` to diesel, in every backend.
//!
//! `AsExpression` and `FromSqlRow` are derived where the IDs are declared, since `AsExpression` can
//! only be derived.

use diesel::{
    backend::Backend,
    deserialize::{self, FromSql},
    serialize::{self, Output, ToSql},
    sql_types::BigInt,
};

use crate::id::{Id, TypedId};

/// Fails if the top bit is set.
impl<DB: Backend> ToSql<BigInt, DB> for Id
where
    i64: ToSql<BigInt, DB>,
{
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
        // A backend may keep the reference, so it must point into `self` and not at a copy.
        self.fit_signed()?;
        bytemuck::cast_ref::<u64, i64>(&self.0).to_sql(out)
    }
}

/// Fails if the top bit is set.
impl<DB: Backend, T> ToSql<BigInt, DB> for TypedId<T>
where
    i64: ToSql<BigInt, DB>,
{
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
        ToSql::<BigInt, DB>::to_sql(&self.id, out)
    }
}

/// Fails for a negative number.
impl<DB: Backend> FromSql<BigInt, DB> for Id
where
    i64: FromSql<BigInt, DB>,
{
    fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Id> {
        Ok(i64::from_sql(value)?.try_into()?)
    }
}

/// Fails for a negative number.
impl<DB: Backend, T> FromSql<BigInt, DB> for TypedId<T>
where
    i64: FromSql<BigInt, DB>,
{
    fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<TypedId<T>> {
        Id::from_sql(value).map(TypedId::from)
    }
}
