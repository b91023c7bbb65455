//! New nodes, as an autoscaler or a surge upgrade adds them: copies of existing ones.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Baseline, NewNodeRemedy, Simulation,
    node_groups::{choose_templates, holds_name, list_daemon_pods},
};
use crate::{
    index::{Index, NodeId, PodId},
    model::{CsiNode, Name, Node, NodeRules, NodeTerm, Object, Pod, Rules},
    plugins::{Cycle, FilterFailure, FilterMode},
};

impl Simulation<'_> {
    pub(super) fn add_node_copy(&mut self, template: NodeId) -> NodeId {
        let template_name = self.index.get_nodes()[template].name.clone();
        let name = self.generate_node_name(template_name.split("-new-").next().unwrap_or_default());
        self.state.queue.progress.release_count += 1;
        assume_node_copy(self.index, template, name)
    }

    pub(super) fn generate_node_name(&mut self, prefix: &str) -> Name {
        find_free_name(self.index, prefix, &mut self.state.name_sequence)
    }

    pub(super) fn find_new_node_templates(
        &mut self,
        pods: &[Option<PodId>],
    ) -> Vec<Option<NodeId>> {
        find_templates(self.index, self.baseline, pods, &self.state.named_nodes)
    }

    /// Lets the scheduler add any number of nodes, and rolls that back.
    pub(super) fn continue_with_new_nodes(&mut self) -> NewNodeRemedy {
        let placements = std::mem::take(&mut self.state.result.placements);
        let (saved_state, checkpoint) = (self.state.clone(), self.index.create_checkpoint());
        self.state.result.new_nodes.clear();
        self.state.max_new_nodes = u32::MAX;
        self.run_scheduler();
        let completes = !self.is_stuck();
        self.index.roll_back(checkpoint);
        let new_nodes = std::mem::replace(&mut self.state, saved_state)
            .result
            .new_nodes;
        self.state.result.placements = placements;
        NewNodeRemedy {
            completes,
            new_nodes,
        }
    }
}

/// Adds or replaces `node`.
pub(super) fn assume_node(index: &mut Index, node: Arc<Node>) -> NodeId {
    let name = node.name.clone();
    index.assume_object(Object::Node(node));
    index
        .get_nodes()
        .find_id(&name)
        .expect("the node has just been added")
}

/// For each unbound pod: a node that has not failed and whose copy would be feasible, if there is one.
/// The templates are tried in the order of [`choose_templates`].
pub(super) fn find_templates(
    index: &mut Index,
    baseline: &mut Baseline,
    pods: &[Option<PodId>],
    preferred_nodes: &[NodeId],
) -> Vec<Option<NodeId>> {
    let mut results = vec![None; pods.len()];
    if pods.iter().all(Option::is_none) {
        return results;
    }
    let templates = choose_templates(index, baseline.get_node_groups(index), preferred_nodes);
    let mut positions_by_template = vec![Vec::new(); templates.len()];
    let mut repeats_previous = vec![false; pods.len()];
    for (position, pod) in pods.iter().enumerate() {
        let Some(pod) = *pod else { continue };
        let previous = position.checked_sub(1).and_then(|previous| pods[previous]);
        repeats_previous[position] =
            previous.is_some_and(|previous| index.are_interchangeable(previous, pod));
        if !repeats_previous[position] {
            list_promising_templates(index, pod, &templates)
                .for_each(|template| positions_by_template[template].push((position, pod)));
        }
    }
    for (template, mut candidates) in templates.into_iter().zip(positions_by_template) {
        candidates.retain(|(position, _)| results[*position].is_none());
        if candidates.is_empty() {
            continue;
        }
        index.try_out(|index| {
            // This name sorts last, so the other nodes keep their ranks.
            let name = find_free_name(index, "~template", &mut 0);
            let node = assume_node_copy(index, template, name);
            for (position, pod) in candidates {
                let is_feasible = Cycle::new(
                    index.get_context(pod).get_replacement(),
                    FilterMode::Current,
                )
                .run_filters(node)
                .is_ok();
                results[position] = is_feasible.then_some(template);
            }
        });
    }
    for position in (1..pods.len()).filter(|position| repeats_previous[*position]) {
        results[position] = results[position - 1];
    }
    results
}

/// The positions of the templates whose copy may be feasible. Adding a node costs far more than this.
fn list_promising_templates(
    index: &Index,
    pod: PodId,
    templates: &[NodeId],
) -> impl Iterator<Item = usize> {
    let cycle = Cycle::new(
        index.get_context(pod).get_replacement(),
        FilterMode::Permanent,
    );
    let rules = &cycle.pod.rules.node;
    let name_requirements = rules
        .affinity
        .iter()
        .flatten()
        .flat_map(|term: &NodeTerm| &term.names);
    // A `NotIn` can reject a node for its name, which its copy does not have.
    let may_exclude_by_name = rules
        .list_requirements()
        .chain(name_requirements)
        .any(|requirement| requirement.negate().is_some());
    let mut candidates = index.get_nodes().get_all().clone();
    if !may_exclude_by_name {
        candidates = cycle.narrow_regardless_of_pods(candidates);
    }
    let is_promising = move |node: &NodeId| {
        candidates.contains(*node)
            && !matches!(
                cycle.run_filters(*node),
                Err(FilterFailure::Taint | FilterFailure::Insufficient(_))
            )
    };
    templates.iter().positions(is_promising)
}

fn find_free_name(index: &Index, prefix: &str, sequence: &mut u32) -> Name {
    loop {
        *sequence += 1;
        let name = Name::from(&*format!("{prefix}-new-{sequence}"));
        if index.get_nodes().find_id(&name).is_none() {
            return name;
        }
    }
}

/// Adds a copy of `template` with `name` in every label that held the old name. It has no cordon,
/// no transient taint and no image, and only the template's DaemonSet pods.
fn assume_node_copy(index: &mut Index, template: NodeId, name: Name) -> NodeId {
    let original = index.get_nodes()[template].clone();
    let rename = |(key, value): &(Name, Name)| {
        (
            key.clone(),
            if holds_name(&original, value) {
                name.clone()
            } else {
                value.clone()
            },
        )
    };
    let node = assume_node(
        index,
        Arc::new(Node {
            name: name.clone(),
            labels: original.labels.iter().map(rename).collect(),
            taints: original
                .taints
                .iter()
                .filter(|taint| !taint.transient)
                .cloned()
                .collect(),
            cordoned: false,
            images: Arc::default(),
            ..Node::clone(&original)
        }),
    );
    if let Some(limits) = index
        .get_storage()
        .find_csi_node(&original.name)
        .map(|csi_node| csi_node.attach_limits.clone())
    {
        index.assume_object(Object::CsiNode(
            CsiNode {
                name: name.clone(),
                attach_limits: limits,
            }
            .into(),
        ));
    }
    for daemon in list_daemon_pods(index, template).collect_vec() {
        let pod = index.get_pod(daemon);
        // Its node affinity names the template.
        let rules = Rules {
            node: NodeRules {
                affinity: None,
                selector: pod.rules.node.selector.clone(),
            }
            .into(),
            ..Rules::clone(&pod.rules)
        };
        let stem = pod.get_workload().map_or("", |workload| &*workload.name);
        let copy = Pod {
            rules: rules.into(),
            ..pod.copy_as(format!("{stem}-{name}").into())
        };
        let copy = index.assume_new_pod(copy.into());
        index.assume_pod(copy, node, true);
    }
    node
}
