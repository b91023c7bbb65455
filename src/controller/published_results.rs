//! The results that the evaluator and the simulator have published, and that scrapes read.

use std::{
    sync::{
        Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use foldhash::HashMap;

use super::risk_summary::RiskSummary;
use crate::{
    engine::{AuditResult, Engine},
    model::{Kind, Kinds, Pod, PodKey},
    simulation::pending::PendingPod,
};

pub type PodResult = (Arc<Pod>, AuditResult);

#[derive(Default)]
pub struct PublishedResults {
    /// Set once the first evaluation is complete, and never cleared.
    is_ready: AtomicBool,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    /// Only the pods whose result is not the default.
    results: HashMap<PodKey, PodResult>,
    object_counts: Vec<(Kind, usize)>,
    revision: u64,
    available_kinds: Kinds,
    pending_pods: Arc<[PendingPod]>,
    risks: Option<PublishedRisks>,
}

#[derive(Clone)]
pub struct PublishedRisks {
    pub summary: Arc<RiskSummary>,
    /// When the state behind `summary` was last known to be current.
    pub current_at: Instant,
}

impl PublishedResults {
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Acquire)
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Release);
    }

    /// Copies the results of the pods in `keys` from `engine`, in one atomic update.
    pub fn publish_pods(&self, engine: &Engine, keys: impl IntoIterator<Item = PodKey>) {
        let find_update = |key: PodKey| {
            let reportable = engine
                .find_result(&key)
                .filter(|(_, result)| *result != AuditResult::default());
            (key, reportable.map(|(pod, result)| (pod.clone(), result)))
        };
        let updates: Vec<_> = keys.into_iter().map(find_update).collect();
        let count_objects = |kind| (kind, engine.count_objects(kind));
        let object_counts = Kind::REQUIRED.iter().map(count_objects).collect();

        let mut state = self.write();
        state.revision = engine.get_revision();
        state.object_counts = object_counts;
        for (key, update) in updates {
            match update {
                Some(pod_result) => state.results.insert(key, pod_result),
                None => state.results.remove(&key),
            };
        }
    }

    /// The pods that have something to report, in no order.
    pub fn list_results(&self) -> Vec<PodResult> {
        self.read().results.values().cloned().collect()
    }

    pub fn count_objects(&self, kind: Kind) -> usize {
        let state = self.read();
        let found = state.object_counts.iter().find(|entry| entry.0 == kind);
        found.map_or(0, |entry| entry.1)
    }

    /// The engine's revision at the last [`Self::publish_pods`].
    pub fn get_revision(&self) -> u64 {
        self.read().revision
    }

    pub fn publish_available_kinds(&self, kinds: Kinds) {
        self.write().available_kinds = kinds;
    }

    pub fn get_available_kinds(&self) -> Kinds {
        self.read().available_kinds
    }

    pub fn publish_pending_pods(&self, pods: Vec<PendingPod>) {
        self.write().pending_pods = pods.into();
    }

    pub fn get_pending_pods(&self) -> Arc<[PendingPod]> {
        self.read().pending_pods.clone()
    }

    pub fn publish_risks(&self, summary: RiskSummary, current_at: Instant) {
        let summary = Arc::new(summary);
        self.write().risks = Some(PublishedRisks {
            summary,
            current_at,
        });
    }

    /// Records that the state behind the published risks was still current at `current_at`.
    pub fn confirm_risks(&self, current_at: Instant) {
        if let Some(risks) = &mut self.write().risks {
            risks.current_at = current_at;
        }
    }

    pub fn get_risks(&self) -> Option<PublishedRisks> {
        self.read().risks.clone()
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }
}
