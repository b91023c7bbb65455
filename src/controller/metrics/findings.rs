//! The series of the audit's results.

use prometheus::Result;

use super::exposition::{Exposition, count_by_key};
use crate::{
    controller::published_results::PodResult,
    model::{Check, Checks, Pod, VIOLATIONS},
};

pub fn write_audit_series(
    exposition: &mut Exposition,
    mut results: Vec<PodResult>,
    max_pod_series: usize,
) -> Result<()> {
    results.sort_unstable_by(|a, b| a.0.key.cmp(&b.0.key));
    let list_findings = |checks: Checks| {
        results.iter().flat_map(move |(pod, result)| {
            let failed = result.findings & checks;
            failed.iter().map(move |check| (&**pod, check))
        })
    };
    let findings: Vec<_> = list_findings(VIOLATIONS)
        .chain(list_findings(!VIOLATIONS))
        .collect();
    write_totals(exposition, &findings)?;
    write_pod_info(exposition, &findings, max_pod_series)?;

    let stranded = results.iter().filter(|(_, result)| result.stranded);
    exposition.write_counts(
        "stranded_pods",
        "Pods with a finding for which no node is feasible.",
        ["namespace", "workload_kind", "workload"],
        count_by_key(stranded.map(|(pod, _)| get_workload_labels(pod))),
    )?;
    let ignored_counts = results.iter().map(|(_, result)| result.ignored.len());
    exposition.write_gauge(
        "ignored_findings",
        "Findings hidden by the misplaced/ignore annotation.",
        ignored_counts.sum::<usize>() as f64,
    )?;
    let unaudited = results.iter().filter(|entry| entry.1.unaudited.is_some());
    exposition.write_gauge(
        "unaudited_pods",
        "Pods that could not be evaluated.",
        unaudited.count() as f64,
    )
}

fn write_totals(exposition: &mut Exposition, findings: &[(&Pod, Check)]) -> Result<()> {
    let check_counts = count_by_key(findings.iter().map(|(_, check)| *check));
    let totals = Checks::all().iter().map(|check| {
        let count = check_counts.get(&check).copied().unwrap_or(0);
        (get_check_labels(check), count)
    });
    exposition.write_counts(
        "findings",
        "Findings now, in all namespaces.",
        ["check", "severity"],
        totals,
    )?;
    let labels = findings.iter().map(|(pod, check)| {
        let [namespace, kind, workload] = get_workload_labels(pod);
        let [check, severity] = get_check_labels(*check);
        [namespace, kind, workload, check, severity]
    });
    exposition.write_counts(
        "pods",
        "Pods with a finding now.",
        [
            "namespace",
            "workload_kind",
            "workload",
            "check",
            "severity",
        ],
        count_by_key(labels),
    )
}

fn write_pod_info(
    exposition: &mut Exposition,
    findings: &[(&Pod, Check)],
    max_pod_series: usize,
) -> Result<()> {
    let series = findings.iter().take(max_pod_series).map(|(pod, check)| {
        let [namespace, kind, workload] = get_workload_labels(pod);
        let [check, severity] = get_check_labels(*check);
        let (name, node) = (&*pod.key.name, pod.node.as_deref().unwrap_or_default());
        ([namespace, name, node, kind, workload, check, severity], 1)
    });
    exposition.write_counts(
        "pod_info",
        "One per finding, violations first, up to --max-pod-series.",
        [
            "namespace",
            "pod",
            "node",
            "workload_kind",
            "workload",
            "check",
            "severity",
        ],
        series,
    )?;
    exposition.write_gauge(
        "pod_info_omitted",
        "Findings omitted from misplaced_pod_info.",
        findings.len().saturating_sub(max_pod_series) as f64,
    )
}

/// Pods without a controller share an empty workload label, because their names are unbounded.
pub fn get_workload_labels(pod: &Pod) -> [&str; 3] {
    match pod.get_workload() {
        Some(workload) => [&pod.key.namespace, &workload.kind, &workload.name],
        None => [&pod.key.namespace, "Pod", ""],
    }
}

fn get_check_labels(check: Check) -> [&'static str; 2] {
    [check.get_name(), check.get_severity().get_name()]
}
