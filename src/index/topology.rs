//! The eligible nodes of a spread constraint, shared by all constraints that agree on them.

use std::cell::Cell;

use internment::ArcIntern;

use super::{
    ids::{CounterId, IdSet, KeyId, NodeId},
    node_set::NodeSet,
    nodes::Nodes,
};
use crate::model::{Name, Node, NodeRules, Rules, Spread, Tolerations};

/// Which nodes count for a constraint.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Eligibility {
    key: KeyId,
    /// The keys of all the pod's constraints with the same `whenUnsatisfiable`.
    required_keys: Box<[Name]>,
    node_rules: ArcIntern<NodeRules>,
    /// `None` for `nodeTaintsPolicy: Ignore`.
    tolerations: Option<Tolerations>,
}

impl Eligibility {
    pub fn new(key: KeyId, spread: &Spread, rules: &Rules) -> Self {
        let siblings = rules
            .spread
            .iter()
            .filter(|other| other.hard == spread.hard);
        Self {
            key,
            required_keys: siblings.map(|other| other.topology_key.clone()).collect(),
            node_rules: if spread.honors_node_rules {
                rules.node.clone()
            } else {
                ArcIntern::default()
            },
            tolerations: spread.honors_taints.then(|| rules.tolerations.clone()),
        }
    }

    pub fn honors_taints(&self) -> bool {
        self.tolerations.is_some()
    }

    fn matches_labels(&self, node: &Node) -> bool {
        self.required_keys
            .iter()
            .all(|key| node.labels.get(key).is_some())
            && self.node_rules.selector_matches(&node.labels)
            && self.node_rules.affinity_matches(&node.name, &node.labels)
    }

    /// The nodes for which `matches_labels` is true.
    fn select_matching_nodes(&self, nodes: &Nodes) -> NodeSet {
        let mut matching = nodes.get_all().clone();
        for key in self
            .required_keys
            .iter()
            .filter_map(|key| nodes.labels.find(key))
        {
            matching.intersect(key.get_labelled_nodes());
        }
        nodes.retain_matching_rules(&mut matching, &self.node_rules);
        matching
    }
}

/// Taints are applied on demand, so that a simulated cordon or outage does not visit every topology.
#[derive(Clone)]
pub struct Topology {
    pub eligibility: Eligibility,
    /// The nodes that are eligible if their taints are ignored.
    matching_nodes: NodeSet,
    matching_domain_count: usize,
    /// For `nodeTaintsPolicy: Honor`: a [`Nodes::get_version`], and `count_domains` at that version.
    cached_domain_count: Cell<Option<(u64, usize)>>,
    pub counters: IdSet<CounterId>,
}

impl Topology {
    /// Every key in `eligibility` must have a reader in `nodes`.
    pub fn new(eligibility: Eligibility, nodes: &Nodes) -> Self {
        let matching_nodes = eligibility.select_matching_nodes(nodes);
        Self {
            matching_domain_count: nodes.labels[eligibility.key].count_domains_in(&matching_nodes),
            eligibility,
            matching_nodes,
            cached_domain_count: Cell::default(),
            counters: IdSet::default(),
        }
    }

    pub fn is_eligible(&self, nodes: &Nodes, node: NodeId) -> bool {
        let is_tolerated = |tolerations: &Tolerations| {
            let mut taints = nodes[node].taints.iter();
            !taints.any(|taint| tolerations.is_blocked_by_taint(taint))
        };
        self.matching_nodes.contains(node)
            && self
                .eligibility
                .tolerations
                .as_ref()
                .is_none_or(is_tolerated)
    }

    pub fn select_eligible_nodes(&self, nodes: &Nodes) -> NodeSet {
        let mut eligible = self.matching_nodes.clone();
        if let Some(tolerations) = &self.eligibility.tolerations {
            nodes.remove_tainted(&mut eligible, |taint| {
                tolerations.is_blocked_by_taint(taint)
            });
        }
        eligible
    }

    /// The number of domains that have an eligible node.
    pub fn count_domains(&self, nodes: &Nodes) -> usize {
        if !self.eligibility.honors_taints() {
            return self.matching_domain_count;
        }
        match self.cached_domain_count.get() {
            Some((version, count)) if version == nodes.get_version() => count,
            _ => {
                let key = &nodes.labels[self.eligibility.key];
                let count = key.count_domains_in(&self.select_eligible_nodes(nodes));
                self.cached_domain_count
                    .set(Some((nodes.get_version(), count)));
                count
            }
        }
    }

    /// Whether the change of one node changes whether its labels match or, if they do, its domain.
    pub fn is_affected(&self, nodes: &Nodes, before: Option<NodeId>, after: Option<&Node>) -> bool {
        let key = &nodes.labels[self.eligibility.key];
        let left = before
            .filter(|node| self.matching_nodes.contains(*node))
            .and_then(|node| key.get_domain(node));
        let joined = after
            .filter(|node| self.eligibility.matches_labels(node))
            .and_then(|node| node.labels.get(key.get_name()));
        left != joined.map(Name::get_id)
    }

    /// Call this while `nodes` still has the node's old labels.
    pub fn remove_node(&mut self, nodes: &Nodes, node: NodeId) {
        if self.matching_nodes.contains(node) {
            self.matching_nodes.set(node, false);
            self.matching_domain_count -= usize::from(!self.has_match_in_domain_of(nodes, node));
        }
    }

    /// Call this once `nodes` has the node's new labels.
    pub fn add_node(&mut self, nodes: &Nodes, node: NodeId) {
        if self.eligibility.matches_labels(&nodes[node]) {
            self.matching_domain_count += usize::from(!self.has_match_in_domain_of(nodes, node));
            self.matching_nodes.set(node, true);
        }
    }

    fn has_match_in_domain_of(&self, nodes: &Nodes, node: NodeId) -> bool {
        let key = &nodes.labels[self.eligibility.key];
        let group = key
            .get_domain(node)
            .and_then(|domain| key.get_nodes(domain));
        group.is_some_and(|group| group.intersects(&self.matching_nodes))
    }
}
