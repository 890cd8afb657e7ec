//! Reading the script's answer to `status`.

use std::time::Duration;

use super::{FOR_HOLDERS, Pool};
use crate::{
    clock::Source,
    error::Error,
    stores::{Holder, PoolStatus, redis::client::unexpected_reply},
};

pub(super) fn fetch(pool: &mut Pool) -> Result<Option<PoolStatus>, Error> {
    let reply = pool.step(FOR_HOLDERS, "status", &[""; 0])?;
    // Read afterwards: connecting takes longer than the reply's way back.
    let here_ms = Source::System.read().ms();
    if reply.word() == "missing" {
        return Ok(None);
    }
    let (now_ms, floor_ms): (u64, u64) = (reply.get(3)?, reply.get(4)?);
    let holders = reply.0.iter().skip(5).map(|line| holder(line, now_ms));
    let mut holders = holders.collect::<Option<Vec<_>>>().ok_or_else(unexpected_reply)?;
    holders.sort_by_key(Holder::node);
    Ok(Some(PoolStatus {
        reserved: Vec::new(),
        layout: reply.get(1)?,
        ttl: Duration::from_millis(reply.get(2)?),
        wait: Duration::from_millis(floor_ms.saturating_sub(now_ms)),
        floor_ms,
        clock_skew_ms: here_ms.wrapping_sub(now_ms).cast_signed(),
        holders,
    }))
}

fn holder(line: &str, now_ms: u64) -> Option<Holder> {
    let mut words = line.splitn(5, ' ');
    Some(Holder {
        node: words.next()?.parse().ok()?,
        time_left: Duration::from_millis(words.next()?.parse::<u64>().ok()?.checked_sub(now_ms)?),
        clock_skew_ms: words.next()?.parse().ok()?,
        pid: words.next()?.parse().ok()?,
        host: words.next()?.to_owned(),
    })
}
