//! `what-if` as text: the answer, then what goes wrong, and then the totals.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::{
    Tables, WhatIfReport,
    layout::{BAD, DOUBTFUL, GOOD, HEADING, Row, group_by_key, write_paragraph},
    phrases::{format_count, format_new_nodes},
    unplaced::PodRow,
    what_if::WorkloadRow,
};
use crate::model::{Kind, Outcome, Severity};

const POD_HEADER: [&str; 5] = ["STATUS", "NAMESPACE", "WORKLOAD", "POD", "REASON"];

impl Tables {
    pub fn write_what_if(&self, out: &mut dyn Write, report: &WhatIfReport) -> io::Result<()> {
        if self.hides_headers {
            return self.write_rows(out, &POD_HEADER, self.build_pod_rows(report));
        }
        let (style, answer) = describe_answer(report);
        write_paragraph(out, "", &format!("{style}{answer}{style:#}"), self.width)?;
        self.write_applied(out, report)?;
        let mut rows = self.build_pod_rows(report);
        rows.extend(self.build_workload_rows(report));
        let without_header = Self {
            hides_headers: true,
            ..*self
        };
        without_header.write_rows(out, &POD_HEADER, rows)?;
        if self.wide {
            self.write_placements(out, report)?;
        }
        for (title, findings) in [
            ("Would add:", &report.added),
            ("Would resolve:", &report.resolved),
        ] {
            if !findings.is_empty() {
                writeln!(out, "\n{HEADING}{title}{HEADING:#}")?;
                self.write_findings(out, findings)?;
            }
        }
        if self.wide || !report.added.is_empty() || !report.resolved.is_empty() {
            writeln!(out)?;
        }
        list_notes(report)
            .iter()
            .try_for_each(|note| write_paragraph(out, "", note, self.width))?;
        write_paragraph(out, "", &describe_totals(report), self.width)
    }

    /// A line for each manifest that changes something. Those with Pending pods come first.
    fn write_applied(&self, out: &mut dyn Write, report: &WhatIfReport) -> io::Result<()> {
        let namespaces = report
            .applied
            .iter()
            .filter_map(|row| row.namespace.as_ref());
        let shows_namespaces = !namespaces.clone().all_equal();
        for row in report
            .applied
            .iter()
            .sorted_by_key(|row| !row.has_pending_pods)
        {
            let Some(summary) = &row.summary else {
                continue;
            };
            let style = if row.has_pending_pods {
                BAD
            } else {
                Style::new()
            };
            let location = row.namespace.as_ref().filter(|_| shows_namespaces);
            let location = location
                .map(|namespace| format!(" in {namespace}"))
                .unwrap_or_default();
            let line = format!(
                "{style}{}/{}{location}{style:#}: {summary}",
                row.kind, row.name
            );
            write_paragraph(out, "", &line, self.width)?;
        }
        Ok(())
    }

    fn build_pod_rows(&self, report: &WhatIfReport) -> Vec<Row> {
        let summarized = report
            .applied
            .iter()
            .filter(|row| row.has_pending_pods && !self.wide)
            .collect_vec();
        let list_stranded = |is_running: bool, is_placeholder: bool| {
            let matching = report
                .stranded
                .iter()
                .filter(|one| (one.is_running, one.is_placeholder) == (is_running, is_placeholder));
            matching.map(|stranded| &stranded.row).collect_vec()
        };
        let mut pending = list_stranded(false, false);
        pending.retain(|pod| !summarized.iter().any(|row| row.is_owner_of(pod)));
        let sections: [(&str, Style, Vec<&PodRow>); 8] = [
            ("PENDING", BAD, pending),
            (
                "BLOCKED",
                BAD,
                report.blocked.iter().map(|blocked| &blocked.row).collect(),
            ),
            ("LOST", BAD, report.lost.iter().collect()),
            ("STRANDED", BAD, list_stranded(true, false)),
            ("STAYS", DOUBTFUL, report.unreplaced.iter().collect()),
            ("UNKNOWN", DOUBTFUL, report.unknown.iter().collect()),
            ("pending", Style::new(), list_stranded(false, true)),
            ("stranded", Style::new(), list_stranded(true, true)),
        ];
        let mut rows = Vec::new();
        for (status, style, pods) in sections {
            for group in group_by_key(&pods, |row| {
                (&row.namespace, &row.workload, self.wide.then_some(&row.pod))
            }) {
                let PodRow {
                    namespace,
                    workload,
                    pod,
                    reason,
                    ..
                } = group[0];
                let pods = if group.len() == 1 {
                    pod.to_string()
                } else {
                    format!("{pod} +{}", group.len() - 1)
                };
                rows.push(Row {
                    style,
                    cells: vec![
                        status.into(),
                        namespace.to_string(),
                        workload.to_string(),
                        pods,
                        reason.clone(),
                    ],
                });
            }
        }
        rows
    }

    /// The workloads that fall below their minimum. A single replica's interruption is only counted.
    fn build_workload_rows(&self, report: &WhatIfReport) -> Vec<Row> {
        let affected = report
            .workloads
            .iter()
            .filter(|row| is_down(row) || (is_interrupted(row) && (self.wide || row.ready > 1)));
        let build_row = |row: &WorkloadRow| {
            let (status, style, count, time) = if is_down(row) {
                ("DOWN", BAD, row.recovered, "afterwards")
            } else {
                (
                    "INTERRUPTED",
                    DOUBTFUL,
                    row.surviving,
                    "until replacements start",
                )
            };
            let reason = format!(
                "{count} of {} Ready {time}, and it needs {}",
                row.ready, row.min_available
            );
            Row {
                style,
                cells: vec![
                    status.into(),
                    row.namespace.to_string(),
                    row.workload.to_string(),
                    "-".into(),
                    reason,
                ],
            }
        };
        affected
            .sorted_by_key(|row| !is_down(row))
            .map(build_row)
            .collect()
    }

    fn write_placements(&self, out: &mut dyn Write, report: &WhatIfReport) -> io::Result<()> {
        let rows = report.placements.iter().map(|placement| {
            let preempted = if placement.preempted.is_empty() {
                "-".into()
            } else {
                placement.preempted.join(", ")
            };
            let names: [&str; 6] = [
                &placement.namespace,
                &placement.workload.to_string(),
                &*placement.pod,
                placement.from.as_deref().unwrap_or("-"),
                &placement.to,
                &preempted,
            ];
            Row {
                style: Style::new(),
                cells: names.map(String::from).into(),
            }
        });
        if !report.placements.is_empty() {
            writeln!(out, "\n{HEADING}Would place:{HEADING:#}")?;
        }
        self.write_rows(
            out,
            &["NAMESPACE", "WORKLOAD", "POD", "FROM", "TO", "PREEMPTS"],
            rows.collect(),
        )
    }
}

fn is_down(row: &WorkloadRow) -> bool {
    row.outcome != Outcome::NotApplicable && row.recovered < row.min_available
}

fn is_interrupted(row: &WorkloadRow) -> bool {
    matches!(row.outcome, Outcome::Interrupted | Outcome::Blocked)
        && !is_down(row)
        && row.surviving < row.min_available
}

fn describe_answer(report: &WhatIfReport) -> (Style, String) {
    let (action, details) = (&report.details.action.description, &report.details);
    let pending_count = report
        .stranded
        .iter()
        .filter(|one| !one.is_running && !one.is_placeholder)
        .count();
    if details.action.changes_nothing {
        return (GOOD, format!("{action} would change nothing."));
    }
    if let Some((node, replaced_count)) = &details.stopped_at {
        return (
            BAD,
            format!(
                "{action} would stop at {node}, after {}.",
                format_count(*replaced_count, "node")
            ),
        );
    }
    if details.action.can_complete && pending_count + report.blocked.len() > 0 {
        return (BAD, format!("{action} would not complete."));
    }
    let violation_count = report
        .added
        .iter()
        .filter(|finding| finding.severity == Severity::Violation)
        .count();
    let effects = [
        (
            "take",
            report.workloads.iter().filter(|row| is_down(row)).count(),
            "workload",
            " down",
        ),
        ("leave", pending_count, "pod", " Pending"),
        ("lose", report.lost.len(), "pod", ""),
        ("add", violation_count, "violation", ""),
        (
            "strand",
            report
                .stranded
                .iter()
                .filter(|one| one.is_running && !one.is_placeholder)
                .count(),
            "running pod",
            "",
        ),
        (
            "interrupt",
            report
                .workloads
                .iter()
                .filter(|row| is_interrupted(row))
                .count(),
            "workload",
            "",
        ),
    ];
    let effects = effects.into_iter().filter(|(_, count, ..)| *count > 0);
    let effects = effects
        .map(|(verb, count, noun, suffix)| format!("{verb} {}{suffix}", format_count(count, noun)))
        .collect_vec();
    let listed = match effects.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    };
    match (
        report.is_harmful() || report.workloads.iter().any(is_down),
        report.has_unknown_results(),
        details.action.can_complete,
    ) {
        (true, ..) => (BAD, format!("{action} would {listed}.")),
        (false, true, _) => (DOUBTFUL, format!("{action} has an unknown result.")),
        (false, false, true) if effects.is_empty() => (GOOD, format!("{action} would complete.")),
        (false, false, true) => (DOUBTFUL, format!("{action} would complete, but {listed}.")),
        (false, false, false) if effects.is_empty() => {
            (GOOD, format!("{action} would break nothing."))
        }
        (false, false, false) => (DOUBTFUL, format!("{action} would {listed}.")),
    }
}

fn list_notes(report: &WhatIfReport) -> Vec<String> {
    let (details, mut notes) = (&report.details, Vec::new());
    notes.extend(report.race.map(|race| {
        format!(
            "The replacements race for the same nodes, so the real result can differ: {} of {} simulated orders of arrival fail.",
            race.failure_count, race.order_count
        )
    }));
    if !report.new_nodes.is_empty() {
        let templates = report
            .new_nodes
            .iter()
            .flat_map(|row| std::iter::repeat_n(&row.template, row.count));
        notes.push(format!("It adds {}.", format_new_nodes(templates, "new")));
    }
    if let Some(remedy) = details
        .remedy
        .as_ref()
        .filter(|remedy| !remedy.new_nodes.is_empty())
    {
        let effect = if remedy.completes {
            "every Pending pod would be placed"
        } else {
            "some of the Pending pods would be placed"
        };
        notes.push(format!(
            "With {}, {effect}; --max-new-nodes simulates that.",
            format_new_nodes(remedy.new_nodes.iter(), "more")
        ));
    }
    notes.extend(report.rollout_fixes.iter().map(|fix| fix.describe()));
    if details.action.evicts && details.has_no_budgets {
        notes.push("There is no PodDisruptionBudget, so no eviction waits.".into());
    }
    if details.action.is_outage
        && report
            .workloads
            .iter()
            .any(|row| &*row.workload.kind == Kind::StatefulSet.get_name())
    {
        notes.push("A StatefulSet replaces a pod of an unreachable node only once that pod is removed: delete the node, or taint it out-of-service.".into());
    }
    if report
        .stranded
        .iter()
        .any(|stranded| stranded.is_placeholder)
    {
        notes.push(
            "Pods of negative priority, shown in lower case, are expendable and fail nothing."
                .into(),
        );
    }
    notes
}

fn describe_totals(report: &WhatIfReport) -> String {
    let replaces_only = report.placements.iter().all(|it| it.from.is_some())
        && report.stranded.iter().all(|it| it.row.node.is_some());
    let verb = if replaces_only {
        "rescheduled"
    } else {
        "scheduled"
    };
    let mut totals = vec![format!(
        "{} {verb}",
        format_count(report.placements.len(), "pod")
    )];
    let running_count = report
        .stranded
        .iter()
        .filter(|stranded| stranded.is_running)
        .count();
    let counts = [
        (
            report
                .placements
                .iter()
                .map(|placement| placement.preempted.len())
                .sum(),
            "preempted",
        ),
        (report.stranded.len() - running_count, "Pending"),
        (report.blocked.len(), "blocked"),
        (report.lost.len(), "lost"),
        (report.unreplaced.len(), "not replaced"),
        (running_count, "stranded"),
        (report.unknown.len(), "unknown"),
    ];
    totals.extend(
        counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, state)| format!("{count} {state}")),
    );
    let mut text = totals.join(", ");
    if !report.added.is_empty() || !report.resolved.is_empty() {
        text += &format!(
            "; {} added, {} resolved",
            format_count(report.added.len(), "finding"),
            report.resolved.len()
        );
    }
    text
}
