//! The hard rules, each evaluated for a pod as if it ran on the given node.

use super::objects::{Node, Pod, Term};
use super::selectors::has_pairs;
use super::{Check, Cluster};

impl Cluster {
    pub(super) fn satisfies_rule(&self, check: Check, pod: &Pod, node: &Node) -> bool {
        match check {
            Check::NodeSelector => matches_node_selector(pod, node),
            Check::NodeAffinity => matches_node_affinity(pod, node),
            Check::PodAffinity if self.options.differences.one_pod_meets_all_terms => {
                self.passes_affinity_filter(pod, node)
            }
            Check::PodAffinity => {
                let mut terms = pod.spec.affinity.pod_affinity.required.iter();
                terms.all(|term| self.is_term_met(pod, term, node))
                    || self.is_first_in_group(pod, node)
            }
            Check::PodAntiAffinity => self.list_conflicts(pod, node).next().is_none(),
            Check::TopologySpread => self.satisfies_spread(pod, node),
            advisory => panic!("{advisory:?} is not a hard rule"),
        }
    }

    /// The pods that break a required anti-affinity term, once for each term.
    pub(super) fn list_conflicts<'a>(
        &'a self,
        pod: &'a Pod,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Pod> {
        let terms = &pod.spec.affinity.pod_anti_affinity.required;
        terms
            .iter()
            .flat_map(move |term| self.list_peers_in_domain(pod, term, node))
    }

    pub(super) fn list_peers_in_domain<'a>(
        &'a self,
        pod: &'a Pod,
        term: &'a Term,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Pod> {
        self.list_peers(pod)
            .filter(move |(_, other_node)| node.shares_domain(other_node, &term.topology_key))
            .map(|(other, _)| other)
            .filter(move |other| self.own_term_selects(pod, term, other))
    }

    /// As the audit defines it: a terminating pod meets a term too.
    pub(super) fn is_term_met(&self, pod: &Pod, term: &Term, node: &Node) -> bool {
        self.list_other_pods(pod).any(|(other, other_node)| {
            node.shares_domain(other_node, &term.topology_key)
                && self.own_term_selects(pod, term, other)
        })
    }

    /// `satisfyPodAffinity` upstream, which counts only the pods that match every term.
    pub(super) fn passes_affinity_filter(&self, pod: &Pod, node: &Node) -> bool {
        let has_peer = |term| {
            self.list_peers_in_domain(pod, term, node)
                .any(|other| self.matches_all_affinity_terms(pod, other))
        };
        pod.spec.affinity.pod_affinity.required.iter().all(has_peer)
            || self.is_first_in_group(pod, node)
    }

    /// `satisfyExistingPodsAntiAffinity` upstream, negated.
    pub(super) fn violates_existing_anti_affinity(&self, pod: &Pod, node: &Node) -> bool {
        self.list_peers(pod).any(|(other, other_node)| {
            let mut terms = other.spec.affinity.pod_anti_affinity.required.iter();
            terms.any(|term| {
                node.shares_domain(other_node, &term.topology_key)
                    && term.is_readable()
                    && self.selects(other, term, pod)
            })
        })
    }

    fn is_first_in_group(&self, pod: &Pod, node: &Node) -> bool {
        let terms = &pod.spec.affinity.pod_affinity.required;
        let has_key = |node: &Node, term: &Term| node.get_domain(&term.topology_key).is_some();
        terms.iter().all(|term| has_key(node, term))
            && self.matches_all_affinity_terms(pod, pod)
            && !self.list_peers(pod).any(|(other, other_node)| {
                self.matches_all_affinity_terms(pod, other)
                    && terms.iter().any(|term| has_key(other_node, term))
            })
    }

    fn matches_all_affinity_terms(&self, pod: &Pod, other: &Pod) -> bool {
        let mut terms = pod.spec.affinity.pod_affinity.required.iter();
        terms.all(|term| self.own_term_selects(pod, term, other))
    }
}

pub fn matches_node_selector(pod: &Pod, node: &Node) -> bool {
    has_pairs(&node.metadata.labels, &pod.spec.node_selector)
}

pub fn matches_node_affinity(pod: &Pod, node: &Node) -> bool {
    let required = pod.spec.affinity.node_affinity.required.as_ref();
    required.is_none_or(|terms| terms.matches(node))
}
