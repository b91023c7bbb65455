//! The configuration of a pod's service account.

use std::{env, fs};

use anyhow::{Context, Result, bail};
use kube::config::{AuthInfo, Cluster};

use super::ConnectionConfig;

const DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn load_config() -> Result<ConnectionConfig> {
    let get_variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let (Some(mut host), Some(port)) = (
        get_variable("KUBERNETES_SERVICE_HOST"),
        get_variable("KUBERNETES_SERVICE_PORT"),
    ) else {
        bail!(
            "no cluster to audit: there is no kubeconfig, and this is not a pod with a service account. \
             Set --kubeconfig or KUBECONFIG, or audit files with -f."
        );
    };
    if host.contains(':') {
        host = format!("[{host}]");
    }
    let server_url = format!("https://{host}:{port}").parse().with_context(|| {
        format!("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give the invalid address {host}:{port}")
    })?;

    let [token_file, authority_file, namespace_file] =
        ["token", "ca.crt", "namespace"].map(|name| format!("{DIRECTORY}/{name}"));
    read_file(&token_file)?;
    read_file(&authority_file)?;
    Ok(ConnectionConfig {
        server_url,
        // Proxy variables that are injected into every pod are meant for egress.
        proxy: None,
        cluster: Cluster {
            certificate_authority: Some(authority_file),
            ..Cluster::default()
        },
        user: AuthInfo {
            token_file: Some(token_file),
            ..AuthInfo::default()
        },
        namespace: read_file(&namespace_file)?.trim().into(),
    })
}

fn read_file(path: &str) -> Result<String> {
    fs::read_to_string(path).or_else(|error| {
        bail!(
            "cannot read the service account's file {path}: {error}. \
             Set automountServiceAccountToken on the pod, or use --kubeconfig."
        )
    })
}
