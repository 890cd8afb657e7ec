//! The `kubernetes` feature, on a real API server.
//!
//! The server takes ten seconds to start, so the tests share one, with a namespace each.

mod access;
mod copies;
mod leases;
mod manifests;
mod pod;
mod pools;
mod servers;

use std::{
    process::ExitCode,
    sync::{Arc, LazyLock, PoisonError, RwLock},
};

use libtest_mimic::{Arguments, Trial};
use testkit::kubernetes::ApiServer;
use tickflake::kubernetes::KubernetesBackend;

/// A test's namespace, in which the manual's manifests have been applied.
struct Namespace<'a> {
    server: &'a ApiServer,
    name: String,
}

impl Namespace<'_> {
    /// A URL with a new token of one of the namespace's service accounts.
    fn url_of(&self, account: &str) -> String {
        let file = format!("{}.{account}", self.name);
        std::fs::write(self.server.path(&file), self.token(account, "{}")).unwrap();
        self.server.url(&self.name, &file)
    }

    fn token(&self, account: &str, spec: &str) -> String {
        let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", self.name);
        let answer = self.server.admin("POST", &path, &format!("spec: {spec}"));
        answer["status"]["token"].as_str().unwrap().to_owned()
    }

    /// A backend with a member's rights.
    fn backend(&self) -> KubernetesBackend {
        KubernetesBackend::new(self.url_of("tickflake")).unwrap()
    }

    fn admin_backend(&self) -> KubernetesBackend {
        KubernetesBackend::new(self.server.url(&self.name, "admin-token")).unwrap()
    }

    fn leases(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.name)
    }
}

macro_rules! named {
    ($($test:path),* $(,)?) => { [$((stringify!($test), $test as fn(&Namespace<'_>))),*] };
}

fn main() -> ExitCode {
    if pod::run_if_asked() {
        return ExitCode::SUCCESS;
    }
    let tests = named![
        access::tokens_and_certificates_are_checked,
        leases::the_stored_format_is_as_documented,
        leases::a_lease_that_was_deleted_or_restored_is_absent,
        pools::the_backend_conforms_and_serves_a_span,
        pools::a_crowd_takes_turns_with_the_head,
        pools::no_duplicate_when_a_nodes_lease_is_deleted,
        pools::no_duplicate_when_all_leases_are_deleted_and_restored,
        manifests::the_role_has_nothing_to_spare,
        pod::a_pod_uses_its_own_account_and_follows_its_token,
        copies::a_twin_stops_the_holder,
        servers::a_span_is_served_from_afar,
        servers::a_missing_namespace_is_named,
        servers::a_difficult_proxy_is_ridden_out,
        copies::after_a_restart_from_a_snapshot_newcomers_seldom_meet_a_holder,
        leases::leases_outlast_a_restart,
    ];
    let server = Arc::new(RwLock::new(LazyLock::<ApiServer>::new(ApiServer::start)));
    let on_server = tests.into_iter().enumerate().map(|(index, (name, test))| {
        let server = Arc::clone(&server);
        let trial = Trial::test(format!("on_api_server::{name}"), move || {
            let run = |server: &ApiServer| {
                let namespace = Namespace { server, name: format!("test-{index}") };
                manifests::apply(&namespace);
                test(&namespace);
            };
            // A test that restarts the server has it to itself.
            match name.contains("restart") {
                true => run(&server.write().unwrap_or_else(PoisonError::into_inner)),
                false => run(&server.read().unwrap_or_else(PoisonError::into_inner)),
            }
            Ok(())
        });
        // It needs kube-apiserver, etcd and curl.
        trial.with_ignored_flag(true)
    });
    let alone: [(&str, fn()); 2] = [
        ("access::a_bad_url_is_refused_unshown", access::a_bad_url_is_refused_unshown),
        ("access::silence_costs_only_the_deadline", access::silence_costs_only_the_deadline),
    ];
    let alone = alone.map(|(name, test)| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), on_server.chain(alone).collect()).exit_code()
}
