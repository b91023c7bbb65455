//! The connection to one API server.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use kube::Client;

use super::connection::{kubeconfig, proxy, transport};

/// kubectl's connection flags.
#[derive(Clone, Default)]
pub struct ConnectionOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate_user: Option<String>,
    pub impersonate_uid: Option<String>,
    pub impersonate_groups: Vec<String>,
    /// Limits each list request in place of the default timeouts. Zero is no limit.
    pub request_timeout: Option<Duration>,
}

impl ConnectionOptions {
    /// The names of the kubeconfig's contexts. An unreadable kubeconfig has none.
    pub fn list_contexts(&self) -> Vec<String> {
        kubeconfig::list_contexts(self.kubeconfig.as_deref()).unwrap_or_default()
    }

    /// The arguments that give a kubectl command the same cluster and identity. They are not shell-quoted.
    pub fn to_kubectl_args(&self) -> Vec<String> {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map(|path| path.display().to_string());
        let flags = [
            ("kubeconfig", kubeconfig.as_slice()),
            ("context", self.context.as_slice()),
            ("as", self.impersonate_user.as_slice()),
            ("as-uid", self.impersonate_uid.as_slice()),
            ("as-group", &self.impersonate_groups),
        ];
        flags
            .into_iter()
            .flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")))
            .collect()
    }
}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// The server's URL and its proxy's, without credentials, for messages.
    pub server: String,
    pub(super) request_timeout: Option<Duration>,
    pub(super) use_gzip: bool,
}

impl Cluster {
    /// Loads the configuration and the credentials. It sends no request.
    pub async fn connect(options: &ConnectionOptions) -> Result<Self> {
        let config = kubeconfig::load_config(options)?;
        let url = &config.server_url;
        let port = url.port().map(|port| format!(":{port}"));
        let mut server = format!(
            "{}://{}{}",
            url.scheme_str().unwrap_or_default(),
            url.host().unwrap_or_default(),
            port.unwrap_or_default()
        );
        if let Some(proxy) = &config.proxy {
            server += &format!(" (through the proxy {})", proxy.url);
        }
        // On loopback, compression only costs both ends CPU time.
        let is_local = config.proxy.is_none() && proxy::is_loopback(url);
        let use_gzip = !is_local && config.cluster.disable_compression != Some(true);
        let client = transport::build_client(config)
            .with_context(|| format!("cannot use the credentials for {server}"))?;
        Ok(Self {
            client,
            server,
            request_timeout: options.request_timeout,
            use_gzip,
        })
    }
}
