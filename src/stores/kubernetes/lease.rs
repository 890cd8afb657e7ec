//! A key of a pool, as a `Lease` object.

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::backend::Entry;

/// The label that every Lease of ours has. Its value is the pool's [`digest`].
pub(super) const POOL_LABEL: &str = "tickflake/pool";
// Annotations.
const POOL: &str = "tickflake/pool";
const KEY: &str = "tickflake/key";
const VALUE: &str = "tickflake/value";
const WRITTEN_TO: &str = "tickflake/uid";

/// Stands for a pool's name, which may have any characters, in names and labels, which may not.
pub(super) fn digest(pool: &str) -> String {
    format!("{:032x}", xxh3_128(pool.as_bytes()))
}

pub(super) fn name(pool: &str, key: &str) -> String {
    format!("tickflake-{}-{key}", digest(pool))
}

/// One state of one object. An object that is deleted and made again has another `uid`.
pub(super) struct Version<'a> {
    uid: &'a str,
    resource_version: &'a str,
}

impl<'a> Version<'a> {
    pub(super) fn of_object(lease: &'a Value) -> Option<Version<'a>> {
        let field = |name| lease["metadata"][name].as_str().filter(|text| !text.is_empty());
        Some(Version { uid: field("uid")?, resource_version: field("resourceVersion")? })
    }

    /// The API server takes an empty field for no condition at all, so none is let through.
    pub(super) fn of_entry(entry: &'a Entry) -> Option<Version<'a>> {
        let (uid, resource_version) = entry.version()?.split_once(' ')?;
        (!uid.is_empty() && !resource_version.is_empty())
            .then_some(Version { uid, resource_version })
    }

    /// The body of a request to delete the object only if it is in this state.
    pub(super) fn deletion(&self) -> Value {
        json!({ "preconditions": { "uid": self.uid, "resourceVersion": self.resource_version } })
    }
}

/// A Lease with no value, which counts as absent.
pub(super) fn empty(pool: &str, key: &str) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {
            "name": name(pool, key),
            "labels": { POOL_LABEL: digest(pool) },
            "annotations": { POOL: pool, KEY: key },
        },
    })
}

/// A Lease with `value`, which the API server takes only in place of `old`.
pub(super) fn filled(pool: &str, key: &str, old: &Version<'_>, value: &str) -> Value {
    let mut lease = empty(pool, key);
    let metadata = &mut lease["metadata"];
    metadata["uid"] = old.uid.into();
    metadata["resourceVersion"] = old.resource_version.into();
    metadata["annotations"][VALUE] = value.into();
    metadata["annotations"][WRITTEN_TO] = old.uid.into();
    lease
}

/// The pool and the entry that `lease` holds, if any.
///
/// A value counts only in the object that it was written to. A copy from a backup may be out of
/// date, and is a new object, so it counts as absent just as a deleted Lease does.
pub(super) fn contents(lease: &Value) -> Option<(&str, Entry)> {
    let annotation = |name| lease["metadata"]["annotations"][name].as_str();
    let Version { uid, resource_version } = Version::of_object(lease)?;
    if annotation(WRITTEN_TO)? != uid {
        return None;
    }
    let entry = Entry::new(annotation(KEY)?, annotation(VALUE)?);
    Some((annotation(POOL)?, entry.with_version(format!("{uid} {resource_version}"))))
}
