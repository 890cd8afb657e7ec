//! `Serialize` and `Deserialize`. The public `serde` module documents the forms.

use core::fmt::NumBuffer;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

#[cfg(feature = "public-id")]
use crate::public_id::{Prefix, PublicId};
use crate::{
    error::Error,
    generator::{Regression, SequenceStart},
    id::{Encoding, Id, TypedId},
    layout::Layout,
};

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            // Unlike `encode`, this yields a `str` with no UTF-8 validation.
            true => serializer.serialize_str(self.get().format_into(&mut NumBuffer::new())),
            false => serializer.serialize_u64(self.get()),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Id, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(IdVisitor),
            false => deserializer.deserialize_u64(IdVisitor),
        }
    }
}

/// Fails if the top bit is set, since `Deserialize` would refuse such an ID.
impl<T> Serialize for TypedId<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.untyped().fit_signed().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for TypedId<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<TypedId<T>, D::Error> {
        let id = match deserializer.is_human_readable() {
            true => deserializer.deserialize_str(STRICT)?,
            false => Id::deserialize(deserializer)?.fit_signed().map_err(de::Error::custom)?,
        };
        Ok(id.into())
    }
}

#[cfg(feature = "public-id")]
impl<T> Serialize for PublicId<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

#[cfg(feature = "public-id")]
impl<'de, T: Prefix> Deserialize<'de> for PublicId<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<PublicId<T>, D::Error> {
        deserializer.deserialize_str(Text { expecting: "a public ID", parse: str::parse })
    }
}

/// A setting is the string that `Display` writes and `FromStr` reads.
macro_rules! as_text {
    ($setting:ty, $expecting:literal) => {
        impl Serialize for $setting {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $setting {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Text { expecting: $expecting, parse: str::parse })
            }
        }
    };
}

as_text!(Encoding, r#""decimal", "hex", "base32" or "base62""#);
as_text!(Layout, "a layout's name or spec");
as_text!(Regression, r#""refuse", "wait" or a string such as "wait:5s""#);
as_text!(SequenceStart, r#""spread" or "zero""#);

/// Reads an ID from a string or an integer.
struct IdVisitor;

impl<'de> de::Visitor<'de> for IdVisitor {
    type Value = Id;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an ID, as a decimal string or an integer")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Id, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, raw: u64) -> Result<Id, E> {
        Ok(Id::new(raw))
    }

    fn visit_i64<E: de::Error>(self, signed: i64) -> Result<Id, E> {
        Id::try_from(signed).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<Id, E> {
        Err(E::custom(format_args!(
            "{float:?} is a floating-point number, which may have lost digits; send the ID as a string"
        )))
    }

    /// quick-xml offers an element as a map: its attributes under `@name`, its text under `$text`.
    fn visit_map<A: de::MapAccess<'de>>(self, mut element: A) -> Result<Id, A::Error> {
        let not_an_id = || de::Error::invalid_type(de::Unexpected::Map, &IdVisitor);
        let mut id = None;
        while let Some(key) = element.next_key::<String>()? {
            if key == "$text" && id.is_none() {
                id = Some(IdVisitor.visit_str(element.next_value::<String>()?.trim())?);
            } else if key.starts_with('@') {
                element.next_value::<de::IgnoredAny>()?;
            } else {
                return Err(not_an_id());
            }
        }
        id.ok_or_else(not_an_id)
    }
}

/// Reads a value that is always a string.
pub(crate) struct Text<T> {
    pub(crate) expecting: &'static str,
    pub(crate) parse: fn(&str) -> Result<T, Error>,
}

/// Reads an ID from a decimal string only, and only if a `BIGINT` can hold it.
pub(crate) const STRICT: Text<Id> = Text {
    expecting: "an ID as a decimal string, since a number may have lost digits",
    parse: |text| text.parse::<Id>()?.fit_signed(),
};

impl<T> de::Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expecting)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).map_err(E::custom)
    }
}
