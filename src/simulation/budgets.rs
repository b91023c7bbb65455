//! What the disruption controller would write in a budget's status. The stored status can lag.

use foldhash::HashMap;

use crate::{
    index::{BudgetId, Index, WorkloadId},
    model::{BudgetLimit, IntOrPercent},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetTarget {
    pub expected_pods: u32,
    pub desired_healthy: u32,
}

impl BudgetTarget {
    /// Follows `getExpectedPodCount` upstream, for a budget whose pods' controllers want `scale` pods.
    pub fn from_scale(limit: &BudgetLimit, scale: u32) -> Self {
        let (expected_pods, desired_healthy) = match limit {
            BudgetLimit::MinAvailable(amount) => (scale, amount.scale_up(scale)),
            BudgetLimit::MaxUnavailable(amount) => {
                (scale, scale.saturating_sub(amount.scale_up(scale)))
            }
            BudgetLimit::Unset | BudgetLimit::Unreadable(_) => (0, 0),
        };
        Self {
            expected_pods,
            desired_healthy,
        }
    }

    pub fn count_allowed_disruptions(self, healthy_count: u32) -> u32 {
        if self.expected_pods == 0 {
            0
        } else {
            healthy_count.saturating_sub(self.desired_healthy)
        }
    }

    /// `None` if the limit needs the scale of a controller that has none.
    pub(super) fn compute(index: &Index, id: BudgetId) -> Option<Self> {
        let budget = index.get_budget(id);
        let scale = match budget.limit {
            BudgetLimit::MinAvailable(IntOrPercent::Count(_)) => {
                index.list_budget_pods(id).count() as u32
            }
            _ => sum_controller_scales(index, id)?,
        };
        Some(Self::from_scale(&budget.limit, scale))
    }
}

fn sum_controller_scales(index: &Index, id: BudgetId) -> Option<u32> {
    let mut pod_counts = HashMap::<WorkloadId, u32>::default();
    for pod in index.list_budget_pods(id) {
        if let Some(workload) = index.find_pod_workload(pod) {
            *pod_counts.entry(workload).or_default() += u32::from(!index.get_pod(pod).terminating);
        }
    }
    let (mut sum, mut is_estimate) = (0u32, false);
    for (workload, pod_count) in pod_counts {
        if matches!(
            &*index.get_workload_key(workload).1.kind,
            "DaemonSet" | "Job" | "CronJob" | "Node"
        ) {
            return None;
        }
        let replicas = index
            .get_workload_spec(workload)
            .and_then(|spec| spec.replicas);
        is_estimate |= replicas.is_none();
        sum = sum.saturating_add(replicas.unwrap_or(pod_count));
    }
    Some(
        index
            .get_budget(id)
            .expected_pods
            .filter(|_| is_estimate)
            .unwrap_or(sum),
    )
}
