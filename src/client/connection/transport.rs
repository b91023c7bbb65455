//! The service under kube's client: it authenticates each request, and renews the credentials on a 401.

use std::{error::Error, fmt, sync::Arc};

use anyhow::Result;
use bytes::Bytes;
use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{AUTHORIZATION, RETRY_AFTER, USER_AGENT},
    request::Parts,
};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::AuthInfo,
    core::{Status, response::StatusDetails},
};
use tokio::{sync::Mutex, task::spawn_blocking};
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::{
    ConnectionConfig,
    connector::{HttpClient, build_http_client},
    credentials::{CredentialCache, Credentials},
};
use crate::client::{protobuf, request_error::describe_auth_error};

const MAX_ERROR_BODY_SIZE: usize = 1 << 20;

/// The credentials could not be renewed. The message quotes none of them.
#[derive(Debug)]
pub struct CredentialError(String);

impl fmt::Display for CredentialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for CredentialError {}

/// Loads the first credentials before it returns, so that no request timeout applies to a login.
pub fn build_client(config: ConnectionConfig) -> Result<Client> {
    // kube's layers keep impersonation, basic authentication and `auth-provider`.
    let mut layers = Config::new(config.server_url.clone());
    layers.auth_info = AuthInfo {
        token: None,
        token_file: None,
        exec: None,
        ..config.user.clone()
    };
    let user_agent = concat!("misplaced/", env!("CARGO_PKG_VERSION"));
    layers
        .headers
        .push((USER_AGENT, HeaderValue::from_static(user_agent)));
    let auth_layer = layers.auth_layer().map_err(|error| {
        anyhow::Error::msg(describe_auth_error(&error).unwrap_or_else(|| error.to_string()))
    })?;

    let namespace = config.namespace.clone();
    let cache = CredentialCache::load(&config)?;
    let session = Session {
        http: build_http_client(&config, &cache.credentials.tls)?,
        credentials: cache.credentials.clone(),
    };
    let transport = Transport(Arc::new(Mutex::new(State {
        config,
        cache,
        session: session.into(),
    })));
    let service = ServiceBuilder::new()
        .layer(layers.base_uri_layer())
        .option_layer(auth_layer)
        .layer(layers.extra_headers_layer()?)
        .service_fn(move |request| transport.clone().send(request));
    Ok(Client::new(service, namespace))
}

#[derive(Clone)]
struct Transport(Arc<Mutex<State>>);

struct State {
    config: ConnectionConfig,
    cache: CredentialCache,
    session: Arc<Session>,
}

/// Credentials, and the connection pool that presents their certificate.
struct Session {
    credentials: Credentials,
    http: HttpClient,
}

impl Transport {
    /// Any status other than a success is a `kube::Error::Api`.
    async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let session = self.get_session(None).await?;
        let mut response = session.send(head.clone(), body.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let renewed = self.get_session(Some(&session.credentials)).await?;
            if renewed.credentials != session.credentials {
                response = renewed.send(head, body).await?;
            }
        }
        if !response.status().is_success() {
            return Err(kube::Error::Api(read_status(response).await.boxed()).into());
        }
        Ok(response)
    }

    async fn get_session(&self, rejected: Option<&Credentials>) -> Result<Arc<Session>, BoxError> {
        let mut state = self.0.clone().lock_owned().await;
        if !state.cache.needs_renewal(rejected)
            && state.session.credentials == state.cache.credentials
        {
            return Ok(state.session.clone());
        }
        // The task owns the lock, so a slow plugin's result is kept even if this request times out.
        let renewed = spawn_blocking(move || state.renew_session()).await?;
        Ok(renewed.map_err(|error| CredentialError(format!("{error:#}")))?)
    }
}

impl State {
    fn renew_session(&mut self) -> Result<Arc<Session>> {
        self.cache.renew(&self.config)?;
        let credentials = self.cache.credentials.clone();
        let http = if credentials.tls == self.session.credentials.tls {
            self.session.http.clone()
        } else {
            build_http_client(&self.config, &credentials.tls)?
        };
        self.session = Arc::new(Session { credentials, http });
        Ok(self.session.clone())
    }
}

impl Session {
    async fn send(&self, mut head: Parts, body: Bytes) -> Result<Response<Incoming>, BoxError> {
        if let Some(header) = &self.credentials.authorization {
            head.headers.entry(AUTHORIZATION).or_insert(header.clone());
        }
        let request = Request::from_parts(head, body.into());
        Ok(self.http.clone().oneshot(request).await?)
    }
}

/// Reads an error in JSON, protobuf or plain text, and moves `Retry-After` into its details.
async fn read_status(response: Response<Incoming>) -> Status {
    let (head, body) = response.into_parts();
    let collected = Limited::new(body, MAX_ERROR_BODY_SIZE).collect().await;
    let bytes = collected.map(|body| body.to_bytes()).unwrap_or_default();
    let mut status = match protobuf::decode_status(&bytes) {
        Some(status) => Status::failure(&status.message, &status.reason),
        None => serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&bytes).trim(), "")),
    };
    status.code = head.status.as_u16();
    let retry_after = head.headers.get(RETRY_AFTER);
    if let Some(seconds) = retry_after.and_then(|value| value.to_str().ok()?.parse().ok()) {
        let details = status.details.get_or_insert(StatusDetails {
            name: String::new(),
            group: String::new(),
            kind: String::new(),
            uid: String::new(),
            causes: Vec::new(),
            retry_after_seconds: 0,
        });
        details.retry_after_seconds = seconds;
    }
    status
}
