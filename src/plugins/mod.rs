//! The filter and score plugins of kube-scheduler's default profile, one to a file, under its names.

mod candidates;
mod claims;
mod cycle;
pub mod default_preemption;
mod failure;
mod image_locality;
pub mod inter_pod_affinity;
pub mod node_affinity;
mod node_ports;
mod node_resources_balanced_allocation;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
pub mod pod_topology_spread;
mod ranking;
mod scoring;
mod taint_toleration;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use self::candidates::Candidates;
pub use self::{
    candidates::Rejection,
    claims::explain_missing_object,
    cycle::{Cycle, FilterMode},
    failure::{FilterFailure, UnboundReason, UnknownCause},
    ranking::select_likely_nodes,
    scoring::MAX_FULLY_SCORED_NODES,
};
use crate::index::{Inputs, NodeId, NodeSet};

/// In the scheduler's order, which decides the failure that is reported for a node.
const FILTER_PLUGINS: [&dyn FilterPlugin; 11] = [
    &node_unschedulable::NodeUnschedulable,
    &taint_toleration::TaintToleration,
    &node_affinity::NodeAffinity,
    &node_ports::NodePorts,
    &node_resources_fit::NodeResourcesFit,
    &volume_restrictions::VolumeRestrictions,
    &node_volume_limits::NodeVolumeLimits,
    &volume_binding::VolumeBinding,
    &volume_zone::VolumeZone,
    &pod_topology_spread::PodTopologySpread,
    &inter_pod_affinity::InterPodAffinity,
];

const SPREAD_WEIGHT: i64 = 2;
/// With the weights of the default profile, heaviest first.
const SCORE_PLUGINS: [(&dyn ScorePlugin, i64); 7] = [
    (&taint_toleration::TaintToleration, 3),
    (&node_affinity::NodeAffinity, 2),
    (&inter_pod_affinity::InterPodAffinity, 2),
    (&pod_topology_spread::PodTopologySpread, SPREAD_WEIGHT),
    (&node_resources_fit::NodeResourcesFit, 1),
    (
        &node_resources_balanced_allocation::NodeResourcesBalancedAllocation,
        1,
    ),
    (&image_locality::ImageLocality, 1),
];

const MAX_SCORE: i64 = 100;

trait FilterPlugin {
    /// What the result depends on for this pod, beyond the nodes and the pod's counters.
    /// `None` if the plugin passes every node.
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs>;

    /// Whether the result depends on the pod's counters.
    fn reads_counters(&self) -> bool {
        false
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure>;

    /// Removes candidates that `filter` rejects, by set operations, and no others.
    /// Returns whether `filter` passes every candidate that is left.
    fn filter_set(&self, _cycle: &Cycle, _candidates: &mut Candidates) -> bool {
        false
    }

    /// Removes nodes that `filter` passes, by set operations, and no others.
    fn remove_passing(&self, _cycle: &Cycle, _nodes: &mut NodeSet) {}
}

trait ScorePlugin {
    /// Writes each node's score, from 0 to `MAX_SCORE`. Returns false if all nodes score the same.
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool;

    /// Narrows `nodes` to those that score best, without emptying it. It guides sampling only.
    fn retain_preferred(&self, _cycle: &Cycle, _nodes: &mut NodeSet) {}
}
