//! The nodes, their pods, and the sets of nodes that filters combine.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{
    capacity::FreeCapacity,
    ids::{IdSet, KeyId, NodeId, PodId, Table},
    node_labels::{LabelKey, NodeLabels},
    node_order::NodeOrder,
    node_set::{NodeGroups, NodeSet},
    usage::Usage,
};
use crate::model::{HostPort, ImageId, Name, Node, NodeRules, NodeTerm, Pod, Taint, ZONE};

#[derive(Clone)]
struct NodeEntry {
    usage: Usage,
    node: Arc<Node>,
    pods: IdSet<PodId>,
}

#[derive(Clone)]
pub struct Nodes {
    table: Table<NodeId, NodeEntry>,
    ids: HashMap<Name, NodeId>,
    pub(super) labels: NodeLabels,
    zone_key: KeyId,
    order: NodeOrder,
    all: NodeSet,
    cordoned: NodeSet,
    /// Nodes whose free capacity is not known, because of a malformed quantity.
    unreadable: NodeSet,
    by_taint: NodeGroups<Taint>,
    by_host_port: NodeGroups<HostPort>,
    by_pod_priority: BTreeMap<i32, NodeSet>,
    free_capacity: FreeCapacity,
    image_node_counts: HashMap<ImageId, u32>,
    version: u64,
}

impl Nodes {
    pub fn find_id(&self, name: &Name) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    pub fn find(&self, name: &Name) -> Option<&Arc<Node>> {
        Some(&self[self.find_id(name)?])
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Every node, in the order of their names.
    pub fn list_ids(&self) -> impl ExactSizeIterator<Item = NodeId> {
        self.order.get_by_name().iter().copied()
    }

    /// Every node, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Node>> {
        self.list_ids().map(|id| &self[id])
    }

    /// Ranks compare as names do.
    pub fn get_rank(&self, node: NodeId) -> u32 {
        self.order.get_rank(node)
    }

    pub fn list_by_name<'a>(&'a self, nodes: &'a NodeSet) -> impl Iterator<Item = NodeId> + 'a {
        self.order.list_by_name(nodes)
    }

    /// As of the last [`super::Index::refresh_node_order`].
    pub fn list_emptiest_first<'a>(
        &'a self,
        nodes: &'a NodeSet,
    ) -> impl Iterator<Item = NodeId> + 'a {
        self.order.list_emptiest_first(nodes)
    }

    /// The pods that are bound to the node, terminating ones included, in no order.
    pub fn list_pods(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        self.table[node].pods.iter()
    }

    pub fn get_usage(&self, node: NodeId) -> &Usage {
        &self.table[node].usage
    }

    pub fn get_labels(&self) -> &NodeLabels {
        &self.labels
    }

    pub fn get_zones(&self) -> &LabelKey {
        &self.labels[self.zone_key]
    }

    pub fn get_all(&self) -> &NodeSet {
        &self.all
    }

    pub fn get_cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    /// The nodes whose free capacity is not known, because of a malformed quantity.
    pub fn get_unreadable(&self) -> &NodeSet {
        &self.unreadable
    }

    pub fn count_nodes_with_image(&self, image: ImageId) -> u32 {
        self.image_node_counts.get(&image).copied().unwrap_or(0)
    }

    /// Each priority below `priority`, lowest first, with the nodes that have such a pod.
    pub fn list_lower_priorities(&self, priority: i32) -> impl Iterator<Item = &NodeSet> {
        self.by_pod_priority
            .range(..priority)
            .map(|(_, nodes)| nodes)
    }

    /// Whether any node has a taint for which `matches` is true.
    pub fn has_taint(&self, matches: impl Fn(&Taint) -> bool) -> bool {
        self.by_taint.iter().any(|(taint, _)| matches(taint))
    }

    /// Each taint that one of `nodes` has, in no order.
    pub fn list_taints<'a>(&'a self, nodes: &'a NodeSet) -> impl Iterator<Item = &'a Taint> {
        self.by_taint
            .iter()
            .filter(|(_, group)| group.intersects(nodes))
            .map(|(taint, _)| taint)
    }

    /// Removes from `nodes` those that have a taint for which `rejects` is true.
    pub fn remove_tainted(&self, nodes: &mut NodeSet, rejects: impl Fn(&Taint) -> bool) {
        for (_, group) in self.by_taint.iter().filter(|(taint, _)| rejects(taint)) {
            group.write_to(nodes, false);
        }
    }

    /// Removes from `nodes` those on which a pod holds a port that conflicts with `port`.
    pub fn remove_port_conflicts(&self, nodes: &mut NodeSet, port: &HostPort) {
        for (_, group) in self
            .by_host_port
            .iter()
            .filter(|(other, _)| other.conflicts_with(port))
        {
            group.write_to(nodes, false);
        }
    }

    /// Removes from `nodes` most of those with less free CPU, memory or pod slots than `amounts`.
    pub fn retain_likely_fits(&self, nodes: &mut NodeSet, amounts: [i64; 3]) {
        self.free_capacity.retain_likely_fits(amounts, nodes);
    }

    /// Removes from `nodes` most of those with `amounts` of free CPU, memory and pod slots.
    pub fn remove_certain_fits(&self, nodes: &mut NodeSet, amounts: [i64; 3]) {
        self.free_capacity.remove_certain_fits(amounts, nodes);
    }

    /// Removes from `nodes` those that fail the node selector or the required node affinity.
    pub fn retain_matching_rules(&self, nodes: &mut NodeSet, rules: &NodeRules) {
        self.retain_matching_selector(nodes, rules);
        if let Some(terms) = &rules.affinity {
            self.retain_matching_terms(nodes, terms);
        }
    }

    pub fn retain_matching_selector(&self, nodes: &mut NodeSet, rules: &NodeRules) {
        rules
            .selector
            .iter()
            .for_each(|pair| self.labels.retain_matching(pair, nodes));
    }

    /// Removes from `nodes` those that match none of `terms`.
    pub fn retain_matching_terms(&self, nodes: &mut NodeSet, terms: &[NodeTerm]) {
        let mut matching = NodeSet::default();
        for term in terms.iter().filter(|term| !term.is_empty()) {
            let mut candidates = nodes.clone();
            for expression in &term.expressions {
                self.labels.retain_matching(expression, &mut candidates);
            }
            for field in &term.names {
                let negated = field.negate();
                let names = negated.as_ref().unwrap_or(field).get_values();
                let named =
                    names.map(|names| names.iter().filter_map(|name| self.find_id(name)).collect());
                let named = named.as_ref().unwrap_or(&self.all);
                if negated.is_some() {
                    candidates.subtract(named)
                } else {
                    candidates.intersect(named)
                }
            }
            matching.unite(&candidates);
        }
        *nodes = matching;
    }

    /// Changes whenever a node is added, replaced or removed.
    pub(super) fn get_version(&self) -> u64 {
        self.version
    }

    pub(super) fn refresh_order(&mut self) {
        self.order
            .refresh(|node| self.table[node].usage.compute_fullness());
    }

    /// Adds the node, or replaces the one of the same name.
    pub(super) fn put(&mut self, node: Arc<Node>) -> NodeId {
        let (id, before) = match self.find_id(&node.name) {
            Some(id) => (
                id,
                std::mem::replace(&mut self.table[id].node, node.clone()),
            ),
            None => {
                let position = self
                    .order
                    .get_by_name()
                    .partition_point(|other| self[*other].name < node.name);
                let id = self.table.insert(NodeEntry {
                    usage: Usage::default(),
                    node: node.clone(),
                    pods: IdSet::default(),
                });
                self.ids.insert(node.name.clone(), id);
                self.order.insert(id, position);
                self.all.set(id, true);
                (id, Arc::default())
            }
        };
        self.reindex(id, &before, &node);
        self.table[id].usage.set_allocatable(&node);
        self.reindex_usage(id);
        id
    }

    /// The node's pods must not be counted any more.
    pub(super) fn remove(&mut self, id: NodeId) {
        let before = self.table.remove(id).node;
        self.reindex(id, &before, &Node::default());
        self.ids.remove(&before.name);
        self.order.remove(id);
        self.all.set(id, false);
        self.unreadable.set(id, false);
        self.free_capacity.update(id, None);
    }

    /// Adds the pod to the node for a `step` of 1, and removes it for -1.
    pub(super) fn count_pod(
        &mut self,
        node: NodeId,
        id: PodId,
        pod: &Pod,
        priority: i32,
        step: i32,
    ) {
        let entry = &mut self.table[node];
        if step > 0 {
            entry.pods.insert(id)
        } else {
            entry.pods.remove(id)
        }
        if pod.terminating {
            return;
        }
        if entry.usage.count_pod(pod, priority, step) {
            let nodes = self.by_pod_priority.entry(priority).or_default();
            nodes.set(node, step > 0);
            if nodes.is_empty() {
                self.by_pod_priority.remove(&priority);
            }
        }
        for port in &pod.spec.host_ports {
            self.by_host_port
                .set(port, node, entry.usage.host_ports.contains(port));
        }
        self.reindex_usage(node);
    }

    fn reindex_usage(&mut self, id: NodeId) {
        let NodeEntry { usage, node, .. } = &self.table[id];
        self.free_capacity.update(id, Some(usage.get_free()));
        let is_unreadable = if usage.is_unlimited {
            node.unreadable.is_some()
        } else {
            usage.unreadable_pod_count > 0
        };
        self.unreadable.set(id, is_unreadable);
        self.order.mark_stale(id);
    }

    fn reindex(&mut self, id: NodeId, before: &Node, after: &Node) {
        self.version += 1;
        self.labels.relabel(id, &before.labels, &after.labels);
        self.cordoned.set(id, after.cordoned);
        if before.taints != after.taints {
            before
                .taints
                .iter()
                .for_each(|taint| self.by_taint.set(taint, id, false));
            after
                .taints
                .iter()
                .for_each(|taint| self.by_taint.set(taint, id, true));
        }
        if before.images != after.images {
            for (images, step) in [(&after.images, 1), (&before.images, -1)] {
                for image in images.iter() {
                    super::add_to_count(&mut self.image_node_counts, image.id, step);
                }
            }
        }
    }

    /// Whether no node is left, and nothing that was derived from one.
    pub(super) fn is_cleared(&self) -> bool {
        self.table.is_empty()
            && self.ids.is_empty()
            && self.all.is_empty()
            && self.order.get_by_name().is_empty()
            && self.labels.count_keys() == 1
            && self.by_taint.is_empty()
            && self.by_host_port.is_empty()
            && self.by_pod_priority.is_empty()
            && self.image_node_counts.is_empty()
    }
}

impl Default for Nodes {
    fn default() -> Self {
        let mut labels = NodeLabels::default();
        Self {
            table: Table::default(),
            ids: HashMap::default(),
            // The scheduler's default spread constraints read it.
            zone_key: labels.add_reader(&ZONE),
            labels,
            order: NodeOrder::default(),
            all: NodeSet::default(),
            cordoned: NodeSet::default(),
            unreadable: NodeSet::default(),
            by_taint: NodeGroups::default(),
            by_host_port: NodeGroups::default(),
            by_pod_priority: BTreeMap::new(),
            free_capacity: FreeCapacity::default(),
            image_node_counts: HashMap::default(),
            version: 0,
        }
    }
}

impl std::ops::Index<NodeId> for Nodes {
    type Output = Arc<Node>;

    fn index(&self, id: NodeId) -> &Arc<Node> {
        &self.table[id].node
    }
}
