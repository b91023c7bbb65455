//! What a change would do, in the shape of `what-if -o json`.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;

use super::{
    Finding, Report, StrandedRow,
    apply::{AppliedRow, RolloutFixRow},
    findings::build_findings,
    unplaced::{BlockedRow, PodRow, RowBuilder},
};
use crate::{
    engine::Engine,
    index::Index,
    model::{Change, Kind, Name, Outcome, PodKey, Severity, Workload},
    simulation::{
        NewNodeRemedy, Operation, Options, Placement, Race, SimulationResult, WorkloadImpact,
        pending::find_new_node_templates,
        what_if::{Comparison, predict},
    },
};

/// How the table's first line names the change.
#[derive(Clone, Debug, Default)]
pub struct Action {
    /// `Draining n1`
    pub description: String,
    /// It is a drain or a rollout, which completes or does not.
    pub can_complete: bool,
    pub evicts: bool,
    pub is_outage: bool,
    /// Every manifest is live already.
    pub changes_nothing: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WhatIfReport {
    pub added: Vec<Finding>,
    pub resolved: Vec<Finding>,
    pub placements: Vec<PlacementRow>,
    pub stranded: Vec<StrandedRow>,
    pub blocked: Vec<BlockedRow>,
    pub lost: Vec<PodRow>,
    pub unknown: Vec<PodRow>,
    /// Pods that stay on a failed node.
    pub unreplaced: Vec<PodRow>,
    pub new_nodes: Vec<NewNodeRow>,
    pub workloads: Vec<WorkloadRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub race: Option<Race>,
    /// The manifests of `what-if apply`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<AppliedRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rollout_fixes: Vec<RolloutFixRow>,
    #[serde(skip)]
    pub(super) details: Details,
}

/// What only the table and the exit status need.
#[derive(Default)]
pub(super) struct Details {
    pub action: Action,
    pub has_failures: bool,
    pub remedy: Option<NewNodeRemedy>,
    pub stopped_at: Option<(Name, usize)>,
    pub has_no_budgets: bool,
}

#[derive(Serialize)]
pub struct PlacementRow {
    pub namespace: Name,
    pub pod: Arc<str>,
    pub workload: Workload,
    pub from: Option<Name>,
    pub to: Name,
    /// `namespace/name`
    pub preempted: Vec<String>,
}

#[derive(Serialize)]
pub struct NewNodeRow {
    pub template: Name,
    pub count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    pub namespace: Name,
    pub workload: Workload,
    pub ready: u32,
    pub surviving: u32,
    pub recovered: u32,
    pub min_available: u32,
    pub outcome: Outcome,
}

impl WhatIfReport {
    /// Applies `edits` and the operation to a fully evaluated `engine`, and reports the difference.
    pub(crate) fn predict(
        engine: &mut Engine,
        action: Action,
        edits: Vec<Change>,
        build_operation: impl FnOnce(&Index) -> Operation,
        max_new_nodes: u32,
    ) -> Self {
        let findings_before = Report::build(engine).findings;
        let options = Options {
            max_new_nodes,
            ..Options::default()
        };
        let (mut report, comparison) =
            predict(engine, edits, build_operation, options, Self::from_result);
        report.details.action = action;
        report.add_comparison(engine, findings_before, comparison);
        let get_key = |row: &PodRow| (row.namespace.clone(), row.pod.clone());
        report
            .stranded
            .sort_by_cached_key(|stranded| get_key(&stranded.row));
        report
            .blocked
            .sort_by_cached_key(|blocked| get_key(&blocked.row));
        for rows in [
            &mut report.lost,
            &mut report.unknown,
            &mut report.unreplaced,
        ] {
            rows.sort_by_cached_key(get_key);
        }
        report.unknown.dedup_by_key(|row| get_key(row));
        report
    }

    /// Whether it adds a violation, blocks an eviction, strands a pod that counts, or loses an unnamed pod.
    pub fn is_harmful(&self) -> bool {
        self.details.has_failures
            || self
                .stranded
                .iter()
                .any(|stranded| !stranded.is_placeholder)
            || self
                .added
                .iter()
                .any(|finding| finding.severity == Severity::Violation)
    }

    pub fn has_unknown_results(&self) -> bool {
        !self.unknown.is_empty()
            || self
                .workloads
                .iter()
                .any(|row| row.outcome == Outcome::Unknown)
    }

    fn from_result(index: &Index, result: &SimulationResult) -> Self {
        let mut rows = RowBuilder::new(index);
        let build_unreplaced_row = |pod: &_| {
            let reason = "it tolerates node.kubernetes.io/unreachable without a time limit, so it stays on the failed node and is not replaced";
            RowBuilder::new(index).build_row(*pod, index.get_pod(*pod).node.clone(), reason.into())
        };
        let new_nodes = result.new_nodes.iter().sorted().dedup_with_count();
        let workloads = result
            .workloads
            .iter()
            .sorted_unstable_by_key(|impact| index.get_workload_key(impact.workload));
        Self {
            placements: result
                .placements
                .iter()
                .map(|placement| PlacementRow::new(index, placement))
                .collect(),
            stranded: result
                .stranded
                .iter()
                .map(|stranded| rows.build_stranded_row(stranded))
                .collect(),
            blocked: result
                .blocked
                .iter()
                .map(|blocked| rows.build_blocked_row(blocked))
                .collect(),
            lost: result
                .lost
                .iter()
                .map(|lost| rows.build_lost_row(lost))
                .collect(),
            unknown: result
                .unknown
                .iter()
                .map(|unknown| rows.build_unknown_row(unknown))
                .collect(),
            unreplaced: result.unreplaced.iter().map(build_unreplaced_row).collect(),
            new_nodes: new_nodes
                .map(|(count, template)| NewNodeRow {
                    template: template.clone(),
                    count,
                })
                .collect(),
            workloads: workloads
                .map(|impact| WorkloadRow::new(index, impact))
                .collect(),
            race: result.race,
            details: Details {
                action: Action::default(),
                has_failures: result.has_failures(index),
                remedy: result.remedy.clone(),
                stopped_at: result.stopped_at.clone(),
                has_no_budgets: index.is_available(Kind::PodDisruptionBudget)
                    && index.count_objects(Kind::PodDisruptionBudget) == 0,
            },
            ..Self::default()
        }
    }

    fn add_comparison(
        &mut self,
        engine: &mut Engine,
        findings_before: Vec<Finding>,
        comparison: Comparison,
    ) {
        let unplaced: HashSet<_> = comparison
            .unplaced
            .iter()
            .map(ToString::to_string)
            .collect();
        let is_resolved = |finding: &Finding| {
            let key = PodKey {
                namespace: finding.namespace.clone(),
                name: finding.pod.clone(),
            };
            let involves_unplaced_pod = comparison.unplaced.contains(&key)
                || finding.related.iter().any(|pod| unplaced.contains(pod));
            !involves_unplaced_pod && comparison.resolved.contains(&(key, finding.check))
        };
        self.resolved = findings_before.into_iter().filter(is_resolved).collect();
        self.added = build_findings(engine, comparison.added);
        self.rollout_fixes = comparison
            .rollout_fixes
            .into_iter()
            .map(RolloutFixRow::new)
            .collect();

        let templates =
            engine.try_out(|index| find_new_node_templates(index, &comparison.newly_stranded));
        let (index, mut rows) = (engine.get_index(), RowBuilder::new(engine.get_index()));
        for (pod, template) in comparison.newly_stranded.iter().zip(templates) {
            self.stranded.push(rows.build_refused_row(
                *pod,
                index.get_pod(*pod).node.clone(),
                template.as_ref(),
            ));
        }
    }
}

impl PlacementRow {
    fn new(index: &Index, placement: &Placement) -> Self {
        let pod = index.get_pod(placement.pod);
        Self {
            namespace: pod.key.namespace.clone(),
            pod: pod.key.name.clone(),
            workload: pod.get_reported_workload(),
            from: placement.from.clone(),
            to: placement.to.clone(),
            preempted: placement
                .preempted
                .iter()
                .map(|victim| index.get_pod(*victim).key.to_string())
                .collect(),
        }
    }
}

impl WorkloadRow {
    fn new(index: &Index, impact: &WorkloadImpact) -> Self {
        let (namespace, workload) = index.get_workload_key(impact.workload).clone();
        let WorkloadImpact {
            ready,
            surviving,
            recovered,
            minimum,
            outcome,
            ..
        } = *impact;
        Self {
            namespace,
            workload,
            ready,
            surviving,
            recovered,
            min_available: minimum,
            outcome,
        }
    }
}

impl super::PodReport for WhatIfReport {
    fn list_pod_names(&self) -> Vec<(&str, &str)> {
        let stranded = self.stranded.iter().map(|stranded| &stranded.row);
        let rows = stranded
            .chain(self.blocked.iter().map(|blocked| &blocked.row))
            .chain(&self.lost);
        let added = self
            .added
            .iter()
            .map(|finding| (&*finding.namespace, &*finding.pod));
        rows.map(|row| (&*row.namespace, &*row.pod))
            .chain(added)
            .collect()
    }
}
