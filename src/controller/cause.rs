//! Describes the change that caused a violation, for readers who may see only the pod's namespace.

use itertools::Itertools;
use k8s_openapi::jiff::Timestamp;

use crate::{
    model::{Check, Diff, Labels, Name, Namespace, Node, Pod, PodTerm},
    output::format_truncated_list,
};

/// Describes `diff`, which made `check` fail for `pod` at `time`.
pub fn describe_cause(diff: &Diff, pod: &Pod, check: Check, time: Timestamp) -> String {
    let description = match diff {
        Diff::Node(Some(before), Some(after)) => describe_node_update(before, after, pod, check),
        Diff::Node(None, Some(node)) => format!("node {} joined", node.name),
        Diff::Node(Some(node), None) => format!("node {} was removed", node.name),
        Diff::Namespace(before, after) => {
            describe_namespace_change(before.as_deref(), after.as_deref(), pod, check)
        }
        Diff::Pod(before, Some(after)) => {
            let before = before.as_deref().filter(|before| before.uid == after.uid);
            describe_pod_change(before, after, pod, check)
        }
        Diff::Pod(Some(removed), None) => {
            format!("{} finished or was deleted", format_pod_name(removed, pod))
        }
        Diff::Pod(None, None) | Diff::Node(None, None) | Diff::Other(_) => {
            "the cluster changed".into()
        }
    };
    format!("{description} at {}", time.strftime("%H:%M:%SZ"))
}

fn describe_node_update(before: &Node, after: &Node, violator: &Pod, check: Check) -> String {
    let keys = list_node_label_keys(violator, check);
    describe_label_changes(&before.labels, &after.labels, &after.name, &keys)
        .unwrap_or_else(|| format!("node {} changed", after.name))
}

fn describe_namespace_change(
    before: Option<&Namespace>,
    after: Option<&Namespace>,
    violator: &Pod,
    check: Check,
) -> String {
    let own_namespace = &violator.key.namespace;
    if before
        .or(after)
        .is_some_and(|one| one.name != *own_namespace)
    {
        return "another namespace changed".into();
    }
    let keys = get_pod_terms(violator, check)
        .iter()
        .flat_map(|term| term.namespace_selector.get_requirements())
        .map(|requirement| &requirement.key)
        .collect_vec();
    let object = format!("namespace {own_namespace}");
    before
        .zip(after)
        .and_then(|(old, new)| describe_label_changes(&old.labels, &new.labels, &object, &keys))
        .unwrap_or_else(|| format!("{object} changed"))
}

fn describe_pod_change(before: Option<&Pod>, after: &Pod, violator: &Pod, check: Check) -> String {
    let object = format_pod_name(after, violator);
    let is_visible = after.key.namespace == violator.key.namespace;
    let Some(before) = before.filter(|before| before.node.is_some()) else {
        return match after.node.as_ref().filter(|_| is_visible) {
            Some(node) => format!("{object} was placed on {node}"),
            None => format!("{object} was placed"),
        };
    };
    if after.terminating && !before.terminating {
        return format!("{object} began to terminate");
    }
    let keys = get_pod_terms(violator, check)
        .iter()
        .flat_map(|term| term.selector.get_requirements())
        .map(|requirement| &requirement.key)
        .collect_vec();
    describe_label_changes(&before.labels, &after.labels, &object, &keys)
        .filter(|_| is_visible)
        .unwrap_or_else(|| format!("{object} changed"))
}

fn format_pod_name(pod: &Pod, violator: &Pod) -> String {
    if pod.key.namespace == violator.key.namespace {
        format!("pod {}", pod.key.name)
    } else {
        "a pod of another namespace".into()
    }
}

fn get_pod_terms(pod: &Pod, check: Check) -> &[PodTerm] {
    match check {
        Check::PodAffinity => &pod.rules.affinity,
        Check::PodAntiAffinity => &pod.rules.anti_affinity,
        _ => &[],
    }
}

/// The keys of the node labels that `check` reads for `pod`.
fn list_node_label_keys(pod: &Pod, check: Check) -> Vec<&Name> {
    let rules = &pod.rules.node;
    match check {
        Check::NodeSelector => rules.selector.iter().map(|pair| &pair.key).collect(),
        Check::NodeAffinity => rules
            .affinity
            .iter()
            .flatten()
            .flat_map(|term| &term.expressions)
            .map(|requirement| &requirement.key)
            .collect(),
        _ => get_pod_terms(pod, check)
            .iter()
            .map(|term| &term.topology_key)
            .collect(),
    }
}

/// Describes the changes to those labels of `object` that are in `keys`. Returns `None` if there are none.
fn describe_label_changes(
    before: &Labels,
    after: &Labels,
    object: &str,
    keys: &[&Name],
) -> Option<String> {
    fn quote_if_empty(value: &str) -> &str {
        if value.is_empty() { "\"\"" } else { value }
    }
    let describe_change = |key: &Name| match (before.get(key), after.get(key)) {
        (Some(old), Some(new)) => {
            let (old, new) = (quote_if_empty(old), quote_if_empty(new));
            format!("label {key} on {object} changed from {old} to {new}")
        }
        (None, Some(new)) => format!("label {key}={new} was added to {object}"),
        _ => {
            let label = before.format_label(key);
            format!("label {label} was removed from {object}")
        }
    };
    let changes = before
        .list_changed_keys(after)
        .filter(|key| keys.contains(key))
        .map(describe_change)
        .collect_vec();
    (!changes.is_empty()).then(|| format_truncated_list(changes.iter(), changes.len(), " and "))
}
