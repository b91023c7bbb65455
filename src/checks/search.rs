//! What the deferred checks read beyond the pod's own node, and a record of what they have read.

use std::cell::OnceCell;

use foldhash::HashMap;
use itertools::Either;

use crate::{
    index::{Groups, Index, Input, Inputs, NodeId, NodeSet, PodContext, WorkloadId},
    model::{Kind, NameId, PodTerm},
    plugins::{Cycle, FilterMode, UnknownCause},
};

/// Valid until the index changes.
#[derive(Default)]
pub struct Search {
    /// What the results since the last `take_dependencies` depend on.
    pub(super) inputs: Inputs,
    /// The nodes that those results point to. Such a result depends on that node's free capacity.
    target_nodes: Vec<NodeId>,
    has_found_uncertain_node: bool,
    pub(super) single_domain_counts: HashMap<(WorkloadId, NameId), Option<usize>>,
    /// Workloads by the label keys and values of their templates.
    templates_by_label: OnceCell<Groups<(NameId, NameId), WorkloadId>>,
}

impl Search {
    pub fn take_dependencies(&mut self) -> (Inputs, Vec<NodeId>) {
        (
            std::mem::take(&mut self.inputs),
            std::mem::take(&mut self.target_nodes),
        )
    }

    /// Whether a search since the last call has found a better node whose feasibility is unknown.
    pub fn take_uncertain_node_flag(&mut self) -> bool {
        std::mem::take(&mut self.has_found_uncertain_node)
    }

    /// Whether the pod's replacement is certainly refused by every node, for reasons that last.
    pub fn is_stranded(&mut self, pod: &PodContext) -> bool {
        if pod.pod.is_tied_to_node() || pod.pod.spec.is_fargate {
            return false;
        }
        let cycle = Cycle::new(pod.get_replacement(), FilterMode::Permanent);
        self.inputs |= cycle.get_inputs();
        cycle.is_refused_everywhere()
    }

    /// The first of `candidates` by name that `is_better` accepts, and that is certainly feasible
    /// for the pod's replacement and has no cordon or transient taint.
    pub(super) fn find_better_node(
        &mut self,
        pod: &PodContext,
        mut candidates: NodeSet,
        is_better: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        self.inputs |= Input::Nodes;
        let (nodes, current_node) = (pod.index.get_nodes(), pod.get_current_node()?);
        candidates.set(current_node, false);
        if candidates.is_empty() || pod.pod.spec.is_fargate {
            return None;
        }
        // A node without the key of a preferred term has no peers, but is not better for that.
        for (_, peers) in pod
            .list_preferred_affinity()
            .chain(pod.list_preferred_anti_affinity())
        {
            if pod.get_domain(peers, current_node).is_some() {
                candidates.intersect(pod.index.get_topology_key(peers).get_labelled_nodes());
            }
        }
        candidates.subtract(nodes.get_cordoned());
        nodes.remove_tainted(&mut candidates, |taint| taint.transient);

        let cycle = Cycle::new(pod.get_replacement(), FilterMode::Current);
        self.inputs |= cycle.get_inputs() - Input::Capacity;
        let mut certain = candidates.clone();
        certain.subtract(nodes.get_unreadable());
        let narrowed = cycle.narrow(certain);
        let found = nodes
            .list_by_name(&narrowed.nodes)
            .find(|node| narrowed.is_feasible(*node) && is_better(*node));
        match found {
            Some(node) => self.target_nodes.push(node),
            None if cycle.narrow_regardless_of_usage(candidates).is_empty() => {}
            None => self.inputs |= Input::Capacity,
        }
        // Without the StatefulSet, the replacement is taken to be a copy.
        let unknown_template = UnknownCause::UnavailableKind(Kind::StatefulSet);
        if found.is_some()
            && cycle
                .find_unknown_cause()
                .is_some_and(|cause| cause != unknown_template)
        {
            self.inputs |= Input::Storage;
            self.has_found_uncertain_node = true;
            return None;
        }
        found
    }

    /// Whether `term` selects the template of any workload.
    pub(super) fn matches_any_template(&mut self, index: &Index, term: &PodTerm) -> bool {
        self.inputs |= Input::Templates;
        let by_label = self.templates_by_label.get_or_init(|| {
            let mut by_label = Groups::default();
            for workload in index.list_workloads() {
                for (key, value) in index
                    .get_workload_spec(workload)
                    .iter()
                    .flat_map(|spec| spec.template.labels.iter())
                {
                    by_label.insert((key.get_id(), value.get_id()), workload);
                }
            }
            by_label
        });
        let requirements = term.selector.get_requirements().iter();
        let label_lists = requirements.filter_map(|requirement| {
            let values = requirement.get_values()?.iter();
            Some(values.map(|value| (requirement.key.get_id(), value.get_id())))
        });
        let rarest = label_lists.min_by_key(|labels| {
            labels
                .clone()
                .map(|label| by_label.count(&label))
                .sum::<usize>()
        });
        let candidates = match rarest {
            Some(labels) => Either::Left(labels.flat_map(|label| by_label.get(&label))),
            None => Either::Right(index.list_workloads()),
        };
        let mut specs = candidates.filter_map(|workload| index.get_workload_spec(workload));
        specs.any(|spec| index.term_selects_template(term, spec))
    }
}
