//! Words a finding.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{
    MessageContext, Visibility, diagnosis::describe_unknown_cause,
    message_context::MAX_RELATED_PODS, phrases::format_truncated_list, rules::describe_facts,
};
use crate::{
    checks::{self, CheckResult, RuleResult},
    engine::{Engine, Unaudited},
    index::{Index, NodeId, PodContext, PodId},
    model::{Check, Checks, Name, Pod, PodKey, Severity, Workload},
    plugins::{Cycle, FilterMode},
};

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub namespace: Name,
    pub pod: Arc<str>,
    pub node: Name,
    pub check: Check,
    pub severity: Severity,
    pub workload: Workload,
    pub stranded: bool,
    pub message: String,
    pub related: Vec<String>,
}

/// The message of one finding, if the pod is running on a known node.
pub fn describe_finding(
    engine: &Engine,
    key: &PodKey,
    check: Check,
    context: &mut MessageContext,
) -> Option<String> {
    let pod = engine
        .get_index()
        .get_context(engine.get_index().find_pod(key)?);
    Some(build_message(check, &pod, pod.get_current_node()?, context).0)
}

/// The findings of `checks`, sorted by namespace, pod and check.
pub(super) fn build_findings(engine: &Engine, mut checks: Vec<(PodId, Check)>) -> Vec<Finding> {
    let index = engine.get_index();
    checks.sort_unstable_by_key(|(id, check)| (&index.get_pod(*id).key, check.get_name()));
    let mut context = MessageContext::new(Visibility::Operator);
    let build_finding = |(id, check): (PodId, Check)| {
        let pod = index.get_context(id);
        let (message, related) = build_message(check, &pod, pod.get_current_node()?, &mut context);
        Some(Finding {
            namespace: pod.pod.key.namespace.clone(),
            pod: pod.pod.key.name.clone(),
            node: pod.pod.node.clone()?,
            check,
            severity: check.get_severity(),
            workload: pod.pod.get_reported_workload(),
            stranded: engine.get_result(id).stranded,
            message,
            related: related
                .into_iter()
                .map(|id| index.get_pod(id).key.to_string())
                .collect(),
        })
    };
    checks.into_iter().filter_map(build_finding).collect()
}

/// The result of `check`, and of each of its rules.
pub(super) fn evaluate_rules<'a>(
    check: Check,
    pod: &PodContext<'a>,
    node: NodeId,
    context: &mut MessageContext,
) -> (CheckResult, Vec<RuleResult<'a>>) {
    let mut rules = Vec::new();
    let result = checks::evaluate_check(check, pod, node, &mut context.search, &mut |rule| {
        rules.push(rule)
    });
    (result, rules)
}

/// For a preference with an unmet term: its score here, and on a better node if there is one.
pub(super) fn describe_scores(index: &Index, result: &CheckResult) -> Option<String> {
    let here = format!("its weights sum to {} here", result.score?);
    Some(match result.better_node {
        Some((node, score)) => format!(
            "{here} and would be {score} on {}",
            index.get_nodes()[node].name
        ),
        None => here,
    })
}

pub(super) fn describe_unaudited(pod: &Pod, reason: &Unaudited) -> String {
    match reason {
        Unaudited::UnknownNode => format!(
            "node {} is not known",
            pod.node.as_deref().unwrap_or_default()
        ),
        Unaudited::UnreadableRule(problem) => format!("cannot read a rule: {problem}"),
        Unaudited::OtherNamespaces => {
            "a rule of it selects pods of other namespaces, which you may not list".into()
        }
        Unaudited::UnknownNamespaceLabels => {
            "its namespaceSelector needs the labels of a namespace that is not known".into()
        }
    }
}

/// Why it is not known whether the pod has findings of `checks`, if there are any such checks.
pub(super) fn describe_undecided(index: &Index, id: PodId, checks: Checks) -> Option<String> {
    checks.iter().next()?;
    let cause = Cycle::new(index.get_context(id).get_replacement(), FilterMode::Current)
        .find_unknown_cause()?;
    Some(format!(
        "{} may apply, but {}",
        checks.iter().format(" and "),
        describe_unknown_cause(&cause)
    ))
}

/// A finding in one line, and the other pods that it involves.
fn build_message(
    check: Check,
    pod: &PodContext,
    node: NodeId,
    context: &mut MessageContext,
) -> (String, Vec<PodId>) {
    let (result, rules) = evaluate_rules(check, pod, node, context);
    let unmet = rules.iter().filter(|rule| !rule.holds);
    let (facts, related): (Vec<_>, Vec<_>) = unmet
        .map(|rule| describe_facts(pod, node, rule, context))
        .unzip();
    let mut message = format_truncated_list(facts.iter(), facts.len(), "; ");
    if let Some(scores) = describe_scores(pod.index, &result) {
        message = format!("{message}; {scores}");
    }
    let mut related = related.concat();
    related.sort_by_key(|id| &pod.index.get_pod(*id).key);
    related.dedup();
    related.truncate(MAX_RELATED_PODS);
    (message, related)
}
