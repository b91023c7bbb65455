//! `NodeResourcesBalancedAllocation`: prefers the node whose CPU and memory would be equally full.
//!
//! This is the formula of Kubernetes 1.34. Later releases score the change in balance instead.

use super::{Cycle, MAX_SCORE, ScorePlugin, scoring::write_scores};
use crate::index::NodeId;

pub struct NodeResourcesBalancedAllocation;

impl ScorePlugin for NodeResourcesBalancedAllocation {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        let requests = &cycle.pod.pod.spec.requests;
        if requests.milli_cpu == 0 && requests.memory == 0 {
            return false;
        }
        write_scores(nodes, scores, |node| {
            let usage = cycle.index.get_nodes().get_usage(node);
            let compute_fraction = |used: i64, request: i64, allocatable: i64| {
                (allocatable > 0)
                    .then(|| (used.saturating_add(request) as f64 / allocatable as f64).min(1.0))
            };
            let cpu = compute_fraction(
                usage.requested.milli_cpu,
                requests.milli_cpu,
                usage.allocatable.milli_cpu,
            );
            let memory = compute_fraction(
                usage.requested.memory,
                requests.memory,
                usage.allocatable.memory,
            );
            let deviation = cpu
                .zip(memory)
                .map_or(0.0, |(cpu, memory)| ((cpu - memory) / 2.0).abs());
            ((1.0 - deviation) * MAX_SCORE as f64) as i64
        });
        true
    }
}
