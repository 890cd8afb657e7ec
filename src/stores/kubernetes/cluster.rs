//! Where the API server is, and how to be let in.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use hyper::header::HeaderValue;

use crate::{
    Error,
    error::err,
    stores::net::{socket::Address, url::Url},
};

/// Where the kubelet puts a pod's service account.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) struct Cluster {
    pub(super) address: Address,
    pub(super) namespace: String,
    /// `None` for the system's CAs.
    pub(super) ca: Option<PathBuf>,
    token_file: PathBuf,
}

impl Cluster {
    pub(super) fn parse(url: &str) -> Result<Cluster, Error> {
        let url =
            Url::parse(url, |scheme| scheme == "kubernetes", "kubernetes://").map_err(invalid)?;
        if !url.user.is_empty() || !url.password.is_empty() {
            return Err(invalid("it takes no user or password; name a file with ?token_file=FILE"));
        }
        let (mut ca, mut token_file) = (None, None);
        for option in &url.options {
            match option.key.as_str() {
                "ca" => ca = Some(PathBuf::from(&option.value)),
                "tokenfile" => token_file = Some(PathBuf::from(&option.value)),
                _ => return Err(invalid(option.unknown("ca=FILE and token_file=FILE"))),
            }
        }
        let (namespace, hosts) = (url.path.to_owned(), url.hosts().map_err(invalid)?);

        let cluster = match &hosts[..] {
            [_, _, ..] => return Err(invalid("it must name one host at most")),
            // A pod's token is for its own cluster, so a server that is named never gets it unasked.
            [(host, port)] => Cluster {
                address: Address { host: host.clone(), port: port.unwrap_or(443) },
                namespace,
                ca,
                token_file: token_file.ok_or_else(|| {
                    invalid(
                        "a host needs ?token_file=FILE; in a pod, write kubernetes:///NAMESPACE",
                    )
                })?,
            },
            [] => {
                let account = Path::new(SERVICE_ACCOUNT);
                Cluster {
                    address: Address {
                        host: variable("KUBERNETES_SERVICE_HOST")?,
                        port: variable("KUBERNETES_SERVICE_PORT")?,
                    },
                    namespace: if namespace.is_empty() {
                        own_namespace(account)?
                    } else {
                        namespace
                    },
                    ca: ca.or_else(|| Some(account.join("ca.crt"))),
                    token_file: token_file.unwrap_or_else(|| account.join("token")),
                }
            }
        };
        let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
        if !(1..=63).contains(&cluster.namespace.len())
            || !cluster.namespace.chars().all(is_allowed)
        {
            return Err(invalid(
                "the host must be followed by /NAMESPACE: 1 to 63 of a-z, 0-9 and -",
            ));
        }
        Ok(cluster)
    }

    /// Reads the token afresh, since the kubelet replaces it before it expires.
    pub(super) fn authorization(&self) -> Result<HeaderValue, Error> {
        // The path is left out of messages, in case the token itself was given for it.
        let token = fs::read_to_string(&self.token_file).map_err(|error| {
            err!(
                InvalidConfig,
                "cannot read the Kubernetes token: {error}; check token_file or, in a pod, \
                 automountServiceAccountToken"
            )
            .with_source(error)
        })?;
        let token = token.trim();
        let header =
            HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| !token.is_empty());
        let mut header = header.ok_or_else(|| {
            err!(
                InvalidConfig,
                "the Kubernetes token's file must have one line, which is the token"
            )
        })?;
        header.set_sensitive(true);
        Ok(header)
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kubernetes at {}/{}", self.address, self.namespace)
    }
}

fn variable<T: std::str::FromStr>(name: &str) -> Result<T, Error> {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.and_then(|value| value.parse().ok()).ok_or_else(|| {
        err!(
            InvalidConfig,
            "kubernetes:// works only in a pod, and {name} is unset or malformed; elsewhere, write \
             kubernetes://HOST:PORT/NAMESPACE?ca=FILE&token_file=FILE"
        )
    })
}

fn own_namespace(account: &Path) -> Result<String, Error> {
    let path = account.join("namespace");
    fs::read_to_string(&path).map(|text| text.trim().to_owned()).map_err(|error| {
        err!(
            InvalidConfig,
            "cannot read {path:?}: {error}; set automountServiceAccountToken in the pod"
        )
        .with_source(error)
    })
}

fn invalid(why: impl fmt::Display) -> Error {
    err!(InvalidConfig, "the Kubernetes URL is invalid: {why}")
}
