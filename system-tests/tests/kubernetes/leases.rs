//! What is stored.

use serde_json::{Value, json};
use tickflake::{ErrorKind::StoreUnavailable, backend::Backend};

use crate::Namespace;
use system_tests::{backends::*, witnesses::Witnesses};

impl Namespace<'_> {
    /// The Leases whose key `is_wanted`.
    pub(crate) fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Value> {
        let list = self.server.admin("GET", &self.leases(), "");
        let leases = list["items"].as_array().unwrap().iter();
        let key = |lease: &Value| lease["metadata"]["annotations"]["tickflake/key"].clone();
        leases.filter(|lease| is_wanted(key(lease).as_str().unwrap())).cloned().collect()
    }

    pub(crate) fn delete(&self, lease: &Value) {
        let path = format!("{}/{}", self.leases(), lease["metadata"]["name"].as_str().unwrap());
        self.server.admin("DELETE", &path, "");
        assert_eq!(self.server.request("GET", &path, "").0, 404);
    }

    /// Makes a Lease from a copy, as a backup tool does.
    pub(crate) fn restore(&self, copy: &Value) {
        let mut copy = copy.clone();
        copy["metadata"]["resourceVersion"].take();
        let made = self.server.admin("POST", &self.leases(), &copy.to_string());
        assert_eq!(made["metadata"]["annotations"], copy["metadata"]["annotations"]);
    }
}

pub(crate) fn the_stored_format_is_as_documented(namespace: &Namespace<'_>) {
    let backend = namespace.backend();
    insert(&backend, "orders", "head", "text");
    let metadata = &namespace.find(|_| true)[0]["metadata"];
    let name = metadata["name"].as_str().unwrap();
    assert!(
        include_str!("../../../docs/protocols.md").contains(&format!("name: {name}\n")),
        "{name}"
    );
    assert_eq!(
        name,
        format!("tickflake-{}-head", metadata["labels"]["tickflake/pool"].as_str().unwrap())
    );
    let annotations = json!({
        "tickflake/pool": "orders",
        "tickflake/key": "head",
        "tickflake/value": "text",
        "tickflake/uid": metadata["uid"],
    });
    assert_eq!(metadata["annotations"], annotations);

    // Other programs' Leases are left out.
    namespace.server.admin("POST", &namespace.leases(), "metadata: {name: leader}");
    let odd = "../\"a\",b=c?&%2F é";
    insert(&backend, odd, "head", "\"\\");
    assert_eq!(backend.read(odd, None, deadline()).unwrap().entries()[0].value(), "\"\\");
    let mut pools = backend.pools(deadline()).unwrap();
    pools.sort();
    assert_eq!(pools, [odd, "orders"]);
}

pub(crate) fn a_lease_that_was_deleted_or_restored_is_absent(namespace: &Namespace<'_>) {
    let backend = namespace.admin_backend();
    insert(&backend, "p", "k", "old");
    let old = backend.read("p", None, deadline()).unwrap().entries()[0].clone();
    let copy = namespace.find(|_| true).remove(0);
    let is_untouchable = || {
        !backend.swap("p", "k", Some(&old), "late", deadline()).unwrap()
            && !backend.remove("p", &old, deadline()).unwrap()
    };

    // The API server makes a Lease that a PUT does not find, unless the PUT names a UID.
    namespace.delete(&copy);
    assert!(is_untouchable() && namespace.find(|_| true).is_empty());

    namespace.restore(&copy);
    assert!(is_untouchable() && value(&backend, "p", "k").is_none());
    insert(&backend, "p", "k", "new");
    assert!(is_untouchable() && value(&backend, "p", "k").as_deref() == Some("new"));
}

pub(crate) fn leases_outlast_a_restart(namespace: &Namespace<'_>) {
    let backend = namespace.backend();
    insert(&backend, "p", "k", "v");
    let read = || backend.read("p", None, deadline());
    let before = read().unwrap();
    let mut witnesses = Witnesses::create(namespace.backend());
    witnesses.claim();

    namespace.server.kill();
    assert_eq!(read().unwrap_err().kind(), StoreUnavailable);
    // While it starts, the server must not be taken to deny the account.
    let after = std::thread::scope(|scope| {
        scope.spawn(|| namespace.server.restart());
        eventually(|| {
            read().inspect_err(|error| assert_eq!(error.kind(), StoreUnavailable, "{error}")).ok()
        })
    });
    assert_eq!(after.entries(), before.entries());
    assert!(after.unix_ms() > before.unix_ms());
    assert!(backend.swap("p", "k", before.get("k"), "next", deadline()).unwrap());
    witnesses.assert_no_duplicate();
}
