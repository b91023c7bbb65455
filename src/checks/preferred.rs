//! `PreferredNodeAffinity`, `PreferredPodAffinity` and `PreferredPodAntiAffinity`: a term is unmet,
//! and a feasible node has a greater sum of weights, both in that kind and in total.

use super::{CheckResult, Reporter, Rule, Search, TermMatch};
use crate::{
    index::{CountMode, NodeId, NodeSet, PodContext},
    plugins::node_affinity,
};

#[derive(Clone, Copy)]
pub(super) enum Preference {
    Node,
    Affinity,
    AntiAffinity,
}

impl Preference {
    pub fn evaluate<'a>(
        self,
        pod: &PodContext<'a>,
        node: NodeId,
        search: &mut Search,
        reporter: &mut Reporter<'a, '_>,
    ) -> CheckResult {
        let candidates = self.evaluate_terms(pod, node, reporter);
        if !reporter.has_unmet_rule {
            return CheckResult::default();
        }
        let (score, total) = (
            self.compute_score(pod, node),
            compute_total_score(pod, node),
        );
        let is_better = |other| {
            self.compute_score(pod, other) > score && compute_total_score(pod, other) > total
        };
        let better_node = search.find_better_node(pod, candidates, is_better);
        CheckResult {
            is_finding: better_node.is_some(),
            score: Some(score),
            better_node: better_node.map(|other| (other, self.compute_score(pod, other))),
        }
    }

    /// Reports each term. Returns the nodes that do better than `node` on at least one.
    fn evaluate_terms<'a>(
        self,
        pod: &PodContext<'a>,
        node: NodeId,
        reporter: &mut Reporter<'a, '_>,
    ) -> NodeSet {
        let (nodes, mut candidates) = (pod.index.get_nodes(), NodeSet::default());
        match self {
            Self::Node => {
                for weighted in &pod.rules.preferred_nodes {
                    let holds = weighted
                        .term
                        .matches(&nodes[node].name, &nodes[node].labels);
                    reporter.add_weighted(
                        holds,
                        Some(weighted.weight),
                        Rule::PreferredNodeTerm(&weighted.term),
                    );
                    if !holds {
                        let mut matching = nodes.get_all().clone();
                        nodes.retain_matching_terms(
                            &mut matching,
                            std::slice::from_ref(&weighted.term),
                        );
                        candidates.unite(&matching);
                    }
                }
            }
            Self::Affinity => {
                for (weighted, peers) in pod.list_preferred_affinity() {
                    let matched = TermMatch::new(
                        pod,
                        &weighted.term,
                        peers,
                        node,
                        CountMode::IncludeTerminating,
                    );
                    reporter.add_weighted(
                        matched.count > 0,
                        Some(weighted.weight),
                        Rule::PodAffinity(matched),
                    );
                    if matched.count == 0 {
                        candidates.unite(&pod.select_nodes_near_peers(peers));
                    }
                }
            }
            Self::AntiAffinity => {
                for (weighted, peers) in pod.list_preferred_anti_affinity() {
                    let matched =
                        TermMatch::new(pod, &weighted.term, peers, node, CountMode::Running);
                    reporter.add_weighted(
                        matched.count == 0,
                        Some(weighted.weight),
                        Rule::PodAntiAffinity(matched),
                    );
                    if matched.count > 0 {
                        let mut emptier = nodes.get_all().clone();
                        emptier.subtract(&pod.select_nodes_above(peers, matched.count - 1));
                        candidates.unite(&emptier);
                    }
                }
            }
        }
        candidates
    }

    /// A met affinity term adds its weight once. An anti-affinity term subtracts it for each peer.
    fn compute_score(self, pod: &PodContext, node: NodeId) -> i64 {
        let count_peers = |peers, mode| {
            i64::from(
                pod.count_peers_in_node_domain(peers, node, mode)
                    .unwrap_or(0),
            )
        };
        match self {
            Self::Node => node_affinity::sum_weights(pod.rules, &pod.index.get_nodes()[node]),
            Self::Affinity => {
                let met = pod
                    .list_preferred_affinity()
                    .filter(|(_, peers)| count_peers(peers, CountMode::IncludeTerminating) > 0);
                met.map(|(weighted, _)| i64::from(weighted.weight)).sum()
            }
            Self::AntiAffinity => {
                let terms = pod.list_preferred_anti_affinity();
                terms
                    .map(|(weighted, peers)| {
                        -i64::from(weighted.weight) * count_peers(peers, CountMode::Running)
                    })
                    .sum()
            }
        }
    }
}

fn compute_total_score(pod: &PodContext, node: NodeId) -> i64 {
    let preferences = [
        Preference::Node,
        Preference::Affinity,
        Preference::AntiAffinity,
    ];
    preferences
        .into_iter()
        .map(|preference| preference.compute_score(pod, node))
        .sum()
}
