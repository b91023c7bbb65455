//! Anti-affinity terms and spread constraints that have no effect.

use std::collections::BTreeSet;

use super::Cluster;
use super::objects::{Node, Pod, Requirement, Selector, Term};
use crate::{HOSTNAME, ZONE};

const STANDARD_KEYS: [&str; 3] = [HOSTNAME, ZONE, "topology.kubernetes.io/region"];

impl Cluster {
    pub(super) fn has_ineffective_anti_affinity(&self, pod: &Pod, node: &Node) -> bool {
        let terms = &pod.spec.affinity.pod_anti_affinity;
        let mut preferred = terms.preferred.iter().map(|it| &it.pod_affinity_term);
        terms.required.iter().any(|term| {
            node.get_domain(&term.topology_key).is_none()
                || self.has_ineffective_selector(pod, term, term)
        }) || preferred.any(|term| {
            self.is_single_valued_key(&term.topology_key)
                || self.has_ineffective_selector(pod, term, term)
        })
    }

    pub(super) fn has_ineffective_spread(&self, pod: &Pod) -> bool {
        let mut constraints = pod.spec.topology_spread_constraints.iter();
        constraints.any(|constraint| {
            let [merged, stored] = [
                constraint.get_selector(pod),
                constraint.label_selector.clone(),
            ]
            .map(|label_selector| Term {
                label_selector,
                match_label_keys: constraint.match_label_keys.clone(),
                ..Term::default()
            });
            self.has_ineffective_selector(pod, &merged, &stored)
                || constraint.when_unsatisfiable == "ScheduleAnyway"
                    && self.is_single_valued_key(&constraint.topology_key)
        })
    }

    fn is_single_valued_key(&self, key: &str) -> bool {
        let nodes = self.nodes.values();
        let values: BTreeSet<_> = nodes.filter_map(|node| node.get_domain(key)).collect();
        !STANDARD_KEYS.contains(&key) && self.nodes.len() > 1 && values.len() < 2
    }

    /// `stored` is `term` without the label keys that the API server has not merged into it.
    /// Those are left out for templates, which lack the labels that their controller adds.
    fn has_ineffective_selector(&self, pod: &Pod, term: &Term, stored: &Term) -> bool {
        let Some(selector) = &term.label_selector else {
            return true;
        };
        let selectors = [selector].into_iter().chain(&term.namespace_selector);
        let mut operators = selectors
            .flat_map(|it| &it.match_expressions)
            .map(|it| &*it.operator);
        !operators.any(|operator| ["NotIn", "DoesNotExist"].contains(&operator))
            && !self
                .pods
                .iter()
                .any(|other| self.may_select(pod, term, other))
            && !self.may_select_any_template(pod, stored)
            && is_meant_for_pod(selector, &term.match_label_keys, pod)
    }

    fn may_select(&self, owner: &Pod, term: &Term, other: &Pod) -> bool {
        self.selects(owner, term, other) || self.needs_namespace_labels(term, other)
    }

    fn may_select_any_template(&self, owner: &Pod, term: &Term) -> bool {
        self.workloads.iter().any(|workload| {
            let mut template = Pod::default();
            template.metadata.namespace = workload.metadata.namespace.clone();
            template.metadata.labels = workload.spec.template.metadata.labels.clone();
            self.may_select(owner, term, &template)
        })
    }
}

fn is_meant_for_pod(selector: &Selector, merged_keys: &[String], pod: &Pod) -> bool {
    let pairs = selector
        .match_labels
        .iter()
        .map(|(key, value)| Requirement {
            key: key.clone(),
            operator: "In".into(),
            values: vec![value.clone()],
        });
    let mut requirements: Vec<_> = pairs.chain(selector.match_expressions.clone()).collect();
    requirements.retain(|requirement| !merged_keys.contains(&requirement.key));

    let labels = &pod.metadata.labels;
    let matches_pod = |it: &Requirement| it.matches(labels.get(&it.key));
    let is_value_of_pod = |value: &String| {
        labels.values().any(|own| own == value) || *value == pod.get_workload().name
    };
    selector.matches(labels)
        || requirements.iter().any(matches_pod)
        || requirements
            .iter()
            .flat_map(|it| &it.values)
            .any(is_value_of_pod)
}
