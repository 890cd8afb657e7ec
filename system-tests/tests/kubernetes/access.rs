//! URLs, tokens, TLS and deadlines. Every URL here names its host, so none can reach a cluster
//! that the tests themselves run in.

use std::fs;

use tickflake::{Error, ErrorKind::*, backend::Backend, kubernetes::KubernetesBackend};

use crate::Namespace;
use system_tests::backends::*;

fn refusal(url: &str) -> Error {
    let backend = KubernetesBackend::new(url).unwrap();
    assert!(!format!("{backend:?}").contains("hunter2"));
    backend.swap("p", "k", None, "v", deadline()).unwrap_err()
}

fn unrelated_ca() -> String {
    rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap().cert.pem()
}

pub(crate) fn a_bad_url_is_refused_unshown() {
    for (url, words) in [
        ("https://h/n?token_file=f", "kubernetes://"),
        ("kubernetes://u:hunter2@h/n?token_file=f", "no user or password"),
        ("kubernetes://h/n?token=hunter2", "the only options"),
        ("kubernetes://h/n", "token_file"),
        ("kubernetes://h?token_file=f", "/NAMESPACE"),
        ("kubernetes://h/a/b?token_file=f", "/NAMESPACE"),
        ("kubernetes://h/n&token=hunter2?token_file=f", "/NAMESPACE"),
        ("kubernetes://h:hunter2/n?token_file=f", "port"),
    ] {
        assert_refusal(&KubernetesBackend::new(url).unwrap_err(), InvalidConfig, words);
    }
}

pub(crate) fn silence_costs_only_the_deadline() {
    let ca = tempfile::NamedTempFile::new().unwrap();
    fs::write(&ca, unrelated_ca()).unwrap();
    let options = format!("ca={}&token_file=unread", ca.path().display());
    assert_deadlines_hold(|port| {
        KubernetesBackend::new(format!("kubernetes://127.0.0.1:{port}/n?{options}")).unwrap()
    });
}

pub(crate) fn tokens_and_certificates_are_checked(namespace: &Namespace<'_>) {
    let Namespace { server, name } = namespace;
    for (token, kind, words) in [
        ("hunter2\n", StoreDenied, "the token is wrong"),
        ("hunter2\r\nImpersonate-User: admin", InvalidConfig, "one line"),
        ("", InvalidConfig, "one line"),
    ] {
        fs::write(server.path("bad-token"), token).unwrap();
        assert_refusal(&refusal(&server.url(name, "bad-token")), kind, words);
    }
    assert_refusal(&refusal(&server.url(name, "hunter2")), InvalidConfig, "cannot read");
    assert_refusal(&refusal(&server.url("nowhere", "admin-token")), InvalidConfig, "namespace");

    let url = namespace.url_of("tickflake");
    let elsewhere = url.replace(&format!("/{name}?"), "/default?");
    assert_refusal(&refusal(&elsewhere), StoreDenied, "get, list, create and update");
    fs::write(server.path("certs/other.crt"), unrelated_ca()).unwrap();
    assert_refusal(
        &refusal(&url.replace("apiserver.crt", "other.crt")),
        InvalidConfig,
        "certificate",
    );
    assert_refusal(
        &refusal(&url.replace("apiserver.crt", "none.crt")),
        InvalidConfig,
        "cannot read",
    );

    assert_works_inside_tokio(namespace.backend());
}
