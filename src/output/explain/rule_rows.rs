//! Each rule of a pod, its result and the facts behind it.

use itertools::Itertools;
use serde::Serialize;

use crate::{
    checks::{
        Rule, RuleResult, TermMatch,
        ineffective::{IneffectiveReason, IneffectiveRule, SeparatingRule},
    },
    engine::Engine,
    index::{NodeId, Peers, PodContext, PodId},
    model::{Check, Checks, Name, Severity},
    output::{
        MessageContext, Visibility,
        findings::{describe_scores, evaluate_rules},
        rules::{describe_facts, describe_rule},
        spread::list_domain_counts,
    },
};

const MAX_LISTED_DOMAINS: usize = 12;

#[derive(Serialize)]
pub(super) struct CheckRow {
    pub check: Check,
    pub status: CheckStatus,
    pub rules: Vec<RuleRow>,
    /// For a preference with an unmet term.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum CheckStatus {
    Violation,
    Advisory,
    Holds,
    Ignored,
    Disabled,
    /// Whether another node is better depends on something unknown.
    Unknown,
    NoBetterNode,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RuleRow {
    pub rule: String,
    pub holds: bool,
    pub is_preference: bool,
    pub facts: String,
    /// Names each key of the rule that no node, or the pod, has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_keys: Vec<String>,
    /// For a spread constraint: the fullest domains, the emptiest, and the pod's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub domains: Vec<DomainRow>,
    #[serde(skip)]
    pub omitted_domain_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DomainRow {
    pub value: Name,
    pub count: u32,
    pub is_own: bool,
}

/// A row for each check under which the pod has a rule, evaluated on `node`.
pub(super) fn list_check_rows(engine: &Engine, id: PodId, node: NodeId) -> Vec<CheckRow> {
    let pod = engine.get_index().get_context(id);
    let context = &mut MessageContext::new(Visibility::Operator);
    let build_row = |check| {
        let (result, rules) = evaluate_rules(check, &pod, node, context);
        (!rules.is_empty()).then(|| CheckRow {
            check,
            status: get_status(engine, id, check, rules.iter().all(|rule| rule.holds)),
            rules: (rules.iter())
                .map(|rule| RuleRow::new(&pod, node, check, rule, context))
                .collect(),
            scores: describe_scores(pod.index, &result),
        })
    };
    Checks::all().iter().filter_map(build_row).collect()
}

fn get_status(engine: &Engine, id: PodId, check: Check, holds: bool) -> CheckStatus {
    let result = engine.get_result(id);
    match check.get_severity() {
        Severity::Violation if result.findings.contains(check) => CheckStatus::Violation,
        Severity::Advisory if result.findings.contains(check) => CheckStatus::Advisory,
        _ if result.undecided.contains(check) => CheckStatus::Unknown,
        _ if holds => CheckStatus::Holds,
        _ if result.ignored.contains(check) => CheckStatus::Ignored,
        _ if engine.get_disabled_checks().contains(check) => CheckStatus::Disabled,
        _ => CheckStatus::NoBetterNode,
    }
}

impl RuleRow {
    fn new(
        pod: &PodContext,
        node: NodeId,
        check: Check,
        result: &RuleResult,
        context: &mut MessageContext,
    ) -> Self {
        let (domains, omitted_domain_count) = match result.rule {
            Rule::Spread { peers, .. } => list_outer_domains(pod, peers, node),
            _ => (Vec::new(), 0),
        };
        Self {
            rule: describe_rule(pod, result),
            holds: result.holds,
            is_preference: result.weight.is_some() || check == Check::PreferredTopologySpread,
            facts: describe_facts(pod, node, result, context).0,
            unknown_keys: describe_rule_keys(pod, &result.rule),
            domains,
            omitted_domain_count,
        }
    }
}

/// The listed domains, and the number of the others.
fn list_outer_domains(pod: &PodContext, peers: &Peers, node: NodeId) -> (Vec<DomainRow>, usize) {
    let (counts, own_domain) = (
        list_domain_counts(pod.index, peers),
        pod.get_domain(peers, node),
    );
    let half = MAX_LISTED_DOMAINS / 2;
    let rows = counts.iter().map(|(value, count)| DomainRow {
        value: (*value).clone(),
        count: *count,
        is_own: Some(value.get_id()) == own_domain,
    });
    let listed = rows
        .enumerate()
        .filter(|(position, row)| row.is_own || *position < half || position + half >= counts.len())
        .map(|(_, row)| row)
        .collect_vec();
    let omitted_count = counts.len() - listed.len();
    (listed, omitted_count)
}

fn describe_rule_keys(pod: &PodContext, rule: &Rule) -> Vec<String> {
    match rule {
        Rule::Spread { spread, .. }
        | Rule::Ineffective(IneffectiveRule {
            rule: SeparatingRule::Spread(spread),
            reason: IneffectiveReason::TooFewDomains,
        }) => describe_unknown_keys(pod, &spread.topology_key, &spread.match_label_keys),
        Rule::PodAffinity(TermMatch { term, .. })
        | Rule::PodAntiAffinity(TermMatch { term, .. }) => {
            describe_unknown_keys(pod, &term.topology_key, &term.match_label_keys)
        }
        _ => Vec::new(),
    }
}

/// Names `topology_key` if no node has it, and each of `label_keys` that the pod lacks.
pub(super) fn describe_unknown_keys(
    pod: &PodContext,
    topology_key: &Name,
    label_keys: &[Name],
) -> Vec<String> {
    let labelled = pod.index.get_nodes().get_labels().find(topology_key);
    let node_key = labelled
        .is_none_or(|key| key.get_labelled_nodes().is_empty())
        .then(|| format!("no node has the topologyKey {topology_key}"));
    let pod_keys = (label_keys.iter())
        .filter(|key| pod.pod.labels.get(key).is_none())
        .map(|key| format!("the pod has no {key} label, so matchLabelKeys ignores that key"));
    node_key.into_iter().chain(pod_keys).collect()
}
