//! The thread that recomputes resilience from a snapshot of the engine, whenever its revision has changed.

use std::{
    sync::{Arc, mpsc::Receiver},
    thread::sleep,
    time::{Duration, Instant},
};

use tracing::debug;

use super::{
    context::ControllerContext, deduplicating_logger::DeduplicatingLogger,
    risk_summary::RiskSummary,
};
use crate::{
    model::{Name, ZONE},
    simulation::{Snapshot, resilience},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// The pause after a sweep, as a multiple of its duration. The thread then uses 7% of a core.
const PAUSE_FACTOR: u32 = 13;
/// The pause shrinks to keep the time from a change to its result below this much for each pod, but
/// not below `MIN_TARGET_LATENCY`.
const TARGET_LATENCY_PER_POD: Duration = Duration::from_micros(300);
const MIN_TARGET_LATENCY: Duration = Duration::from_millis(4500);

pub struct ResilienceConfig {
    pub topology_key: Name,
    pub max_new_nodes: u32,
    pub max_risk_series: usize,
}

/// The evaluator's response to [`ControllerContext::request_snapshot`].
pub struct SnapshotResponse {
    pub snapshot: Snapshot,
    pub revision: u64,
    /// The snapshot reflects every input that was received before this instant.
    pub watermark: Instant,
    pub copy_duration: Duration,
    pub pod_count: usize,
}

pub fn run_simulator(
    config: ResilienceConfig,
    responses: Receiver<SnapshotResponse>,
    context: Arc<ControllerContext>,
) {
    let options = resilience::Options {
        topology_key: config.topology_key,
        max_new_nodes: config.max_new_nodes,
        thread_count: 1,
        ..resilience::Options::default()
    };
    let (mut swept_revision, mut next_sweep_at) = (None, Instant::now());
    let mut logger = DeduplicatingLogger::default();
    loop {
        let remaining_pause = next_sweep_at.checked_duration_since(Instant::now());
        sleep(remaining_pause.map_or(POLL_INTERVAL, |pause| pause.min(POLL_INTERVAL)));
        let now = Instant::now();
        if !context.can_simulate(now) {
            continue;
        }
        // In this order: the evaluator publishes a revision before the watermark passes its inputs.
        let watermark = context.inputs.get_progress(now).watermark;
        if swept_revision == Some(context.results.get_revision()) {
            context.results.confirm_risks(watermark);
        } else if now >= next_sweep_at {
            context.request_snapshot(options.topology_key.clone());
            let Ok(response) = responses.recv() else {
                return;
            };
            let started_at = Instant::now();
            let resilience = resilience::sweep(response.snapshot, &options, &|_, _| {});
            let key = &options.topology_key;
            if resilience.zones.is_empty() && *key != *ZONE {
                logger.log_error(format!(
                    "--topology-key {key} has fewer than two values among the nodes, so no zone failure is simulated"
                ));
            } else {
                logger.log_recovery("zone failures are simulated again");
            }
            let summary = RiskSummary::new(resilience, config.max_risk_series);
            context.results.publish_risks(summary, response.watermark);

            let duration = response.copy_duration + started_at.elapsed();
            debug!(?duration, copy_duration = ?response.copy_duration, "recomputed resilience");
            swept_revision = Some(response.revision);
            next_sweep_at = Instant::now() + compute_pause(duration, response.pod_count);
        }
    }
}

/// A change that just misses a snapshot waits for that sweep, the pause and the next sweep. However long a
/// sweep takes, the thread uses at most half of a core.
fn compute_pause(sweep_duration: Duration, pod_count: usize) -> Duration {
    let target_latency = (TARGET_LATENCY_PER_POD * pod_count as u32).max(MIN_TARGET_LATENCY);
    let latency_limit = target_latency.saturating_sub(2 * sweep_duration);
    let pause = (sweep_duration * PAUSE_FACTOR).min(latency_limit);
    pause.max(sweep_duration).max(MIN_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_bounds_the_duty_cycle_and_the_latency() {
        for (sweep_ms, pod_count, pause_ms) in [
            (1, 10, 1000),
            (200, 15_000, 2600),
            (500, 15_000, 3500),
            (5000, 150_000, 35_000),
            (40_000, 150_000, 40_000),
        ] {
            let pause = compute_pause(Duration::from_millis(sweep_ms), pod_count);
            assert_eq!(pause, Duration::from_millis(pause_ms));
        }
    }
}
