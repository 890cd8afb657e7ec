//! `kubernetes://` in a pod. The pod is this program again, in a mount namespace of its own, where
//! the variables and the service account's directory lead only to the test's server.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use tickflake::{backend::Backend, kubernetes::KubernetesBackend};

use crate::Namespace;
use system_tests::backends::*;

const URL_VARIABLE: &str = "TICKFLAKE_TEST_POD_URL";
const MOUNT: &str = r#"mount -t tmpfs pod /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    ln -s "$1" /var/run/secrets/kubernetes.io/serviceaccount && exec "$2""#;

/// In the pod: makes the key that each line of input names, and prints how that went.
pub(crate) fn run_if_asked() -> bool {
    let Ok(url) = env::var(URL_VARIABLE) else { return false };
    let backend = KubernetesBackend::new(url);
    for key in io::stdin().lines() {
        let made =
            backend.clone().and_then(|it| it.swap("pod", &key.unwrap(), None, "v", deadline()));
        println!("{}", made.map_or_else(|error| error.to_string(), |made| made.to_string()));
    }
    true
}

pub(crate) fn a_pod_uses_its_own_account_and_follows_its_token(namespace: &Namespace<'_>) {
    let server = namespace.server;
    let account = tempfile::tempdir().unwrap();
    let file = |name| account.path().join(name);
    let pod = |url: &str, host: &str| {
        let mut pod = Command::new("unshare");
        pod.args(["--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]);
        pod.arg(account.path()).arg(env::current_exe().unwrap()).env(URL_VARIABLE, url);
        pod.env("KUBERNETES_SERVICE_HOST", host);
        pod.env("KUBERNETES_SERVICE_PORT", server.port().to_string());
        let mut pod = pod.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(pod.stdout.take().unwrap()).lines();
        move |key: &str| {
            writeln!(pod.stdin.as_ref().unwrap(), "{key}").unwrap();
            answers.next().unwrap_or_else(|| panic!("the pod ended: {:?}", pod.wait())).unwrap()
        }
    };
    assert!(pod("kubernetes://", "")("a").contains("only in a pod"));
    assert!(pod("kubernetes://", "127.0.0.1")("a").contains("automountServiceAccountToken"));

    // A token that is bound to an object stops working when the object is deleted.
    let secrets = format!("/api/v1/namespaces/{}/secrets", namespace.name);
    server.admin("POST", &secrets, "metadata: {name: first}");
    let bound = "{boundObjectRef: {apiVersion: v1, kind: Secret, name: first}}";
    fs::write(file("token"), namespace.token("tickflake", bound)).unwrap();
    fs::write(file("namespace"), &namespace.name).unwrap();
    fs::copy(server.ca(), file("ca.crt")).unwrap();
    let mut make = pod("kubernetes://", "127.0.0.1");
    assert_eq!(make("a"), "true");
    assert!(pod("kubernetes:///default", "127.0.0.1")("a").contains("namespace \"default\""));

    server.admin("DELETE", &format!("{secrets}/first"), "");
    eventually(|| make("a").contains("401").then_some(()));
    fs::write(file("next"), namespace.token("tickflake", "{}")).unwrap();
    fs::rename(file("next"), file("token")).unwrap();
    assert_eq!(make("b"), "true");
    assert_eq!(namespace.backend().read("pod", None, deadline()).unwrap().entries().len(), 2);
}
