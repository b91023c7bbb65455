//! Every node that kube-scheduler may select, where [`Cycle::select_node`] predicts one.

use itertools::Itertools;

use super::{
    Candidates, Cycle, FilterPlugin, SCORE_PLUGINS, SPREAD_WEIGHT, ScorePlugin,
    pod_topology_spread::PodTopologySpread, scoring::MAX_FULLY_SCORED_NODES,
};
use crate::index::{NodeId, NodeSet};

/// A node within this many points of the best total counts as tied. Pods that start or stop in the
/// meantime shift the resource scores by about this much.
const TIE_MARGIN: i64 = 5;
/// The accepted probability that the scheduler's sample holds none of the likely nodes.
const SAMPLE_MISS_PROBABILITY: f64 = 0.01;

impl Cycle<'_> {
    pub fn list_feasible_nodes(&self, nodes: NodeSet) -> Vec<NodeId> {
        let narrowed = self.narrow(nodes);
        let feasible = narrowed.nodes.iter();
        feasible
            .filter(|node| narrowed.is_feasible(*node))
            .collect()
    }

    /// The nodes that pass the `PodTopologySpread` filter.
    pub fn select_spread_nodes(&self) -> NodeSet {
        let mut candidates = Candidates {
            nodes: self.index.get_nodes().get_all().clone(),
            rejections: None,
        };
        PodTopologySpread.filter_set(self, &mut candidates);
        candidates.nodes
    }

    /// The weighted total of every score plugin, for each of `nodes`.
    pub fn compute_total_scores(&self, nodes: &[NodeId]) -> Vec<i64> {
        let mut totals = vec![0; nodes.len()];
        for (plugin, weight) in SCORE_PLUGINS {
            self.add_scores(plugin, weight, nodes, &mut totals);
        }
        totals
    }

    /// Adds the weighted `PodTopologySpread` score of each of `nodes` to `totals`.
    pub fn add_spread_scores(&self, nodes: &[NodeId], totals: &mut [i64]) {
        self.add_scores(&PodTopologySpread, SPREAD_WEIGHT, nodes, totals);
    }

    fn add_scores(
        &self,
        plugin: &dyn ScorePlugin,
        weight: i64,
        nodes: &[NodeId],
        totals: &mut [i64],
    ) {
        let mut scores = vec![0; nodes.len()];
        if nodes.len() > 1 && plugin.score(self, nodes, &mut scores) {
            for (total, score) in totals.iter_mut().zip(scores) {
                *total += weight * score;
            }
        }
    }
}

/// Those of the `feasible` nodes that can win with `totals`, in a cluster of `node_count` nodes.
///
/// The scheduler breaks ties at random. In a large cluster it also scores only a sample, which can
/// miss the best nodes.
pub fn select_likely_nodes(feasible: &[NodeId], totals: &[i64], node_count: usize) -> NodeSet {
    let sampled_fraction = get_sample_size(node_count) as f64 / feasible.len() as f64;
    let rank = if sampled_fraction >= 1.0 {
        1
    } else {
        SAMPLE_MISS_PROBABILITY.log(1.0 - sampled_fraction).ceil() as usize
    };
    let threshold = totals.iter().k_largest(rank).last().unwrap_or(&0) - TIE_MARGIN;
    let scored = feasible.iter().zip(totals);
    scored
        .filter(|(_, total)| **total >= threshold)
        .map(|(node, _)| *node)
        .collect()
}

/// Follows `numFeasibleNodesToFind` upstream, with the default `percentageOfNodesToScore`.
fn get_sample_size(node_count: usize) -> usize {
    let percentage = 50usize.saturating_sub(node_count / 125).max(5);
    (node_count * percentage / 100).max(MAX_FULLY_SCORED_NODES)
}
