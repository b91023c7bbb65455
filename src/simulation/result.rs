//! What a simulation reports. Its ids are valid until the index is rolled back.

use super::{Race, WorkloadImpact};
use crate::{
    index::{BudgetId, Index, NodeId, PodId},
    model::Name,
    plugins::UnknownCause,
};

#[derive(Clone, Default)]
pub struct SimulationResult {
    /// In scheduling order.
    pub placements: Vec<Placement>,
    pub stranded: Vec<StrandedPod>,
    pub blocked: Vec<BlockedPod>,
    pub lost: Vec<LostPod>,
    pub unknown: Vec<UnknownPod>,
    /// Pods that stay on a failed node, because they tolerate its taint without a time limit.
    pub unreplaced: Vec<PodId>,
    /// The template of each node that was added for pods that fit nowhere.
    pub new_nodes: Vec<Name>,
    /// What happens if any number of nodes can be added. `None` if that helps no stranded pod.
    pub remedy: Option<NewNodeRemedy>,
    /// The node at which a rolling drain stopped, and the number of nodes replaced before it.
    pub stopped_at: Option<(Name, usize)>,
    pub race: Option<Race>,
    /// The workloads that have lost or gained a pod, in no order.
    pub workloads: Vec<WorkloadImpact>,
}

#[derive(Clone)]
pub struct Placement {
    pub pod: PodId,
    /// The node of the pod that it replaces.
    pub from: Option<Name>,
    pub to: Name,
    pub preempted: Vec<PodId>,
}

/// A pod that stays Pending.
#[derive(Clone)]
pub struct StrandedPod {
    pub pod: PodId,
    pub from: Option<Name>,
    pub cause: StrandedCause,
    /// A node whose copy would be feasible.
    pub new_node_template: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StrandedCause {
    NoFeasibleNode,
    /// The only node that may run the pod refuses it.
    RefusedBy(NodeId),
    /// An `OrderedReady` StatefulSet does not create the pod while this lower ordinal is not Ready.
    WaitsFor(PodId),
}

/// A pod that a drain cannot evict, or that a rollout never replaces.
#[derive(Clone)]
pub struct BlockedPod {
    pub pod: PodId,
    pub cause: BlockCause,
    pub fixed_by_new_node: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockCause {
    /// The budget allows no disruption. `target` is `None` if its controller cannot compute one.
    Budget {
        budget: BudgetId,
        target: Option<super::budgets::BudgetTarget>,
    },
    /// The Eviction API refuses a pod that several budgets select.
    MultipleBudgets,
    /// `kubectl drain` refuses the node without `--force`.
    NoController,
    /// The rollout waits for this pod, which does not become Ready.
    WaitsFor(PodId),
}

/// A pod that is deleted and not replaced.
#[derive(Clone)]
pub struct LostPod {
    pub pod: PodId,
    pub from: Option<Name>,
    pub cause: LossCause,
    /// The operation names the pod itself.
    pub is_named: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LossCause {
    NoController,
    JobFails,
}

#[derive(Clone)]
pub struct UnknownPod {
    pub pod: PodId,
    pub from: Option<Name>,
    pub cause: UnknownCause,
}

#[derive(Clone)]
pub struct NewNodeRemedy {
    /// No eviction stays blocked, and no pod that counts stays Pending.
    pub completes: bool,
    /// The template of each node that it takes, beyond [`SimulationResult::new_nodes`].
    pub new_nodes: Vec<Name>,
}

impl SimulationResult {
    /// Whether an eviction is blocked, a pod that counts stays Pending, or an unnamed pod is lost.
    pub(crate) fn has_failures(&self, index: &Index) -> bool {
        !self.blocked.is_empty()
            || self
                .stranded
                .iter()
                .any(|stranded| !is_placeholder(index, stranded.pod))
            || self.has_unnamed_losses()
    }

    /// Whether a pod is lost that the operation does not name.
    pub(super) fn has_unnamed_losses(&self) -> bool {
        self.lost.iter().any(|lost| !lost.is_named)
    }
}

/// A pod of negative priority only reserves room, so it is no failure if it stays Pending.
pub(super) fn is_placeholder(index: &Index, pod: PodId) -> bool {
    index.get_priority(pod) < 0
}
