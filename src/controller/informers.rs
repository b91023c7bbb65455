//! Lists and watches each kind, and queues the changes for the evaluator.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use itertools::Itertools;
use tokio::time::interval;
use tracing::{info, warn};

use super::{
    context::ControllerContext,
    deduplicating_logger::DeduplicatingLogger,
    input_queue::{Input, MAX_EVALUATION_LAG},
    optional_kinds::{KindAvailability, OPTIONAL_KINDS},
};
use crate::{
    client::{
        cache::Update,
        cluster::Cluster,
        request_error::RequestError,
        watch::{WatchError, list_and_watch},
    },
    model::{Kind, Kinds},
};

const SYNC_POLL_INTERVAL: Duration = Duration::from_secs(1);

struct Informers {
    cluster: Cluster,
    context: Arc<ControllerContext>,
    streams: SelectAll<BoxStream<'static, (Kind, Result<Update, WatchError>)>>,
    states: BTreeMap<Kind, InformerState>,
    availability: KindAvailability,
    /// The optional kinds whose missing permission has been logged since they were last synced.
    logged_forbidden: Kinds,
    lag_logger: DeduplicatingLogger,
}

#[derive(Default)]
struct InformerState {
    was_synced: bool,
    /// Of an optional kind: the last error since its watch was synced.
    last_error: Option<RequestError>,
    logger: DeduplicatingLogger,
}

pub async fn run_informers(cluster: Cluster, context: Arc<ControllerContext>) {
    let mut informers = Informers {
        cluster,
        context,
        streams: SelectAll::new(),
        states: BTreeMap::new(),
        availability: KindAvailability::default(),
        logged_forbidden: Kinds::empty(),
        lag_logger: DeduplicatingLogger::default(),
    };
    informers.start_watches(Kind::REQUIRED);
    let mut ticks = interval(SYNC_POLL_INTERVAL);
    loop {
        tokio::select! {
            Some((kind, result)) = informers.streams.next() => match result {
                Ok(update) => informers.apply_update(kind, update),
                Err(error) => informers.record_error(kind, error),
            },
            _ = ticks.tick() => {
                informers.update_available_kinds();
                informers.log_sync_transitions();
                informers.log_evaluation_lag();
            }
        }
    }
}

impl Informers {
    /// Starts those of `kinds` that are not watched yet.
    fn start_watches(&mut self, kinds: Kinds) {
        for kind in kinds {
            if self.states.contains_key(&kind) {
                continue;
            }
            self.states.insert(kind, InformerState::default());
            let sync_status = self.context.sync_statuses[&kind].clone();
            let updates = list_and_watch(self.cluster.clone(), kind, sync_status);
            self.streams
                .push(updates.map(move |result| (kind, result)).boxed());
        }
    }

    fn apply_update(&mut self, kind: Kind, update: Update) {
        let (sync_status, now) = (&self.context.sync_statuses[&kind], Instant::now());
        let is_list = matches!(update, Update::Listed(_));
        // A periodic list leaves the watch synced. After an error, a list or the replayed events end a gap.
        let (ends_gap, input) = match update {
            Update::Watched(change) => (!sync_status.is_current(now), Input::Watched(change)),
            Update::Listed(changes) => (
                !sync_status.is_watch_synced(now) && !changes.is_empty(),
                Input::Listed(changes),
            ),
        };
        if ends_gap {
            self.context.inputs.push_resync(input, now);
        } else {
            self.context.inputs.push(input, now);
        }
        if is_list {
            self.record_list(kind, now);
        }
    }

    fn record_list(&mut self, kind: Kind, now: Instant) {
        self.availability.record_list(kind, now);
        // The optional lists run beside the long list of pods, but only once the server has answered the
        // short ones. Otherwise a back-off from an earlier error would delay them past the first results.
        let listed = self.availability.get_listed_kinds();
        if listed.is_superset(Kind::Node | Kind::Namespace) {
            self.start_watches(OPTIONAL_KINDS);
        }
        self.update_available_kinds();
    }

    fn record_error(&mut self, kind: Kind, error: WatchError) {
        if let WatchError::Unavailable(_) = error {
            // A role without the optional kinds is a supported configuration, so this is not counted.
            self.availability.record_refusal(kind);
            self.update_available_kinds();
        } else {
            self.context.metrics.count_watch_error(kind);
        }
        let state = self.states.entry(kind).or_default();
        match error {
            WatchError::Expired => {
                info!(
                    resource = kind.get_plural(),
                    "the watch has expired; listing again"
                );
            }
            WatchError::Failed(error) if Kind::REQUIRED.contains(kind) => {
                state.logger.log_error(error.message);
            }
            WatchError::Failed(error) | WatchError::Unavailable(error) => {
                state.last_error = Some(error)
            }
        }
    }

    fn update_available_kinds(&mut self) {
        let now = Instant::now();
        let current = self.context.get_current_kinds(now);
        if let Some(kinds) = self.availability.update_available_kinds(current, now) {
            self.context.inputs.push(Input::AvailableKinds(kinds), now);
        }
    }

    /// A stalled watch returns no error, so this polls each cache's sync status and logs transitions.
    fn log_sync_transitions(&mut self) {
        let now = Instant::now();
        // During an outage, the errors of the optional kinds only repeat those of the required ones.
        let logs_optional_errors = self.context.are_watches_synced(now);
        let mut forbidden = Kinds::empty();
        for (&kind, state) in &mut self.states {
            let resource = kind.get_plural();
            let is_synced = self.context.sync_statuses[&kind].is_watch_synced(now);
            if is_synced {
                state.last_error = None;
                state
                    .logger
                    .log_recovery(&format!("watching {resource} again"));
                if self.logged_forbidden.remove(kind) {
                    info!("list and watch on {resource} are now permitted");
                }
            } else if Kind::REQUIRED.contains(kind) {
                if state.was_synced && !state.logger.has_error() {
                    state.logger.log_error(format!(
                        "the cache of {resource} may be out of date; no Event is written until it is current"
                    ));
                }
            } else if logs_optional_errors && let Some(error) = state.last_error.take() {
                match error.code {
                    Some(403) => forbidden |= kind,
                    _ => state.logger.log_error(error.message),
                }
            }
            state.was_synced = is_synced;
        }
        self.log_missing_permissions(forbidden - self.logged_forbidden);
    }

    fn log_evaluation_lag(&mut self) {
        let now = Instant::now();
        let lag = now - self.context.inputs.get_progress(now).watermark;
        if self.context.results.is_ready() && lag > MAX_EVALUATION_LAG {
            self.lag_logger.log_error(format!(
                "evaluation lags the caches by more than {MAX_EVALUATION_LAG:?}; misplaced_synced is 0 until it catches up"
            ));
        } else {
            self.lag_logger.log_recovery("evaluation has caught up");
        }
    }

    fn log_missing_permissions(&mut self, kinds: Kinds) {
        if kinds.is_empty() {
            return;
        }
        self.logged_forbidden |= kinds;
        warn!(
            "misplaced lacks list and watch on {}, cluster-wide. The audit continues without them; the resilience series are absent until its ClusterRole has them.",
            kinds.iter().map(Kind::get_plural).format(", ")
        );
    }
}
