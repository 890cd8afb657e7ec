//! TLS.

use std::{fs, path::Path, process::Command};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tickflake::{ErrorKind, Store, redis::RedisStore};

use crate::{access::exercise, support::*, topology::form_cluster};
use testkit::{free_port, redis::RedisServer};

/// Writes `ca.pem`, and `cert.pem` and `key.pem` for 127.0.0.1.
fn make_certificates(dir: &Path) {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "test CA");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca);
    fs::write(dir.join("ca.pem"), ca.pem()).unwrap();
    fs::write(dir.join("cert.pem"), cert.unwrap().pem()).unwrap();
    fs::write(dir.join("key.pem"), key.serialize_pem()).unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn tls_works_with_a_custom_ca_and_a_client_certificate() {
    let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    make_certificates(ours.path());
    make_certificates(theirs.path());
    let (dir, theirs, port) = (ours.path().display(), theirs.path().display(), free_port());
    let files = format!(
        "tls-cert-file {dir}/cert.pem\ntls-key-file {dir}/key.pem\ntls-ca-cert-file {dir}/ca.pem"
    );
    let server =
        RedisServer::with_config(&format!("tls-port {port}\n{files}\ntls-auth-clients no"));
    let url = |options: &str| format!("rediss://127.0.0.1:{port}?{options}");
    let status = |url: String| RedisStore::new(url)?.status();
    let (ca, unavailable) = (format!("ca={dir}/ca.pem"), ErrorKind::StoreUnavailable);

    exercise(&server, &url(&ca)).unwrap();
    fails(
        status(url(&format!("ca={theirs}/ca.pem"))),
        ErrorKind::InvalidConfig,
        &["no trusted CA", "?ca="],
    );
    fails(
        status(format!("rediss://localhost:{port}?{ca}")),
        ErrorKind::InvalidConfig,
        &["not valid for"],
    );
    status(url("ssl_cert_reqs=CERT_NONE&health_check_interval=30")).unwrap();
    assert!(status(url("")).unwrap_err().to_string().contains("certificate"));
    fails(status(url(&format!("ca={dir}/none.pem"))), ErrorKind::InvalidConfig, &["none.pem"]);
    fails(status(url(&format!("ca={dir}/key.pem"))), ErrorKind::InvalidConfig, &["no certificate"]);
    fails(status(format!("redis://127.0.0.1:{port}")), unavailable, &["use rediss://"]);

    server.ok("CONFIG SET tls-auth-clients yes");
    fails(status(url(&ca)), ErrorKind::StoreDenied, &["client certificate"]);
    let options = format!("{ca}&cert={dir}/cert.pem&key={dir}/key.pem");
    exercise(&server, &url(&options)).unwrap();

    let sentinel_port = free_port();
    let _sentinel = RedisServer::with_config(&format!(
        "tls-port {sentinel_port}\n{files}\ntls-replication yes\n\
         sentinel monitor main 127.0.0.1 {port} 1"
    ));
    let url = format!("rediss+sentinel://127.0.0.1:{sentinel_port}/main?{options}");
    exercise(&server, &url).unwrap();
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

/// The lines that make a server show `cert.pem`, and trust it in its peers.
fn self_signed(dir: &Path, port: u16) -> String {
    let dir = dir.display();
    format!(
        "tls-port {port}\ntls-cert-file {dir}/cert.pem\ntls-key-file {dir}/key.pem\n\
         tls-ca-cert-file {dir}/cert.pem\ntls-auth-clients no"
    )
}

fn openssl_req(options: &[&str]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let line = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=redis";
    let made =
        Command::new("openssl").args(line.split(' ')).args(options).current_dir(&dir).output();
    assert!(made.unwrap().status.success());
    dir
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn a_self_signed_certificate_is_trusted_if_it_is_the_one_given() {
    let (nameless, named) = (openssl_req(&[]), openssl_req(&["-addext", "subjectAltName=DNS:ids"]));
    let url = |port, ca: &Path| format!("valkeys://127.0.0.1:{port}?ca={}/cert.pem", ca.display());
    let refused = |url: String, words: &[&str]| {
        fails(RedisStore::new(url).unwrap().status(), ErrorKind::InvalidConfig, words);
    };

    let port = free_port();
    let server = RedisServer::with_config(&self_signed(nameless.path(), port));
    exercise(&server, &url(port, nameless.path())).unwrap();
    refused(url(port, named.path()), &["self-signed", "?ca=PATH"]);
    // A server without TLS stays silent, as one that is down does.
    let plain = RedisStore::new(url(server.port(), nameless.path())).unwrap().status();
    fails(plain, ErrorKind::StoreUnavailable, &["TLS", "use redis://"]);

    let port = free_port();
    let server = RedisServer::with_config(&self_signed(named.path(), port));
    refused(url(port, named.path()), &["not valid for name \"127.0.0.1\"", "ids", "?tls_name="]);
    exercise(&server, &format!("{}&tls_name=ids", url(port, named.path()))).unwrap();
}

#[test]
#[ignore = "needs redis-server"]
fn a_self_signed_certificate_still_expires() {
    let (dir, key, port) =
        (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap(), free_port());
    let mut old = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    old.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    old.not_after = rcgen::date_time_ymd(2020, 1, 2);
    fs::write(dir.path().join("cert.pem"), old.self_signed(&key).unwrap().pem()).unwrap();
    fs::write(dir.path().join("key.pem"), key.serialize_pem()).unwrap();

    let _server = RedisServer::with_config(&self_signed(dir.path(), port));
    let url = format!("rediss://127.0.0.1:{port}?ca={}/cert.pem", dir.path().display());
    let status = RedisStore::new(url).unwrap().status();
    fails(status, ErrorKind::InvalidConfig, &["expired at 2020-01-02"]);
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn a_cluster_that_announces_addresses_is_verified_by_one_name() {
    let dir = openssl_req(&["-addext", "subjectAltName=DNS:localhost"]);
    let (ports, buses) = ([(); 2].map(|()| free_port()), [(); 2].map(|()| free_port()));
    let nodes = [0, 1].map(|n| {
        let (tls, bus) = (self_signed(dir.path(), ports[n]), buses[n]);
        RedisServer::with_config(&format!(
            "{tls}\ntls-cluster yes\ncluster-enabled yes\ncluster-port {bus}"
        ))
    });
    form_cluster(&nodes, &buses, 2);

    let url = format!("rediss://localhost:{}?ca={}/cert.pem", ports[1], dir.path().display());
    let status = RedisStore::new(&url).unwrap().status();
    fails(status, ErrorKind::InvalidConfig, &["not valid for name \"127.0.0.1\"", "?tls_name="]);
    member(&created(&format!("{url}&tls_name=localhost"), secs(15))).build().unwrap();
    assert_eq!(nodes[0].command(&["DBSIZE"]), "2");
}
