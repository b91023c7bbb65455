//! The series that come from simulations: unschedulable pods, and resilience.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use prometheus::Result;

use super::{
    exposition::{Exposition, count_by_key},
    findings::get_workload_labels,
};
use crate::{
    controller::{
        published_results::PublishedRisks,
        risk_summary::{Risk, RiskSummary},
    },
    simulation::pending::PendingPod,
};

/// Older results are not served, as after an outage until the next sweep has finished.
const MAX_RISK_AGE: Duration = Duration::from_mins(5);

pub fn write_pending_series(exposition: &mut Exposition, pods: &[PendingPod]) -> Result<()> {
    let labels = pods.iter().map(|pending| {
        let [namespace, kind, workload] = get_workload_labels(&pending.pod);
        let is_fixed = format_bool(pending.new_node_template.is_some());
        [namespace, kind, workload, is_fixed]
    });
    exposition.write_counts(
        "pending_pods",
        "Pods that the scheduler has marked unschedulable.",
        [
            "namespace",
            "workload_kind",
            "workload",
            "fixed_by_new_node",
        ],
        count_by_key(labels),
    )
}

/// Writes only the timestamp unless `are_inputs_synced` and the results are recent.
pub fn write_resilience_series(
    exposition: &mut Exposition,
    risks: &PublishedRisks,
    are_inputs_synced: bool,
) -> Result<()> {
    let age = Instant::now() - risks.current_at;
    let unix_time = SystemTime::now().duration_since(UNIX_EPOCH);
    exposition.write_gauge(
        "resilience_timestamp_seconds",
        "When the state behind the resilience series was last known to be current.",
        unix_time
            .unwrap_or_default()
            .saturating_sub(age)
            .as_secs_f64(),
    )?;
    if are_inputs_synced && age <= MAX_RISK_AGE {
        write_totals(exposition, &risks.summary)?;
        write_risks(exposition, &risks.summary)?;
    }
    Ok(())
}

fn write_totals(exposition: &mut Exposition, summary: &RiskSummary) -> Result<()> {
    let totals = summary.totals.iter();
    exposition.write_counts(
        "workloads",
        "Workloads by their worst outcome in each scenario.",
        ["scenario", "outcome"],
        totals.map(|((scenario, outcome), count)| {
            ([scenario.get_name(), outcome.get_name()], *count)
        }),
    )?;
    let nodes = summary.blocked_nodes.iter();
    exposition.write_counts(
        "node_drain_blocked",
        "1 for each node that cannot be drained now.",
        ["node", "fixed_by_new_node"],
        nodes.map(|node| ([&*node.node, format_bool(node.fixed_by_new_node)], 1)),
    )
}

fn write_risks(exposition: &mut Exposition, summary: &RiskSummary) -> Result<()> {
    let series = summary.risks.iter().map(|risk| {
        let [namespace, kind, workload] = get_risk_workload_labels(risk);
        let (scenario, outcome) = (risk.scenario.get_name(), risk.outcome.get_name());
        let is_fixed = format_bool(risk.is_fixed_by_new_node);
        ([namespace, kind, workload, scenario, outcome, is_fixed], 1)
    });
    exposition.write_counts(
        "workload_risk",
        "1 for each outcome other than Ok and NotApplicable, up to --max-risk-series.",
        [
            "namespace",
            "workload_kind",
            "workload",
            "scenario",
            "outcome",
            "fixed_by_new_node",
        ],
        series,
    )?;
    exposition.write_gauge(
        "workload_risk_omitted",
        "Outcomes omitted from misplaced_workload_risk.",
        summary.omitted_count as f64,
    )?;
    let single_replicas = summary.risks.iter().filter(|risk| risk.is_single_replica);
    let workloads: BTreeSet<_> = single_replicas.map(get_risk_workload_labels).collect();
    exposition.write_counts(
        "workload_single_replica",
        "1 for each workload in misplaced_workload_risk that has one replica.",
        ["namespace", "workload_kind", "workload"],
        workloads.into_iter().map(|labels| (labels, 1)),
    )
}

fn get_risk_workload_labels(risk: &Risk) -> [&str; 3] {
    [&risk.namespace, &risk.workload.kind, &risk.workload.name]
}

fn format_bool(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}
