//! Chooses the few nodes that are worth copying as new nodes.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    index::{Index, NodeId, NodeSet, PodId},
    model::{HOSTNAME, Name, Node},
};

/// Nodes whose copies are equal to every filter, except in their allocatable resources.
#[derive(Clone)]
pub(super) struct NodeGroup {
    members: NodeSet,
    /// The result of `select_largest` for all members.
    largest: Vec<NodeId>,
}

pub(super) fn group_nodes(index: &Index) -> Vec<NodeGroup> {
    let nodes = index.get_nodes();
    let mut groups = HashMap::<_, NodeSet>::default();
    for id in nodes.list_ids() {
        let node = &nodes[id];
        let labels = node
            .labels
            .iter()
            .filter(|(key, _)| nodes.get_labels().is_read(key));
        let labels = labels
            .map(|(key, value)| (key, (!holds_name(node, value)).then_some(value)))
            .collect_vec();
        let taints = node
            .taints
            .iter()
            .filter(|taint| !taint.transient)
            .collect_vec();
        let daemons = list_daemon_pods(index, id)
            .filter_map(|pod| index.find_pod_workload(pod))
            .sorted_unstable()
            .collect_vec();
        let is_fargate = nodes
            .list_pods(id)
            .any(|pod| index.get_pod(pod).spec.is_fargate);
        if !is_fargate && node.unreadable.is_none() {
            groups
                .entry((labels, taints, daemons))
                .or_default()
                .set(id, true);
        }
    }
    let build_group = |members| NodeGroup {
        largest: select_largest(index, &members),
        members,
    };
    groups.into_values().map(build_group).collect()
}

/// The largest nodes of each group among those that have not failed, by name.
/// The largest of `preferred_nodes` come first.
pub(super) fn choose_templates(
    index: &Index,
    groups: &[NodeGroup],
    preferred_nodes: &[NodeId],
) -> Vec<NodeId> {
    let nodes = index.get_nodes();
    let mut usable = nodes.get_all().clone();
    nodes.remove_tainted(&mut usable, |taint| taint.marks_failure());
    let mut preferred: NodeSet = preferred_nodes.iter().copied().collect();
    preferred.intersect(&usable);
    let mut templates = Vec::new();
    for group in groups {
        let select_among = |candidates: &NodeSet| {
            if !group.members.intersects(candidates) {
                return Vec::new();
            }
            let mut members = group.members.clone();
            members.intersect(candidates);
            select_largest(index, &members)
        };
        let mut largest = group.largest.clone();
        if !largest.iter().all(|node| usable.contains(*node)) {
            largest = select_among(&usable);
        }
        let mut chosen = select_among(&preferred);
        largest.retain(|node| {
            !chosen
                .iter()
                .any(|other| is_at_least_as_large(index, *other, *node))
        });
        templates.append(&mut chosen);
        templates.append(&mut largest);
    }
    templates.sort_unstable_by_key(|node| (!preferred.contains(*node), nodes.get_rank(*node)));
    templates
}

/// Leaves out each node whose copy has no room that a copy of a selected node lacks.
fn select_largest(index: &Index, members: &NodeSet) -> Vec<NodeId> {
    let nodes = index.get_nodes();
    let by_size = members.iter().sorted_by_cached_key(|node| {
        let allocatable = &nodes.get_usage(*node).allocatable;
        (
            Reverse((allocatable.milli_cpu, allocatable.memory)),
            nodes.get_rank(*node),
        )
    });
    let mut largest = Vec::new();
    for node in by_size {
        if !largest
            .iter()
            .any(|other| is_at_least_as_large(index, *other, node))
        {
            largest.push(node);
        }
    }
    largest
}

fn is_at_least_as_large(index: &Index, first: NodeId, second: NodeId) -> bool {
    let [first, second] = [first, second].map(|node| index.get_nodes().get_usage(node));
    first.is_unlimited || (!second.is_unlimited && first.allocatable.covers(&second.allocatable))
}

pub(super) fn holds_name(node: &Node, value: &Name) -> bool {
    *value == node.name || node.labels.get(&HOSTNAME) == Some(value)
}

pub(super) fn list_daemon_pods(index: &Index, node: NodeId) -> impl Iterator<Item = PodId> {
    index.get_nodes().list_pods(node).filter(|pod| {
        let pod = index.get_pod(*pod);
        pod.is_tied_to_node() && !pod.mirror && !pod.terminating
    })
}
