//! One eviction of a plan.

use std::sync::Arc;

use super::Problem;
use crate::{
    index::Index,
    model::{Labels, Name, Pod},
};

pub struct Step {
    pub pod: Arc<Pod>,
    /// The node that the simulation selects for the replacement.
    pub to: Name,
    /// Every node that the real scheduler may select, by name. The step holds on each of them.
    pub possible_nodes: Vec<Name>,
    /// The problem that the step was chosen for. A single point of failure can take several steps.
    pub target: Problem,
    /// The problems that are gone after the plan, whichever of the possible nodes are selected.
    pub resolved: Vec<Problem>,
    /// Only a step that repairs a violation adds any, and none of them is a violation.
    pub added: Vec<Problem>,
    pub siblings: Siblings,
}

/// The pods of the evicted pod's owner, that pod included.
pub struct Siblings {
    /// Labels that each of them has, and that the replacement will have.
    pub labels: Labels,
    /// How many are Ready before the step.
    pub ready_count: usize,
}

impl Siblings {
    pub(super) fn find(index: &Index, pod: &Pod) -> Self {
        let id = index.find_pod(&pod.key);
        let workload = id.and_then(|id| index.find_pod_workload(id));
        let siblings: Vec<_> = workload
            .into_iter()
            .flat_map(|workload| index.list_workload_pods(workload))
            .map(|id| index.get_pod(id))
            .filter(|other| other.controller == pod.controller)
            .collect();
        let spec = id.and_then(|id| index.find_controller_spec(id));
        let is_shared = |(key, value): &&(Name, Name)| {
            let mut labels = siblings.iter().map(|sibling| sibling.labels.get(key));
            labels.all(|other| other == Some(value))
        };
        let template_labels = spec.iter().flat_map(|spec| spec.template.labels.iter());
        Self {
            labels: template_labels.filter(is_shared).cloned().collect(),
            ready_count: siblings.iter().filter(|it| it.is_ready()).count(),
        }
    }
}
