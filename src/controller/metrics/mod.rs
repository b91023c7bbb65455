//! `/metrics`. Gauges are built from the published results at each scrape, so no series outlives its finding.

mod exposition;
mod findings;
mod simulation;

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, exponential_buckets};
use tokio::task::spawn_blocking;

use self::{
    exposition::Exposition,
    findings::write_audit_series,
    simulation::{write_pending_series, write_resilience_series},
};
use super::{
    context::ControllerContext,
    optional_kinds::{OPTIONAL_KINDS, WATCHED_KINDS},
};
use crate::model::{Kind, Kinds};

/// The counters and histograms.
pub struct Metrics {
    registry: Registry,
    max_pod_series: usize,
    reconcile_duration: HistogramVec,
    watch_errors: IntCounterVec,
    event_writes: IntCounterVec,
}

impl Metrics {
    pub fn new(max_pod_series: usize) -> Result<Self> {
        let registry = Registry::new();
        let register_counter = |name: &str, help: &str, label: &str, values: &[&str]| {
            let counter = IntCounterVec::new(Opts::new(name, help), &[label])?;
            for value in values {
                counter.with_label_values(&[value]);
            }
            registry.register(Box::new(counter.clone()))?;
            anyhow::Ok(counter)
        };
        let resources: Vec<_> = WATCHED_KINDS.iter().map(Kind::get_plural).collect();
        let watch_errors = register_counter(
            "misplaced_watch_errors_total",
            "Lists and watches that failed.",
            "resource",
            &resources,
        )?;
        let event_writes = register_counter(
            "misplaced_events_total",
            "Attempts to write an Event.",
            "result",
            &["written", "failed", "dropped"],
        )?;
        let options = HistogramOpts::new(
            "misplaced_reconcile_duration_seconds",
            "Time to apply one change, or to run one round of deferred evaluation (settle).",
        );
        let buckets = exponential_buckets(1e-5, 4.0, 10)?;
        let reconcile_duration = HistogramVec::new(options.buckets(buckets), &["step"])?;
        for step in ["apply", "settle"] {
            reconcile_duration.with_label_values(&[step]);
        }
        registry.register(Box::new(reconcile_duration.clone()))?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        Ok(Self {
            registry,
            max_pod_series,
            reconcile_duration,
            watch_errors,
            event_writes,
        })
    }

    pub fn observe_duration(&self, step: &str, started_at: Instant) {
        let histogram = self.reconcile_duration.with_label_values(&[step]);
        histogram.observe(started_at.elapsed().as_secs_f64());
    }

    pub fn count_watch_error(&self, kind: Kind) {
        let resource = kind.get_plural();
        self.watch_errors.with_label_values(&[resource]).inc();
    }

    pub fn count_event_write(&self, result: &str) {
        self.event_writes.with_label_values(&[result]).inc();
    }
}

pub async fn encode_metrics(context: Arc<ControllerContext>) -> Result<String> {
    // Read before the results, so that these are at least as new as `misplaced_synced` claims.
    let now = Instant::now();
    let (synced_kinds, can_simulate) = (get_synced_kinds(&context, now), context.can_simulate(now));
    // Unlike `block_in_place`, this reuses one thread, and so one of the allocator's arenas.
    let encode = move || {
        let mut exposition = Exposition::default();
        write_status_series(&mut exposition, &context, synced_kinds)?;
        exposition.write_families(&context.metrics.registry.gather())?;
        if context.results.is_ready() {
            let results = context.results.list_results();
            write_audit_series(&mut exposition, results, context.metrics.max_pod_series)?;
            write_pending_series(&mut exposition, &context.results.get_pending_pods())?;
        }
        if let Some(risks) = context.results.get_risks() {
            write_resilience_series(&mut exposition, &risks, can_simulate)?;
        }
        Ok(exposition.text)
    };
    spawn_blocking(encode).await?
}

/// The kinds whose cache is current. If all required caches are, while the results lag them, no kind is:
/// three 1s promise current results. Otherwise the series show which cache is at fault.
fn get_synced_kinds(context: &ControllerContext, now: Instant) -> Kinds {
    let current = context.get_current_kinds(now);
    if current.is_superset(Kind::REQUIRED) && !context.is_evaluation_current(now) {
        Kinds::empty()
    } else {
        current
    }
}

fn write_status_series(
    exposition: &mut Exposition,
    context: &ControllerContext,
    synced_kinds: Kinds,
) -> prometheus::Result<()> {
    let now = Instant::now();
    exposition.write_counts(
        "build_info",
        "The running version.",
        ["version"],
        [([env!("CARGO_PKG_VERSION")], 1)],
    )?;
    let get_sync_series = |kind: Kind| ([kind.get_plural()], synced_kinds.contains(kind).into());
    exposition.write_counts(
        "synced",
        "1 while the cache, and the results that are evaluated from it, are known to be current.",
        ["resource"],
        Kind::REQUIRED.iter().map(get_sync_series),
    )?;
    exposition.write_counts(
        "optional_synced",
        "As misplaced_synced, for the resources that the audit can run without.",
        ["resource"],
        OPTIONAL_KINDS.iter().map(get_sync_series),
    )?;
    let count_objects = |kind: Kind| ([kind.get_plural()], context.results.count_objects(kind));
    exposition.write_counts(
        "objects",
        "Objects cached.",
        ["resource"],
        Kind::REQUIRED.iter().map(count_objects),
    )?;
    exposition.write_gauge(
        "evaluation_lag_seconds",
        "Age of the oldest change that the results do not reflect completely.",
        (now - context.inputs.get_progress(now).watermark).as_secs_f64(),
    )?;
    exposition.write_gauge(
        "resilience_enabled",
        "0 with --disable-resilience, and otherwise 1.",
        context.is_resilience_enabled.into(),
    )?;
    let is_leader = context.leadership.get_term().is_some();
    exposition.write_gauge(
        "leader",
        "1 while this replica is the one that writes Events.",
        is_leader.into(),
    )?;
    let pending_count = match is_leader {
        true => context.lock_event_tracker().count_pending_pods(now),
        false => 0,
    };
    exposition.write_gauge(
        "events_pending",
        "Pods that wait for this replica to write an Event.",
        pending_count as f64,
    )
}
