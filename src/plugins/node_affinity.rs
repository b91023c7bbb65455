//! `NodeAffinity`: the node selector, and required and preferred node affinity.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    Candidates, Cycle, FilterFailure, FilterPlugin, ScorePlugin,
    scoring::{normalize_scores, write_scores},
};
use crate::{
    index::{Inputs, NodeId, NodeSet},
    model::{Node, Rules},
};

pub struct NodeAffinity;

/// The sum of the weights of the preferred terms that `node` matches.
pub fn sum_weights(rules: &Rules, node: &Node) -> i64 {
    let matching = rules
        .preferred_nodes
        .iter()
        .filter(|weighted| weighted.term.matches(&node.name, &node.labels));
    matching.map(|weighted| i64::from(weighted.weight)).sum()
}

impl FilterPlugin for NodeAffinity {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        let rules = cycle.pod.rules;
        let has_rules = !rules.node.selector.is_empty() || rules.node.affinity.is_some();
        // The unreadable rule may be one of the alternative terms.
        (has_rules && rules.unreadable.is_none()).then(Inputs::empty)
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let (rules, node) = (&cycle.pod.rules.node, &cycle.index.get_nodes()[node]);
        if !rules.selector_matches(&node.labels) {
            return Err(FilterFailure::NodeSelector);
        }
        if !rules.affinity_matches(&node.name, &node.labels) {
            return Err(FilterFailure::NodeAffinity);
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let (rules, all_nodes) = (&cycle.pod.rules.node, cycle.index.get_nodes());
        candidates.narrow(
            || FilterFailure::NodeSelector,
            |nodes| all_nodes.retain_matching_selector(nodes, rules),
        );
        if let Some(terms) = &rules.affinity {
            candidates.narrow(
                || FilterFailure::NodeAffinity,
                |nodes| all_nodes.retain_matching_terms(nodes, terms),
            );
        }
        true
    }
}

impl ScorePlugin for NodeAffinity {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        if cycle.pod.rules.preferred_nodes.is_empty() {
            return false;
        }
        write_scores(nodes, scores, |node| {
            sum_weights(cycle.pod.rules, &cycle.index.get_nodes()[node])
        });
        normalize_scores(scores)
    }

    fn retain_preferred(&self, cycle: &Cycle, nodes: &mut NodeSet) {
        for weighted in cycle
            .pod
            .rules
            .preferred_nodes
            .iter()
            .sorted_by_key(|weighted| Reverse(weighted.weight))
        {
            let mut matching = nodes.clone();
            cycle
                .index
                .get_nodes()
                .retain_matching_terms(&mut matching, std::slice::from_ref(&weighted.term));
            nodes.try_intersect(&matching);
        }
    }
}
