//! Words one rule of a pod, and the facts that decided it.

use itertools::Itertools;

use super::{MessageContext, Visibility, ineffective, phrases::format_truncated_list, spread};
use crate::{
    checks::{Rule, RuleResult, TermMatch},
    index::{CountMode, Domain, NodeId, PodContext, PodId},
    model::{Name, Node, NodeTerm, PodTerm, Requirement},
};

/// The rule itself: `not the same kubernetes.io/hostname as app=web`.
pub(super) fn describe_rule(pod: &PodContext, result: &RuleResult) -> String {
    let rule = match &result.rule {
        Rule::NodeSelector(pairs) => pairs.iter().join(" and "),
        Rule::NodeAffinity { terms: [], .. } => "no terms".into(),
        Rule::NodeAffinity { terms, .. } => terms.iter().join(", or "),
        Rule::PreferredNodeTerm(term) => term.to_string(),
        Rule::PodAffinity(TermMatch { term, .. }) | Rule::FirstOfGroup(term) => {
            format!(
                "same {} as {}",
                term.topology_key,
                term.describe_peers(&pod.pod.key.namespace)
            )
        }
        Rule::PodAntiAffinity(TermMatch { term, .. }) => describe_anti_affinity(pod, term),
        Rule::Spread { spread, .. } => spread::describe_constraint(spread),
        Rule::Taint(taint) => format!("tolerate {taint}"),
        Rule::SingleDomain { key, .. } => format!(
            "keep {} in more than one {key}",
            pod.pod.get_reported_workload()
        ),
        Rule::Ineffective(rule) => ineffective::describe_rule(pod, rule),
    };
    match result.weight {
        Some(weight) => format!("{rule} (weight {weight})"),
        None => rule,
    }
}

pub(super) fn describe_anti_affinity(pod: &PodContext, term: &PodTerm) -> String {
    format!(
        "not the same {} as {}",
        term.topology_key,
        term.describe_peers(&pod.pod.key.namespace)
    )
}

/// The facts that decided the rule on `node`, and the other pods that they involve.
pub(super) fn describe_facts(
    pod: &PodContext,
    node: NodeId,
    result: &RuleResult,
    context: &mut MessageContext,
) -> (String, Vec<PodId>) {
    let (nodes, holds) = (pod.index.get_nodes(), result.holds);
    let node = &*nodes[node];
    let facts = match &result.rule {
        Rule::NodeSelector(pairs) if holds => {
            format!("{} has {}", node.name, pairs.iter().format(" and "))
        }
        Rule::NodeSelector(pairs) => {
            let missing = pairs
                .iter()
                .filter(|pair| !pair.matches(&node.labels))
                .collect_vec();
            let found = missing
                .iter()
                .map(|pair| node.labels.format_label(&pair.key))
                .format(" and ");
            format!(
                "{} has {found}, but the pod needs {}",
                node.name,
                missing.iter().format(" and ")
            )
        }
        Rule::NodeAffinity { terms: [], .. } => {
            "the required node affinity has no terms, so no node matches".into()
        }
        Rule::NodeAffinity {
            matching_term: Some(term),
            ..
        } => describe_deciding_labels(std::slice::from_ref(term), node),
        Rule::NodeAffinity { terms, .. } => {
            let needs = format_truncated_list(terms.iter(), terms.len(), ", or ");
            format!(
                "{}, but the pod needs {needs}",
                describe_deciding_labels(terms, node)
            )
        }
        Rule::PreferredNodeTerm(term) => {
            let labels = describe_deciding_labels(std::slice::from_ref(term), node);
            if holds {
                labels
            } else {
                format!("{labels}, but the pod prefers {term}")
            }
        }
        Rule::FirstOfGroup(_) => "it is the first pod of its group".into(),
        Rule::PodAffinity(matched) => {
            let (key, selected) = (
                &matched.term.topology_key,
                matched.term.describe_peers(&pod.pod.key.namespace),
            );
            match matched.domain {
                None => format!(
                    "{} has no {key} label, so it is near no pod that matches {selected}",
                    node.name
                ),
                Some(_) if !holds => format!(
                    "no other pod in {} matches {selected}",
                    node.labels.format_label(key)
                ),
                Some(domain) => {
                    return describe_matching_pods(
                        pod,
                        node,
                        matched,
                        domain,
                        CountMode::IncludeTerminating,
                        context,
                    );
                }
            }
        }
        Rule::PodAntiAffinity(matched) => {
            let key = &matched.term.topology_key;
            match matched.domain {
                None => format!(
                    "{} has no {key} label, so it shares a domain with no pod",
                    node.name
                ),
                Some(_) if holds => {
                    format!("no other pod in {} matches", node.labels.format_label(key))
                }
                Some(domain) => {
                    return describe_matching_pods(
                        pod,
                        node,
                        matched,
                        domain,
                        CountMode::Running,
                        context,
                    );
                }
            }
        }
        Rule::Spread {
            spread, skew: None, ..
        } => {
            format!(
                "{} has no {} label, over which the pod must be spread",
                node.name, spread.topology_key
            )
        }
        Rule::Spread {
            spread,
            peers,
            skew: Some((domain, skew)),
            better_node,
        } => {
            let relation = if *skew <= spread.max_skew {
                "within"
            } else {
                "over"
            };
            let overview = spread::describe_overview(pod.index, spread, peers, context);
            let remedy = match better_node {
                Some(better) => format!(", and {} would take this one", nodes[*better].name),
                None if holds && *skew > spread.max_skew => {
                    ", but no feasible node would lower the skew".into()
                }
                None => String::new(),
            };
            let label = node.labels.format_label(&spread.topology_key);
            let facts = format!(
                "{label} has a skew of {skew}, {relation} maxSkew {} {overview}{remedy}",
                spread.max_skew
            );
            return (
                facts,
                context.sample_peers(pod, peers, *domain, CountMode::Running),
            );
        }
        Rule::Taint(taint) => {
            let verb = if holds {
                "tolerates"
            } else {
                "does not tolerate"
            };
            format!("{} has the taint {taint}, which the pod {verb}", node.name)
        }
        Rule::SingleDomain {
            pod_count: None, ..
        } => "its pods are in several domains, or it has only one".into(),
        Rule::SingleDomain {
            key,
            pod_count: Some(count),
            better_node,
        } => {
            let fact = format!(
                "all {count} pods of {} are in {}",
                pod.pod.get_reported_workload(),
                node.labels.format_label(key)
            );
            match better_node {
                Some(better) => {
                    return (
                        format!("{fact}, though {} would take one", nodes[*better].name),
                        context.sample_siblings(pod),
                    );
                }
                None => format!("{fact}, but no other domain would take one"),
            }
        }
        Rule::Ineffective(rule) => ineffective::describe_reason(pod, rule),
    };
    (facts, Vec::new())
}

/// The node's labels for the keys that decide `terms`: those that fail, or all where none does.
fn describe_deciding_labels(terms: &[NodeTerm], node: &Node) -> String {
    let all_hold = terms
        .iter()
        .all(|term| term.matches(&node.name, &node.labels));
    let decides = |expression: &&Requirement| all_hold || !expression.matches(&node.labels);
    let expressions = terms.iter().flat_map(|term| &term.expressions);
    let keys: Vec<&Name> = expressions
        .filter(decides)
        .map(|expression| &expression.key)
        .unique()
        .collect();
    if keys.is_empty() {
        return format!("the node is {}", node.name);
    }
    let labels = keys.iter().map(|key| node.labels.format_label(key));
    format!(
        "{} has {}",
        node.name,
        format_truncated_list(labels, keys.len(), " and ")
    )
}

/// `shares zone=a with web-1, which matches app=web`
fn describe_matching_pods(
    pod: &PodContext,
    node: &Node,
    matched: &TermMatch,
    domain: Domain,
    mode: CountMode,
    context: &mut MessageContext,
) -> (String, Vec<PodId>) {
    let (namespace, term) = (&pod.pod.key.namespace, matched.term);
    let shares = format!(
        "shares {} with",
        node.labels.format_label(&term.topology_key)
    );
    let pods = context.sample_peers(pod, matched.peers, domain, mode);
    if pods.is_empty() {
        // The selector is left out, because it would reveal that pod's labels.
        return (
            format!("{shares} a pod of another namespace that the rule selects"),
            pods,
        );
    }
    let count = match context.visibility {
        Visibility::Tenant if !term.covers_only(namespace) => pods.len(),
        _ => matched.count as usize,
    };
    let keys = pods.iter().map(|id| &pod.index.get_pod(*id).key);
    let names = keys.map(|key| {
        if key.namespace == *namespace {
            key.name.to_string()
        } else {
            key.to_string()
        }
    });
    let verb = if count == 1 { "matches" } else { "match" };
    (
        format!(
            "{shares} {}, which {verb} {}",
            format_truncated_list(names, count, ", "),
            term.selector
        ),
        pods,
    )
}
