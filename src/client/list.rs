//! Lists one kind, and decodes each item as its bytes arrive.
//!
//! kube's own lists are JSON, and are buffered whole before they are parsed. The API server sends protobuf
//! several times faster, and fastest of all unpaged, from its watch cache.

use std::{io::Write, mem, time::Duration};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::{
    HeaderName, Request, Response,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use kube::{Resource as _, client::Body};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;
use tower::BoxError;

use super::{
    cluster::Cluster,
    protobuf::{self, ListDecoder},
    read_batching,
    watched_object::WatchedObject,
};
use crate::{
    model::{Change, Kind},
    resources::{get_descriptor, wire::ListMeta},
};

/// The API server's own limit for a request.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// Namespaces are few, so their list detects an unresponsive server sooner.
const NAMESPACE_RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest interval between two chunks of a response.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: &str = "500";

/// The `resourceVersion` semantics of a list.
#[derive(Clone, PartialEq)]
pub enum ListVersion {
    /// Unpaged, from the watch cache, which can be older than an earlier response.
    Any,
    /// Unpaged, from the watch cache.
    NotOlderThan(String),
    /// A consistent read, in pages.
    MostRecent,
}

pub struct ListRequest<'a> {
    cluster: &'a Cluster,
    kind: Kind,
    namespace: Option<&'a str>,
    field_selector: Option<&'a str>,
}

impl<'a> ListRequest<'a> {
    /// `namespace` is ignored for a cluster-scoped `kind`.
    pub fn new(cluster: &'a Cluster, kind: Kind, namespace: Option<&'a str>) -> Self {
        let descriptor = get_descriptor(kind);
        Self {
            cluster,
            kind,
            namespace: namespace.filter(|_| descriptor.is_namespaced),
            field_selector: descriptor.field_selector,
        }
    }

    /// Passes each item to `on_item`, and returns the list's `resourceVersion`.
    pub async fn list_objects(
        &self,
        mut version: &ListVersion,
        mut on_item: impl FnMut(Change),
    ) -> Result<String, BoxError> {
        let mut continue_token = String::new();
        loop {
            let page = self.read_page(version, &continue_token, &mut on_item);
            match self.limit_request(page).await? {
                None => version = &ListVersion::MostRecent,
                Some(page) if !page.r#continue.is_empty() => {
                    (version, continue_token) =
                        (&ListVersion::MostRecent, page.r#continue.to_string());
                }
                Some(page) if page.resource_version.is_empty() => {
                    return Err("the response has no resourceVersion".into());
                }
                Some(page) => return Ok(page.resource_version.to_string()),
            }
        }
    }

    /// Gets one object, which needs the verb `get` in place of `list`.
    pub async fn get_object(&self, name: &str) -> Result<Change, BoxError> {
        let path = format!("{}/{}", self.build_path(), encode_segment(name));
        self.limit_request(async {
            let response = self.send(&path, "application/json").await?;
            let text = self.read_text(response).await?;
            Ok(get_descriptor(self.kind)
                .decode_json(text.as_bytes())?
                .change)
        })
        .await
    }

    /// Returns `None`, without reading it, for an unpaged response in JSON, which would have to fit in memory.
    async fn read_page(
        &self,
        version: &ListVersion,
        continue_token: &str,
        on_item: &mut impl FnMut(Change),
    ) -> Result<Option<ListMeta>, BoxError> {
        let descriptor = get_descriptor(self.kind);
        let projection = if descriptor.is_metadata_only {
            ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        } else {
            ""
        };
        let accept = format!(
            "{}{projection}, application/json{projection}",
            protobuf::MEDIA_TYPE
        );
        let uri = format!(
            "{}?{}",
            self.build_path(),
            self.build_query(version, continue_token)
        );
        let response = self.send(&uri, &accept).await?;

        if has_header(&response, CONTENT_TYPE, protobuf::MEDIA_TYPE) {
            let mut decoder = ListDecoder::default();
            self.read_body(response, |chunk| {
                decoder.push(chunk);
                while let Some(item) = decoder.next_item(self.kind)? {
                    on_item(item);
                }
                Ok(())
            })
            .await?;
            if !decoder.is_complete() {
                return Err("the protobuf list is truncated".into());
            }
            return Ok(Some(decoder.metadata));
        }
        if *version != ListVersion::MostRecent {
            return Ok(None);
        }
        let text = self.read_text(response).await?;
        let page: JsonPage = serde_json::from_str(&text)?;
        for item in page.items.into_iter().flatten() {
            on_item(descriptor.decode_json(item.get().as_bytes())?.change);
        }
        Ok(Some(page.metadata))
    }

    fn build_path(&self) -> String {
        WatchedObject::url_path(&self.kind, self.namespace.map(encode_segment).as_deref())
    }

    fn build_query(&self, version: &ListVersion, continue_token: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        if let Some(selector) = self.field_selector {
            query.append_pair("fieldSelector", selector);
        }
        match version {
            ListVersion::Any => query.append_pair("resourceVersion", "0"),
            ListVersion::NotOlderThan(version) => query
                .append_pair("resourceVersion", version)
                .append_pair("resourceVersionMatch", "NotOlderThan"),
            ListVersion::MostRecent => query.append_pair("limit", PAGE_SIZE),
        };
        if !continue_token.is_empty() {
            query.append_pair("continue", continue_token);
        }
        query.finish()
    }

    async fn send(&self, uri: &str, accept: &str) -> Result<Response<Body>, BoxError> {
        let mut request = Request::get(uri).header(ACCEPT, accept);
        if self.cluster.use_gzip {
            request = request.header(ACCEPT_ENCODING, "gzip");
        }
        let response = self.cluster.client.send(request.body(Body::empty())?);
        let limit = self.get_default_timeout(match self.kind {
            Kind::Namespace => NAMESPACE_RESPONSE_TIMEOUT,
            _ => RESPONSE_TIMEOUT,
        });
        Ok(timeout(limit, response)
            .await
            .map_err(|_| format!("no response in {limit:?}"))??)
    }

    /// Passes the decompressed body to `on_chunk`.
    async fn read_body(
        &self,
        response: Response<Body>,
        mut on_chunk: impl FnMut(&[u8]) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let mut gzip = has_header(&response, CONTENT_ENCODING, "gzip")
            .then(|| MultiGzDecoder::new(Vec::new()));
        let mut body = response.into_body();
        while let Some(chunk) = self.read_chunk(&mut body).await? {
            match &mut gzip {
                Some(gzip) => {
                    gzip.write_all(&chunk)?;
                    on_chunk(&mem::take(gzip.get_mut()))?;
                }
                None => on_chunk(&chunk)?,
            }
        }
        gzip.map_or(Ok(()), |gzip| on_chunk(&gzip.finish()?))
    }

    async fn read_chunk(&self, body: &mut Body) -> Result<Option<Bytes>, BoxError> {
        let limit = self.get_default_timeout(READ_TIMEOUT);
        let frame = timeout(limit, body.frame())
            .await
            .map_err(|_| format!("the response stalled for {limit:?}"))?;
        read_batching::record_chunk();
        Ok(frame
            .transpose()?
            .map(|frame| frame.into_data().unwrap_or_default()))
    }

    async fn read_text(&self, response: Response<Body>) -> Result<String, BoxError> {
        let mut bytes = Vec::new();
        self.read_body(response, |chunk| Ok(bytes.write_all(chunk)?))
            .await?;
        Ok(String::from_utf8_lossy_owned(bytes))
    }

    /// `--request-timeout` turns the default timeouts off.
    fn get_default_timeout(&self, default: Duration) -> Duration {
        self.cluster
            .request_timeout
            .map_or(default, |_| Duration::MAX)
    }

    /// Applies `--request-timeout` to one request, from its start to the end of its body.
    async fn limit_request<T>(
        &self,
        request: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        let limit = self
            .cluster
            .request_timeout
            .filter(|limit| !limit.is_zero())
            .unwrap_or(Duration::MAX);
        timeout(limit, request)
            .await
            .map_err(|_| format!("the request exceeded --request-timeout of {limit:?}"))?
    }
}

/// The storage's current `resourceVersion` for `kind`. The request selects one key, so its cost is constant.
pub async fn get_current_version(cluster: &Cluster, kind: Kind) -> Result<String, BoxError> {
    let request = ListRequest {
        field_selector: Some("metadata.name=misplaced-version-probe"),
        ..ListRequest::new(cluster, kind, Some("default"))
    };
    request.list_objects(&ListVersion::MostRecent, drop).await
}

#[derive(Deserialize)]
struct JsonPage<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

fn encode_segment(name: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(name, RESERVED).to_string()
}

fn has_header(response: &Response<Body>, name: HeaderName, prefix: &str) -> bool {
    let value = response.headers().get(name);
    value.is_some_and(|value| value.as_bytes().starts_with(prefix.as_bytes()))
}
