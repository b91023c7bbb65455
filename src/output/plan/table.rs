//! A plan as tables.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::{PlanReport, ProblemRow, ProblemSeverity, UnrepairedRow};
use crate::output::{
    layout::{BAD, DOUBTFUL, HEADING, Row, Tables, group_by_key, write_paragraph},
    phrases::format_count,
};

impl Tables {
    pub fn write_plan(&self, out: &mut dyn Write, plan: &PlanReport) -> io::Result<()> {
        write_paragraph(out, "", &plan.summarize(), self.width)?;
        if !plan.steps.is_empty() {
            writeln!(out)?;
            let rows = (1..)
                .zip(&plan.steps)
                .map(|(number, step): (usize, _)| Row {
                    style: Style::new(),
                    cells: vec![
                        number.to_string(),
                        step.namespace.to_string(),
                        step.pod.to_string(),
                        step.from.to_string(),
                        step.describe_destination(),
                        step.describe_effect(),
                    ],
                });
            let header = ["STEP", "NAMESPACE", "POD", "FROM", "TO", "EFFECT"];
            self.write_rows(out, &header, rows.collect())?;
        }
        if !plan.unrepaired.is_empty() {
            writeln!(out, "\n{HEADING}Not repaired:{HEADING:#}")?;
            let header = ["CHECK", "NAMESPACE", "WORKLOAD", "PODS", "REASON"];
            let rows = plan
                .group_unrepaired()
                .map(|rows| build_unrepaired_row(&rows));
            self.write_rows(out, &header, rows.collect())?;
        }
        if !plan.steps.is_empty() {
            writeln!(out, "\nAdd -o shell for a script that runs the steps.")?;
        }
        Ok(())
    }
}

impl PlanReport {
    /// `2 evictions repair 2 violations and 1 advisory. Not repaired: 1 violation.`
    pub(super) fn summarize(&self) -> String {
        let resolved = count_by_severity(self.steps.iter().flat_map(|step| &step.resolves));
        let unrepaired = count_by_severity(self.unrepaired.iter().map(|row| &row.problem));
        let evictions = format_count(self.steps.len(), "eviction");
        let verb = if self.steps.len() == 1 {
            "repairs"
        } else {
            "repair"
        };
        match (self.steps.is_empty(), unrepaired) {
            (true, None) => "Nothing to repair.".into(),
            (true, Some(unrepaired)) => format!("No eviction safely repairs {unrepaired}."),
            (false, unrepaired) => {
                let resolved = resolved.unwrap_or_else(|| "nothing for certain".into());
                let rest = unrepaired.map(|it| format!(" Not repaired: {it}."));
                format!("{evictions} {verb} {resolved}.{}", rest.unwrap_or_default())
            }
        }
    }

    /// Worst first, with a group for each workload, check and cause.
    pub(in crate::output) fn group_unrepaired(&self) -> impl Iterator<Item = Vec<&UnrepairedRow>> {
        group_by_key(&self.unrepaired, |row| {
            let it = &row.problem;
            (
                it.severity,
                &it.namespace,
                &it.workload,
                it.check,
                row.cause,
            )
        })
    }
}

fn build_unrepaired_row(rows: &[&UnrepairedRow]) -> Row {
    let problem = &rows[0].problem;
    let pod_count = problem.pod.as_ref().map(|_| rows.len().to_string());
    Row {
        style: match problem.severity {
            ProblemSeverity::Violation => BAD,
            _ => DOUBTFUL,
        },
        cells: vec![
            problem.check.into(),
            problem.namespace.to_string(),
            problem.workload.to_string(),
            pod_count.unwrap_or_else(|| "-".into()),
            rows[0].reason.clone(),
        ],
    }
}

/// `None` if there is no problem.
fn count_by_severity<'a>(problems: impl Iterator<Item = &'a ProblemRow>) -> Option<String> {
    let counts = problems.map(|it| it.severity).sorted().dedup_with_count();
    let mut parts = counts
        .map(|(count, severity)| match severity {
            ProblemSeverity::Violation => format_count(count, "violation"),
            ProblemSeverity::Risk => format_count(count, "single point") + " of failure",
            ProblemSeverity::Advisory => format_count(count, "advisory"),
        })
        .collect_vec();
    let last = parts.pop()?;
    Some(match parts[..] {
        [] => last,
        _ => format!("{} and {last}", parts.join(", ")),
    })
}
