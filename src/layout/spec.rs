//! Layouts as text.

use std::{fmt, str::FromStr};

use super::{
    Layout,
    builder::{EPOCH_IN_SECONDS, assemble, check_epoch, check_field, check_tick},
    presets::PRESETS,
};
use crate::{
    error::{Error, Quoted, err},
    time::{UnixMs, parse_duration},
};

const MAX_SPEC_LEN: usize = 512;

impl FromStr for Layout {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Layout, Error> {
        if spec.len() > MAX_SPEC_LEN {
            let len = spec.len();
            return Err(err!(
                InvalidLayout,
                "the spec has {len} bytes: the limit is {MAX_SPEC_LEN}"
            ));
        }
        // The errors below quote pieces of the spec, and a piece of a URL may be its password.
        if spec.contains("://") || spec.contains('@') {
            return Err(err!(
                InvalidLayout,
                "a URL or a login is not a layout: use a preset's name, or a spec such as {}",
                Layout::TWITTER
            ));
        }
        if !spec.contains([':', '=']) {
            return preset(spec.trim());
        }

        let (mut widths, mut epoch_ms, mut tick_ms) = (Vec::new(), None, None);
        for item in spec.split(',') {
            match item.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
                None => widths.push(parse_field(item)?),
                Some(("epoch", value)) if epoch_ms.is_none() => {
                    epoch_ms = Some(parse_epoch(value)?)
                }
                Some(("tick", value)) if tick_ms.is_none() => tick_ms = Some(parse_tick(value)?),
                Some((key, _)) => {
                    let key = Quoted(key);
                    return Err(err!(
                        InvalidLayout,
                        "unexpected setting {key}: a spec takes epoch and tick, once each"
                    ));
                }
            }
        }
        let epoch_ms = epoch_ms.ok_or_else(|| {
            err!(InvalidLayout, "the spec has no epoch: add one, as in epoch=2025-01-01T00:00:00Z")
        })?;
        assemble(&widths, epoch_ms, tick_ms)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, width) in self.fields() {
            write!(f, "{name}:{width},")?;
        }
        if EPOCH_IN_SECONDS.contains(&self.epoch_ms) {
            // Written as a number, this epoch would be taken for seconds and refused when it is
            // parsed.
            write!(f, "epoch={}", UnixMs(self.epoch_ms))?;
        } else {
            write!(f, "epoch={}", self.epoch_ms)?;
        }
        write!(f, ",tick={}ms", self.tick_ms)
    }
}

fn preset(name: &str) -> Result<Layout, Error> {
    let found = PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, layout)| layout).ok_or_else(|| {
        let (name, known) = (Quoted(name), PRESETS.map(|(name, _)| name).join(", "));
        err!(
            InvalidLayout,
            "{name} is not a layout: use one of {known}, or a spec such as {}",
            Layout::TWITTER
        )
    })
}

fn parse_field(item: &str) -> Result<(&str, u8), Error> {
    let Some((name, width)) = item.split_once(':') else {
        return Err(err!(InvalidLayout, "{} is not a field: write NAME:BITS", Quoted(item)));
    };
    check_field(name.trim(), width.trim().parse().ok(), Quoted(width.trim()))
}

fn parse_epoch(text: &str) -> Result<u64, Error> {
    match text.parse() {
        Ok(unix_ms) => check_epoch(unix_ms),
        Err(_) => {
            let instant = text.parse::<jiff::Timestamp>().ok();
            let whole = instant.filter(|instant| instant.subsec_nanosecond() % 1_000_000 == 0);
            whole.and_then(|instant| instant.as_millisecond().try_into().ok()).ok_or_else(|| {
                err!(
                    InvalidLayout,
                    "{} is not an epoch: use Unix milliseconds, or an instant such as \
                     2025-01-01T00:00:00Z, in whole milliseconds from 1970 on",
                    Quoted(text)
                )
            })
        }
    }
}

fn parse_tick(text: &str) -> Result<u64, Error> {
    check_tick(parse_duration(text), Quoted(text))
}
