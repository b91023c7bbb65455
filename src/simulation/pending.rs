//! The pods that the scheduler has marked unschedulable.

use std::sync::Arc;

use itertools::Itertools;

use super::{Baseline, new_nodes::find_templates};
use crate::{
    engine::Engine,
    index::{Index, PodId},
    model::{Name, Pod, PodStatus},
    plugins::{Cycle, FilterMode, UnknownCause},
};

#[derive(Clone, Debug)]
pub struct PendingPod {
    pub pod: Arc<Pod>,
    /// A node whose copy would be feasible.
    pub new_node_template: Option<Name>,
}

/// By namespace and name. It costs nothing if there is no such pod, and about one pass over the
/// pods otherwise.
pub fn list_pending_pods(engine: &mut Engine) -> Vec<PendingPod> {
    engine.try_out(|index| {
        let is_unschedulable = |id: &PodId| {
            index.get_pod(*id).status == PodStatus::Unschedulable && !index.get_pod(*id).terminating
        };
        let pods = index
            .list_unbound_pods()
            .filter(is_unschedulable)
            .sorted_unstable_by_key(|id| &index.get_pod(*id).key)
            .collect_vec();
        let templates = find_new_node_templates(index, &pods);
        let pending = pods.into_iter().zip(templates);
        pending
            .map(|(id, new_node_template)| PendingPod {
                pod: index.get_pod(id).clone(),
                new_node_template: new_node_template.filter(|_| !has_unknown_input(index, id)),
            })
            .collect()
    })
}

/// A missing claim or an unmodelled feature may be why the pod is Pending, so a node that passes the
/// known filters is no remedy. A kind that may not be listed says nothing about this pod.
pub(crate) fn has_unknown_input(index: &Index, pod: PodId) -> bool {
    let cause = Cycle::new(index.get_context(pod), FilterMode::Current).find_unknown_cause();
    cause.is_some_and(|cause| !matches!(cause, UnknownCause::UnavailableKind(_)))
}

/// For each pod: a node whose copy would be feasible for it or, if it is running, for its replacement.
pub(crate) fn find_new_node_templates(index: &mut Index, pods: &[PodId]) -> Vec<Option<Name>> {
    let tested = pods
        .iter()
        .map(|pod| (!index.get_pod(*pod).is_tied_to_node()).then_some(*pod))
        .collect_vec();
    let templates = find_templates(index, &mut Baseline::default(), &tested, &[]);
    templates
        .into_iter()
        .map(|template| Some(index.get_nodes()[template?].name.clone()))
        .collect()
}
