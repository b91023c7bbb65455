//! Which nodes' failures and drains can affect a few selected workloads.

use itertools::Itertools;

use crate::{
    index::{Index, NodeId, NodeSet, WorkloadId},
    simulation::{Baseline, Operation, may_preempt_above},
};

/// A node that holds none of the workloads' pods can affect them only through preemption.
pub(super) struct Selection {
    used_nodes: NodeSet,
    lowest_priority: i32,
}

impl Selection {
    pub fn new(index: &Index, workloads: &[WorkloadId]) -> Self {
        let pods = workloads
            .iter()
            .flat_map(|id| index.list_workload_pods(*id))
            .collect_vec();
        let priorities = pods.iter().map(|pod| index.get_priority(*pod));
        Self {
            used_nodes: pods
                .iter()
                .filter_map(|pod| index.get_state(*pod).node)
                .collect(),
            lowest_priority: priorities.min().unwrap_or(i32::MAX),
        }
    }

    /// Whether `node` holds one of the workloads' pods, or a pod whose priority allows it to preempt one.
    pub fn may_be_affected_by(&self, index: &Index, node: NodeId) -> bool {
        let may_preempt = |pod| {
            index.get_priority(pod) > self.lowest_priority && !index.get_pod(pod).is_tied_to_node()
        };
        self.used_nodes.contains(node) || index.get_nodes().list_pods(node).any(may_preempt)
    }

    /// Whether `operation`, the failure or the drain of `node`, has to be simulated to its end.
    pub fn needs_simulation(
        &self,
        index: &mut Index,
        baseline: &mut Baseline,
        node: NodeId,
        operation: &Operation,
    ) -> bool {
        self.used_nodes.contains(node)
            || may_preempt_above(index, baseline, operation, self.lowest_priority)
    }
}
