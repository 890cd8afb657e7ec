//! The calls behind the `Generator` class.

use std::thread;

use napi::{JsString, bindgen_prelude::*};
use napi_derive::napi;
use tickflake::{Encoding, ErrorKind::*, Generator, Id};

use crate::{
    args::Arg,
    background,
    errors::{self, fail, throw},
    handles,
    ids::{encode_id, to_safe_integer},
    settings::Settings,
    waiting::{self, Batcher, try_one},
};

/// The most IDs in one batch.
#[napi]
#[allow(unreachable_pub, reason = "napi-rs exports only a public constant")]
pub const MAX_BATCH: u32 = 1_000_000;

#[napi(catch_unwind)]
fn open<'env>(
    env: &'env Env,
    url: Option<Unknown>,
    options: Unknown,
    variables: Object,
) -> Result<Object<'env>> {
    let builder = Settings::read(env, url, options, variables)?.builder();
    let builder = builder.map_err(|error| throw(env, error))?;
    let build = move || {
        let ids = builder.build()?;
        // The clock may be a little behind `above`, and `nextId` would not wait for it.
        if !ids.status().is_ready() {
            ids.layout().gene_count().map_or_else(|| ids.next_id(), |_| ids.next_id_for(0))?;
        }
        Ok(ids)
    };
    background::run(env, build, |ids| Ok(handles::insert(ids)))
}

#[napi(catch_unwind)]
fn next_id<'env>(env: &'env Env, handle: u32, key: Option<Unknown>) -> Result<JsString<'env>> {
    encode_id(env, one(env, handle, key)?, Encoding::Decimal)
}

#[napi(catch_unwind)]
fn next_big_int(env: &Env, handle: u32, key: Option<Unknown>) -> Result<u64> {
    one(env, handle, key).map(Id::get)
}

fn one(env: &Env, handle: u32, key: Option<Unknown>) -> Result<Id> {
    let key = read_key(env, key)?;
    match handles::with(handle, |ids| try_one(ids, key).ok()).flatten() {
        Some(id) => Ok(id),
        None => waiting::within_a_tick(&generator_for(env, handle, key.is_some())?, key)
            .map_err(|error| throw(env, error)),
    }
}

#[napi(catch_unwind)]
fn next_ids<'env>(
    env: &'env Env,
    handle: u32,
    count: Unknown,
    key: Option<Unknown>,
) -> Result<Object<'env>> {
    let count = Arg::input(env, &"count", count).whole(MAX_BATCH.into())?;
    let key = read_key(env, key)?;
    let batcher = Batcher::new(generator_for(env, handle, key.is_some())?);
    fill_in_background(env, count as usize, move |buffer| batcher.fill(key, buffer))
}

/// Validates `keys`, and returns the high and the low 32 bits of each.
#[napi(catch_unwind)]
fn pack_keys(env: &Env, keys: Unknown) -> Result<Uint32Array> {
    let argument = Arg::input(env, &"keys", keys);
    let keys: Array = argument.get("an array")?;
    let key_count = keys.len();
    if key_count > MAX_BATCH {
        return Err(argument.refuse(format_args!(
            "has {key_count} items, above the limit of {MAX_BATCH}; split it into several calls"
        )));
    }
    let mut halves = Vec::new();
    for index in 0..key_count {
        let key = keys.get_element(index)?;
        let key = Arg::input(env, &format_args!("keys[{index}]"), key).id()?.get();
        halves.extend([(key >> 32) as u32, key as u32]);
    }
    Ok(Uint32Array::new(halves))
}

/// `packed_keys` has the format that `pack_keys` returns.
#[napi(catch_unwind)]
fn ids_for<'env>(env: &'env Env, handle: u32, packed_keys: &[u32]) -> Result<Object<'env>> {
    let join_halves = |&[high, low]: &[u32; 2]| (u64::from(high) << 32) | u64::from(low);
    let keys: Vec<_> = packed_keys.as_chunks().0.iter().map(join_halves).collect();
    let batcher = Batcher::new(generator_for(env, handle, true)?);
    fill_in_background(env, keys.len(), move |buffer| batcher.fill_for_keys(&keys, buffer))
}

/// A promise of a `BigUint64Array` of `count` IDs.
fn fill_in_background(
    env: &Env,
    count: usize,
    fill: impl FnOnce(&mut [Id]) -> std::result::Result<(), tickflake::Error> + Send + 'static,
) -> Result<Object<'_>> {
    let work = move || {
        let mut ids = vec![Id::default(); count];
        fill(&mut ids).map(|()| ids.into_iter().map(Id::get).collect())
    };
    background::run(env, work, |ids| Ok(BigUint64Array::new(ids)))
}

#[napi(catch_unwind)]
fn root_key(env: &Env, handle: u32) -> Result<u64> {
    Ok(handles::get(env, handle)?.root_key())
}

#[napi(catch_unwind)]
fn layout(env: &Env, handle: u32) -> Result<String> {
    Ok(handles::get(env, handle)?.layout().to_string())
}

#[napi(catch_unwind)]
fn status(env: &Env, handle: u32) -> Result<Object<'_>> {
    let status = handles::get(env, handle)?.status();
    let nodes = status.nodes().iter().map(|&node| to_safe_integer(env, "node", node));
    let error = status.last_store_error().map(|error| errors::to_js(env, error));
    let mut object = Object::new(env)?;
    object.set("isReady", status.is_ready())?;
    object.set("node", status.node().map(|node| node as f64))?;
    object.set("nodes", nodes.collect::<Result<Vec<_>>>()?)?;
    object.set("leaseLeftMs", status.lease_left().map(|left| left.as_millis() as f64))?;
    object.set("lastStoreError", error.transpose()?)?;
    object.set("storeErrors", status.store_errors() as f64)?;
    object.set("leasesLost", status.leases_lost() as f64)?;
    object.set("regressions", status.regressions() as f64)?;
    Ok(object)
}

#[napi(catch_unwind)]
fn close(env: &Env, handle: u32) -> Result<Object<'_>> {
    let ids = handles::get(env, handle)?;
    background::run(env, move || ids.close(), Ok)
}

/// For a generator that was garbage-collected. Dropping it blocks until its nodes are given back.
#[napi(catch_unwind)]
fn forget(handle: u32) {
    let ids = handles::remove(handle);
    let _ = thread::Builder::new().spawn(move || drop(ids));
}

#[inline(always)]
fn read_key(env: &Env, key: Option<Unknown>) -> Result<Option<u64>> {
    key.map(|key| Arg::input(env, &"key", key).id().map(Id::get)).transpose()
}

/// The library checks for a key too, but its message names Rust's calls.
fn generator_for(env: &Env, handle: u32, has_key: bool) -> Result<Generator> {
    let ids = handles::get(env, handle)?;
    let problem = match (ids.layout().gene_count(), has_key) {
        (Some(_), false) => {
            "key is missing, and the layout has a gene field: pass the shard key, or rootKey() for \
             a row that has none"
        }
        (None, true) => {
            "a key was passed, but the layout has no gene field: omit the key, or open the \
             generator with { layout: \"gene\" }"
        }
        _ => return Ok(ids),
    };
    Err(fail(env, InvalidConfig, problem))
}
