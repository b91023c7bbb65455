//! Words why the nodes refuse a pod.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    phrases::{format_count, format_quantity, format_truncated_list},
    spread::list_domain_counts,
};
use crate::{
    index::{Index, NodeId, NodeSet},
    model::{HOSTNAME, Kind, Name, ResourceName, UnmodelledFeature, ZONE},
    plugins::{Cycle, FilterFailure, FilterMode, Rejection, UnboundReason, UnknownCause},
    resources::registry::format_dump_command,
};

/// The most edits by which a name can differ from the one that was meant.
const MAX_TYPO_DISTANCE: usize = 2;

/// Why no node is feasible for a pod.
#[derive(Clone)]
pub(super) struct Diagnosis {
    pub reason: String,
    /// The number of nodes that each scheduler plugin is the first to reject.
    pub filters: BTreeMap<&'static str, usize>,
}

pub(super) fn diagnose(cycle: &Cycle) -> Diagnosis {
    diagnose_nodes(cycle, cycle.index.get_nodes().get_all().clone())
}

pub(super) fn diagnose_nodes(cycle: &Cycle, candidates: NodeSet) -> Diagnosis {
    let nodes = cycle.index.get_nodes();
    let is_every_node = candidates.len() == nodes.len();
    let (rejections, feasible) = cycle.diagnose(candidates);
    let mut filters = BTreeMap::new();
    for rejection in &rejections {
        *filters
            .entry(rejection.failure.get_plugin_name())
            .or_default() += rejection.nodes.len();
    }
    let first_feasible = nodes.list_by_name(&feasible).next();
    let reason = match (first_feasible, cycle.find_unknown_cause()) {
        (Some(_), Some(cause)) => describe_unknown_cause(&cause),
        (Some(node), None) => format!(
            "{} passes the default scheduler's filters now",
            nodes[node].name
        ),
        (None, _) if rejections.is_empty() => "there is no node".into(),
        (None, _) => is_every_node
            .then(|| describe_selector_typo(cycle).or_else(|| describe_volume_limit(cycle)))
            .flatten()
            .unwrap_or_else(|| describe_rejections(cycle, &rejections)),
    };
    Diagnosis { reason, filters }
}

/// If the node selector has a label that no node has, and a node has a similar one.
fn describe_selector_typo(cycle: &Cycle) -> Option<String> {
    cycle.pod.rules.node.selector.iter().find_map(|pair| {
        let similar = find_similar_label(cycle.index, &pair.key, pair.get_values()?.first()?)?;
        Some(format!("no node has {pair} (did you mean {similar}?)"))
    })
}

fn describe_rejections(cycle: &Cycle, rejections: &[Rejection]) -> String {
    rejections
        .iter()
        .map(|rejection| describe_rejection(cycle, rejection))
        .join("; ")
}

/// `n1 is cordoned`, `3 nodes lack pool=gpu`
pub(super) fn describe_rejection(cycle: &Cycle, rejection: &Rejection) -> String {
    let nodes = cycle.index.get_nodes();
    let subject = match rejection.nodes.iter().exactly_one() {
        Ok(node) => nodes[node].name.to_string(),
        Err(_) => format_count(rejection.nodes.len(), "node"),
    };
    format!("{subject} {}", describe_predicate(cycle, rejection))
}

/// If a bound volume limits the pod to some nodes: which those are, and why they refuse it.
fn describe_volume_limit(cycle: &Cycle) -> Option<String> {
    let (nodes, allowed) = (cycle.index.get_nodes(), cycle.select_volume_nodes());
    if allowed.len() == nodes.len() {
        return None;
    }
    let volume = cycle
        .list_bound_volumes()
        .find(|volume| volume.node_affinity.is_some() || !volume.zone_labels.is_empty())?;
    let terms = volume
        .node_affinity
        .as_deref()
        .map_or(&[][..], |terms| terms);
    if allowed.is_empty() {
        let volume_count = cycle.list_bound_volumes().count();
        let labels = volume
            .zone_labels
            .iter()
            .map(|(key, values)| format!("{key} in ({})", values.iter().format(",")));
        let needs = terms
            .iter()
            .map(ToString::to_string)
            .chain(labels)
            .collect_vec();
        let needs = format_truncated_list(needs.iter(), needs.len(), ", or ");
        return (volume_count == 1 && cycle.pod.pod.claims.len() == 1)
            .then(|| format!("volume {} needs {needs}, which no node has", volume.name));
    }
    let is_local = terms
        .iter()
        .flat_map(|term| &term.expressions)
        .any(|expression| expression.key == *HOSTNAME);
    let zone = allowed
        .iter()
        .map(|node| nodes[node].labels.get(&ZONE))
        .all_equal_value()
        .ok()
        .flatten();
    let zone = zone.filter(|zone| {
        nodes
            .get_zones()
            .get_nodes(zone.get_id())
            .is_some_and(|members| members.iter().count() == allowed.len())
    });
    let (rejections, _) = cycle.diagnose(allowed.clone());
    let predicate = || describe_predicate(cycle, &rejections[0]);
    let limit = match (allowed.iter().exactly_one(), zone) {
        (Ok(_), Some(zone)) if !is_local => {
            format!("in zone {zone}, whose only node {}", predicate())
        }
        (Ok(node), _) => format!("on {}, which {}", nodes[node].name, predicate()),
        (Err(_), Some(zone)) => format!(
            "in zone {zone}, where {}",
            describe_rejections(cycle, &rejections)
        ),
        (Err(_), None) => format!(
            "limited to {} nodes, of which {}",
            allowed.len(),
            describe_rejections(cycle, &rejections)
        ),
    };
    Some(format!("volume {} is {limit}", volume.name))
}

/// What is wrong with the rejected nodes, as a verb phrase that agrees with their number.
fn describe_predicate(cycle: &Cycle, rejection: &Rejection) -> String {
    let (pod, nodes) = (&cycle.pod, cycle.index.get_nodes());
    let is_single = rejection.nodes.len() == 1;
    let [is, has, does] = if is_single {
        ["is", "has", "does"]
    } else {
        ["are", "have", "do"]
    };
    match &rejection.failure {
        FilterFailure::Cordoned => format!("{is} cordoned"),
        FilterFailure::Taint => describe_taints(cycle, &rejection.nodes, is, has),
        FilterFailure::NodeSelector => {
            let is_missed = |pair: &&crate::model::Requirement| {
                rejection
                    .nodes
                    .iter()
                    .any(|node| !pair.matches(&nodes[node].labels))
            };
            let missed = pod
                .rules
                .node
                .selector
                .iter()
                .filter(is_missed)
                .collect_vec();
            let suggestion = missed.iter().find_map(|pair| {
                suggest_label(cycle.index, &pair.key, pair.get_values()?.first()?)
            });
            format!(
                "{does} not match its node selector {}{}",
                format_truncated_list(missed.iter(), missed.len(), ","),
                suggestion.unwrap_or_default()
            )
        }
        FilterFailure::NodeAffinity => {
            let terms = pod.rules.node.affinity.as_deref().unwrap_or_default();
            let mut expressions = terms.iter().flat_map(|term| &term.expressions);
            let suggestion = expressions.find_map(|one| {
                suggest_label(
                    cycle.index,
                    &one.key,
                    one.get_values()?.iter().exactly_one().ok()?,
                )
            });
            let terms = format_truncated_list(terms.iter(), terms.len(), ", or ");
            format!(
                "{does} not match its node affinity {terms}{}",
                suggestion.unwrap_or_default()
            )
            .trim_end()
            .into()
        }
        FilterFailure::HostPort(port) => format!("{has} host port {port} in use"),
        FilterFailure::Insufficient(ResourceName::Pods) => format!("{has} no room for another pod"),
        FilterFailure::Insufficient(resource) => {
            let most_free = rejection
                .nodes
                .iter()
                .map(|node| compute_free(cycle, node, resource))
                .max()
                .unwrap_or(0);
            let [free, request] = [most_free.max(0), pod.pod.spec.requests.get(resource)]
                .map(|amount| format_quantity(resource, amount));
            let (bound, state) = (
                if is_single || most_free <= 0 {
                    ""
                } else {
                    "at most "
                },
                if cycle.mode == FilterMode::Current {
                    "free"
                } else {
                    "allocatable"
                },
            );
            format!("{has} {bound}{free} {resource} {state}, and it requests {request}")
        }
        FilterFailure::ClaimInUse(claim) => {
            format!("cannot mount claim {claim}, which is ReadWriteOncePod and in use")
        }
        FilterFailure::AttachLimit(driver) => format!("{is} at the attach limit of {driver}"),
        FilterFailure::ClaimUnusable(claim) => {
            format!("cannot mount claim {claim}, which is being deleted or has lost its volume")
        }
        FilterFailure::ClaimSelectedNode(claim) => {
            format!("{is} not the node that claim {claim} is being provisioned for")
        }
        FilterFailure::VolumeAffinity(volume) | FilterFailure::VolumeZone(volume) => {
            format!("cannot reach volume {volume}")
        }
        FilterFailure::ClassTopology(class) => {
            format!("{is} outside the allowedTopologies of StorageClass {class}")
        }
        FilterFailure::Spread(position) => describe_spread(cycle, *position),
        FilterFailure::SpreadKeyMissing(position) => {
            let key = pod
                .list_hard_spread()
                .nth(*position)
                .map(|(spread, _)| &spread.topology_key);
            format!(
                "{has} no {} label, over which it must be spread",
                key.iter().format("")
            )
        }
        FilterFailure::Affinity => {
            let terms = pod
                .rules
                .affinity
                .iter()
                .map(|term| term.describe_peers(&pod.pod.key.namespace));
            format!(
                "{is} near no pod that its affinity needs ({})",
                format_truncated_list(terms, pod.rules.affinity.len(), " and ")
            )
        }
        FilterFailure::AntiAffinity => {
            let conflicts = |peers| {
                rejection
                    .nodes
                    .intersects(&pod.select_nodes_above(peers, 0))
            };
            let terms = pod
                .list_anti_affinity()
                .filter(|(_, peers)| conflicts(peers))
                .map(|(term, _)| {
                    format!(
                        "{} by {}",
                        term.describe_peers(&pod.pod.key.namespace),
                        term.topology_key
                    )
                });
            let terms = terms.collect_vec();
            format!(
                "{is} ruled out by its anti-affinity to {}",
                format_truncated_list(terms.iter(), terms.len(), " and ")
            )
        }
        FilterFailure::ExistingPodsAntiAffinity => {
            format!("{is} ruled out by another pod's anti-affinity")
        }
    }
}

fn describe_taints(cycle: &Cycle, rejected: &NodeSet, is: &str, has: &str) -> String {
    let nodes = cycle.index.get_nodes();
    let untolerated = nodes
        .list_taints(rejected)
        .filter(|taint| cycle.is_rejected_by_taint(taint));
    let sorted =
        untolerated.sorted_unstable_by_key(|taint| (&taint.key, &taint.value, taint.effect as u8));
    let taints = sorted.dedup_by(|a, b| a.key == b.key).collect_vec();
    match taints[..] {
        [taint] if taint.marks_failure() => format!(
            "{is} {}",
            taint
                .key
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .replace('-', " ")
        ),
        [taint] => format!("{has} the taint {taint}"),
        _ => format!(
            "{has} untolerated taints ({})",
            format_truncated_list(taints.iter(), taints.len(), ", ")
        ),
    }
}

fn describe_spread(cycle: &Cycle, position: usize) -> String {
    let Some((spread, peers)) = cycle.pod.list_hard_spread().nth(position) else {
        return String::new();
    };
    let limit = format!(
        "would exceed maxSkew {} over {}",
        spread.max_skew, spread.topology_key
    );
    if cycle.index.count_eligible_domains(peers) < spread.min_domains as usize {
        return format!(
            "{limit}, which has fewer than minDomains {}",
            spread.min_domains
        );
    }
    match list_domain_counts(cycle.index, peers).last() {
        Some((value, count)) => format!(
            "{limit}, because {value} counts as a domain with {}",
            format_count(*count as usize, "pod")
        ),
        None => limit,
    }
}

fn compute_free(cycle: &Cycle, node: NodeId, resource: &ResourceName) -> i64 {
    let usage = cycle.index.get_nodes().get_usage(node);
    let used = if cycle.mode == FilterMode::Current {
        usage.requested.get(resource)
    } else {
        0
    };
    usage.allocatable.get(resource) - used
}

/// A parenthesis that names the typo, if no node has `key=value` and a node has a similar label.
fn suggest_label(index: &Index, key: &Name, value: &Name) -> Option<String> {
    let similar = find_similar_label(index, key, value)?;
    Some(format!(
        " (no node has {key}={value}; did you mean {similar}?)"
    ))
}

/// If no node has `key=value`: a similar value of `key`, or else `value` under a similar key.
fn find_similar_label(index: &Index, key: &Name, value: &Name) -> Option<String> {
    let nodes = index.get_nodes();
    let labelled = nodes.get_labels().find(key);
    if labelled.is_some_and(|key| key.get_nodes(value.get_id()).is_some()) {
        return None;
    }
    let values = labelled.into_iter().flat_map(|key| key.list_domains());
    if let Some(similar) = find_similar_name(value, values.map(|(value, _)| value)) {
        return Some(similar.to_string());
    }
    let keys = nodes.get_labels().list_keys_with_value(value).collect_vec();
    let get_suffix = |key: &str| key.rsplit('/').next().map(str::to_lowercase);
    let has_other_prefix = |other: &&Name| get_suffix(other) == get_suffix(key);
    let similar = find_similar_name(key, keys.iter().copied())
        .or_else(|| keys.iter().copied().filter(has_other_prefix).min())?;
    Some(format!("{similar}={value}"))
}

/// The closest of `candidates`. A short name, or one that differs only in a number, is no typo.
fn find_similar_name<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a Name>,
) -> Option<&'a Name> {
    let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let candidates =
        candidates.filter(|other| other.len().abs_diff(name.len()) <= MAX_TYPO_DISTANCE);
    let distances = candidates.map(|other| (strsim::damerau_levenshtein(name, other), other));
    let (_, closest) = distances
        .filter(|(distance, other)| {
            *distance <= (name.len().max(other.len()) / 4).min(MAX_TYPO_DISTANCE)
                && without_digits(other) != without_digits(name)
        })
        .min()?;
    Some(closest)
}

/// Names what is missing, and how to supply it.
pub(super) fn describe_unknown_cause(cause: &UnknownCause) -> String {
    match cause {
        UnknownCause::Unmodelled(feature) => {
            let feature = match feature {
                UnmodelledFeature::ResourceClaim => "a ResourceClaim",
                UnmodelledFeature::PodGroup => "a pod group",
                UnmodelledFeature::DeclaredNodeFeatures => "a feature that nodes must declare",
                UnmodelledFeature::InlineDisk => "a disk named in its spec",
            };
            format!("it uses {feature}, which is not modelled")
        }
        UnknownCause::UnavailableKind(kind) => {
            let plural = kind.get_plural();
            format!(
                "{plural} were not read; grant list on {plural}, or add the output of kubectl get {plural} -A -o json to the files"
            )
        }
        UnknownCause::MissingObject(kind, name) => describe_missing_object(*kind, name),
        UnknownCause::UnboundClaim(claim, reason) => {
            let dependency = match reason {
                UnboundReason::StaticBinding => "which existing volume it binds to is not modelled",
                UnboundReason::StorageCapacity => "its driver's storage capacity is not modelled",
                UnboundReason::ImmediateBinding => "its provisioner chooses where the volume goes",
            };
            format!("claim {claim} is not bound, and {dependency}")
        }
        UnknownCause::Unreadable {
            kind,
            name,
            problem,
        } => format!("cannot read {kind} {name}: {problem}"),
        UnknownCause::OtherNamespaces => {
            "the pods of other namespaces, which you may not list, decide where there is room"
                .into()
        }
        UnknownCause::NamespaceLabels => format!(
            "its namespaceSelector needs the labels of a namespace that is not in the input; {} has them",
            format_dump_command()
        ),
    }
}

pub(super) fn describe_missing_object(kind: Kind, name: &Name) -> String {
    format!(
        "{kind} {name} is not in the input; kubectl get {} -A -o json supplies it",
        kind.get_plural()
    )
}
