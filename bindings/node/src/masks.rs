//! The bit masks with which `lib/decoder.ts` decodes an ID without a native call.
//!
//! They are derived from what `Layout::decode` returns for each single bit, so the decoding rules
//! exist only in the library.

use napi::bindgen_prelude::*;
use tickflake::{Id, Layout, Parts};

use crate::{args::MAX_SAFE, ids::MAX_DATE_MS};

type ReadPart = fn(&Parts) -> u64;

/// Each property of a decoded ID, its accessor, and the maximum that JavaScript can represent.
const PARTS: [(&str, ReadPart, u64); 4] = [
    ("time", Parts::unix_ms, MAX_DATE_MS),
    ("node", Parts::node, MAX_SAFE),
    ("sequence", Parts::sequence, MAX_SAFE),
    ("gene", |parts| parts.gene().unwrap_or(0), MAX_SAFE),
];

/// A part's value is `offset + (id & mask) * scale`.
struct PartMask {
    mask: u64,
    scale: f64,
    offset: f64,
}

/// `None` if the part's bits are not contiguous, or its value can exceed `max_value`.
fn derive_mask(layout: &Layout, read_part: ReadPart, max_value: u64) -> Option<PartMask> {
    let decode_part = |id| layout.decode(Id::new(id)).ok().map(|parts| read_part(&parts));
    let offset = decode_part(0)?;
    let bits = (0..u64::BITS).map(|index| 1 << index);
    let mask: u64 = bits.filter(|&bit| decode_part(bit).is_some_and(|value| value != offset)).sum();
    let lowest_bit = mask.isolate_lowest_one();
    let is_contiguous = mask.wrapping_add(lowest_bit) & mask == 0;
    let scale = (decode_part(lowest_bit)? - offset) as f64 / lowest_bit.max(1) as f64;
    let part = PartMask { mask, scale, offset: offset as f64 };
    (is_contiguous && decode_part(mask)? <= max_value).then_some(part)
}

/// The `Masks` of `lib/decoder.ts`, or `None` if the layout needs the native `decode`.
pub(crate) fn export_masks<'env>(env: &'env Env, layout: &Layout) -> Result<Option<Object<'env>>> {
    let export_part = |PartMask { mask, scale, offset }| {
        let mut object = Object::new(env)?;
        // JavaScript's bitwise operators work on signed 32-bit integers.
        object.set("high", (mask >> 32) as i32)?;
        object.set("low", mask as i32)?;
        object.set("scale", scale)?;
        object.set("offset", offset)?;
        Ok::<_, Error>(object)
    };
    let (mut masks, mut used_bits) = (Object::new(env)?, 0);
    for (name, read_part, max_value) in PARTS {
        let Some(part) = derive_mask(layout, read_part, max_value) else { return Ok(None) };
        used_bits |= part.mask;
        masks.set(
            name,
            (name != "gene" || part.mask != 0).then(|| export_part(part)).transpose()?,
        )?;
    }
    masks.set("unused", export_part(PartMask { mask: !used_bits, scale: 1.0, offset: 0.0 })?)?;
    Ok(Some(masks))
}
