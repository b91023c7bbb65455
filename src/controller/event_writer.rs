//! Writes the tracker's due Events: one at a time, at a bounded rate, and only while the caches are current.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::events::v1::Event, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tokio::time::{sleep, sleep_until};
use tracing::{info, warn};

use super::{
    context::ControllerContext,
    deduplicating_logger::DeduplicatingLogger,
    event::{EventWrite, ExistingEvent, REPORTING_CONTROLLER, build_event, parse_event},
    event_tracker::WriteResult,
};
use crate::client::{request_error::RequestError, watch::build_backoff};

/// 50 writes a second.
const WRITE_INTERVAL: Duration = Duration::from_millis(20);
/// At most the Lease's duration minus its renew deadline, so that no write outlasts the Lease.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const LIST_PAGE_SIZE: u32 = 500;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const PERMISSIONS: &str = "list, create and patch on events.events.k8s.io, cluster-wide";

pub async fn write_events(client: Client, identity: String, context: Arc<ControllerContext>) {
    let mut writer = EventWriter {
        client,
        identity,
        context,
        restored_term: None,
        logger: DeduplicatingLogger::default(),
    };
    let mut backoff = build_backoff();
    loop {
        let started_at = tokio::time::Instant::now();
        match writer.send_next_request().await {
            Ok(false) => sleep(POLL_INTERVAL).await,
            Ok(true) => {
                backoff = build_backoff();
                sleep_until(started_at + WRITE_INTERVAL).await;
            }
            Err(error) => {
                writer.logger.log_error(error.message);
                sleep(error.retry_after + backoff.next().unwrap_or_default()).await;
            }
        }
    }
}

struct EventWriter {
    client: Client,
    identity: String,
    context: Arc<ControllerContext>,
    /// The leadership term in which the existing Events were last listed.
    restored_term: Option<u64>,
    logger: DeduplicatingLogger,
}

impl EventWriter {
    /// Returns whether a request was sent. An error is one that any other write would get too.
    async fn send_next_request(&mut self) -> Result<bool, RequestError> {
        let (context, now) = (self.context.clone(), Instant::now());
        let term = context.leadership.get_term();
        if term.is_none() || !context.are_watches_synced(now) {
            return Ok(false);
        }
        if self.restored_term != term {
            let events = self.list_existing_events().await?;
            self.logger.log_recovery("listing Events again");
            context
                .lock_event_tracker()
                .restore_from_events(events, Instant::now());
            context.inputs.wake_evaluator();
            self.restored_term = term;
            return Ok(true);
        }
        let progress = context.inputs.get_progress(now);
        let watermark = progress.is_current(now).then_some(progress.watermark);
        let Some(write) = context.lock_event_tracker().find_due_write(now, watermark) else {
            return Ok(false);
        };
        let response = self.send_write(&write).await;
        let (result, error) = self.classify_response(&write, response);
        context
            .lock_event_tracker()
            .record_write_result(write, result, Instant::now());
        error.map_or(Ok(true), Err)
    }

    async fn list_existing_events(&self) -> Result<Vec<ExistingEvent>, RequestError> {
        let api = Api::<Event>::all(self.client.clone());
        let mut parameters = ListParams::default()
            .fields(&format!("reportingController={REPORTING_CONTROLLER}"))
            .limit(LIST_PAGE_SIZE);
        let mut events = Vec::new();
        loop {
            let request = api.list(&parameters);
            let page =
                RequestError::send_with_timeout(LIST_TIMEOUT, "list Events", PERMISSIONS, request)
                    .await?;
            events.extend(page.items.into_iter().filter_map(parse_event));
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                return Ok(events);
            }
        }
    }

    async fn send_write(&self, write: &EventWrite) -> Result<Event, RequestError> {
        let api = Api::<Event>::namespaced(self.client.clone(), &write.pod.namespace);
        let request = async {
            if write.count == 1 {
                let event = build_event(write, &self.identity);
                return api.create(&PostParams::default(), &event).await;
            }
            let now = MicroTime(Timestamp::now());
            let patch = json!({"series": {"count": write.count, "lastObservedTime": now}});
            api.patch(&write.name, &PatchParams::default(), &Patch::Merge(patch))
                .await
        };
        RequestError::send_with_timeout(WRITE_TIMEOUT, "write Events", PERMISSIONS, request).await
    }

    /// Logs and counts the response. Returns an error if all writes should back off.
    fn classify_response(
        &mut self,
        write: &EventWrite,
        response: Result<Event, RequestError>,
    ) -> (WriteResult, Option<RequestError>) {
        let pod = &write.pod;
        let (label, result, error) = match response {
            Err(error) if error.code == Some(404) && write.count > 1 => {
                return (WriteResult::Expired, None);
            }
            Err(error) if error.is_permanent() => {
                warn!(%pod, "{}", error.message);
                ("dropped", WriteResult::Done, None)
            }
            // A quota or an admission policy may refuse one namespace only, so the others need not wait.
            Err(error) if error.code == Some(403) => {
                self.logger.log_error(format!(
                    "cannot write Events: forbidden. misplaced needs {PERMISSIONS}."
                ));
                ("failed", WriteResult::Failed, None)
            }
            // 409 means that an earlier attempt, or the previous leader, created the Event.
            Err(error) if error.code != Some(409) => ("failed", WriteResult::Failed, Some(error)),
            _ => {
                self.logger.log_recovery("writing Events again");
                info!(%pod, event = write.name, note = write.note, "wrote an Event");
                ("written", WriteResult::Done, None)
            }
        };
        self.context.metrics.count_event_write(label);
        (result, error)
    }
}
