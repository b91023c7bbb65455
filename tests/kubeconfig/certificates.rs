//! Client and server certificates. The API server selects its own by `tls-server-name`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    PublicKeyData, SigningKey, date_time_ymd,
};
use serde_json::json;

use crate::exec_plugins::build_plugin_user;
use crate::fixture::{ClientFixture, encode_base64};

const CLIENT_CA_NAME: &str = "client-ca";

/// A self-signed certificate with `CA:TRUE`, as `openssl req -x509` writes it.
struct Authority {
    params: CertificateParams,
    key: KeyPair,
    pem: String,
}

impl Authority {
    fn generate(name: &str, expiry_year: i32) -> Self {
        let mut params = CertificateParams::new([name.into()]).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(expiry_year, 1, 1);
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let pem = params.self_signed(&key).unwrap().pem();
        Self { params, key, pem }
    }

    /// rcgen writes only v3, so this encodes the TBSCertificate of RFC 5280 without its `version`.
    fn sign_v1_admin_certificate(&self, key: &KeyPair) -> String {
        const SEQUENCE: u8 = 0x30;
        const ECDSA_WITH_SHA256: &[u8] = b"\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
        const SERIAL_NUMBER: &[u8] = b"\x02\x01\x01";
        const VALIDITY: &[u8] = b"\x30\x20\x17\x0d200101000000Z\x18\x0f29990101000000Z";
        let encode_attribute = |id: u8, value: &str| {
            let pair = encode_der(
                SEQUENCE,
                &[
                    &[0x06, 3, 0x55, 4, id],
                    &encode_der(0x0c, &[value.as_bytes()]),
                ],
            );
            encode_der(0x31, &[&pair])
        };
        let (common_name, organization) = (3, 10);
        let issuer = encode_der(SEQUENCE, &[&encode_attribute(common_name, CLIENT_CA_NAME)]);
        let subject = encode_der(
            SEQUENCE,
            &[
                &encode_attribute(organization, "system:masters"),
                &encode_attribute(common_name, "admin"),
            ],
        );
        let public_key = key.subject_public_key_info();
        let body = encode_der(
            SEQUENCE,
            &[
                SERIAL_NUMBER,
                ECDSA_WITH_SHA256,
                &issuer,
                VALIDITY,
                &subject,
                &public_key,
            ],
        );
        let signature = encode_der(0x03, &[&[0], &self.key.sign(&body).unwrap()]);
        let der = encode_der(SEQUENCE, &[&body, ECDSA_WITH_SHA256, &signature]);
        format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            BASE64_STANDARD.encode(der)
        )
    }
}

fn encode_der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, content].concat()
}

/// Returns the flag that makes the API server present `certificate` for `names`.
fn write_sni_certificate(
    directory: &Path,
    names: &str,
    certificate: &str,
    key: &KeyPair,
) -> String {
    let path = directory.join(names.split(',').next().unwrap());
    fs::write(&path, format!("{certificate}{}", key.serialize_pem())).unwrap();
    format!("--tls-sni-cert-key={0},{0}:{names}", path.display())
}

#[test]
fn certificates_are_accepted_and_rejected_as_by_kubectl() {
    let directory = tempfile::tempdir().unwrap();
    let client_ca = Authority::generate(CLIENT_CA_NAME, 2999);
    let client_ca_file = directory.path().join("client-ca.crt");
    fs::write(&client_ca_file, &client_ca.pem).unwrap();
    let self_signed = Authority::generate("self-signed.test", 2999);
    let expired = Authority::generate("expired.test", 2020);
    let leaf_key = KeyPair::generate().unwrap();
    let issuer = Issuer::from_params(&self_signed.params, &self_signed.key);
    let leaf = CertificateParams::new(["leaf.test".into()])
        .unwrap()
        .signed_by(&leaf_key, &issuer)
        .unwrap()
        .pem();
    let fixture = ClientFixture::start(vec![
        format!("--client-ca-file={}", client_ca_file.display()),
        write_sni_certificate(
            directory.path(),
            "self-signed.test,other.test",
            &self_signed.pem,
            &self_signed.key,
        ),
        write_sni_certificate(directory.path(), "expired.test", &expired.pem, &expired.key),
        write_sni_certificate(directory.path(), "leaf.test", &leaf, &leaf_key),
    ]);

    let trusting = |name: &str, authority: &str| {
        fixture.build_admin_clients(json!({"tls-server-name": name, "certificate-authority-data": encode_base64(authority)}))
    };
    trusting("self-signed.test", &self_signed.pem).assert_both_connect();
    trusting(
        "self-signed.test",
        &(client_ca.pem.clone() + &self_signed.pem),
    )
    .assert_both_connect();
    trusting("leaf.test", &self_signed.pem).assert_both_connect();
    trusting("leaf.test", &leaf).assert_both_connect();

    let same_name_other_key = Authority::generate("self-signed.test", 2999);
    trusting("self-signed.test", &same_name_other_key.pem).assert_both_fail(&["UnknownIssuer"]);
    trusting("leaf.test", &client_ca.pem).assert_both_fail(&["UnknownIssuer"]);
    trusting("other.test", &self_signed.pem)
        .assert_both_fail(&["not valid for name", "other.test"]);
    trusting("expired.test", &expired.pem).assert_both_fail(&["certificate expired"]);
    trusting("leaf.test", "not PEM").assert_both_fail(&["invalid certificate-authority"]);
    let insecure = json!({"tls-server-name": "expired.test", "certificate-authority-data": "", "insecure-skip-tls-verify": true});
    fixture.build_admin_clients(insecure).assert_both_connect();

    assert_a_v1_client_certificate_authenticates(&fixture, &client_ca);
}

fn assert_a_v1_client_certificate_authenticates(fixture: &ClientFixture, client_ca: &Authority) {
    let key = KeyPair::generate().unwrap();
    let (certificate, key) = (
        client_ca.sign_v1_admin_certificate(&key),
        key.serialize_pem(),
    );
    fixture.write_file("admin.crt", &certificate);
    fixture.write_file("admin.key", &key);
    for user in [
        json!({"client-certificate": "admin.crt", "client-key": "admin.key"}),
        json!({"client-certificate-data": encode_base64(&certificate), "client-key-data": encode_base64(&key)}),
        build_plugin_user(
            fixture,
            json!({"clientCertificateData": certificate, "clientKeyData": key}),
            json!({}),
        ),
    ] {
        fixture.build_clients(json!({}), user).assert_both_connect();
    }

    let mismatched = json!({"client-certificate-data": encode_base64(&client_ca.pem), "client-key": "admin.key"});
    fixture
        .build_clients(json!({}), mismatched)
        .assert_both_fail(&["client-key is not the key of client-certificate"]);
}
