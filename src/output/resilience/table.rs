//! `resilience` as text: the workloads at risk, the nodes that cannot be drained, and the totals.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::{Cell, Detail, ResilienceReport, WorkloadRow};
use crate::{
    model::Outcome,
    output::{
        Tables,
        layout::{BAD, DOUBTFUL, Row, write_paragraph},
        phrases::format_count,
    },
};

const WORKLOAD_HEADER: [&str; 7] = [
    "NAMESPACE",
    "WORKLOAD",
    "READY",
    "NODE",
    "ZONE",
    "DRAIN",
    "ROLLOUT",
];
/// The default table lists this many of the nodes that cannot be drained.
const MAX_LISTED_NODES: usize = 10;

impl Tables {
    pub fn write_resilience(
        &self,
        out: &mut dyn Write,
        report: &ResilienceReport,
    ) -> io::Result<()> {
        let listed = report
            .workloads
            .iter()
            .filter(|row| self.wide || is_at_risk(row, report.detail));
        let listed = listed
            .sorted_by_cached_key(|row| (!row.is_below_minimum(), row.get_severity_key()))
            .collect_vec();
        let rows = listed
            .iter()
            .map(|row| build_workload_row(row))
            .collect_vec();
        self.write_annotated_rows(out, &WORKLOAD_HEADER, &rows, |position| {
            if self.hides_headers {
                Vec::new()
            } else {
                listed[position].describe_risks(self.wide)
            }
        })?;
        if self.hides_headers {
            return Ok(());
        }
        if !rows.is_empty() {
            writeln!(out)?;
        }
        self.write_undrainable_nodes(out, report)?;

        let mut notes = report.summary.list_notes();
        let single_count = report.summary.interrupted_single_replicas;
        if single_count > 0 && report.detail == Detail::Risks {
            notes.push(format!(
                "A single replica is interrupted whenever it moves; -o wide shows that for {}.",
                format_count(single_count, "workload")
            ));
        }
        notes.push(report.summary.describe_totals());
        notes
            .iter()
            .try_for_each(|note| write_paragraph(out, "", note, self.width))
    }

    fn write_undrainable_nodes(
        &self,
        out: &mut dyn Write,
        report: &ResilienceReport,
    ) -> io::Result<()> {
        // Where only some workloads are selected, their rows already show the drains that they block.
        let lists_blocked_nodes = self.wide || !report.summary.is_scoped;
        let nodes = report
            .nodes
            .iter()
            .filter(|node| {
                node.drain == Outcome::Unknown
                    || (node.drain == Outcome::Blocked && lists_blocked_nodes)
            })
            .sorted_by_key(|node| (node.drain, node.fixed_by_new_node))
            .collect_vec();
        if nodes.is_empty() {
            return Ok(());
        }
        let listed_count = if self.wide {
            nodes.len()
        } else {
            nodes.len().min(MAX_LISTED_NODES)
        };
        let rows = nodes[..listed_count].iter().map(|node| {
            let (style, outcome) = (get_style(node.drain), node.drain.get_name().to_uppercase());
            Row {
                style: Style::new(),
                cells: vec![
                    node.node.to_string(),
                    format!("{style}{outcome}{style:#}"),
                    node.reason.clone(),
                ],
            }
        });
        self.write_rows(out, &["NODE", "DRAIN", "REASON"], rows.collect())?;
        if listed_count < nodes.len() {
            writeln!(
                out,
                "and {} more, which -o wide lists",
                nodes.len() - listed_count
            )?;
        }
        writeln!(out)
    }
}

fn is_at_risk(row: &WorkloadRow, detail: Detail) -> bool {
    let is_only_counted = |cell: &Cell| {
        detail == Detail::Risks
            && row.replicas == 1
            && cell.outcome == Outcome::Interrupted
            && cell.unknown.is_none()
    };
    row.is_below_minimum()
        || row
            .list_counted_cells()
            .any(|(_, cell)| cell.outcome < Outcome::Ok && !is_only_counted(cell))
}

fn build_workload_row(row: &WorkloadRow) -> Row {
    let mut cells = vec![
        row.namespace.to_string(),
        row.workload.to_string(),
        format!("{}/{}", row.ready, row.replicas),
    ];
    cells.extend(row.list_cells().map(|(_, cell)| {
        let style = if cell.ignored {
            Style::new()
        } else {
            get_style(cell.outcome)
        };
        format!("{style}{}{style:#}", cell.format_outcome())
    }));
    Row {
        style: Style::new(),
        cells,
    }
}

fn get_style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Down | Outcome::Blocked => BAD,
        Outcome::Interrupted | Outcome::Degraded | Outcome::Unknown => DOUBTFUL,
        Outcome::Ok | Outcome::NotApplicable => Style::new(),
    }
}
