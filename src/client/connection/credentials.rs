//! Loads tokens and certificates from the kubeconfig, its files and its plugin, and loads them again.

use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, Cluster, ExecConfig};
use secrecy::ExposeSecret;

use super::{ConnectionConfig, exec_plugin::run_plugin, tls::TlsMaterial};

/// The kubelet rotates a service account's token and CA bundle on disk.
const FILE_RELOAD_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// Keeps concurrent requests from each running a plugin whose credentials are expired or rejected.
const MIN_RENEWAL_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub tls: TlsMaterial,
}

/// The current credentials, and when to replace them.
pub struct CredentialCache {
    pub credentials: Credentials,
    expires_at: Timestamp,
    /// Until then, a 401 renews nothing.
    throttled_until: Timestamp,
}

impl CredentialCache {
    pub fn load(config: &ConnectionConfig) -> Result<Self> {
        let mut credentials = read_static_credentials(&config.cluster, &config.user)?;
        let mut expires_at = Timestamp::now() + FILE_RELOAD_INTERVAL;
        if let Some(plugin) = get_plugin(&config.user) {
            let status = run_plugin(plugin, &config.cluster)?;
            credentials.authorization = status
                .token
                .as_deref()
                .map(build_bearer_header)
                .transpose()?;
            credentials.tls.client_certificate = status.client_certificate_data.map(Into::into);
            credentials.tls.client_key = status.client_key_data.map(Into::into);
            let expiration = status.expiration_timestamp.unwrap_or(Timestamp::MAX);
            expires_at = expiration.max(Timestamp::now() + MIN_RENEWAL_INTERVAL);
        }
        Ok(Self {
            credentials,
            expires_at,
            throttled_until: Timestamp::MIN,
        })
    }

    /// `rejected` are the credentials of a request that got a 401.
    pub fn needs_renewal(&self, rejected: Option<&Credentials>) -> bool {
        let now = Timestamp::now();
        now >= self.expires_at
            || (rejected == Some(&self.credentials) && now >= self.throttled_until)
    }

    /// Blocks on files and on the plugin.
    pub fn renew(&mut self, config: &ConnectionConfig) -> Result<()> {
        let loaded = Self::load(config);
        let throttled_until = Timestamp::now() + MIN_RENEWAL_INTERVAL;
        self.throttled_until = throttled_until;
        match loaded {
            Ok(renewed) => {
                *self = Self {
                    throttled_until,
                    ..renewed
                }
            }
            Err(error) if get_plugin(&config.user).is_some() => return Err(error),
            // As in client-go, credentials outlive their file (kubernetes#68164).
            Err(_) => self.expires_at = Timestamp::now() + FILE_RELOAD_INTERVAL,
        }
        Ok(())
    }
}

/// client-go runs the plugin only for a user without other credentials.
fn get_plugin(user: &AuthInfo) -> Option<&ExecConfig> {
    let has_static_credentials = user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    user.exec.as_ref().filter(|_| !has_static_credentials)
}

fn read_static_credentials(cluster: &Cluster, user: &AuthInfo) -> Result<Credentials> {
    let tls = TlsMaterial {
        authority: read_data_or_file(
            "certificate-authority",
            cluster.certificate_authority_data.as_deref(),
            cluster.certificate_authority.as_deref(),
        )?,
        client_certificate: read_data_or_file(
            "client-certificate",
            user.client_certificate_data.as_deref(),
            user.client_certificate.as_deref(),
        )?,
        client_key: read_data_or_file(
            "client-key",
            user.client_key_data
                .as_ref()
                .map(ExposeSecret::expose_secret),
            user.client_key.as_deref(),
        )?,
    };
    let authorization = read_token(user)?
        .as_deref()
        .map(build_bearer_header)
        .transpose()?;
    Ok(Credentials { authorization, tls })
}

/// As in client-go, `tokenFile` has precedence over `token` while it is readable.
fn read_token(user: &AuthInfo) -> Result<Option<String>> {
    let inline_token = user
        .token
        .as_ref()
        .map(|token| token.expose_secret().to_owned());
    match user.token_file.as_deref().map(read_token_file) {
        Some(Ok(token)) => Ok(Some(token)),
        Some(Err(error)) if inline_token.is_none() => Err(error),
        _ => Ok(inline_token),
    }
}

fn read_token_file(path: &str) -> Result<String> {
    let token =
        fs::read_to_string(path).with_context(|| format!("cannot read the token file {path}"))?;
    ensure!(!token.trim().is_empty(), "the token file {path} is empty");
    Ok(token)
}

fn build_bearer_header(token: &str) -> Result<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| anyhow!("the token contains a control character"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn read_data_or_file(
    field: &str,
    data: Option<&str>,
    path: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    let bytes = match (data, path) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map_err(|_| anyhow!("{field}-data is not base64"))?,
        (None, Some(path)) => {
            fs::read(path).with_context(|| format!("cannot read the {field} file {path}"))?
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(bytes))
}
