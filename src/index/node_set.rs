//! Sets of nodes. A filter that works on a whole set costs one machine word for each 64 nodes.

use fixedbitset::FixedBitSet;
use itertools::Either;
use smallvec::SmallVec;

use super::ids::{Id, NodeId};

#[derive(Clone, Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    pub fn contains(&self, node: NodeId) -> bool {
        self.0.contains(node.get_slot())
    }

    pub fn set(&mut self, node: NodeId, is_member: bool) {
        if is_member {
            self.0.grow_and_insert(node.get_slot());
        } else if node.get_slot() < self.0.len() {
            self.0.remove(node.get_slot());
        }
    }

    /// In id order, which depends on the order of insertion. A result must not depend on it.
    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.0.ones().map(NodeId::new)
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn unite(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    /// Intersects with `other` unless that would leave no node. Returns whether it did.
    pub fn try_intersect(&mut self, other: &Self) -> bool {
        let intersects = self.intersects(other);
        if intersects {
            self.intersect(other);
        }
        intersects
    }

    /// Subtracts `other` unless that would leave no node. Returns whether it did.
    pub fn try_subtract(&mut self, other: &Self) -> bool {
        let leaves_nodes = !self.0.is_subset(&other.0);
        if leaves_nodes {
            self.subtract(other);
        }
        leaves_nodes
    }

    /// An empty set that can hold the nodes of this one without growing.
    pub fn new_empty(&self) -> Self {
        Self(FixedBitSet::with_capacity(self.0.len()))
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        Self(nodes.into_iter().map(Id::get_slot).collect())
    }
}

/// The nodes that share a label, a taint or a host port. Most groups hold one node.
#[derive(Clone)]
pub enum NodeGroup {
    List(SmallVec<NodeId, 4>),
    Set(NodeSet),
}

const MAX_LIST_LENGTH: usize = 16;

impl NodeGroup {
    pub fn set(&mut self, node: NodeId, is_member: bool) {
        match self {
            Self::Set(set) => set.set(node, is_member),
            Self::List(list) if !is_member => list.retain(|other| *other != node),
            Self::List(list) if list.contains(&node) => {}
            Self::List(list) if list.len() < MAX_LIST_LENGTH => list.push(node),
            Self::List(list) => *self = Self::Set(list.iter().copied().chain([node]).collect()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        match self {
            Self::List(list) => Either::Left(list.iter().copied()),
            Self::Set(set) => Either::Right(set.iter()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn intersects(&self, nodes: &NodeSet) -> bool {
        match self {
            Self::List(list) => list.iter().any(|node| nodes.contains(*node)),
            Self::Set(set) => set.intersects(nodes),
        }
    }

    /// Adds the group's nodes to `nodes`, or removes them.
    pub fn write_to(&self, nodes: &mut NodeSet, is_member: bool) {
        match self {
            Self::List(list) => list.iter().for_each(|node| nodes.set(*node, is_member)),
            Self::Set(set) if is_member => nodes.unite(set),
            Self::Set(set) => nodes.subtract(set),
        }
    }
}

impl Default for NodeGroup {
    fn default() -> Self {
        Self::List(SmallVec::new())
    }
}

/// Groups of nodes by key, with no entry for an empty group.
#[derive(Clone)]
pub struct NodeGroups<K>(foldhash::HashMap<K, NodeGroup>);

impl<K: Clone + Eq + std::hash::Hash> NodeGroups<K> {
    pub fn set(&mut self, key: &K, node: NodeId, is_member: bool) {
        let group = self.0.entry(key.clone()).or_default();
        group.set(node, is_member);
        if group.is_empty() {
            self.0.remove(key);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &NodeGroup)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K> Default for NodeGroups<K> {
    fn default() -> Self {
        Self(Default::default())
    }
}
