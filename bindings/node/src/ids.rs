//! Decoding IDs, their text forms, and public IDs.

use std::ffi::OsString;

use napi::{JsString, bindgen_prelude::*};
use napi_derive::napi;
use tickflake::{
    __private::layout_or_variable, Encoding, ErrorKind::*, Id, Layout, public_id, route,
};

use crate::{
    args::{Arg, MAX_SAFE},
    errors::{fail, throw},
    masks,
};

/// The latest time that a `Date` can represent, in Unix milliseconds.
pub(crate) const MAX_DATE_MS: u64 = 8_640_000_000_000_000;

/// The layout that `options` names, or else `default_spec`, which is an open generator's layout or
/// the value of `TICKFLAKE_LAYOUT`. JavaScript caches the result.
#[napi(catch_unwind)]
fn resolve_layout<'env>(
    env: &'env Env,
    options: Unknown,
    default_spec: Option<String>,
) -> Result<Object<'env>> {
    let given = Arg::setting(env, &"options", options).options(&["layout"])?.layout()?;
    let layout = layout_or_variable(given, |_| default_spec.as_ref().map(OsString::from));
    let layout = layout.map_err(|error| throw(env, error))?;
    let mut object = Object::new(env)?;
    object.set("native", External::new(layout))?;
    object.set("masks", masks::export_masks(env, &layout)?)?;
    Ok(object)
}

#[napi(catch_unwind)]
fn decode<'env>(env: &'env Env, layout: &External<Layout>, id: Unknown) -> Result<Object<'env>> {
    let id = Arg::input(env, &"id", id).id()?;
    let parts = layout.decode(id).map_err(|error| throw(env, error))?;
    let unix_ms = parts.unix_ms();
    if unix_ms > MAX_DATE_MS {
        let message = format!(
            "id {id} has the Unix time {unix_ms} ms, and the maximum of a Date is {MAX_DATE_MS} ms; \
             check that the ID belongs to the layout {}",
            **layout
        );
        return Err(fail(env, TimeOutOfRange, message));
    }
    let mut object = Object::new(env)?;
    object.set("time", env.create_date(unix_ms as f64)?)?;
    object.set("node", to_safe_integer(env, "node", parts.node())?)?;
    object.set("sequence", to_safe_integer(env, "sequence", parts.sequence())?)?;
    object.set("gene", parts.gene().map(|gene| gene as f64))?;
    Ok(object)
}

pub(crate) fn to_safe_integer(env: &Env, field_name: &str, value: u64) -> Result<f64> {
    if value > MAX_SAFE {
        let message = format!(
            "{field_name} {value} is above Number.MAX_SAFE_INTEGER; \
             use a layout whose {field_name} has at most 53 bits"
        );
        return Err(fail(env, InvalidLayout, message));
    }
    Ok(value as f64)
}

#[napi(catch_unwind)]
fn id_range<'env>(
    env: &'env Env,
    layout: &External<Layout>,
    start: Unknown,
    end: Unknown,
) -> Result<Vec<JsString<'env>>> {
    let start_ms = Arg::input(env, &"start", start).to_unix_ms()?;
    let end_ms = Arg::input(env, &"end", end).to_unix_ms()?;
    let range = layout.id_range(start_ms..end_ms).map_err(|error| throw(env, error))?;
    let encode = |id: &Id| encode_id(env, *id, Encoding::Decimal);
    Ok(vec![encode(range.start())?, encode(range.end())?])
}

#[napi(catch_unwind)]
fn to_text<'env>(env: &'env Env, id: Unknown, encoding: Unknown) -> Result<JsString<'env>> {
    let id = Arg::input(env, &"id", id).id()?;
    encode_id(env, id, Arg::setting(env, &"encoding", encoding).parse()?)
}

#[napi(catch_unwind)]
fn from_text<'env>(env: &'env Env, text: Unknown, encoding: Unknown) -> Result<JsString<'env>> {
    let text = Arg::input(env, &"text", text).text()?;
    let id = Id::parse(&text, Arg::setting(env, &"encoding", encoding).parse()?);
    encode_id(env, id.map_err(|error| throw(env, error))?, Encoding::Decimal)
}

pub(crate) fn encode_id(env: &Env, id: Id, encoding: Encoding) -> Result<JsString<'_>> {
    env.create_string_latin1(id.encode(encoding).as_bytes())
}

#[napi(catch_unwind)]
fn hash_key(env: &Env, name: Unknown) -> Result<u64> {
    Ok(route::key(Arg::input(env, &"name", name).text()?.as_bytes()))
}

#[napi(catch_unwind)]
fn codec(env: &Env, prefix: Unknown, keys: Option<Unknown>) -> Result<External<public_id::Codec>> {
    let keys = keys.map(|keys| Arg::setting(env, &"keys", keys).text());
    let keys = keys.transpose()?.ok_or_else(|| {
        let message = "keys is missing: pass it or set TICKFLAKE_KEYS; \
            `openssl rand -hex 16` generates a key";
        fail(env, InvalidConfig, message)
    })?;
    let prefix = Arg::setting(env, &"prefix", prefix).text()?;
    let codec = keys.parse().and_then(|keys| public_id::Codec::new(&prefix, &keys));
    codec.map(External::new).map_err(|error| throw(env, error))
}

#[napi(catch_unwind)]
fn conceal(env: &Env, codec: &External<public_id::Codec>, id: Unknown) -> Result<String> {
    Ok(codec.conceal(Arg::input(env, &"id", id).id()?).to_string())
}

#[napi(catch_unwind)]
fn reveal<'env>(
    env: &'env Env,
    codec: &External<public_id::Codec>,
    text: Unknown,
) -> Result<JsString<'env>> {
    let id = codec.reveal(&Arg::input(env, &"text", text).text()?);
    encode_id(env, id.map_err(|error| throw(env, error))?, Encoding::Decimal)
}
