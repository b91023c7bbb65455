//! `audit` as text.

use std::{
    cmp::Reverse,
    io::{self, Write},
};

use itertools::Itertools;

use super::{
    Finding, Report, StrandedRow, Tables, UnauditedPod,
    layout::{BAD, DOUBTFUL, Row, group_by_key, write_paragraph},
    phrases::{format_count, format_truncated_list},
};
use crate::model::Severity;

impl Tables {
    pub fn write_report(&self, out: &mut dyn Write, report: &Report) -> io::Result<()> {
        self.write_findings(out, &report.findings)?;
        if self.hides_headers {
            return Ok(());
        }
        if !report.findings.is_empty() {
            writeln!(out)?;
        }
        let mut rows = self.build_pending_rows(&report.pending);
        rows.extend(self.build_unaudited_rows("unaudited", &report.unaudited));
        rows.extend(self.build_unaudited_rows("unknown", &report.unknown));
        if !rows.is_empty() {
            self.write_rows(out, &["STATUS", "NAMESPACE", "PODS", "REASON"], rows)?;
            writeln!(out)?;
        }
        write_paragraph(out, "", &describe_summary(report), self.width)
    }

    pub(super) fn write_findings(
        &self,
        out: &mut dyn Write,
        findings: &[Finding],
    ) -> io::Result<()> {
        let build_row =
            |finding: &Finding, middle: Vec<String>, stranded: String, message: String| {
                let first = [
                    finding.severity.get_name().into(),
                    finding.namespace.to_string(),
                    finding.workload.to_string(),
                ];
                Row {
                    style: if finding.severity == Severity::Violation {
                        BAD
                    } else {
                        DOUBTFUL
                    },
                    cells: first
                        .into_iter()
                        .chain(middle)
                        .chain([finding.check.to_string(), stranded, message])
                        .collect(),
                }
            };
        if self.wide {
            let rows = findings
                .iter()
                .sorted_by_key(|finding| (finding.severity, !finding.stranded))
                .map(|finding| {
                    let stranded = if finding.stranded { "yes" } else { "no" };
                    build_row(
                        finding,
                        vec![finding.pod.to_string(), finding.node.to_string()],
                        stranded.into(),
                        finding.message.clone(),
                    )
                });
            let header = [
                "SEVERITY",
                "NAMESPACE",
                "WORKLOAD",
                "POD",
                "NODE",
                "CHECK",
                "STRANDED",
                "MESSAGE",
            ];
            return self.write_rows(out, &header, rows.collect());
        }
        let count_stranded =
            |group: &[&Finding]| group.iter().filter(|finding| finding.stranded).count();
        let groups = group_by_key(findings, |finding| {
            (finding.check, &finding.namespace, &finding.workload)
        });
        let worst_first = groups.sorted_by_key(|group| {
            (
                group[0].severity,
                count_stranded(group) == 0,
                Reverse(group.len()),
            )
        });
        let rows = worst_first.map(|group| {
            let example = group
                .iter()
                .find(|finding| finding.stranded)
                .unwrap_or(&group[0]);
            let message = format!("{}: {}", example.pod, example.message);
            build_row(
                example,
                vec![group.len().to_string()],
                count_stranded(&group).to_string(),
                message,
            )
        });
        self.write_rows(
            out,
            &[
                "SEVERITY",
                "NAMESPACE",
                "WORKLOAD",
                "PODS",
                "CHECK",
                "STRANDED",
                "EXAMPLE",
            ],
            rows.collect(),
        )
    }

    fn build_pending_rows(&self, pods: &[StrandedRow]) -> Vec<Row> {
        let groups = group_by_key(pods, |pending| {
            (
                &pending.row.namespace,
                &pending.row.workload,
                self.wide.then_some(&pending.row.pod),
            )
        });
        let build_row = |group: Vec<&StrandedRow>| {
            let example = &group[0].row;
            let reason = format!("{}: {}", example.pod, example.reason);
            Row {
                style: DOUBTFUL,
                cells: vec![
                    "pending".into(),
                    example.namespace.to_string(),
                    group.len().to_string(),
                    reason,
                ],
            }
        };
        groups.map(build_row).collect()
    }

    fn build_unaudited_rows(&self, status: &str, pods: &[UnauditedPod]) -> Vec<Row> {
        let groups = group_by_key(pods, |pod| {
            (&pod.namespace, self.wide.then_some(&pod.pod), &pod.reason)
        });
        let build_row = |group: Vec<&UnauditedPod>| {
            let names = format_truncated_list(group.iter().map(|pod| &pod.pod), group.len(), ", ");
            let reason = format!("{names}: {}", group[0].reason);
            Row {
                style: DOUBTFUL,
                cells: vec![
                    status.into(),
                    group[0].namespace.to_string(),
                    group.len().to_string(),
                    reason,
                ],
            }
        };
        groups.map(build_row).collect()
    }
}

/// `12 pods on 4 nodes: 3 violations, 6 advisories, 1 stranded`
fn describe_summary(report: &Report) -> String {
    let summary = &report.summary;
    let stranded_findings = report.findings.iter().filter(|finding| finding.stranded);
    let stranded_count = stranded_findings
        .map(|finding| (&finding.namespace, &finding.pod))
        .dedup()
        .count();
    let mut counts = vec![
        format_count(summary.violations, "violation"),
        format_count(summary.advisories, "advisory"),
    ];
    let optional = [
        (stranded_count, "stranded"),
        (report.pending.len(), "pending"),
        (report.unaudited.len(), "unaudited"),
        (report.unknown.len(), "unknown"),
        (summary.ignored, "ignored"),
    ];
    counts.extend(
        optional
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, state)| format!("{count} {state}")),
    );
    let files = summary
        .files
        .map(|files| format!(" ({files})"))
        .unwrap_or_default();
    format!(
        "{} on {}: {}{files}",
        format_count(summary.pods, "pod"),
        format_count(summary.nodes, "node"),
        counts.join(", ")
    )
}
