//! PEM files for a server on `localhost`.

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};

/// The names and texts of `ca`, a `cert` that it signed, that one's `key`, a `stranger`'s CA, and a
/// list in which `ca` has `revoked` the certificate. That also serves a client whose name is `ids`.
pub fn files() -> [(&'static str, String); 5] {
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let (issuer, key) = (authority("ca"), KeyPair::generate().unwrap());
    let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "ids");
    params.serial_number = Some(7.into());
    let list = CertificateRevocationListParams {
        this_update: date_time_ymd(2020, 1, 1),
        next_update: date_time_ymd(4000, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![RevokedCertParams {
            serial_number: 7.into(),
            revocation_time: date_time_ymd(2020, 1, 1),
            reason_code: None,
            invalidity_date: None,
        }],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    [
        ("ca", issuer.pem()),
        ("cert", params.signed_by(&key, &issuer).unwrap().pem()),
        ("key", key.serialize_pem()),
        ("stranger", authority("stranger").pem()),
        ("revoked", list.signed_by(&issuer).unwrap().pem().unwrap()),
    ]
}
