//! One node's file, while its lock is held.

use std::path::Path;

use super::record::RecordFile;
use crate::error::{Error, ErrorKind, err};

pub(super) struct NodeFile {
    file: RecordFile,
    node: u64,
    /// The end that was last read or written.
    end_ms: u64,
    /// The end of a write that failed since then, and may have reached the disk all the same.
    unconfirmed_ms: Option<u64>,
}

impl NodeFile {
    /// Locks the node's file, unless somebody holds it or is creating it.
    pub(super) fn try_lock(path: &Path, node: u64) -> Result<Option<NodeFile>, Error> {
        let Some(file) = RecordFile::try_lock(path, &body(node, 0))? else { return Ok(None) };
        // Deleting the pool removes the file under its lock, perhaps since it was opened here.
        if !file.is_in_place()? {
            return Ok(None);
        }
        let end_ms = read_end(&file, node)?;
        Ok(Some(NodeFile { file, node, end_ms, unconfirmed_ms: None }))
    }

    /// The millisecond before which the node may have been used.
    pub(super) fn end_ms(&self) -> u64 {
        self.end_ms
    }

    /// Whether the path still leads to this file. A lock on a deleted file keeps nobody out.
    pub(super) fn is_in_place(&self) -> Result<bool, Error> {
        self.file.is_in_place()
    }

    /// Records a new end, unless somebody else has written to the file.
    pub(super) fn set_end(&mut self, end_ms: u64) -> Result<(), Error> {
        match read_end(&self.file, self.node) {
            Ok(found) if found == self.end_ms || Some(found) == self.unconfirmed_ms => {
                self.end_ms = found;
            }
            Ok(_) => {
                return Err(err!(
                    LeaseLost,
                    "another process wrote to {} while this one held its lock, so IDs can repeat; \
                     use a local file system with working locks, and do not restore its files",
                    self.file.path().display()
                ));
            }
            // A write that failed may have left half a record, which the next one mends.
            Err(error)
                if error.kind() == ErrorKind::StoreDamaged && self.unconfirmed_ms.is_some() => {}
            Err(error) => return Err(error),
        }
        self.unconfirmed_ms = Some(end_ms);
        self.file.write(&body(self.node, end_ms))?;
        (self.end_ms, self.unconfirmed_ms) = (end_ms, None);
        Ok(())
    }
}

/// The width is fixed, so that a new record covers the old one exactly.
fn body(node: u64, end_ms: u64) -> String {
    format!("node={node} end={end_ms:020}")
}

pub(super) fn read_end(file: &RecordFile, node: u64) -> Result<u64, Error> {
    let prefix = format!("node={node} end=");
    file.read(|body| body.strip_prefix(&prefix)?.parse().ok())
}
