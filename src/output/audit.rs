//! The result of one audit, in the shape of `audit -o json`.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Finding, StrandedRow,
    findings::{build_findings, describe_unaudited, describe_undecided},
    unplaced::RowBuilder,
};
use crate::{
    engine::Engine,
    model::{Checks, Name, Pod, Selector, Severity},
    simulation::pending::list_pending_pods,
};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub unaudited: Vec<UnauditedPod>,
    /// Audited pods with an advisory that depends on something unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<UnauditedPod>,
    /// The pods that the scheduler has marked unschedulable.
    pub pending: Vec<StrandedRow>,
    pub summary: Summary,
}

#[derive(Debug, Serialize)]
pub struct UnauditedPod {
    pub namespace: Name,
    pub pod: Arc<str>,
    pub reason: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub pods: usize,
    pub nodes: usize,
    pub violations: usize,
    pub advisories: usize,
    pub ignored: usize,
    /// Set if the input is several files or an archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<crate::files::FileCounts>,
}

/// What to report on. It never narrows the peers that a check reads.
pub struct Scope {
    pub namespace: Option<Name>,
    pub selector: Option<Selector>,
    pub checks: Checks,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            namespace: None,
            selector: None,
            checks: Checks::all(),
        }
    }
}

impl Scope {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|namespace| *namespace == pod.key.namespace)
            && self
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(&pod.labels))
    }
}

impl Report {
    /// Every finding of a fully evaluated engine, without the Pending pods.
    pub fn build(engine: &Engine) -> Self {
        Self::build_in_scope(engine, &Scope::default())
    }

    /// The findings in `scope`, without the Pending pods.
    pub fn build_in_scope(engine: &Engine, scope: &Scope) -> Self {
        let (index, mut report) = (engine.get_index(), Self::default());
        let mut checks = Vec::new();
        for (id, result) in engine
            .list_results_by_id()
            .filter(|(id, _)| scope.covers(index.get_pod(*id)))
        {
            let pod = index.get_pod(id);
            checks.extend(
                (result.findings & scope.checks)
                    .iter()
                    .map(|check| (id, check)),
            );
            report.unknown.extend(
                describe_undecided(index, id, result.undecided & scope.checks).map(|reason| {
                    UnauditedPod {
                        namespace: pod.key.namespace.clone(),
                        pod: pod.key.name.clone(),
                        reason,
                    }
                }),
            );
            report.summary.ignored += (result.ignored & scope.checks).len();
            report
                .unaudited
                .extend(result.unaudited.as_ref().map(|reason| UnauditedPod {
                    namespace: pod.key.namespace.clone(),
                    pod: pod.key.name.clone(),
                    reason: describe_unaudited(pod, reason),
                }));
        }
        for pods in [&mut report.unaudited, &mut report.unknown] {
            pods.sort_by(|a, b| (&a.namespace, &a.pod).cmp(&(&b.namespace, &b.pod)));
        }
        report.findings = build_findings(engine, checks);
        report.summary.pods = index
            .list_pods()
            .filter(|(_, pod)| pod.node.is_some() && scope.covers(pod))
            .count();
        report.summary.nodes = index.get_nodes().len();
        report.summary.violations = report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Violation)
            .count();
        report.summary.advisories = report.findings.len() - report.summary.violations;
        report
    }

    /// Fills in `pending` with the unschedulable pods in `scope`.
    pub fn add_pending_pods(&mut self, engine: &mut Engine, scope: &Scope) {
        let pending = list_pending_pods(engine);
        let mut rows = RowBuilder::new(engine.get_index());
        for pending in pending.iter().filter(|pending| scope.covers(&pending.pod)) {
            let id = engine.get_index().find_pod(&pending.pod.key);
            self.pending.extend(
                id.map(|id| rows.build_refused_row(id, None, pending.new_node_template.as_ref())),
            );
        }
    }
}

impl super::PodReport for Report {
    fn list_pod_names(&self) -> Vec<(&str, &str)> {
        self.findings
            .iter()
            .map(|finding| (&*finding.namespace, &*finding.pod))
            .collect()
    }
}
