//! Turns a kubeconfig or a service account into an HTTP client, with client-go's semantics.
//!
//! kube parses kubeconfig files. Its own client is not used, because it differs from client-go on proxy
//! variables, certificates and credential renewal. `tests/kubeconfig` compares each of those with kubectl.

mod connector;
mod credentials;
mod exec_plugin;
mod in_cluster;
pub mod kubeconfig;
pub mod proxy;
mod tls;
pub mod transport;

use http::Uri;
use kube::config::{AuthInfo, Cluster};

/// The selected context. No field of `cluster` or `user` is an empty string.
pub struct ConnectionConfig {
    pub server_url: Uri,
    pub proxy: Option<proxy::Proxy>,
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: String,
}
