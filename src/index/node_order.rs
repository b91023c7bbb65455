//! The nodes in the order of their names, and from the emptiest to the fullest.

use itertools::{Either, Itertools};

use super::{
    ids::{Id, NodeId},
    node_set::NodeSet,
};

/// A set of up to this many nodes is sorted. A larger one is read by scanning the full order.
const MAX_SORTED: usize = 24;

#[derive(Clone, Default)]
pub struct NodeOrder {
    by_name: Vec<NodeId>,
    /// By node id: the position in `by_name`.
    ranks: Vec<u32>,
    /// Sorted by fullness, then by name. Only simulations read it, so `refresh` updates it on demand.
    by_fullness: Vec<(u32, NodeId)>,
    /// By node id: the fullness in `by_fullness`, if the node is in it.
    fullness: Vec<Option<u32>>,
    stale_nodes: NodeSet,
}

impl NodeOrder {
    pub fn get_by_name(&self) -> &[NodeId] {
        &self.by_name
    }

    /// Ranks compare as names do.
    pub fn get_rank(&self, node: NodeId) -> u32 {
        self.ranks[node.get_slot()]
    }

    /// Inserts `node` at `position` of the name order.
    pub fn insert(&mut self, node: NodeId, position: usize) {
        if self.ranks.len() <= node.get_slot() {
            self.ranks.resize(node.get_slot() + 1, 0);
            self.fullness.resize(node.get_slot() + 1, None);
        }
        self.by_name.insert(position, node);
        self.renumber(position);
        self.mark_stale(node);
    }

    pub fn remove(&mut self, node: NodeId) {
        if let Some(fullness) = self.fullness[node.get_slot()].take() {
            self.by_fullness.remove(self.find_position(fullness, node));
        }
        self.stale_nodes.set(node, false);
        let position = self.get_rank(node) as usize;
        self.by_name.remove(position);
        self.renumber(position);
    }

    pub fn mark_stale(&mut self, node: NodeId) {
        self.stale_nodes.set(node, true);
    }

    pub fn refresh(&mut self, compute_fullness: impl Fn(NodeId) -> u32) {
        let empty = self.stale_nodes.new_empty();
        for node in std::mem::replace(&mut self.stale_nodes, empty).iter() {
            let after = compute_fullness(node);
            let to = self.find_position(after, node);
            let Some(before) = self.fullness[node.get_slot()].replace(after) else {
                self.by_fullness.insert(to, (after, node));
                continue;
            };
            let from = self.find_position(before, node);
            if to > from {
                self.by_fullness.copy_within(from + 1..to, from);
                self.by_fullness[to - 1] = (after, node);
            } else {
                self.by_fullness.copy_within(to..from, to + 1);
                self.by_fullness[to] = (after, node);
            }
        }
    }

    pub fn list_by_name<'a>(&'a self, nodes: &'a NodeSet) -> impl Iterator<Item = NodeId> + 'a {
        if nodes.len() <= MAX_SORTED {
            return Either::Left(
                nodes
                    .iter()
                    .sorted_unstable_by_key(|node| self.get_rank(*node)),
            );
        }
        Either::Right(
            self.by_name
                .iter()
                .copied()
                .filter(|node| nodes.contains(*node)),
        )
    }

    /// As of the last `refresh`.
    pub fn list_emptiest_first<'a>(
        &'a self,
        nodes: &'a NodeSet,
    ) -> impl Iterator<Item = NodeId> + 'a {
        if nodes.len() <= MAX_SORTED {
            let get_key = |node: &NodeId| (self.fullness[node.get_slot()], self.get_rank(*node));
            return Either::Left(nodes.iter().sorted_unstable_by_key(get_key));
        }
        Either::Right(
            self.by_fullness
                .iter()
                .map(|(_, node)| *node)
                .filter(|node| nodes.contains(*node)),
        )
    }

    fn find_position(&self, fullness: u32, node: NodeId) -> usize {
        let rank = self.get_rank(node);
        self.by_fullness.partition_point(|(other_fullness, other)| {
            *other_fullness < fullness
                || (*other_fullness == fullness && self.get_rank(*other) < rank)
        })
    }

    fn renumber(&mut self, first_position: usize) {
        for (position, node) in self.by_name.iter().enumerate().skip(first_position) {
            self.ranks[node.get_slot()] = position as u32;
        }
    }
}
