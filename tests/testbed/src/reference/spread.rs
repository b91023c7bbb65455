//! Topology spread constraints, `DoNotSchedule` and `ScheduleAnyway`.

use std::collections::BTreeMap;

use super::Cluster;
use super::hard::{matches_node_affinity, matches_node_selector};
use super::objects::{Constraint, Node, Pod, Selector};

/// The other matching pods in each eligible domain.
struct DomainCounts<'a> {
    constraint: &'a Constraint,
    counts: BTreeMap<Option<&'a String>, i64>,
    /// 1 if the pod matches its own selector, else 0.
    self_match: i64,
}

impl DomainCounts<'_> {
    fn get_count(&self, node: &Node) -> i64 {
        let domain = node.get_domain(&self.constraint.topology_key);
        self.counts.get(&domain).copied().unwrap_or(0)
    }

    fn exceeds_max_skew(&self, node: &Node) -> bool {
        let has_too_few_domains = self.counts.len() < self.constraint.min_domains.unwrap_or(1);
        let min_count = match self.counts.values().min() {
            Some(&count) if !has_too_few_domains => count,
            _ => 0,
        };
        self.get_count(node) + self.self_match - min_count > self.constraint.max_skew
    }
}

impl Cluster {
    pub(super) fn satisfies_spread(&self, pod: &Pod, node: &Node) -> bool {
        list_constraints(pod, "DoNotSchedule").all(|constraint| {
            // Without a selector no other pod counts, and the pod alone cannot exceed a skew of 1.
            let is_within_skew = |selector| {
                !self
                    .count_domains(pod, constraint, &selector)
                    .exceeds_max_skew(node)
            };
            node.get_domain(&constraint.topology_key).is_some()
                && constraint.get_selector(pod).is_none_or(is_within_skew)
        })
    }

    /// Whether a `ScheduleAnyway` constraint exceeds its skew, and moving the pod would lower it.
    pub(super) fn can_lower_preferred_skew(&self, pod: &Pod, current_node: &Node) -> bool {
        list_constraints(pod, "ScheduleAnyway").any(|constraint| {
            let Some(selector) = constraint.get_selector(pod) else {
                return false;
            };
            let counts = self.count_domains(pod, constraint, &selector);
            // The pod adds 1 to both sides.
            let is_improvement = |node: &Node| {
                is_eligible(pod, constraint, node)
                    && counts.get_count(node) < counts.get_count(current_node)
                    && self.is_candidate_node(pod, current_node, node)
            };
            counts.self_match == 1
                && is_eligible(pod, constraint, current_node)
                && counts.exceeds_max_skew(current_node)
                && self.nodes.values().any(is_improvement)
        })
    }

    fn count_domains<'a>(
        &'a self,
        pod: &'a Pod,
        constraint: &'a Constraint,
        selector: &Selector,
    ) -> DomainCounts<'a> {
        let mut counts = BTreeMap::new();
        for node in self.nodes.values() {
            if !is_eligible(pod, constraint, node) {
                continue;
            }
            let matching_pods = self.list_peers_on_node(pod, node).filter(|other| {
                !other.is_terminating()
                    && other.metadata.namespace == pod.metadata.namespace
                    && selector.matches(&other.metadata.labels)
            });
            let domain = node.get_domain(&constraint.topology_key);
            *counts.entry(domain).or_default() += matching_pods.count() as i64;
        }
        DomainCounts {
            constraint,
            counts,
            self_match: selector.matches(&pod.metadata.labels).into(),
        }
    }
}

fn list_constraints<'a>(pod: &'a Pod, action: &'a str) -> impl Iterator<Item = &'a Constraint> {
    let constraints = pod.spec.topology_spread_constraints.iter();
    constraints.filter(move |constraint| constraint.when_unsatisfiable == action)
}

fn is_eligible(pod: &Pod, constraint: &Constraint, node: &Node) -> bool {
    let has_all_keys = list_constraints(pod, &constraint.when_unsatisfiable)
        .all(|other| node.get_domain(&other.topology_key).is_some());
    let passes_affinity_policy = constraint.node_affinity_policy == "Ignore"
        || matches_node_selector(pod, node) && matches_node_affinity(pod, node);
    let passes_taints_policy = constraint.node_taints_policy != "Honor"
        || pod.list_untolerated_taints(node).next().is_none();
    has_all_keys && passes_affinity_policy && passes_taints_policy
}
