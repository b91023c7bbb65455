//! The service under kube's watcher, which reports nothing on a bookmark, an idle timeout or a reconnect.
//!
//! It sees every watch request and response, so it keeps the sync status and the relist schedule.

use std::{
    error::Error,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderValue, Request, Response, header::ACCEPT};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use kube::{Client, client::Body};
use serde_json::json;
use tokio::time::timeout;
use tower::{BoxError, service_fn};

use super::{
    cluster::Cluster,
    list::get_current_version,
    relist_schedule::{Decision, RelistReason, RelistSchedule},
    request_error::find_status,
    sync_status::{CATCH_UP_DELAY, SyncStatus, WATCH_TIMEOUT},
};
use crate::{model::Kind, resources::get_descriptor};

const WATCH_RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const METADATA_MEDIA_TYPE: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

type ResponseBody = UnsyncBoxBody<Bytes, BoxError>;

/// Ends a watcher that may not resume from `resource_version`.
#[derive(Debug)]
pub struct RelistRequired {
    pub reason: RelistReason,
    pub resource_version: String,
}

impl fmt::Display for RelistRequired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot resume from resourceVersion {}: {:?}",
            self.resource_version, self.reason
        )
    }
}

impl Error for RelistRequired {}

/// Serves one watcher, from the end of one list.
pub struct WatchService {
    pub cluster: Cluster,
    pub kind: Kind,
    /// The `resourceVersion` of that list.
    pub list_version: String,
    pub sync_status: Arc<SyncStatus>,
    pub schedule: Mutex<RelistSchedule>,
}

impl WatchService {
    pub fn into_client(self) -> Client {
        let service = Arc::new(self);
        Client::new(service_fn(move |request| service.clone().send(request)), "")
    }

    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<ResponseBody>, BoxError> {
        if get_parameter(&request, "watch").is_some() {
            return self.start_watch(request).await;
        }
        // The watcher takes its first resourceVersion only from a list of its own, which is JSON. That list
        // is answered here, so that the real one can be protobuf: see `list`.
        let page = json!({"items": [], "metadata": {"resourceVersion": self.list_version}});
        Ok(Response::new(
            Full::from(page.to_string())
                .map_err(BoxError::from)
                .boxed_unsync(),
        ))
    }

    async fn start_watch(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<ResponseBody>, BoxError> {
        let requested_at = Instant::now();
        let resource_version = get_parameter(&request, "resourceVersion").unwrap_or_default();
        let response = self
            .send_watch_request(request)
            .await
            .inspect_err(|error| {
                // A server that throttles is running, and a list would add to its load.
                if find_status(&**error).is_none_or(|status| status.code != 429) {
                    self.lock_schedule().record_outage();
                }
            })?;

        let decision = self.lock_schedule().record_accepted_watch(Instant::now());
        let reason = match decision {
            Decision::Relist(reason) => reason,
            Decision::Probe if self.is_storage_behind(&resource_version).await => {
                RelistReason::Rollback
            }
            Decision::Probe | Decision::Resume => {
                self.sync_status.record_activity(Instant::now());
                return Ok(response.map(|body| self.observe_body(body, requested_at)));
            }
        };
        Err(RelistRequired {
            reason,
            resource_version,
        }
        .into())
    }

    async fn send_watch_request(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        if get_descriptor(self.kind).is_metadata_only {
            request
                .headers_mut()
                .insert(ACCEPT, HeaderValue::from_static(METADATA_MEDIA_TYPE));
        }
        let response = timeout(WATCH_RESPONSE_TIMEOUT, self.cluster.client.send(request)).await;
        Ok(response.map_err(|_| format!("no response in {WATCH_RESPONSE_TIMEOUT:?}"))??)
    }

    /// A probe that fails shows nothing, and the next one follows in a minute.
    async fn is_storage_behind(&self, watch_version: &str) -> bool {
        let probe = timeout(PROBE_TIMEOUT, get_current_version(&self.cluster, self.kind)).await;
        let Ok(Ok(current_version)) = probe else {
            return false;
        };
        matches!(
            (current_version.parse::<u128>(), watch_version.parse::<u128>()),
            (Ok(current), Ok(watched)) if current < watched
        )
    }

    fn observe_body(self: Arc<Self>, body: Body, requested_at: Instant) -> ResponseBody {
        let (sync_status, accepted_at) = (self.sync_status.clone(), Instant::now());
        let frames = body.into_data_stream().map(move |data| {
            let data = data?;
            sync_status.record_activity(Instant::now());
            Ok(Frame::data(data))
        });
        let end = stream::once(async move {
            if requested_at.elapsed() >= WATCH_TIMEOUT {
                self.lock_schedule().record_completed_watch();
            }
            // Without an error, the watcher would reconnect in a busy loop to a server that closes each watch.
            let message =
                format!("the watch stream ended before the minimum duration of {CATCH_UP_DELAY:?}");
            stream::iter((accepted_at.elapsed() < CATCH_UP_DELAY).then(|| Err(message.into())))
        });
        StreamBody::new(frames.chain(end.flatten())).boxed_unsync()
    }

    fn lock_schedule(&self) -> MutexGuard<'_, RelistSchedule> {
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn get_parameter(request: &Request<Body>, name: &str) -> Option<String> {
    form_urlencoded::parse(request.uri().query()?.as_bytes())
        .find_map(|(key, value)| (key == name).then(|| value.into_owned()))
}
