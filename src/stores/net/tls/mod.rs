//! TLS: which servers to trust, and which client certificate to show them.

use std::{path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        VerifierBuilderError, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature,
        verify_tls13_signature,
    },
    pki_types::{
        CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime,
        pem::{self, PemObject},
    },
    server::ParsedCertificate,
};

use crate::error::{Error, err};

mod explain;

pub(crate) use explain::Remedies;

/// The application's choice of cryptography if it made one, and otherwise *ring*.
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    // Deprecated for having no post-quantum key exchange, but far lighter to build than aws-lc.
    #[allow(deprecated)]
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring::default_provider()))
}

/// By default, a server must have its name in a certificate from one of the system's CAs.
#[derive(Default)]
pub(crate) struct Settings<'a> {
    /// A PEM file of the CAs to trust instead.
    pub(crate) ca: Option<&'a Path>,
    /// A PEM file of revocation lists, one for each CA in the server's chain.
    pub(crate) revoked: Option<&'a Path>,
    /// The PEM files of a client's certificate and its key.
    pub(crate) identity: Option<(&'a Path, &'a Path)>,
    pub(crate) accepts_any_name: bool,
    pub(crate) accepts_any_certificate: bool,
}

impl Settings<'_> {
    /// Reads the files. Call it for each connection, so that renewed certificates are picked up.
    pub(crate) fn load(&self) -> Result<ClientConfig, Error> {
        let unusable = |error| err!(InvalidConfig, "cannot set up TLS: {error}");
        let provider = crypto_provider();
        let verifier = Verifier::new(self, &provider)?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((cert, key)) = self.identity else { return Ok(config.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable("a key", key))?;
        config.with_client_auth_cert(read_all("certificate", cert)?, key).map_err(unusable)
    }
}

/// The usual checks, except that a server may show one of the `ca` file's own certificates.
///
/// `openssl req -x509` marks what it makes as a CA and by default gives it no name, and the usual
/// checks refuse both. The handshake still proves that the server has that certificate's key.
#[derive(Debug)]
struct Verifier {
    /// `None` if any certificate will do.
    usual: Option<Arc<WebPkiServerVerifier>>,
    pinned: Vec<CertificateDer<'static>>,
    accepts_any_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(settings: &Settings<'_>, provider: &Arc<CryptoProvider>) -> Result<Verifier, Error> {
        let pinned = settings.ca.map(|ca| read_all("certificate", ca)).transpose()?;
        let usual = || {
            let system = || rustls_native_certs::load_native_certs().certs;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(pinned.clone().unwrap_or_else(system));
            let revoked = settings.revoked.map(|lists| read_all("revocation list", lists));
            let revoked: Option<Vec<CertificateRevocationListDer<'_>>> = revoked.transpose()?;
            WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider))
                .with_crls(revoked.unwrap_or_default())
                .enforce_revocation_expiration()
                .build()
                .map_err(|error| match error {
                    VerifierBuilderError::InvalidCrl(why) => {
                        err!(InvalidConfig, "a revocation list must be X.509 v2: {why:?}")
                    }
                    _ => err!(
                        InvalidConfig,
                        "no usable CA certificate; name a PEM file of them in the URL"
                    ),
                })
        };
        Ok(Verifier {
            usual: (!settings.accepts_any_certificate).then(usual).transpose()?,
            pinned: pinned.unwrap_or_default(),
            accepts_any_name: settings.accepts_any_name,
            algorithms: provider.signature_verification_algorithms,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use rustls::Error::InvalidCertificate;

        let Some(usual) = &self.usual else { return Ok(ServerCertVerified::assertion()) };
        let is_pinned = self.pinned.iter().any(|pinned| pinned == shown);
        let outcome = match usual.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // The dates are checked before this is, and so are in order.
            Err(InvalidCertificate(problem)) if is_pinned && is_ca(&problem) => {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)
            }
            usual => usual.map(drop),
        };
        match outcome {
            // The name is checked last, so all else is in order.
            Err(InvalidCertificate(CertificateError::NotValidForNameContext {
                presented, ..
            })) if self.accepts_any_name || (is_pinned && presented.is_empty()) => {}
            outcome => outcome?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls passes this one on from its verifier, with no variant of its own.
fn is_ca(problem: &CertificateError) -> bool {
    matches!(problem, CertificateError::Other(why) if why.to_string() == "CaUsedAsEndEntity")
}

fn read_all<T: PemObject>(what: &str, path: &Path) -> Result<Vec<T>, Error> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(err!(InvalidConfig, "{path:?} has no {what}")),
        Ok(found) => Ok(found),
        Err(error) => Err(unreadable(&format!("{what}s"), path)(error)),
    }
}

/// The parser's own errors quote the file, which may hold a key.
fn unreadable(what: &str, path: &Path) -> impl FnOnce(pem::Error) -> Error {
    move |error| match error {
        pem::Error::Io(error) => err!(InvalidConfig, "cannot read {what} from {path:?}: {error}"),
        _ => err!(InvalidConfig, "cannot read {what} from {path:?}: it has none in PEM form"),
    }
}
