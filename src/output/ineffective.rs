//! Words a rule that has no effect, with its correction.

use itertools::Itertools;

use super::{
    phrases::format_truncated_list, rules::describe_anti_affinity, spread::describe_constraint,
};
use crate::{
    checks::ineffective::{IneffectiveReason, IneffectiveRule, SeparatingRule},
    index::PodContext,
    model::{DEPLOYMENT_REVISION, HOSTNAME, Labels, Name, Requirement, Selector, ZONE},
};

/// The keys that usually identify a workload's pods, best first.
const IDENTIFYING_KEYS: [&str; 5] = [
    "app.kubernetes.io/name",
    "app",
    "k8s-app",
    "name",
    "app.kubernetes.io/instance",
];

pub(super) fn describe_rule(pod: &PodContext, ineffective: &IneffectiveRule) -> String {
    match ineffective.rule {
        SeparatingRule::RequiredTerm(term) | SeparatingRule::PreferredTerm(term) => {
            describe_anti_affinity(pod, term)
        }
        SeparatingRule::Spread(spread) => describe_constraint(spread),
    }
}

pub(super) fn describe_reason(pod: &PodContext, ineffective: &IneffectiveRule) -> String {
    let (rule, labels) = (ineffective.rule, &pod.pod.labels);
    let (key, selector) = (rule.get_topology_key(), rule.get_selector());
    let (subject, effect) = match rule {
        SeparatingRule::RequiredTerm(_) => ("the anti-affinity term", "keeps no pod away"),
        SeparatingRule::PreferredTerm(_) => {
            ("the preferred anti-affinity term", "keeps no pod away")
        }
        SeparatingRule::Spread(_) => ("the spread constraint", "spreads nothing"),
    };
    match ineffective.reason {
        IneffectiveReason::NullSelector => format!(
            "{subject} on {key} has no labelSelector, so it {effect}; {}",
            suggest_selector(labels)
        ),
        IneffectiveReason::EmptySelector => format!(
            "{subject} on {key} has an empty labelSelector, so it {effect}; {}",
            suggest_selector(labels)
        ),
        IneffectiveReason::NodeLacksKey => {
            let node = pod.pod.node.as_deref().unwrap_or_default();
            format!(
                "{node} has no {key} label, so the anti-affinity to {selector} {effect}; label the node, or use {}",
                suggest_key(pod, key)
            )
        }
        IneffectiveReason::OtherNamespaces => {
            let (SeparatingRule::RequiredTerm(term) | SeparatingRule::PreferredTerm(term)) = rule
            else {
                return String::new();
            };
            let namespace = &pod.pod.key.namespace;
            let peers = term.describe_peers(namespace);
            format!(
                "{subject} for {peers} matches no pod; this pod is in namespace {namespace}, so list that one, or none"
            )
        }
        IneffectiveReason::MatchesNoPod => format!(
            "{subject} on {key} matches no pod; this pod has {}",
            describe_unmet_requirements(selector, labels)
        ),
        IneffectiveReason::TooFewDomains => {
            let values = pod
                .index
                .get_nodes()
                .get_labels()
                .find(key)
                .and_then(|key| key.list_domains().next());
            let fact = values.map_or_else(
                || format!("no node has a {key} label"),
                |(value, _)| format!("the only value of {key} on nodes is {value}"),
            );
            format!(
                "{fact}, so {subject} {effect}; use {}",
                suggest_key(pod, key)
            )
        }
    }
}

/// `app=queue, not app=queue-store`
pub(super) fn describe_unmet_requirements(selector: &Selector, labels: &Labels) -> String {
    let requirements = selector.get_requirements().iter();
    let unmet = requirements
        .filter(|requirement| !requirement.matches(labels))
        .collect_vec();
    let corrections = unmet.iter().map(|requirement| {
        format!(
            "{}, not {requirement}",
            describe_own_label(labels, requirement)
        )
    });
    format_truncated_list(corrections, unmet.len(), ", and ")
}

/// The pod's label that `requirement` was probably meant to read.
fn describe_own_label(labels: &Labels, requirement: &Requirement) -> String {
    let values = requirement.get_values().unwrap_or_default();
    let with_same_value = labels
        .iter()
        .find(|(_, value)| values.contains(value))
        .map(|(key, _)| key);
    let key = with_same_value.filter(|_| labels.get(&requirement.key).is_none());
    labels.format_label(key.unwrap_or(&requirement.key))
}

fn suggest_selector(labels: &Labels) -> String {
    let identifying = IDENTIFYING_KEYS
        .iter()
        .find_map(|name| labels.iter().find(|(key, _)| &**key == *name));
    match identifying.or_else(|| labels.iter().find(|(key, _)| *key != *DEPLOYMENT_REVISION)) {
        Some((key, value)) => format!("select this pod's labels, such as {key}={value}"),
        None => "give the pod a label, and select it".into(),
    }
}

/// The standard key that `key` was probably meant to be.
fn suggest_key(pod: &PodContext, key: &Name) -> String {
    let standard = [("zone", &*ZONE), ("host", &*HOSTNAME)];
    let is_usable = |standard: &Name| {
        standard != key
            && pod
                .index
                .get_nodes()
                .get_labels()
                .find(standard)
                .is_some_and(|key| key.list_domains().len() > 1)
    };
    match standard
        .into_iter()
        .find(|(word, standard)| key.contains(word) && is_usable(standard))
    {
        Some((_, standard)) => standard.to_string(),
        None => "a topologyKey that tells the nodes apart".into(),
    }
}
