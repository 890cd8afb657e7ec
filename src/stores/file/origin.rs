//! Detecting that a directory is a copy, so that its copies do not all claim the same node.
//!
//! The file `origin` holds hashes of its own identity. A copy of the file has another identity, and
//! then gets a new random seed, which orders that directory's claims from then on. The seed only
//! selects which node is tried first. Every node's record applies regardless, so a false positive, a
//! torn read or a concurrent rewrite costs at most one more node file.

use std::{
    fs::{self, Metadata},
    hash::{BuildHasher, RandomState},
    process,
    time::{SystemTime, UNIX_EPOCH},
};

use xxhash_rust::xxh3::xxh3_64;

use super::{directory::Directory, os, record::RecordFile};
use crate::{error::Error, sys::notice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    /// A hash of the file's inode number and creation time. Both survive a rename, a remount and a
    /// reboot, and a file-level copy changes them. It is 0 until the first claim.
    file_id: u64,
    /// A hash of the device number and the boot ID. It distinguishes block-level copies, such as
    /// machine images and volume snapshots, but also changes at a reboot.
    mount_id: u64,
    seed: u64,
    /// Whether other directories may have the same node files, so that claims must not prefer them.
    pub(super) may_be_copy: bool,
}

impl Origin {
    /// Records that the pool in `dir` is about to be created there, so it inherits no node files.
    pub(super) fn initialize(dir: &Directory) -> Result<(), Error> {
        RecordFile::open(dir.origin_path(), &Origin::new(false).encode()).map(drop)
    }

    /// Returns the origin of `dir`, after replacing one that was written elsewhere or is missing.
    pub(super) fn load(dir: &Directory) -> Origin {
        // Any seed is safe. If the directory is unusable, the claim itself reports that.
        Origin::try_load(dir).unwrap_or_else(|_| Origin::new(true))
    }

    /// Returns the random number that selects the first node to try among those with no file. A copy
    /// reuses its seed, to keep its files few. Elsewhere each claim has its own, so that concurrent
    /// claims do not contend for the same nodes.
    pub(super) fn get_claim_seed(self) -> u64 {
        if self.may_be_copy { self.seed } else { generate_seed() }
    }

    fn try_load(dir: &Directory) -> Result<Origin, Error> {
        // This opens the file for writing, so overlayfs has copied it up before it is inspected.
        let (mut file, _) = RecordFile::open(dir.origin_path(), &Origin::new(true).encode())?;
        let stored = file.read(Origin::parse).unwrap_or_else(|_| Origin::new(true));
        let (file_id, mount_id) = compute_ids(&file.get_metadata()?);
        if (stored.file_id, stored.mount_id) == (file_id, mount_id) {
            return Ok(stored);
        }
        if ![0, file_id].contains(&stored.file_id) {
            notice::warn!(
                "{dir} was copied from another directory, so it selects its nodes at random. If the \
                 original or another copy is in use, they can still issue the same IDs: share one \
                 directory, give each its own `nodes`, or use a store on a server"
            );
        }
        let may_be_copy = stored.may_be_copy || stored.file_id != 0;
        let current = Origin { file_id, mount_id, ..Origin::new(may_be_copy) };
        file.write(&current.encode())?;
        Ok(current)
    }

    /// An origin for a file whose identity is not known yet.
    fn new(may_be_copy: bool) -> Origin {
        Origin { file_id: 0, mount_id: 0, seed: generate_seed(), may_be_copy }
    }

    /// The width is fixed, so that a new record overwrites the old one exactly.
    fn encode(self) -> String {
        let Origin { file_id, mount_id, seed, may_be_copy } = self;
        let copy = u8::from(may_be_copy);
        format!("file={file_id:016x} mount={mount_id:016x} seed={seed:016x} copy={copy}")
    }

    fn parse(body: &str) -> Option<Origin> {
        let mut fields = body.split(' ');
        let mut parse_field =
            |name| u64::from_str_radix(fields.next()?.strip_prefix(name)?, 16).ok();
        Some(Origin {
            file_id: parse_field("file=")?,
            mount_id: parse_field("mount=")?,
            seed: parse_field("seed=")?,
            may_be_copy: parse_field("copy=")? != 0,
        })
    }
}

/// Returns the `file_id` and the `mount_id` of the file that has `metadata`.
fn compute_ids(metadata: &Metadata) -> (u64, u64) {
    let (device, inode) = os::get_device_and_inode(metadata);
    let created = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let created_ns = created.unwrap_or_default().as_nanos();
    // Only Linux has this file.
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let file_id = xxh3_64(format!("{inode} {created_ns}").as_bytes());
    (file_id, xxh3_64(format!("{device} {}", boot_id.trim()).as_bytes()))
}

/// The time and the process ID are hashed too, since a forked child has its parent's hash keys.
fn generate_seed() -> u64 {
    RandomState::new().hash_one((SystemTime::now(), process::id()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stores::DEFAULT_POOL;

    #[test]
    fn format_1_is_written_and_read() {
        let origin = Origin { file_id: 1, mount_id: 0xab, seed: u64::MAX, may_be_copy: true };
        let body = "file=0000000000000001 mount=00000000000000ab seed=ffffffffffffffff copy=1";
        assert_eq!((&*origin.encode(), Origin::parse(body)), (body, Some(origin)));
    }

    #[test]
    fn a_file_from_another_mount_or_boot_gets_a_new_seed_once() {
        let parent = tempfile::tempdir().unwrap();
        let dir = Directory::new(parent.path(), DEFAULT_POOL).unwrap();
        Origin::initialize(&dir).unwrap();
        let first = Origin::load(&dir);
        assert!(!first.may_be_copy && Origin::load(&dir) == first, "{first:?}");

        let (mut file, _) = RecordFile::open(dir.origin_path(), "").unwrap();
        file.write(&Origin { mount_id: !first.mount_id, ..first }.encode()).unwrap();
        let second = Origin::load(&dir);
        assert!(second.may_be_copy && second.seed != first.seed, "{second:?}");
        assert_eq!(Origin::load(&dir), second);
    }
}
