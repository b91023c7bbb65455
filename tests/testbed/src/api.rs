//! A blocking JSON client for the API server.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use ureq::http::Request;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::DEFAULT_TIMEOUT;

const CONNECTIONS: usize = 8;

/// The path of the collection that `object` belongs to.
pub fn get_collection_path(object: &Value) -> String {
    let version = object["apiVersion"]
        .as_str()
        .expect("an object has an apiVersion");
    let kind = object["kind"]
        .as_str()
        .expect("an object has a kind")
        .to_lowercase();
    let root = if version.contains('/') { "apis" } else { "api" };
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        None => format!("/{root}/{version}/{plural}"),
    }
}

/// The path of `object` itself.
pub fn get_object_path(object: &Value) -> String {
    format!(
        "{}/{}",
        get_collection_path(object),
        object["metadata"]["name"]
            .as_str()
            .expect("an object has a name")
    )
}

/// An HTTP response of any status.
#[derive(Debug)]
pub struct ApiResponse {
    pub status: u16,
    /// The `Warning` headers, which carry admission warnings.
    pub warnings: Vec<String>,
    /// A body that is not JSON is a JSON string.
    pub body: Value,
}

/// One user's connection to the API server. All but [`Api::send`] panic on an error status.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    pub(crate) fn new(url: String, certificate: &str, token: &str) -> Self {
        let certificate = Certificate::from_pem(certificate.as_bytes()).unwrap();
        #[expect(
            deprecated,
            reason = "ring is what kube builds; post-quantum keys do not matter on loopback"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::new_with_certs(&[certificate]));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_global(Some(DEFAULT_TIMEOUT));
        Self {
            agent: config.build().new_agent(),
            url,
            token: token.into(),
        }
    }

    /// The same server, authenticated with `token`.
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    /// `https://127.0.0.1:PORT`
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The underlying HTTP client, which trusts the server's certificate.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Sends a request. The body of a `PATCH` is a JSON merge patch.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<ApiResponse, Error> {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", content_type);
        let mut response = match body {
            Some(body) => self.agent.run(request.body(body.to_string())?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let warnings = response.headers().get_all("warning").iter();
        let warnings = warnings
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            .collect();
        let text = response
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_string()?;
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        Ok(ApiResponse {
            status: response.status().as_u16(),
            warnings,
            body,
        })
    }

    /// Sends a request, and panics unless the status is 2xx.
    #[track_caller]
    pub fn send_checked(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        match self.send(method, path, body) {
            Ok(response) if response.status < 300 => response.body,
            Ok(response) => panic!("{method} {path}: {} {}", response.status, response.body),
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send_checked("GET", path, None)
    }

    /// The items of a collection, each with its `apiVersion` and `kind`, so that [`get_object_path`] works.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let mut list = self.get(path);
        let Value::Array(mut items) = list["items"].take() else {
            return Vec::new();
        };
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = list["kind"]
                .as_str()
                .and_then(|kind| kind.strip_suffix("List"))
                .into();
        }
        items
    }

    /// The events of a watch on a collection, starting with its existing objects, for 30 seconds.
    ///
    /// Without `resourceVersion=0` the server waits for its cache to reach etcd's revision. With an
    /// etcd that sends no progress notifications, that takes until the collection's next write.
    pub(crate) fn watch(&self, path: &str) -> Result<impl Iterator<Item = Value>, Error> {
        let response = self
            .agent
            .get(format!(
                "{}{path}?watch=true&resourceVersion=0&timeoutSeconds=30",
                self.url
            ))
            .header("authorization", format!("Bearer {}", self.token))
            .call()?;
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        Ok(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    /// Creates `object` and returns it as stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.send_checked("POST", &get_collection_path(object), Some(object))
    }

    /// Creates `objects` on several connections, in no particular order.
    pub fn create_all(&self, objects: &[Value]) {
        self.for_each_parallel(objects, |api, object| drop(api.create(object)));
    }

    /// Applies a JSON merge patch to `object`.
    #[track_caller]
    pub fn patch(&self, object: &Value, patch: &Value) -> Value {
        self.send_checked("PATCH", &get_object_path(object), Some(patch))
    }

    /// Merges `status` into the status of `object`, as a kubelet would.
    #[track_caller]
    pub fn patch_status(&self, object: &Value, status: &Value) -> Value {
        self.send_checked(
            "PATCH",
            &format!("{}/status", get_object_path(object)),
            Some(&json!({"status": status})),
        )
    }

    /// Sets a label of `object`, or removes it.
    #[track_caller]
    pub fn set_label(&self, object: &Value, key: &str, value: Option<&str>) {
        self.patch(object, &json!({"metadata": {"labels": {key: value}}}));
    }

    /// Deletes `object` without a grace period. A namespace only starts to terminate.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.send_checked(
            "DELETE",
            &format!("{}?gracePeriodSeconds=0", get_object_path(object)),
            None,
        );
    }

    /// Makes a bound pod terminating. With no kubelet it stays so until [`Api::delete`].
    #[track_caller]
    pub fn terminate(&self, pod: &Value) {
        self.send_checked(
            "DELETE",
            &format!("{}?gracePeriodSeconds=3600", get_object_path(pod)),
            None,
        );
    }

    /// Calls `request` for each item, on several connections.
    pub fn for_each_parallel<T: Sync>(&self, items: &[T], request: impl Fn(&Self, &T) + Sync) {
        let next = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..CONNECTIONS.min(items.len()) {
                scope.spawn(|| {
                    while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                        request(self, item);
                    }
                });
            }
        });
    }

    /// A real token of a ServiceAccount, valid for one hour.
    #[track_caller]
    pub fn create_service_account_token(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let response = self.send_checked(
            "POST",
            &path,
            Some(&json!({"spec": {"expirationSeconds": 3600}})),
        );
        response["status"]["token"].as_str().unwrap().into()
    }
}
