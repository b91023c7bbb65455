//! The state that the controller's tasks and threads share.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use anyhow::Result;

use super::{
    Options, event_tracker::EventTracker, input_queue::InputQueue, leader_election::Leadership,
    metrics::Metrics, optional_kinds::WATCHED_KINDS, published_results::PublishedResults,
};
use crate::{
    client::sync_status::SyncStatus,
    model::{Kind, Kinds, Name},
};

/// No lock in it is held while the engine evaluates.
pub struct ControllerContext {
    pub inputs: InputQueue,
    pub results: PublishedResults,
    pub sync_statuses: BTreeMap<Kind, Arc<SyncStatus>>,
    pub leadership: Leadership,
    pub metrics: Metrics,
    pub is_resilience_enabled: bool,
    event_tracker: Mutex<EventTracker>,
    /// The topology key of the sweep that waits for a snapshot.
    snapshot_request: Mutex<Option<Name>>,
}

impl ControllerContext {
    pub fn new(options: &Options) -> Result<Self> {
        let sync_statuses = WATCHED_KINDS.iter().map(|kind| (kind, Arc::default()));
        Ok(Self {
            inputs: InputQueue::default(),
            results: PublishedResults::default(),
            sync_statuses: sync_statuses.collect(),
            leadership: Leadership::new(options.leader_election.is_some()),
            metrics: Metrics::new(options.max_pod_series)?,
            is_resilience_enabled: options.resilience.is_some(),
            snapshot_request: Mutex::default(),
            event_tracker: Mutex::new(EventTracker::new(options.event_delay)),
        })
    }

    pub fn lock_event_tracker(&self) -> MutexGuard<'_, EventTracker> {
        self.event_tracker
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the evaluator send one snapshot to the simulator, whose sweep fails each value of `topology_key`.
    pub fn request_snapshot(&self, topology_key: Name) {
        *self.lock_snapshot_request() = Some(topology_key);
        self.inputs.wake_evaluator();
    }

    /// The topology key of the request, if there is one.
    pub fn take_snapshot_request(&self) -> Option<Name> {
        self.lock_snapshot_request().take()
    }

    fn lock_snapshot_request(&self) -> MutexGuard<'_, Option<Name>> {
        self.snapshot_request
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the engine holds the current objects of every kind.
    pub fn can_simulate(&self, now: Instant) -> bool {
        self.get_current_kinds(now) & self.results.get_available_kinds() == WATCHED_KINDS
            && self.is_evaluation_current(now)
    }

    /// The kinds whose cache is known to be current.
    pub fn get_current_kinds(&self, now: Instant) -> Kinds {
        let is_current = |kind: &Kind| self.sync_statuses[kind].is_current(now);
        WATCHED_KINDS.iter().filter(is_current).collect()
    }

    /// Whether the first results are published, and the watch of each required kind has caught up.
    pub fn are_watches_synced(&self, now: Instant) -> bool {
        let is_synced = |kind| self.sync_statuses[&kind].is_watch_synced(now);
        self.results.is_ready() && Kind::REQUIRED.iter().all(is_synced)
    }

    /// Whether the published results follow the caches closely enough to count as current.
    pub fn is_evaluation_current(&self, now: Instant) -> bool {
        self.results.is_ready() && self.inputs.get_progress(now).is_current(now)
    }
}
