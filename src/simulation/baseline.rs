//! Facts about the state before any simulation, computed once for all simulations on it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Availability,
    budgets::BudgetTarget,
    node_groups::{NodeGroup, group_nodes},
};
use crate::{
    index::{BudgetId, CounterId, Index, PodId, WorkloadId},
    model::PodStatus,
};

#[derive(Clone, Default)]
pub struct Baseline {
    budget_targets: HashMap<BudgetId, Option<BudgetTarget>>,
    pub(super) availabilities: HashMap<WorkloadId, Availability>,
    pending: Option<PendingPods>,
    node_groups: Option<Vec<NodeGroup>>,
}

/// The pods that were already Pending and are not gated, and what they belong to.
#[derive(Clone, Default)]
pub(super) struct PendingPods {
    /// By namespace and name.
    pub pods: Vec<PodId>,
    pub workloads: HashSet<WorkloadId>,
    pub budgets: HashSet<BudgetId>,
    pub counters: HashSet<CounterId>,
}

impl Baseline {
    /// Makes it valid again after pods have moved, as long as no node and no DaemonSet pod has changed.
    pub(super) fn forget_pods(&mut self) {
        *self = Self {
            node_groups: self.node_groups.take(),
            ..Self::default()
        };
    }

    /// `None` if the disruption controller cannot compute it, so that the budget allows no disruption.
    pub(crate) fn get_budget_target(
        &mut self,
        index: &Index,
        budget: BudgetId,
    ) -> Option<BudgetTarget> {
        *self
            .budget_targets
            .entry(budget)
            .or_insert_with(|| BudgetTarget::compute(index, budget))
    }

    /// The budget's `disruptionsAllowed` in the present state of `index`.
    pub(crate) fn count_allowed_disruptions(&mut self, index: &Index, budget: BudgetId) -> u32 {
        let target = self.get_budget_target(index, budget);
        target.map_or(0, |target| {
            target.count_allowed_disruptions(index.count_healthy_pods(budget))
        })
    }

    pub(super) fn get_pending_pods(&mut self, index: &Index) -> &PendingPods {
        self.pending.get_or_insert_with(|| {
            let is_queued = |id: &PodId| {
                index.get_pod(*id).status != PodStatus::Gated && !index.get_pod(*id).terminating
            };
            let pods = index
                .list_unbound_pods()
                .filter(is_queued)
                .sorted_unstable_by_key(|id| &index.get_pod(*id).key)
                .collect_vec();
            PendingPods {
                workloads: pods
                    .iter()
                    .filter_map(|pod| index.find_pod_workload(*pod))
                    .collect(),
                budgets: pods
                    .iter()
                    .flat_map(|pod| index.list_pod_budgets(*pod))
                    .collect(),
                counters: pods
                    .iter()
                    .flat_map(|pod| index.get_context(*pod).list_matching_counters())
                    .collect(),
                pods,
            }
        })
    }

    pub(super) fn get_node_groups(&mut self, index: &Index) -> &[NodeGroup] {
        self.node_groups.get_or_insert_with(|| group_nodes(index))
    }
}
