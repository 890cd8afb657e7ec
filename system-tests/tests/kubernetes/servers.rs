//! API servers as people have them: far away, or behind a proxy.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use system_tests::{backends::*, members::*};
use testkit::kubernetes::ApiServer;
use tickflake::{AnyStore, ErrorKind::InvalidConfig};

use crate::Namespace;

pub(crate) fn a_span_is_served_from_afar(namespace: &Namespace<'_>) {
    let (url, port) = (namespace.url_of("tickflake"), namespace.server.port());
    assert_serves_a_span_from_afar(
        |at| url.replace(&format!(":{port}/"), &format!(":{at}/")),
        port,
    );
}

pub(crate) fn a_missing_namespace_is_named(namespace: &Namespace<'_>) {
    let store = AnyStore::new(namespace.server.url("nowhere", "admin-token")).unwrap();
    let refusal = member(&store.must_exist(true)).build().unwrap_err();
    assert_refusal(&refusal, InvalidConfig, r#"namespaces "nowhere" not found"#);
}

/// It speaks only HTTP/1.1, closes each connection unannounced, and is too busy at first.
pub(crate) fn a_difficult_proxy_is_ridden_out(namespace: &Namespace<'_>) {
    let Namespace { server, name } = namespace;
    let operator = created(&namespace.url_of("tickflake"), "default", 60);
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(server.path("proxy.crt"), identity.cert.pem()).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated)]
    let config =
        ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (ca, token) = (server.path("proxy.crt"), server.path("admin-token"));
    let options = format!("ca={}&token_file={}", ca.display(), token.display());
    let store =
        AnyStore::new(format!("kubernetes://localhost:{}/{name}?{options}", address.port()));
    let (requests, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            for client in listener.incoming().flatten().take_while(|_| !is_over.load(Relaxed)) {
                let client =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client);
                scope.spawn(|| answer_once(client, server, &requests));
            }
        });
        let store = store.unwrap().ttl(PATIENCE);
        let outcome =
            member(&store).node_span(4).build().map(|ids| (held(&operator).len(), ids.close()));
        is_over.store(true, Relaxed);
        TcpStream::connect(address).unwrap();
        outcome
    });
    assert!(matches!(outcome, Ok((4, Ok(())))), "{outcome:?}");
    assert!(held(&operator).is_empty() && requests.into_inner() > 10);
}

fn answer_once(
    client: impl Read + Write,
    server: &ApiServer,
    requests: &AtomicUsize,
) -> Option<()> {
    let mut client = BufReader::new(client);
    let head = Vec::from_iter(
        (&mut client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let [method, path, _] = Vec::from_iter(head.first()?.split(' '))[..] else { return None };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    (&mut client).take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;

    let (status, answer) = match requests.fetch_add(1, Relaxed) {
        0..2 => (429, serde_json::Value::Null),
        _ => server.request(method, path, &body),
    };
    let date = jiff::fmt::rfc2822::DateTimePrinter::new()
        .timestamp_to_rfc9110_string(&jiff::Timestamp::now());
    let (answer, client) = (answer.to_string(), client.get_mut());
    let head = format!("HTTP/1.1 {status} X\r\nDate: {}\r\nRetry-After: 1", date.ok()?);
    write!(client, "{head}\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).ok()?;
    client.flush().ok()
}
