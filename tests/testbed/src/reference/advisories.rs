//! Dispatches the checks, and implements `SingleDomain` and the preferred affinities.

use super::objects::{Node, Pod};
use super::{Check, Cluster};

const PREFERENCES: [Check; 3] = [
    Check::PreferredNodeAffinity,
    Check::PreferredPodAffinity,
    Check::PreferredPodAntiAffinity,
];

impl Cluster {
    /// Whether the check reports a pod that runs on `node`.
    pub(super) fn has_finding(&self, check: Check, pod: &Pod, node: &Node) -> bool {
        match check {
            Check::SingleDomain => self.is_in_a_single_domain(pod, node),
            Check::Taint => {
                !pod.is_mirror() && !pod.is_fargate() && !self.tolerates_permanent_taints(pod, node)
            }
            Check::IneffectiveAntiAffinity => self.has_ineffective_anti_affinity(pod, node),
            Check::IneffectiveTopologySpread => self.has_ineffective_spread(pod),
            Check::PreferredTopologySpread => self.can_lower_preferred_skew(pod, node),
            kind if PREFERENCES.contains(&kind) => self.has_higher_scoring_node(kind, pod, node),
            hard => !self.satisfies_rule(hard, pod, node),
        }
    }

    /// Weights are positive, so a greater sum elsewhere implies that a term is unmet here.
    fn has_higher_scoring_node(&self, kind: Check, pod: &Pod, current_node: &Node) -> bool {
        let compute_total = |node| {
            PREFERENCES
                .into_iter()
                .map(|kind| self.compute_score(kind, pod, node))
                .sum::<i64>()
        };
        let current_score = self.compute_score(kind, pod, current_node);
        self.nodes.values().any(|node| {
            self.compute_score(kind, pod, node) > current_score
                && compute_total(node) > compute_total(current_node)
                && self.is_candidate_node(pod, current_node, node)
        })
    }

    fn compute_score(&self, kind: Check, pod: &Pod, node: &Node) -> i64 {
        let affinity = &pod.spec.affinity;
        match kind {
            Check::PreferredNodeAffinity => {
                let terms = affinity.node_affinity.preferred.iter();
                terms
                    .filter(|term| term.preference.matches(node))
                    .map(|term| term.weight)
                    .sum()
            }
            Check::PreferredPodAffinity => {
                let terms = affinity.pod_affinity.preferred.iter();
                terms
                    .filter(|term| self.is_term_met(pod, &term.pod_affinity_term, node))
                    .map(|term| term.weight)
                    .sum()
            }
            _ => {
                let terms = affinity.pod_anti_affinity.preferred.iter();
                let count_peers = |term| self.list_peers_in_domain(pod, term, node).count() as i64;
                terms
                    .map(|term| -term.weight * count_peers(&term.pod_affinity_term))
                    .sum()
            }
        }
    }

    fn is_in_a_single_domain(&self, pod: &Pod, current_node: &Node) -> bool {
        let preferred = pod.spec.affinity.pod_anti_affinity.preferred.iter();
        let by_anti_affinity = preferred
            .map(|term| &term.pod_affinity_term)
            .filter(|term| self.selects(pod, term, pod))
            .map(|term| &term.topology_key);
        let constraints = pod.spec.topology_spread_constraints.iter();
        let by_spread = constraints
            .filter(|item| {
                item.get_selector(pod)
                    .is_some_and(|selector| selector.matches(&pod.metadata.labels))
            })
            .map(|item| &item.topology_key);

        by_anti_affinity.chain(by_spread).any(|key| {
            let replica_nodes: Vec<&Node> = self
                .list_other_pods(pod)
                .filter(|(other, _)| {
                    !other.is_terminating()
                        && other.metadata.namespace == pod.metadata.namespace
                        && other.get_workload() == pod.get_workload()
                })
                .map(|(_, other_node)| other_node)
                .collect();
            !replica_nodes.is_empty()
                && replica_nodes
                    .iter()
                    .all(|other_node| current_node.shares_domain(other_node, key))
                && self.nodes.values().any(|node| {
                    node.get_domain(key).is_some()
                        && !current_node.shares_domain(node, key)
                        && self.is_candidate_node(pod, current_node, node)
                })
        })
    }
}
