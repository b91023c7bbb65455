//! Keeps the cache of one kind current: a list, then kube's watcher, with backoff after each error.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use kube::{
    Api,
    runtime::watcher::{self, Event, watcher},
};
use tokio::time::sleep;
use tracing::{debug, info};

use super::{
    cache::{Cache, Update},
    cluster::Cluster,
    list::{ListRequest, ListVersion},
    relist_schedule::{RelistReason, RelistSchedule},
    request_error::{RequestError, find_cause, find_status},
    sync_status::{SyncStatus, WATCH_TIMEOUT},
    watch_service::{RelistRequired, WatchService},
    watched_object::WatchedObject,
};
use crate::{model::Kind, resources::get_descriptor};

/// Each attempt is a denial in the cluster's audit log.
const UNAVAILABLE_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub enum WatchError {
    /// The kind is optional, and is forbidden (403) or not served (404). It is retried once a minute, and
    /// the next update is an [`Update::Listed`].
    Unavailable(RequestError),
    /// The `resourceVersion` has expired (410), which is expected. A list follows.
    Expired,
    /// Any other failure. It is retried with backoff.
    Failed(RequestError),
}

/// Delays that double from half a second, with jitter, to at most 30 s.
pub fn build_backoff() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_max_delay(Duration::from_secs(15));
    delays.with_jitter().without_max_times().build()
}

/// Lists and watches `kind` in all namespaces, and reports to `sync_status`. The stream never ends.
///
/// The first update is an [`Update::Listed`] of every object. Later ones hold only what has changed.
pub fn list_and_watch(
    cluster: Cluster,
    kind: Kind,
    sync_status: Arc<SyncStatus>,
) -> impl Stream<Item = Result<Update, WatchError>> + Send {
    let informer = Informer {
        cluster,
        kind,
        sync_status,
        cache: Cache::default(),
        phase: Phase::List(ListVersion::Any),
        backoff: build_backoff(),
        retry_delay: None,
    };
    stream::unfold(informer, |mut informer| async move {
        if let Some(delay) = informer.retry_delay.take() {
            sleep(delay).await;
        }
        let result = informer.read_update().await;
        Some((
            result.map_err(|error| informer.record_error(error)),
            informer,
        ))
    })
}

struct Informer {
    cluster: Cluster,
    kind: Kind,
    sync_status: Arc<SyncStatus>,
    cache: Cache,
    phase: Phase,
    backoff: ExponentialBackoff,
    retry_delay: Option<Duration>,
}

enum Phase {
    List(ListVersion),
    Watch(BoxStream<'static, watcher::Result<Event<WatchedObject>>>),
}

impl Informer {
    async fn read_update(&mut self) -> Result<Update, RequestError> {
        loop {
            let update = match &mut self.phase {
                Phase::List(version) => {
                    let version = version.clone();
                    self.list_objects(version).await?
                }
                Phase::Watch(events) => match events.next().await.expect("a watcher never ends") {
                    Ok(event) => self.apply_event(event)?,
                    Err(error) => self.handle_watcher_error(&error).map(|()| None)?,
                },
            };
            if let Some(update) = update {
                return Ok(update);
            }
        }
    }

    /// Returns `None` if the list has to be repeated as a consistent read.
    async fn list_objects(&mut self, version: ListVersion) -> Result<Option<Update>, RequestError> {
        let is_from_watch_cache = matches!(version, ListVersion::NotOlderThan(_));
        if is_from_watch_cache {
            self.phase = Phase::List(ListVersion::MostRecent);
        }
        let mut object_count = 0;
        self.cache.apply_watcher_event(Event::Init);
        let request = ListRequest::new(&self.cluster, self.kind, None);
        let listed = request.list_objects(&version, |change| {
            object_count += 1;
            self.cache.apply_watcher_event(Event::InitApply(change));
        });
        let list_version = match listed
            .await
            .map_err(|error| RequestError::from_read_error(&*error, "list", self.kind))
        {
            // The watch cache has not reached `version`: it lags, or etcd was restored.
            Err(error) if is_from_watch_cache && error.code == Some(504) => return Ok(None),
            result => result?,
        };
        let update = self.cache.apply_watcher_event(Event::InitDone);
        self.sync_status.record_list(Instant::now());
        self.start_watcher(list_version, object_count);
        Ok(update)
    }

    fn start_watcher(&mut self, list_version: String, object_count: u32) {
        let service = WatchService {
            cluster: self.cluster.clone(),
            kind: self.kind,
            list_version,
            sync_status: self.sync_status.clone(),
            schedule: RelistSchedule::new(Instant::now(), object_count).into(),
        };
        let config = watcher::Config {
            field_selector: get_descriptor(self.kind).field_selector.map(String::from),
            timeout: Some(WATCH_TIMEOUT.as_secs() as u32),
            ..watcher::Config::default()
        };
        let api = Api::all_with(service.into_client(), &self.kind);
        self.phase = Phase::Watch(watcher(api, config).boxed());
    }

    fn apply_event(&mut self, event: Event<WatchedObject>) -> Result<Option<Update>, RequestError> {
        let decoded = match event {
            Event::Apply(object) => object.decode(self.kind).map(Event::Apply),
            Event::Delete(object) => object.decode(self.kind).map(Event::Delete),
            // The watcher's own list is empty.
            Event::Init | Event::InitApply(_) | Event::InitDone => return Ok(None),
        };
        match decoded {
            Ok(event) => Ok(self.cache.apply_watcher_event(event)),
            Err(error) => {
                self.phase = Phase::List(ListVersion::MostRecent);
                Err(RequestError::from_read_error(&error, "watch", self.kind))
            }
        }
    }

    fn handle_watcher_error(&mut self, error: &watcher::Error) -> Result<(), RequestError> {
        let Some(RelistRequired {
            reason,
            resource_version,
        }) = find_cause(error)
        else {
            if is_unresumable(error) {
                self.phase = Phase::List(ListVersion::MostRecent);
            }
            return Err(RequestError::from_read_error(error, "watch", self.kind));
        };
        if matches!(reason, RelistReason::Outage | RelistReason::Rollback) {
            self.sync_status.record_failure(Instant::now());
        }
        let resource = self.kind.get_plural();
        self.phase = Phase::List(if *reason == RelistReason::Rollback {
            info!(
                resource,
                "the storage is behind resourceVersion {resource_version}, as after an etcd restore; listing again"
            );
            ListVersion::MostRecent
        } else {
            debug!(resource, ?reason, "listing again");
            ListVersion::NotOlderThan(resource_version.clone())
        });
        Ok(())
    }

    fn record_error(&mut self, error: RequestError) -> WatchError {
        let was_synced = self.sync_status.record_failure(Instant::now());
        if was_synced {
            self.backoff = build_backoff();
        }
        let is_optional = !Kind::REQUIRED.contains(self.kind);
        if is_optional && (error.is_forbidden() || error.code == Some(404)) {
            self.retry_delay = Some(UNAVAILABLE_RETRY_DELAY);
            return WatchError::Unavailable(error);
        }
        self.retry_delay = Some(error.retry_after + self.backoff.next().unwrap_or_default());
        match error.code {
            Some(410) => WatchError::Expired,
            _ => WatchError::Failed(error),
        }
    }
}

/// After these errors the watcher would skip an event, repeat a rejected `resourceVersion` or list by itself.
fn is_unresumable(error: &watcher::Error) -> bool {
    let is_version_rejected = find_status(error).is_some_and(|status| {
        status.code == 410 || status.message.contains("Too large resource version")
    });
    is_version_rejected
        || matches!(
            error,
            watcher::Error::NoResourceVersion
                | watcher::Error::WatchFailed(kube::Error::SerdeError(_))
        )
}
