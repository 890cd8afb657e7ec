//! The manual's manifests, as they stand.

use tickflake::{
    Error, ErrorKind, Generator, Layout, PoolStore, Store, backend::Backend,
    kubernetes::KubernetesBackend,
};

use crate::Namespace;
use system_tests::backends::{deadline, eventually};

const ROLE: &str = include_str!("../../../examples/deploy/role.yaml");
const SERVE: &str = include_str!("../../../examples/deploy/serve.yaml");

/// Makes the namespace, applies every object that has a `kind`, and waits for the Role to count.
pub(crate) fn apply(namespace: &Namespace<'_>) {
    namespace.server.create_namespace(&namespace.name);
    let objects = [ROLE, SERVE].into_iter().flat_map(|file| file.split("---\n"));
    let kinds: Vec<_> = objects.filter_map(|object| create(namespace, object)).collect();
    assert_eq!(kinds, ["ServiceAccount", "Role", "RoleBinding", "Deployment", "Service"]);

    let backend = namespace.backend();
    eventually(|| backend.pools(deadline()).ok());
}

/// Returns the object's kind. A field that the server does not know is an error.
fn create<'a>(namespace: &Namespace<'_>, object: &'a str) -> Option<&'a str> {
    let field = |name| object.lines().find_map(|line| line.strip_prefix(name));
    let (version, kind) = (field("apiVersion: ")?, field("kind: ")?);
    let root = if version == "v1" { "api" } else { "apis" };
    let path = format!("/{root}/{version}/namespaces/{}/{}s", namespace.name, kind.to_lowercase());
    namespace.server.admin("POST", &format!("{path}?fieldValidation=Strict"), object);
    Some(kind)
}

pub(crate) fn the_role_has_nothing_to_spare(namespace: &Namespace<'_>) {
    let verbs = ROLE.lines().find_map(|line| line.trim().strip_prefix("verbs: [")).unwrap();
    let verbs: Vec<_> = verbs.trim_end_matches(']').split(", ").collect();
    for lacking in &verbs {
        let account = format!("no-{lacking}");
        let rest: Vec<_> = verbs.iter().copied().filter(|verb| verb != lacking).collect();
        let rbac = ROLE.replace(&verbs.join(", "), &rest.join(", "));
        for object in rbac.replace("tickflake", &account).split("---\n") {
            create(namespace, object);
        }
        // Until the new Role counts, the first request is denied, whatever its verb.
        let backend = KubernetesBackend::new(namespace.url_of(&account)).unwrap();
        let denial = format!("cannot {lacking} resource");
        let error = eventually(|| {
            let error = be_a_member(backend.clone()).unwrap_err();
            error.to_string().contains(&denial).then_some(error)
        });
        assert_eq!(error.kind(), ErrorKind::StoreDenied);
    }
    be_a_member(namespace.backend()).unwrap();
}

/// Creates a pool, and is a member of it.
fn be_a_member(backend: KubernetesBackend) -> Result<(), Error> {
    let store = PoolStore::new(backend).pool(fastrand::u64(..).to_string()).separate(true);
    store.create_assuming_unused(Layout::TWITTER)?;
    Generator::builder().store(store).build()?.close()
}
