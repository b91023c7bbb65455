//! When a replacement reaches the scheduler. The times only order pods, and have no unit.

use fastrand::Rng;

use super::Operation;
use crate::index::{Index, PodId};

/// The range within which the replacements of one disruption race.
const JITTER: u32 = 1000;
/// The Eviction API writes the status of a pod's budget before it deletes the pod.
const BUDGET_DELAY: u32 = JITTER / 2;
/// A StatefulSet creates a replacement only once the old pod has terminated.
const TERMINATION_DELAY: u32 = JITTER;
/// A victim of preemption, or a pod whose eviction was refused, goes only after another pod's placement.
const FOLLOW_UP_DELAY: u32 = JITTER;

#[derive(Clone, Default)]
pub(super) enum ArrivalOrder {
    /// Pods arrive together, so that the queue sorts them.
    #[default]
    Simultaneous,
    /// Pods arrive at random, and each is tried before the next arrives.
    Sampled {
        rng: Rng,
        is_mirrored: bool,
        uses_eviction_api: bool,
    },
}

impl ArrivalOrder {
    /// An odd `sample_index` mirrors the jitter of the one before it, so that two pods with equal
    /// delays arrive in each order equally often.
    pub fn new_sampled(sample_index: usize, operation: &Operation) -> Self {
        Self::Sampled {
            rng: Rng::with_seed(sample_index as u64 / 2),
            is_mirrored: sample_index % 2 == 1,
            uses_eviction_api: matches!(
                operation,
                Operation::Drain { .. } | Operation::RollingDrain { .. }
            ),
        }
    }

    /// `is_follow_up` says that the scheduler has already taken a pod of this disruption.
    pub fn generate_arrival_time(
        &mut self,
        index: &Index,
        pod: PodId,
        is_replacement: bool,
        is_follow_up: bool,
    ) -> u32 {
        let waits_for_termination = is_replacement && index.get_pod(pod).is_in_stateful_set();
        let termination_delay = u32::from(waits_for_termination) * TERMINATION_DELAY;
        let Self::Sampled {
            rng,
            is_mirrored,
            uses_eviction_api,
        } = self
        else {
            return termination_delay;
        };
        let jitter = rng.u32(..=JITTER);
        let jitter = if *is_mirrored {
            JITTER - jitter
        } else {
            jitter
        };
        let deletion_delay = if is_follow_up {
            FOLLOW_UP_DELAY
        } else if *uses_eviction_api && index.list_pod_budgets(pod).next().is_some() {
            BUDGET_DELAY
        } else {
            0
        };
        deletion_delay + termination_delay + jitter
    }
}
