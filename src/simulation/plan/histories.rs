//! The ways in which the steps so far can turn out, since the scheduler breaks ties at random.

use itertools::Itertools;

use super::landing::{LikelyNodes, MAX_VERIFIED_NODES};
use crate::{
    index::{Index, NodeId, NodeSet, PodContext},
    model::{Change, Pod, PodKey},
};

/// Beyond this many histories, a sample is kept.
const MAX_HISTORIES: usize = 64;
/// A step with many likely nodes is verified after at most this many other histories.
const MAX_COARSE_VARIANTS: usize = 2;

#[derive(Clone)]
pub(super) struct Histories {
    /// The pod of each step, and every node that its replacement may be on.
    moves: Vec<(PodKey, NodeSet)>,
    /// Each holds a node for each step. The first is the expected one, which the engine is in.
    histories: Vec<Vec<NodeId>>,
}

/// The histories, grouped by what matters to one step. Variant 0 is the expected one.
pub(super) struct Variants {
    /// For each variant from 1 on: the changes that lead to it from variant 0.
    pub changes: Vec<Vec<Change>>,
    pub variant_by_history: Vec<usize>,
}

impl Default for Histories {
    fn default() -> Self {
        Self {
            moves: Vec::new(),
            histories: vec![Vec::new()],
        }
    }
}

impl Histories {
    pub fn has_moved(&self, pod: &PodKey) -> bool {
        self.moves.iter().any(|(moved, _)| moved == pod)
    }

    /// Extends each history by each of its likely nodes. Returns all those nodes.
    pub fn add_step(&mut self, pod: &PodKey, likely_by_history: &[LikelyNodes]) -> NodeSet {
        let mut possible_nodes = NodeSet::default();
        let mut extended = Vec::new();
        // Round by round, so that a full sample still continues every history.
        for round in 0..MAX_VERIFIED_NODES {
            for (position, likely) in likely_by_history.iter().enumerate() {
                let nodes = &likely.representatives;
                if round < nodes.len() && extended.len() < MAX_HISTORIES {
                    let offset = scramble_position(position, self.moves.len());
                    let node = nodes[(offset + round) % nodes.len()];
                    extended.push([&self.histories[position][..], &[node]].concat());
                }
            }
        }
        for likely in likely_by_history {
            possible_nodes.unite(&likely.nodes);
        }
        self.histories = extended;
        self.moves.push((pod.clone(), possible_nodes.clone()));
        possible_nodes
    }

    /// The variants for the eviction of `pod`, whose nodes in the expected history are `likely`.
    ///
    /// With few likely nodes, it matters which of them the earlier replacements have taken. With
    /// many, only the zones of the pods that its rules count matter.
    pub fn list_variants(&self, index: &Index, pod: &PodKey, likely: &LikelyNodes) -> Variants {
        let get_context = |key: &PodKey| index.find_pod(key).map(|id| index.get_context(id));
        let has_few_nodes = likely.nodes.len() <= MAX_VERIFIED_NODES;
        let is_related = |(moved, nodes): &(PodKey, NodeSet)| {
            let contexts = get_context(pod).zip(get_context(moved));
            (has_few_nodes && nodes.intersects(&likely.feasible))
                || contexts.is_some_and(|(own, other)| are_related(&own, &other))
        };
        let related_steps = self.moves.iter().positions(is_related).collect_vec();
        let get_key = |history: &[NodeId]| {
            let nodes = related_steps.iter().map(|step| history[*step]);
            let zones = index.get_nodes().get_zones();
            nodes
                .map(|node| (zones.get_domain(node), has_few_nodes.then_some(node)))
                .collect_vec()
        };
        let mut keys = vec![get_key(&self.histories[0])];
        let mut variants = Variants {
            changes: Vec::new(),
            variant_by_history: Vec::new(),
        };
        for history in &self.histories {
            let key = get_key(history);
            let variant = match keys.iter().position(|other| *other == key) {
                Some(variant) => variant,
                None if !has_few_nodes && keys.len() > MAX_COARSE_VARIANTS => 0,
                None => {
                    let moves = related_steps.iter().map(|step| (*step, history[*step]));
                    let changes =
                        moves.filter_map(|(step, node)| self.build_move(index, step, node));
                    variants.changes.push(changes.collect());
                    keys.push(key);
                    keys.len() - 1
                }
            };
            variants.variant_by_history.push(variant);
        }
        variants
    }

    /// `None` if the replacement of `step` is on `node` already.
    fn build_move(&self, index: &Index, step: usize, node: NodeId) -> Option<Change> {
        let id = index.find_pod(&self.moves[step].0)?;
        (index.get_state(id).node != Some(node)).then(|| {
            Change::from(Pod {
                node: Some(index.get_nodes()[node].name.clone()),
                ..Pod::clone(index.get_pod(id))
            })
        })
    }
}

/// A fixed pseudo-random number for each history and step. It is 0 for the expected history.
fn scramble_position(position: usize, step: usize) -> usize {
    let seed = (step * MAX_HISTORIES + position) as u64;
    match position {
        0 => 0,
        _ => fastrand::Rng::with_seed(seed).u32(..) as usize,
    }
}

/// Whether the pods share a workload, or a rule of either counts the other.
fn are_related(first: &PodContext, second: &PodContext) -> bool {
    let counts = |pod: &PodContext, other: &PodContext| {
        let required = pod.list_affinity().chain(pod.list_anti_affinity());
        let preferred = pod
            .list_preferred_affinity()
            .chain(pod.list_preferred_anti_affinity());
        (required.map(|(_, peers)| peers))
            .chain(preferred.map(|(_, peers)| peers))
            .chain(pod.list_spread().map(|(_, peers)| peers))
            .any(|peers| other.is_among(peers))
    };
    first.pod.get_workload_key() == second.pod.get_workload_key()
        || counts(first, second)
        || counts(second, first)
}
