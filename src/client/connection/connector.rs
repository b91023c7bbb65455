//! A pooling HTTP/1.1 client over TCP, the proxy and TLS.

use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        Client, Error,
        connect::{
            Connect, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use tower::util::BoxCloneSyncService;

use super::{
    ConnectionConfig,
    tls::{TlsMaterial, build_tls_config},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub type HttpClient = BoxCloneSyncService<Request<Body>, Response<Incoming>, Error>;

pub fn build_http_client(config: &ConnectionConfig, material: &TlsMaterial) -> Result<HttpClient> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let tls_config = build_tls_config(config, material)?;
    let build_tls = || {
        HttpsConnectorBuilder::new()
            .with_tls_config(tls_config.clone())
            .https_or_http()
    };
    let mut server_tls = build_tls();
    if let Some(name) = config.cluster.tls_server_name.clone() {
        let name = name.try_into().context("invalid tls-server-name")?;
        server_tls = server_tls.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let server_tls = server_tls.enable_http1();

    let Some(proxy) = &config.proxy else {
        return Ok(build_pool(server_tls.wrap_connector(tcp)));
    };
    if matches!(proxy.url.scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.url.clone(), tcp);
        if let Some((user, password)) = proxy.basic_auth.clone() {
            socks = socks.with_auth(user, password);
        }
        return Ok(build_pool(server_tls.wrap_connector(socks)));
    }
    let mut tunnel = Tunnel::new(
        proxy.url.clone(),
        build_tls().enable_http1().wrap_connector(tcp),
    );
    if let Some((user, password)) = &proxy.basic_auth {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        tunnel = tunnel.with_auth(format!("Basic {encoded}").try_into()?);
    }
    Ok(build_pool(server_tls.wrap_connector(tunnel)))
}

fn build_pool(connector: impl Connect + Clone + Send + Sync + 'static) -> HttpClient {
    let client = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    BoxCloneSyncService::new(client)
}
