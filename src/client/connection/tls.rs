//! A rustls configuration that accepts two kinds of certificate that Go accepts and webpki does not.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use kube::{Config, client::ConfigExt};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::ConnectionConfig;

/// Each field is PEM.
#[derive(Clone, PartialEq)]
pub struct TlsMaterial {
    pub authority: Option<Vec<u8>>,
    pub client_certificate: Option<Vec<u8>>,
    pub client_key: Option<Vec<u8>>,
}

pub fn build_tls_config(config: &ConnectionConfig, material: &TlsMaterial) -> Result<ClientConfig> {
    let is_insecure = config.cluster.insecure_skip_tls_verify == Some(true);
    let mut base = Config::new(config.server_url.clone());
    base.accept_invalid_certs = is_insecure;
    // Without `root_cert`, kube loads the system's trust store, which a container may lack.
    let is_plain_http = config.server_url.scheme_str() == Some("http") && config.proxy.is_none();
    base.root_cert = (is_insecure || is_plain_http || material.authority.is_some()).then(Vec::new);
    let mut tls = base.rustls_client_config()?;
    let provider = tls.crypto_provider().clone();

    if let Some(pem) = material.authority.as_ref().filter(|_| !is_insecure) {
        let verifier = AuthorityVerifier::new(pem, provider.clone())
            .context("invalid certificate-authority")?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(certificate) = &material.client_certificate {
        let key = material
            .client_key
            .as_ref()
            .context("client-certificate has no client-key")?;
        let identity = parse_identity(certificate, key, &provider)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    ensure!(!certificates.is_empty(), "it holds no PEM certificate");
    Ok(certificates)
}

/// `CertifiedKey::from_der` would refuse an X.509 v1 certificate, which is what `openssl x509 -req` writes.
fn parse_identity(
    certificate: &[u8],
    key: &[u8],
    provider: &CryptoProvider,
) -> Result<CertifiedKey> {
    let chain = parse_certificates(certificate).context("invalid client-certificate")?;
    // The parser's own error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| anyhow!("client-key holds no PEM private key"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .context("invalid client-key")?;
    let identity = CertifiedKey::new(chain, key);
    ensure!(
        identity.keys_match() != Err(InconsistentKeys::KeyMismatch.into()),
        "client-key is not the key of client-certificate"
    );
    Ok(identity)
}

/// webpki's verifier, except that the server may present a certificate of the CA bundle itself.
#[derive(Debug)]
struct AuthorityVerifier {
    authorities: Vec<CertificateDer<'static>>,
    webpki: Arc<WebPkiServerVerifier>,
}

impl AuthorityVerifier {
    fn new(pem: &[u8], provider: Arc<CryptoProvider>) -> Result<Self> {
        let authorities = parse_certificates(pem)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let webpki = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        Ok(Self {
            authorities,
            webpki,
        })
    }
}

/// Whether `error` only says that no chain leads to a CA. webpki checks the validity period before that.
fn is_chain_error(error: &CertificateError) -> bool {
    match error {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => matches!(
            other.0.downcast_ref(),
            Some(webpki::Error::CaUsedAsEndEntity)
        ),
        _ => false,
    }
}

impl ServerCertVerifier for AuthorityVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.webpki.verify_server_cert(
            certificate,
            intermediates,
            server_name,
            ocsp_response,
            now,
        ) {
            Err(Error::InvalidCertificate(error)) if is_chain_error(&error) => {
                if !self.authorities.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, server_name)?;
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.webpki.supported_verify_schemes()
    }
}
