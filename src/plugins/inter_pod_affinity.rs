//! `InterPodAffinity`: the pod's affinity and anti-affinity terms, and those of other pods.

use itertools::Itertools;

use super::{
    Candidates, Cycle, FilterFailure, FilterPlugin, MAX_SCORE, ScorePlugin, scoring::write_scores,
};
use crate::index::{CountMode, Inputs, NodeId, NodeSet, Peers, PodContext};

pub struct InterPodAffinity;

/// Whether the pod matches its own affinity terms while no other pod does. The scheduler admits such
/// a pod on any node that has the keys, since otherwise no such group could start.
pub fn is_first_of_group(pod: &PodContext) -> bool {
    pod.get_affinity_groups()
        .iter()
        .all(|group| pod.is_among(group) && pod.count_all_peers(group) == 0)
}

/// The groups that the filter requires. Pods of namespaces that were not read might satisfy them.
fn get_required_groups<'a>(pod: &PodContext<'a>) -> &'a [Peers] {
    if pod.needs_unknown_namespace_labels() || pod.needs_other_namespaces() {
        &[]
    } else {
        pod.get_affinity_groups()
    }
}

fn count_running_peers(pod: &PodContext, peers: &Peers, node: NodeId) -> Option<u32> {
    pod.count_peers_in_node_domain(peers, node, CountMode::Running)
}

impl FilterPlugin for InterPodAffinity {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        let rules = cycle.pod.rules;
        let has_terms = !rules.affinity.is_empty() || !rules.anti_affinity.is_empty();
        (has_terms || cycle.pod.is_excluded_by_existing_terms()).then(Inputs::empty)
    }

    fn reads_counters(&self) -> bool {
        true
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let pod = &cycle.pod;
        let is_met = |group| {
            count_running_peers(pod, group, node)
                .is_some_and(|count| count > 0 || is_first_of_group(pod))
        };
        if !get_required_groups(pod).iter().all(is_met) {
            return Err(FilterFailure::Affinity);
        }
        if pod
            .list_anti_affinity()
            .any(|(_, peers)| count_running_peers(pod, peers, node).unwrap_or(0) > 0)
        {
            return Err(FilterFailure::AntiAffinity);
        }
        if pod.sum_existing_terms(node).0 > 0 {
            return Err(FilterFailure::ExistingPodsAntiAffinity);
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let pod = &cycle.pod;
        for group in get_required_groups(pod) {
            candidates.narrow(
                || FilterFailure::Affinity,
                |nodes| {
                    if is_first_of_group(pod) {
                        nodes.intersect(cycle.index.get_topology_key(group).get_labelled_nodes());
                    } else {
                        nodes.intersect(&pod.select_nodes_above(group, 0));
                    }
                },
            );
        }
        for (_, peers) in pod.list_anti_affinity() {
            candidates.narrow(
                || FilterFailure::AntiAffinity,
                |nodes| nodes.subtract(&pod.select_nodes_above(peers, 0)),
            );
        }
        !pod.is_excluded_by_existing_terms()
    }
}

impl ScorePlugin for InterPodAffinity {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        let pod = &cycle.pod;
        if pod.rules.list_preferred_pod_terms().next().is_none()
            && !pod.is_weighted_by_existing_terms()
        {
            return false;
        }
        write_scores(nodes, scores, |node| {
            let weigh = |weight: i32, peers| {
                i64::from(weight) * i64::from(count_running_peers(pod, peers, node).unwrap_or(0))
            };
            let affinity: i64 = pod
                .list_preferred_affinity()
                .map(|(term, peers)| weigh(term.weight, peers))
                .sum();
            let anti_affinity: i64 = pod
                .list_preferred_anti_affinity()
                .map(|(term, peers)| weigh(term.weight, peers))
                .sum();
            affinity - anti_affinity + pod.sum_existing_terms(node).1
        });
        let Some((lowest, highest)) = scores
            .iter()
            .copied()
            .minmax()
            .into_option()
            .filter(|(lowest, highest)| lowest < highest)
        else {
            return false;
        };
        for score in scores {
            *score =
                (MAX_SCORE as f64 * ((*score - lowest) as f64 / (highest - lowest) as f64)) as i64;
        }
        true
    }

    fn retain_preferred(&self, cycle: &Cycle, nodes: &mut NodeSet) {
        for (_, peers) in cycle.pod.list_preferred_affinity() {
            nodes.try_intersect(&cycle.pod.select_nodes_above(peers, 0));
        }
        for (_, peers) in cycle.pod.list_preferred_anti_affinity() {
            cycle.pod.retain_least_populated(peers, nodes);
        }
    }
}
