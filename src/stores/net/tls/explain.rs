//! Saying in plain words why TLS failed, and what to do about it.

use std::{error::Error as StdError, io};

use rustls::{AlertDescription, CertificateError, pki_types::UnixTime};

use super::is_ca;
use crate::{error::ErrorKind, time::UnixMs};

/// How one store's URL spells the remedies.
pub(crate) struct Remedies {
    /// Names the CA's file.
    pub(crate) ca: &'static str,
    /// Gets past a certificate that has another name.
    pub(crate) name: &'static str,
    /// Names a client certificate.
    pub(crate) identity: &'static str,
    /// Does without TLS, if that is possible.
    pub(crate) plain: &'static str,
}

impl Remedies {
    /// `None` unless `error` or one of its causes is a failure of TLS that no retry can cure.
    pub(crate) fn explain(&self, error: &(dyn StdError + 'static)) -> Option<(ErrorKind, String)> {
        use {AlertDescription as Alert, ErrorKind::*, rustls::Error as Tls};

        let Remedies { identity, plain, .. } = self;
        let mut causes =
            std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
                // Its `source` would skip the error that it wraps.
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => error.source(),
            });
        Some(match causes.find_map(|cause| cause.downcast_ref())? {
            Tls::InvalidCertificate(problem) => (InvalidConfig, self.certificate(problem)),
            Tls::InvalidMessage(_) => (InvalidConfig, format!("it does not speak TLS; {plain}")),
            Tls::AlertReceived(Alert::CertificateRequired) => {
                (StoreDenied, format!("it requires a client certificate; {identity}"))
            }
            Tls::AlertReceived(
                Alert::UnknownCA
                | Alert::BadCertificate
                | Alert::CertificateExpired
                | Alert::CertificateUnknown
                | Alert::DecryptError,
            ) => (
                StoreDenied,
                "it rejects the client certificate; use a current one from a CA that it trusts"
                    .into(),
            ),
            Tls::AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion) => (
                InvalidConfig,
                "it rejects the TLS handshake; check whether it requires a client certificate, and \
                 that it supports TLS 1.2 or 1.3"
                    .into(),
            ),
            _ => return None,
        })
    }

    fn certificate(&self, problem: &CertificateError) -> String {
        let Remedies { ca, name, plain, .. } = self;
        let date = |time: &UnixTime| UnixMs(time.as_secs().saturating_mul(1000));
        match problem {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                format!("no trusted CA signed its certificate; name the CA's PEM file with {ca}")
            }
            CertificateError::NotValidForNameContext { expected, presented } => {
                let expected = expected.to_str();
                let remedy = match presented.join(", ") {
                    names if names.is_empty() => {
                        "no name; give it one with a subject alternative name".to_owned()
                    }
                    names => format!("{names}; {name}"),
                };
                format!("its certificate is not valid for name {expected:?}, but for {remedy}")
            }
            CertificateError::ExpiredContext { not_after, .. } => {
                format!("its certificate expired at {}; renew it", date(not_after))
            }
            CertificateError::NotValidYetContext { not_before, .. } => {
                format!("its certificate is not valid until {}; check the clocks", date(not_before))
            }
            CertificateError::Revoked => "its certificate has been revoked; replace it".to_owned(),
            _ if is_ca(problem) => {
                format!("its certificate is self-signed or a CA's; name that same file with {ca}")
            }
            _ if problem.to_string().contains("UnsupportedCertVersion") => format!(
                "its certificate is X.509 v1, which this client cannot read even without verifying \
                 it; give the server an X.509 v3 certificate, or {plain}"
            ),
            _ => format!("its certificate cannot be used: {problem}"),
        }
    }
}
