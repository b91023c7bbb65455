//! The RBAC rules that reading a set of kinds requires.

use itertools::Itertools;

use crate::{model::Kinds, resources::get_descriptor};

/// The roles that allow `verbs` on `kinds`, as in `a ClusterRole with {apiGroups: [""], …}`.
///
/// With a `namespace`, the namespaced kinds need only a Role in it.
pub fn describe_roles(kinds: Kinds, namespace: Option<&str>, verbs: &[&str]) -> String {
    let in_namespace: Kinds = (kinds.iter())
        .filter(|&kind| namespace.is_some() && get_descriptor(kind).is_namespaced)
        .collect();
    let role = format!("a Role in the namespace {}", namespace.unwrap_or_default());
    [
        (&*role, in_namespace),
        ("a ClusterRole", kinds - in_namespace),
    ]
    .into_iter()
    .filter(|(_, kinds)| !kinds.is_empty())
    .map(|(role, kinds)| format!("{role} with {}", format_rules(kinds, verbs)))
    .join(" and ")
}

/// One rule for each API group, in YAML's flow style.
fn format_rules(kinds: Kinds, verbs: &[&str]) -> String {
    let format_rule = |group: &str| {
        let resources: Vec<_> = (kinds.iter())
            .filter(|&kind| get_descriptor(kind).group == group)
            .map(|kind| kind.get_plural())
            .collect();
        format!("{{apiGroups: [{group:?}], resources: {resources:?}, verbs: {verbs:?}}}")
    };
    let groups = kinds.iter().map(|kind| get_descriptor(kind).group).unique();
    groups.map(format_rule).join(", ")
}
