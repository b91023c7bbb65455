//! Changes to a node that would make a pod's rules hold where it runs.

use super::Remedy;
use crate::{
    engine::Engine,
    index::PodId,
    model::{Check, HOSTNAME, Labels, Node, NodeRules, NodeTerm, Operator, Requirement},
};

/// The candidates for the pod's findings. They have not been simulated.
pub fn list_node_remedies(engine: &Engine, id: PodId) -> Vec<Remedy> {
    let (index, findings) = (engine.get_index(), engine.get_result(id).findings);
    let Some(node) = index.get_state(id).node.map(|it| &index.get_nodes()[it]) else {
        return Vec::new();
    };
    let (rules, mut remedies) = (&index.get_pod(id).rules, Vec::new());
    if !findings.is_disjoint(Check::NodeSelector | Check::NodeAffinity) {
        let labels = find_matching_labels(&rules.node, node);
        remedies.extend(labels.map(|labels| Remedy::Relabel(node.clone(), labels)));
    }
    if findings.contains(Check::Taint) {
        let taints = node.taints.iter();
        let untolerated =
            taints.filter(|it| !it.transient && rules.tolerations.is_blocked_by_taint(it));
        remedies.push(Remedy::RemoveTaints(
            node.clone(),
            untolerated.cloned().collect(),
        ));
    }
    remedies
}

/// The node's labels after the fewest changes that make it match `rules`. Its hostname stays.
fn find_matching_labels(rules: &NodeRules, node: &Node) -> Option<Labels> {
    let apply_term = |term: Option<&NodeTerm>| {
        let expressions = term.into_iter().flat_map(|term| &term.expressions);
        let requirements = rules.selector.iter().chain(expressions);
        requirements.fold(node.labels.clone(), meet_requirement)
    };
    let terms = rules.affinity.iter().flatten().map(Some);
    ([None].into_iter().chain(terms))
        .map(apply_term)
        .filter(|labels| {
            rules.selector_matches(labels) && rules.affinity_matches(&node.name, labels)
        })
        .filter(|labels| labels.get(&HOSTNAME) == node.labels.get(&HOSTNAME))
        .min_by_key(|labels| node.labels.list_changed_keys(labels).count())
}

fn meet_requirement(labels: Labels, requirement: &Requirement) -> Labels {
    let key = &requirement.key;
    match &requirement.operator {
        _ if requirement.matches(&labels) => labels,
        Operator::NotIn(_) | Operator::DoesNotExist => labels.with(key, None),
        Operator::Exists => labels.with(key, Some(&"true".into())),
        _ => labels.with(key, requirement.get_values().and_then(<[_]>::first)),
    }
}
