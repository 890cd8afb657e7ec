//! Fast paths for the frequent calls, when their arguments are valid and they need no wait.
//!
//! The wrapper that `#[napi]` puts around a function costs more than all the rest of such a call,
//! so these are written against Node-API itself. In any other case they return `undefined`, and
//! JavaScript makes the full call. Nothing in them can panic.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use napi::{
    bindgen_prelude::*,
    sys::{self, Status::napi_ok, ValueType, napi_callback_info, napi_env, napi_value},
};
use napi_derive::napi;
use tickflake::{Encoding, Generator, Id};

use crate::{args::MAX_SAFE, handles};

/// The most digits that a key can have.
const KEY_DIGITS: usize = u64::MAX.ilog10() as usize + 1;

/// The size of the stack buffer for a text form or an encoding's name.
const TEXT_BUFFER_SIZE: usize = 32;

type Callback = unsafe extern "C" fn(napi_env, napi_callback_info) -> napi_value;

#[napi(module_exports)]
fn export(mut exports: Object, env: Env) -> Result<()> {
    let callbacks: [(&str, Callback); _] = [
        ("tryNextId", try_next_string),
        ("tryNextBigInt", try_next_big_int),
        ("tryRootKey", try_root_key),
        ("tryToText", try_to_text),
        ("tryFromText", try_from_text),
    ];
    for (name, callback) in callbacks {
        exports.set(name, env.create_function::<(), ()>(name, callback)?)?;
    }
    Ok(())
}

unsafe extern "C" fn try_next_string(env: napi_env, call: napi_callback_info) -> napi_value {
    // SAFETY: Node passes a live `env` and `call`.
    unsafe {
        try_next_id(env, call).map_or(null_mut(), |id| create_text(env, id, Encoding::Decimal))
    }
}

unsafe extern "C" fn try_next_big_int(env: napi_env, call: napi_callback_info) -> napi_value {
    // SAFETY: Node passes a live `env` and `call`.
    unsafe { try_next_id(env, call).map_or(null_mut(), |id| create_big_int(env, id.get())) }
}

unsafe extern "C" fn try_root_key(env: napi_env, call: napi_callback_info) -> napi_value {
    // SAFETY: Node passes a live `env` and `call`.
    unsafe {
        let (_, [handle, _]) = read_arguments(env, call);
        let key =
            read_handle(env, handle).and_then(|index| handles::with(index, Generator::root_key));
        key.map_or(null_mut(), |key| create_big_int(env, key))
    }
}

unsafe extern "C" fn try_to_text(env: napi_env, call: napi_callback_info) -> napi_value {
    // SAFETY: Node passes a live `env` and `call`.
    unsafe {
        let (_, [id, encoding]) = read_arguments(env, call);
        match (read_key(env, id), parse_text(env, encoding, |name| name.parse().ok())) {
            (Some(id), Some(encoding)) => create_text(env, Id::new(id), encoding),
            _ => null_mut(),
        }
    }
}

unsafe extern "C" fn try_from_text(env: napi_env, call: napi_callback_info) -> napi_value {
    // SAFETY: Node passes a live `env` and `call`.
    unsafe {
        let (_, [text, encoding]) = read_arguments(env, call);
        parse_text(env, encoding, |name| name.parse().ok())
            .and_then(|encoding| parse_text(env, text, |text| Id::parse(text, encoding).ok()))
            .map_or(null_mut(), |id| create_text(env, id, Encoding::Decimal))
    }
}

/// An ID from the generator whose handle is the first argument, for the key in the second, if any.
///
/// # Safety
///
/// `env` and `call` must be those of the running callback.
#[inline(always)]
unsafe fn try_next_id(env: napi_env, call: napi_callback_info) -> Option<Id> {
    // SAFETY: the values are arguments of this call.
    unsafe {
        let (argument_count, [handle, key]) = read_arguments(env, call);
        let handle = read_handle(env, handle)?;
        if argument_count == 1 {
            return handles::with(handle, |ids| ids.try_next_id().ok())?;
        }
        let key = read_key(env, key)?;
        handles::with(handle, |ids| ids.try_next_id_for(key).ok())?
    }
}

/// The number of arguments, and the first two. A missing one is `undefined`. If Node fails, both
/// are null pointers, which every Node-API function rejects with a status.
///
/// # Safety
///
/// `env` and `call` must be those of the running callback.
#[inline(always)]
unsafe fn read_arguments(env: napi_env, call: napi_callback_info) -> (usize, [napi_value; 2]) {
    let (mut count, mut values) = (2, [null_mut(); 2]);
    // SAFETY: `values` has a capacity of `count`.
    unsafe {
        sys::napi_get_cb_info(env, call, &mut count, values.as_mut_ptr(), null_mut(), null_mut())
    };
    (count, values)
}

/// # Safety
///
/// `env` and `value` must be live.
#[inline(always)]
unsafe fn read_handle(env: napi_env, value: napi_value) -> Option<u32> {
    let mut handle = 0;
    // SAFETY: it writes only to `handle`.
    (unsafe { sys::napi_get_value_uint32(env, value, &mut handle) } == napi_ok).then_some(handle)
}

/// Passes a short string to `parse` without allocating. Any other value gives `None`.
///
/// # Safety
///
/// `env` and `value` must be live.
#[inline(always)]
unsafe fn parse_text<T>(
    env: napi_env,
    value: napi_value,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let (mut buffer, mut len) = ([0u8; TEXT_BUFFER_SIZE], 0);
    let start = buffer.as_mut_ptr().cast();
    // SAFETY: it writes at most `TEXT_BUFFER_SIZE` bytes.
    let status =
        unsafe { sys::napi_get_value_string_utf8(env, value, start, TEXT_BUFFER_SIZE, &mut len) };
    // Node truncates at a character boundary, so the text is complete only if the longest
    // character would still have fitted before the NUL.
    if status != napi_ok || len + char::MAX_LEN_UTF8 >= TEXT_BUFFER_SIZE {
        return None;
    }
    parse(str::from_utf8(&buffer[..len]).ok()?)
}

/// # Safety
///
/// `env` must be live.
#[inline(always)]
unsafe fn create_text(env: napi_env, id: Id, encoding: Encoding) -> napi_value {
    let (text, mut value) = (id.encode(encoding), null_mut());
    let (start, len) = (text.as_bytes().as_ptr().cast(), text.as_bytes().len() as isize);
    // SAFETY: Node copies the `len` bytes at `start`.
    unsafe { sys::napi_create_string_latin1(env, start, len, &mut value) };
    value
}

/// # Safety
///
/// `env` must be live.
#[inline(always)]
unsafe fn create_big_int(env: napi_env, number: u64) -> napi_value {
    let mut value = null_mut();
    // SAFETY: it writes only to `value`.
    unsafe { sys::napi_create_bigint_uint64(env, number, &mut value) };
    value
}

/// The key that `Arg::id` would read, or `None`, which leaves any error to that.
///
/// # Safety
///
/// `env` and `value` must be live.
#[inline(always)]
unsafe fn read_key(env: napi_env, value: napi_value) -> Option<u64> {
    let mut kind = ValueType::napi_undefined;
    // SAFETY: each call writes only to the variables that it is given, within the length given. One
    // that fails leaves their first values, which make no key.
    unsafe {
        sys::napi_typeof(env, value, &mut kind);
        match kind {
            ValueType::napi_number => {
                let mut number = f64::NAN;
                sys::napi_get_value_double(env, value, &mut number);
                Some(number as u64).filter(|&key| key <= MAX_SAFE && key as f64 == number)
            }
            ValueType::napi_bigint => {
                let (mut key, mut is_exact) = (0, false);
                sys::napi_get_value_bigint_uint64(env, value, &mut key, &mut is_exact);
                is_exact.then_some(key)
            }
            ValueType::napi_string => {
                // Room for a NUL, and for one unit more, which shows that the text is too long. Not
                // Latin-1, which would turn other characters into digits by dropping their top bits.
                let (mut units, mut len) = ([0; KEY_DIGITS + 2], 0);
                let room = units.len();
                sys::napi_get_value_string_utf16(env, value, units.as_mut_ptr(), room, &mut len);
                decimal(units[..KEY_DIGITS].get(..len)?)
            }
            _ => None,
        }
    }
}

/// The number that up to 20 UTF-16 digits spell. It reads them in fours, which the CPU can work on
/// side by side.
#[inline(always)]
fn decimal(units: &[u16]) -> Option<u64> {
    let (mut is_valid, (head, fours)) = (!units.is_empty(), units.as_rchunks::<4>());
    let mut read = |group: &[u16]| {
        group.iter().fold(0, |sum, unit| {
            let digit = u64::from(unit.wrapping_sub(b'0'.into()));
            is_valid &= digit < 10;
            sum * 10 + digit
        })
    };
    let mut value = read(head);
    for four in fours {
        value = value.checked_mul(10_000)?.checked_add(read(four))?;
    }
    is_valid.then_some(value)
}
