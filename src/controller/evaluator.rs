//! The thread that owns the engine: it applies inputs, publishes results and formats Event notes.

use std::{
    sync::{Arc, mpsc::Sender},
    time::{Duration, Instant},
};

use itertools::Itertools;
use k8s_openapi::jiff::Timestamp;
use tracing::{debug, info};

use super::{
    cause::describe_cause,
    context::ControllerContext,
    input_queue::{Input, QueuedInput},
    note::format_note,
    simulator::SnapshotResponse,
};
use crate::{
    engine::{Engine, Policy, ResultChange},
    model::{Change, Diff, Kind},
    output::{MessageContext, Visibility},
    simulation::pending::list_pending_pods,
};

/// The minimum time between two rounds of deferred evaluation, so that one round covers many changes.
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
/// The pods in one batch of deferred evaluation. New inputs are applied between batches.
const DEFERRED_BATCH_SIZE: usize = 250;
const NOTE_BATCH_SIZE: usize = 200;
/// How often due notes are retried while the watermark or a stale cache holds them back.
const NOTE_RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// Once an input has been queued for this long, the backlog is evaluated as one batch, without causes.
/// That bounds the queue by the inputs that arrive during one evaluation.
const MAX_QUEUE_TIME: Duration = Duration::from_secs(5);
/// The pause after the unschedulable pods are examined, as a multiple of the time that it took.
const PENDING_PAUSE_FACTOR: u32 = 100;
const MAX_PENDING_PAUSE: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_hours(1);

pub struct Evaluator {
    engine: Engine,
    context: Arc<ControllerContext>,
    /// When the oldest input was received that no round of deferred evaluation has covered yet.
    dirty_since: Option<Instant>,
    round_started_at: Option<Instant>,
    next_round_at: Instant,
    /// The revision from which the published unschedulable pods are.
    pending_revision: Option<u64>,
    next_pending_at: Instant,
    snapshot_sender: Sender<SnapshotResponse>,
}

impl Evaluator {
    pub fn new(
        policy: Policy,
        snapshot_sender: Sender<SnapshotResponse>,
        context: Arc<ControllerContext>,
    ) -> Self {
        Self {
            engine: Engine::new(policy),
            context,
            dirty_since: None,
            round_started_at: None,
            next_round_at: Instant::now(),
            pending_revision: None,
            next_pending_at: Instant::now(),
            snapshot_sender,
        }
    }

    pub fn run(mut self) {
        let mut timeout = IDLE_TIMEOUT;
        loop {
            let inputs = self.context.inputs.take_inputs(timeout);
            self.apply_inputs(inputs);
            if self.context.results.is_ready() {
                let deferred_timeout = self.evaluate_deferred_batch();
                let event_timeout = self.prepare_events();
                let pending_timeout = self.publish_pending_pods();
                timeout = deferred_timeout.min(event_timeout).min(pending_timeout);
                self.send_requested_snapshot();
            }
        }
    }

    fn apply_inputs(&mut self, inputs: Vec<QueuedInput>) {
        let mut backlog = Vec::new();
        for queued in inputs {
            self.dirty_since.get_or_insert(queued.received_at);
            if backlog.is_empty() && queued.received_at.elapsed() < MAX_QUEUE_TIME {
                self.apply_input(queued);
            } else {
                backlog.push(queued);
            }
        }
        for queued in merge_inputs(backlog) {
            self.apply_input(queued);
        }
    }

    fn apply_input(&mut self, QueuedInput { input, received_at }: QueuedInput) {
        let started_at = Instant::now();
        let is_ready = self.context.results.is_ready();
        let (changes, is_cause) = match input {
            Input::Watched(change) => (vec![change], true),
            Input::Listed(changes) => (changes, false),
            Input::AvailableKinds(kinds) => {
                self.engine.set_available_kinds(kinds);
                self.context.results.publish_available_kinds(kinds);
                if !is_ready {
                    return self.publish_first_results(received_at);
                }
                (Vec::new(), false)
            }
        };
        let diffs = changes
            .into_iter()
            .filter_map(|change| self.engine.stage(change));
        if !is_ready {
            diffs.for_each(drop);
            return self.context.results.publish_pods(&self.engine, []);
        }
        let diffs = diffs.collect_vec();
        self.evaluate_staged(&diffs, is_cause, received_at);
        self.context.metrics.observe_duration("apply", started_at);
    }

    fn publish_first_results(&mut self, received_at: Instant) {
        self.evaluate_staged(&[], false, received_at);
        self.engine.evaluate_all();
        let keys = self.engine.list_results().map(|(pod, _)| pod.key.clone());
        self.context.results.publish_pods(&self.engine, keys);
        self.publish_pending_pods();
        self.context.inputs.set_in_progress_since(Some(received_at));
        self.dirty_since = Some(received_at);
        self.context.results.set_ready();
        info!(
            pods = self.engine.count_objects(Kind::Pod),
            nodes = self.engine.count_objects(Kind::Node),
            "ready"
        );
    }

    /// With `is_cause`, the one item of `diffs` is named as the cause of each new violation.
    fn evaluate_staged(&mut self, diffs: &[Diff], is_cause: bool, received_at: Instant) {
        let changes = self.engine.evaluate_staged();
        // A pod's labels can change its workload, and so its series, without changing its result.
        let updated_pods = diffs.iter().filter_map(|diff| match diff {
            Diff::Pod(Some(_), after) => after.as_ref(),
            _ => None,
        });
        let pods = changes.iter().map(|change| &change.pod).chain(updated_pods);
        let keys = pods.map(|pod| pod.key.clone());
        self.context.results.publish_pods(&self.engine, keys);
        let cause = diffs.first().filter(|_| is_cause);
        for change in &changes {
            if let Some(result) = &change.result {
                debug!(pod = %change.pod.key, findings = ?result.findings, "result changed");
            }
            let describe = |check| {
                let time = Timestamp::now() - received_at.elapsed();
                Some(describe_cause(cause?, &change.pod, check, time))
            };
            self.context
                .lock_event_tracker()
                .observe_result(change, describe, received_at);
        }
    }

    /// Evaluates one batch if a round is due or in progress. Returns the time until the next batch.
    fn evaluate_deferred_batch(&mut self) -> Duration {
        let now = Instant::now();
        let started_at = match self.round_started_at {
            Some(started_at) => started_at,
            None if self.dirty_since.is_none() => return IDLE_TIMEOUT,
            None if now < self.next_round_at => return self.next_round_at - now,
            None => {
                self.dirty_since = None;
                *self.round_started_at.insert(now)
            }
        };
        let mut keys = Vec::new();
        let has_more = self
            .engine
            .evaluate_deferred_batch_with(DEFERRED_BATCH_SIZE, |pod| keys.push(pod.key.clone()));
        self.context.results.publish_pods(&self.engine, keys);
        if !has_more {
            self.context.inputs.set_in_progress_since(self.dirty_since);
            self.context.metrics.observe_duration("settle", started_at);
            self.round_started_at = None;
            self.next_round_at = Instant::now() + ROUND_INTERVAL;
        }
        Duration::ZERO
    }

    /// Publishes the unschedulable pods if they are outdated and the pause is over. Returns the time until
    /// they may next be.
    fn publish_pending_pods(&mut self) -> Duration {
        let (revision, now) = (Some(self.engine.get_revision()), Instant::now());
        if self.pending_revision == revision {
            return IDLE_TIMEOUT;
        }
        if now < self.next_pending_at {
            return self.next_pending_at - now;
        }
        let pods = list_pending_pods(&mut self.engine);
        self.context.results.publish_pending_pods(pods);
        let pause = (now.elapsed() * PENDING_PAUSE_FACTOR).clamp(ROUND_INTERVAL, MAX_PENDING_PAUSE);
        (self.pending_revision, self.next_pending_at) = (revision, Instant::now() + pause);
        IDLE_TIMEOUT
    }

    fn send_requested_snapshot(&mut self) {
        let Some(topology_key) = self.context.take_snapshot_request() else {
            return;
        };
        let now = Instant::now();
        self.engine.ignore_unread_labels(topology_key);
        let response = SnapshotResponse {
            watermark: self.context.inputs.get_progress(now).watermark,
            revision: self.engine.get_revision(),
            snapshot: self.engine.take_snapshot(),
            copy_duration: now.elapsed(),
            pod_count: self.engine.count_objects(Kind::Pod),
        };
        // The simulator, which waits for it, ends only with the process.
        let _ = self.snapshot_sender.send(response);
    }

    /// Gives the Event tracker what it needs from the engine. Returns the time until it needs more.
    fn prepare_events(&self) -> Duration {
        let now = Instant::now();
        let progress = self.context.inputs.get_progress(now);
        // A violation in stale results may have been repaired before its delay elapsed.
        let is_synced = self.context.are_watches_synced(now) && !progress.is_resyncing;
        let has_full_batch = is_synced && {
            self.match_existing_events(progress.watermark);
            self.format_due_notes(progress.watermark) == NOTE_BATCH_SIZE
        };
        let next_due = self.context.lock_event_tracker().get_next_engine_request();
        match next_due {
            None => IDLE_TIMEOUT,
            Some(_) if has_full_batch => Duration::ZERO,
            Some(due) if due <= now => NOTE_RETRY_INTERVAL,
            Some(due) => due - now,
        }
    }

    fn match_existing_events(&self, watermark: Instant) {
        let keys = self
            .context
            .lock_event_tracker()
            .list_unmatched_pods(watermark);
        for key in keys {
            let running = self
                .engine
                .find_result(&key)
                .filter(|(pod, _)| !pod.terminating);
            let mut tracker = self.context.lock_event_tracker();
            match running {
                Some((pod, result)) => {
                    let change = ResultChange {
                        pod: pod.clone(),
                        result: Some(result),
                    };
                    tracker.observe_result(&change, |_| None, watermark);
                }
                None => tracker.remove_pod(&key),
            }
        }
    }

    /// Formats the notes of at most `NOTE_BATCH_SIZE` pods whose violation had lasted the Event delay at
    /// `watermark`. Returns the number of pods.
    fn format_due_notes(&self, watermark: Instant) -> usize {
        let mut message_context = MessageContext::new(Visibility::Tenant);
        for pod_count in 0..NOTE_BATCH_SIZE {
            let due = self
                .context
                .lock_event_tracker()
                .pop_due_violations(watermark);
            let Some((key, violations)) = due else {
                return pod_count;
            };
            for (check, cause) in violations {
                let cause = cause.as_deref();
                let note = format_note(&self.engine, &key, check, cause, &mut message_context);
                if let Some(note) = note {
                    self.context.lock_event_tracker().enqueue_warning(
                        &key,
                        check,
                        note,
                        Instant::now(),
                    );
                }
            }
        }
        NOTE_BATCH_SIZE
    }
}

/// At most one list that holds the last change to each object, followed by the last set of available kinds.
fn merge_inputs(inputs: Vec<QueuedInput>) -> Vec<QueuedInput> {
    let Some(received_at) = inputs.last().map(|queued| queued.received_at) else {
        return Vec::new();
    };
    let (mut changes, mut available_kinds) = (Vec::new(), None);
    for queued in inputs {
        match queued.input {
            Input::Watched(change) => changes.push(change),
            Input::Listed(listed) => changes.extend(listed),
            Input::AvailableKinds(_) => available_kinds = Some(queued.input),
        }
    }
    let newest_first = changes.into_iter().rev();
    let mut changes = newest_first.unique_by(Change::get_key).collect_vec();
    changes.reverse();
    let merged = [Input::Listed(changes)].into_iter().chain(available_kinds);
    merged
        .map(|input| QueuedInput { input, received_at })
        .collect()
}
