//! One pod: its rules, the nodes that fit it, and its repair.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{
    Advisor, Subject,
    pending::PendingExplanation,
    rule_rows::{CheckRow, list_check_rows},
};
use crate::{
    engine::AuditResult,
    index::{NodeId, PodContext},
    model::{Check, Checks, Name, Pod, PodKey, VIOLATIONS, Workload},
    output::{
        PlanReport,
        diagnosis::{describe_unknown_cause, diagnose},
        findings::describe_unaudited,
        phrases::format_count,
        remediation::Advice,
    },
    plugins::{Cycle, FilterMode},
};

const MAX_LISTED_NODES: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PodExplanation {
    pub namespace: Name,
    pub pod: Arc<str>,
    pub workload: Workload,
    pub node: Option<Name>,
    pub verdict: String,
    findings: Vec<Check>,
    stranded: bool,
    pub checks: Vec<CheckRow>,
    /// `None` unless the pod is audited.
    pub fits: Option<Fits>,
    pub pending: Option<PendingExplanation>,
    plan: PlanReport,
    pub repair: Vec<Advice>,
}

#[derive(Serialize)]
pub(super) struct Fits {
    /// The nodes that are feasible for the pod's replacement now, by name.
    nodes: Vec<Name>,
    pub description: String,
}

impl PodExplanation {
    pub fn build(advisor: &mut Advisor, key: &PodKey) -> Option<Self> {
        let (plan, mut repair) = advisor.advise(&Subject::Pod(key.clone()));
        let pending = PendingExplanation::build(advisor, key, &mut repair);
        let engine = &*advisor.engine;
        let id = engine.get_index().find_pod(key)?;
        let (context, result) = (engine.get_index().get_context(id), engine.get_result(id));
        let node = context
            .get_current_node()
            .filter(|_| result.unaudited.is_none());
        Some(Self {
            namespace: key.namespace.clone(),
            pod: key.name.clone(),
            workload: context.pod.get_reported_workload(),
            node: context.pod.node.clone(),
            verdict: match &pending {
                Some(pending) => format!("Pending: {}", pending.get_summary()),
                None => describe_result(context.pod, &result),
            },
            findings: result.findings.iter().collect(),
            stranded: result.stranded,
            checks: node.map_or_else(Vec::new, |node| list_check_rows(engine, id, node)),
            fits: node.map(|node| Fits::new(&context, node)),
            pending,
            plan,
            repair,
        })
    }
}

fn describe_result(pod: &Pod, result: &AuditResult) -> String {
    if pod.terminating {
        return "not audited, since it is terminating".into();
    }
    if let Some(reason) = &result.unaudited {
        return format!("unaudited: {}", describe_unaudited(pod, reason));
    }
    let count_checks =
        |checks: Checks, noun| (!checks.is_empty()).then(|| format_count(checks.len(), noun));
    let parts = [
        count_checks(result.findings & VIOLATIONS, "violation"),
        count_checks(result.findings - VIOLATIONS, "advisory"),
        result.findings.is_empty().then(|| "no findings".into()),
        count_checks(result.ignored, "ignored finding"),
        count_checks(result.undecided, "unknown result"),
        (result.stranded).then(|| "stranded: once restarted it stays Pending".into()),
    ];
    parts.into_iter().flatten().join(", ")
}

impl Fits {
    /// The description has the nodes that pass the lasting filters, each with what rejects it for now.
    fn new(pod: &PodContext, current_node: NodeId) -> Self {
        let build_empty = |description: String| Self {
            nodes: Vec::new(),
            description,
        };
        if pod.pod.is_tied_to_node() {
            return build_empty("it belongs to its node, and is never placed on another".into());
        }
        if pod.pod.spec.is_fargate {
            return build_empty("Fargate gives its replacement a node of its own".into());
        }
        let nodes = pod.index.get_nodes();
        let [permanent, current] = [FilterMode::Permanent, FilterMode::Current]
            .map(|mode| Cycle::new(pod.get_replacement(), mode));
        let lasting = (nodes.list_ids())
            .filter(|node| permanent.run_filters(*node).is_ok())
            .collect_vec();
        if lasting.is_empty() {
            return build_empty(format!("no node: {}", diagnose(&permanent).reason));
        }
        let describe_node = |id: &NodeId| {
            let node = &nodes[*id];
            match current.run_filters(*id) {
                Ok(()) if *id == current_node => format!("{} (its own)", node.name),
                Ok(()) => node.name.to_string(),
                Err(_) if node.cordoned => format!("{} (cordoned)", node.name),
                Err(_) if !node.is_schedulable() => format!("{} (tainted for now)", node.name),
                Err(_) => format!("{} (full for now)", node.name),
            }
        };
        let listed = lasting.iter().take(MAX_LISTED_NODES);
        let mut description = listed.map(describe_node).join(", ");
        if lasting.len() > MAX_LISTED_NODES {
            description += &format!(" and {} more", lasting.len() - MAX_LISTED_NODES);
        }
        if let Some(cause) = current.find_unknown_cause() {
            description += &format!(", as far as is known: {}", describe_unknown_cause(&cause));
        }
        let feasible = lasting
            .iter()
            .filter(|it| current.run_filters(**it).is_ok());
        Self {
            nodes: feasible.map(|node| nodes[*node].name.clone()).collect(),
            description,
        }
    }
}
