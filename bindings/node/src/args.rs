//! Reading arguments. The conversions of napi-rs would round and wrap, and their errors have no kind.

use std::{fmt::Display, str::FromStr, time::Duration};

use napi::{JsDate, bindgen_prelude::*};
use tickflake::{ErrorKind, Id, Layout};

use crate::errors::{fail, fail_by_type};

/// `Number.MAX_SAFE_INTEGER`. A larger number may have been rounded.
pub(crate) const MAX_SAFE: u64 = (1 << 53) - 1;

/// An argument, with its name and the kind of error that a bad value gets.
#[derive(Clone, Copy)]
pub(crate) struct Arg<'a> {
    env: &'a Env,
    name: &'a dyn Display,
    kind: ErrorKind,
    value: Unknown<'a>,
}

impl<'a> Arg<'a> {
    pub(crate) fn input(env: &'a Env, name: &'a dyn Display, value: Unknown<'a>) -> Arg<'a> {
        Arg { env, name, kind: ErrorKind::InvalidInput, value }
    }

    pub(crate) fn setting(env: &'a Env, name: &'a dyn Display, value: Unknown<'a>) -> Arg<'a> {
        Arg { env, name, kind: ErrorKind::InvalidConfig, value }
    }

    /// The message has the type but not the value, which may be a secret in the wrong argument.
    pub(crate) fn must_be(self, expected: &str) -> Error {
        let actual = self.value.get_type().unwrap_or(ValueType::Unknown).to_string().to_lowercase();
        let message = format_args!("{} must be {expected}, not {actual}", self.name);
        fail_by_type(self.env, self.kind, message)
    }

    pub(crate) fn refuse(self, problem: impl Display) -> Error {
        fail(self.env, self.kind, format_args!("{} {problem}", self.name))
    }

    pub(crate) fn get<T: FromNapiValue>(self, expected: &str) -> Result<T> {
        T::from_unknown(self.value).map_err(|_| self.must_be(expected))
    }

    pub(crate) fn text(self) -> Result<String> {
        self.get("a string")
    }

    /// Parses a string with the library, and prefixes its error with the argument's name.
    pub(crate) fn parse<T: FromStr<Err = tickflake::Error>>(self) -> Result<T> {
        self.text()?.parse().map_err(|error: tickflake::Error| {
            fail(self.env, error.kind(), format_args!("{}: {error}", self.name))
        })
    }

    /// A number or a `bigint`, as JavaScript prints it.
    fn format_number(self) -> Result<String> {
        self.value.coerce_to_string()?.into_utf8()?.into_owned()
    }

    pub(crate) fn whole(self, max: u64) -> Result<u64> {
        let number = self.get::<f64>("a number")?;
        if number.fract() == 0.0 && (0.0..=max as f64).contains(&number) {
            return Ok(number as u64);
        }
        let actual = self.format_number()?;
        Err(self.refuse(format_args!("must be an integer from 0 to {max}, not {actual}")))
    }

    /// A `Date` or Unix milliseconds. A `Date` before 1970 gives 0, since no ID is older.
    pub(crate) fn to_unix_ms(self) -> Result<u64> {
        if self.value.get_type()? == ValueType::Number {
            return self.whole(MAX_SAFE);
        }
        if !self.value.is_date()? {
            return Err(self.must_be("a Date or a number of Unix milliseconds"));
        }
        match JsDate::from_unknown(self.value)?.value_of()? {
            unix_ms if unix_ms.is_nan() => {
                Err(self.refuse("must be a valid Date, not Invalid Date"))
            }
            unix_ms => Ok(unix_ms as u64),
        }
    }

    pub(crate) fn milliseconds(self) -> Result<Duration> {
        self.whole(MAX_SAFE).map(Duration::from_millis)
    }

    /// An ID or a key: decimal digits, a `bigint`, or a number that cannot have been rounded.
    pub(crate) fn id(self) -> Result<Id> {
        match self.value.get_type()? {
            ValueType::String => self
                .text()?
                .parse()
                .map_err(|error| fail(self.env, self.kind, format_args!("{}: {error}", self.name))),
            ValueType::BigInt => {
                let number = BigInt::from_unknown(self.value)?;
                let actual = match number.get_u64() {
                    (false, id, true) => return Ok(Id::new(id)),
                    // Formatting takes time that grows with the length of the `bigint`.
                    _ if number.words.len() > 2 => "a bigint of more than 128 bits".to_owned(),
                    _ => self.format_number()?,
                };
                Err(self.refuse(format_args!("must be from 0 to {}, not {actual}", u64::MAX)))
            }
            ValueType::Number => match f64::from_unknown(self.value)? {
                number if number > MAX_SAFE as f64 => Err(self.refuse(format_args!(
                    "is the number {}, which is above Number.MAX_SAFE_INTEGER and may have been \
                     rounded; keep it as a string or a bigint from its source",
                    self.format_number()?
                ))),
                _ => self.whole(MAX_SAFE).map(Id::new),
            },
            _ => Err(self.must_be("a string, a bigint or a safe integer")),
        }
    }

    /// The properties of an options object. One that is `undefined` or `null` counts as left out.
    pub(crate) fn options(self, known: &[&str]) -> Result<Options<'a>> {
        match self.value.get_type()? {
            ValueType::Undefined => return Ok(Options { env: self.env, object: None }),
            ValueType::Object => {}
            _ => return Err(self.must_be("an object")),
        }
        let object = Object::from_unknown(self.value)?;
        match Object::keys(&object)?.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                let message = format!("{name:?} is not an option; use {}", known.join(", "));
                Err(fail_by_type(self.env, self.kind, message))
            }
            None => Ok(Options { env: self.env, object: Some(object) }),
        }
    }
}

pub(crate) struct Options<'a> {
    env: &'a Env,
    object: Option<Object<'a>>,
}

impl<'a> Options<'a> {
    pub(crate) fn get(&self, name: &'a &str) -> Result<Option<Arg<'a>>> {
        let value = self.object.map(|object| object.get::<Option<Unknown>>(name)).transpose()?;
        Ok(value.flatten().flatten().map(|value| Arg::setting(self.env, name, value)))
    }

    pub(crate) fn layout(&self) -> Result<Option<Layout>> {
        self.get(&"layout")?.map(Arg::parse).transpose()
    }
}
