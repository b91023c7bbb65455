//! Runs the score plugins, and selects a node.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Cycle, MAX_SCORE, SCORE_PLUGINS, cycle::NarrowedNodes};
use crate::index::{NodeId, NodeSet};

/// kube-scheduler scores every feasible node of a cluster up to this size (`minFeasibleNodesToFind`).
/// In a larger one it scores a sample, and so do we.
pub const MAX_FULLY_SCORED_NODES: usize = 100;
/// The sample has this many of the emptiest nodes among those that the score plugins prefer.
const PREFERRED_SAMPLE_SIZE: usize = 5;
/// It also has this many of the emptiest other nodes.
const OTHER_SAMPLE_SIZE: usize = 2;

type NodeList = SmallVec<NodeId, 16>;

impl Cycle<'_> {
    /// The feasible node among `nodes` with the highest score, and the number of nodes that were scored.
    /// Ties go to the first by name.
    ///
    /// [`crate::index::Index::refresh_node_order`] must have been called since the last change.
    pub fn select_node(&self, nodes: NodeSet) -> Option<(NodeId, usize)> {
        let narrowed = self.narrow(nodes);
        let is_small = self.index.get_nodes().len() <= MAX_FULLY_SCORED_NODES
            || narrowed.nodes.len() <= PREFERRED_SAMPLE_SIZE + OTHER_SAMPLE_SIZE;
        let feasible: NodeList = if is_small {
            narrowed
                .nodes
                .iter()
                .filter(|node| narrowed.is_feasible(*node))
                .collect()
        } else {
            self.sample_nodes(&narrowed)
        };
        if feasible.len() <= 1 {
            return feasible.first().map(|node| (*node, 1));
        }
        let mut totals: SmallVec<i64, 16> = feasible.iter().map(|_| 0).collect();
        let mut scores = totals.clone();
        for (plugin, weight) in SCORE_PLUGINS {
            if plugin.score(self, &feasible, &mut scores) {
                totals
                    .iter_mut()
                    .zip(&scores)
                    .for_each(|(total, score)| *total += weight * score);
            }
        }
        let scored = feasible.iter().zip(&totals);
        let best = scored.max_by_key(|(node, total)| {
            (**total, Reverse(self.index.get_nodes().get_rank(**node)))
        });
        best.map(|(node, _)| (*node, feasible.len()))
    }

    fn sample_nodes(&self, narrowed: &NarrowedNodes) -> NodeList {
        let nodes = self.index.get_nodes();
        let mut preferred = narrowed.nodes.clone();
        for (plugin, _) in SCORE_PLUGINS {
            plugin.retain_preferred(self, &mut preferred);
        }
        let mut others = narrowed.nodes.clone();
        others.subtract(&preferred);
        let mut sample = NodeList::new();
        for (group, size) in [
            (&preferred, PREFERRED_SAMPLE_SIZE),
            (&others, OTHER_SAMPLE_SIZE),
        ] {
            sample.extend(
                nodes
                    .list_emptiest_first(group)
                    .filter(|node| narrowed.is_feasible(*node))
                    .take(size),
            );
        }
        sample
    }
}

/// Scales `scores` so that the highest is `MAX_SCORE` (`DefaultNormalizeScore` upstream).
/// Returns false if all are 0.
pub(super) fn normalize_scores(scores: &mut [i64]) -> bool {
    let highest = scores.iter().copied().max().unwrap_or(0);
    if highest > 0 {
        scores
            .iter_mut()
            .for_each(|score| *score = MAX_SCORE * *score / highest);
    }
    highest > 0
}

pub(super) fn write_scores(
    nodes: &[NodeId],
    scores: &mut [i64],
    compute_score: impl Fn(NodeId) -> i64,
) {
    scores
        .iter_mut()
        .zip(nodes)
        .for_each(|(score, node)| *score = compute_score(*node));
}
