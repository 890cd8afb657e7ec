//! Inspecting and deleting the pool in a directory.

use std::{fs, time::Duration};

use super::{
    create::failed,
    directory::{Directory, read_layout},
    node::{NodeFile, read_end},
    record::RecordFile,
};
use crate::{
    clock::Source,
    error::Error,
    lease::{RETRY, pool_in_use},
    stores::{Holder, PoolStatus},
};

/// This takes no file lock, because a claim that found a node locked would skip it as held.
pub(super) fn status(dir: &Directory, ttl: Duration) -> Result<Option<PoolStatus>, Error> {
    let Some(file) = RecordFile::inspect(dir.pool_path())? else { return Ok(None) };
    let (layout, holders) = (read_layout(&file)?, holders(dir)?);
    Ok(Some(PoolStatus {
        layout,
        ttl,
        wait: Duration::ZERO,
        floor_ms: 0,
        clock_skew_ms: 0,
        holders,
        reserved: Vec::new(),
    }))
}

/// Each node's file is deleted only while it is locked here. So if a generator claims a node
/// meanwhile, its file stays and the deletion fails.
pub(super) fn delete(dir: &Directory) -> Result<bool, Error> {
    let (holders, nodes) = (holders(dir)?, dir.nodes()?);
    if let Some(wait) = holders.iter().map(Holder::time_left).max() {
        return Err(pool_in_use(holders.len() as u64, wait).context(dir));
    }
    for &node in &nodes {
        let path = dir.node_path(node);
        // A paused holder still has the file's lock, even after its lease has run out.
        let locked = NodeFile::try_lock(&path, node)?;
        match locked.as_ref().map_or(Some(RETRY), |file| time_left(file.end_ms())) {
            Some(wait) => return Err(pool_in_use(1, wait).context(dir)),
            None => fs::remove_file(&path).map_err(failed("delete", &path))?,
        }
    }
    let path = dir.pool_path();
    let pool = RecordFile::inspect(path.clone())?;
    if let Some(file) = &pool {
        fs::remove_file(&path).map_err(failed("delete", &path))?;
        // A claim makes its node's file and then checks the pool's. We do the reverse, so either
        // the claim makes the pool again, or we see its file here and do so.
        if !dir.nodes()?.is_empty() {
            dir.join_pool(read_layout(file)?)?;
            return Err(pool_in_use(1, RETRY).context(dir));
        }
    }
    Ok(pool.is_some() || !nodes.is_empty())
}

pub(super) fn holders(dir: &Directory) -> Result<Vec<Holder>, Error> {
    let mut holders = Vec::new();
    for node in dir.nodes()? {
        let Some(file) = RecordFile::inspect(dir.node_path(node))? else { continue };
        // A read that overlaps a renewal can find half of each record.
        let end_ms = read_end(&file, node).or_else(|_| read_end(&file, node))?;
        let holder =
            |time_left| Holder { node, time_left, clock_skew_ms: 0, pid: 0, host: String::new() };
        holders.extend(time_left(end_ms).map(holder));
    }
    Ok(holders)
}

fn time_left(end_ms: u64) -> Option<Duration> {
    let left_ms = end_ms.saturating_sub(Source::System.read().ms());
    (left_ms > 0).then(|| Duration::from_millis(left_ms))
}
