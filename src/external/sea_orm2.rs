//! An ID is a `BigInteger` to SeaORM, in a primary key, a foreign key or any other column.

use std::{any, sync::Arc};

use sea_orm::{
    ActiveValue, ColIdx, DbErr, IntoActiveValue, QueryResult, TryFromU64, TryGetError, TryGetable,
    Value,
    sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr},
};

use crate::{
    error::Error,
    id::{Id, TypedId},
};

macro_rules! as_bigint {
    ($id:ident $(<$T:ident>)?) => {
        /// An ID whose top bit is set does not fit a `BIGINT`, but this conversion cannot return an
        /// error, and SeaORM would panic on it as an unsigned value. So such an ID is sent as
        /// decimal text, for the database to refuse.
        impl $(<$T>)? From<$id $(<$T>)?> for Value {
            fn from(id: $id $(<$T>)?) -> Value {
                id.try_into().map_or_else(|_| id.to_string().into(), |signed: i64| signed.into())
            }
        }

        impl $(<$T>)? ValueType for $id $(<$T>)? {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                from_value(value).map(Self::from).ok_or(ValueTypeErr)
            }

            fn type_name() -> String {
                stringify!($id).to_owned()
            }

            fn array_type() -> ArrayType {
                ArrayType::BigInt
            }

            fn column_type() -> ColumnType {
                ColumnType::BigInteger
            }
        }

        impl $(<$T>)? Nullable for $id $(<$T>)? {
            fn null() -> Value {
                Value::BigInt(None)
            }
        }

        /// Fails for a negative number.
        impl $(<$T>)? TryGetable for $id $(<$T>)? {
            fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Self, TryGetError> {
                Ok(i64::try_get_by(row, column)?.try_into().map_err(unreadable::<Self>)?)
            }
        }

        impl $(<$T>)? TryFromU64 for $id $(<$T>)? {
            fn try_from_u64(raw: u64) -> Result<Self, DbErr> {
                Ok(Self::new(raw))
            }
        }

        impl $(<$T>)? IntoActiveValue<Self> for $id $(<$T>)? {
            fn into_active_value(self) -> ActiveValue<Self> {
                ActiveValue::Set(self)
            }
        }
    };
}

as_bigint!(Id);
as_bigint!(TypedId<T>);

/// Undoes the conversion to a `Value`. SeaORM makes that round trip, and unwraps the result.
fn from_value(value: Value) -> Option<Id> {
    match value {
        Value::BigInt(signed) => signed?.try_into().ok(),
        Value::String(text) => text?.parse().ok(),
        _ => None,
    }
}

fn unreadable<I>(error: Error) -> DbErr {
    DbErr::TryIntoErr { from: "i64", into: any::type_name::<I>(), source: Arc::new(error) }
}
