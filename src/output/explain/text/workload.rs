//! A workload's explanation as text.

use std::{cmp::Reverse, io};

use itertools::Itertools;

use super::{Writer, pod::format_bar};
use crate::{
    model::{Name, Outcome},
    output::{
        explain::workload::{PodLocation, WorkloadExplanation},
        layout::group_by_key,
        phrases::{format_count, format_truncated_list},
        resilience::WorkloadRow,
    },
};

const MAX_LISTED_NODES_PER_ZONE: usize = 6;

impl Writer<'_> {
    pub(super) fn write_workload(&mut self, it: &WorkloadExplanation) -> io::Result<()> {
        self.start_subject("Workload", &format!("{} in {}", it.workload, it.namespace))?;
        let ready_count = it.pods.iter().filter(|pod| pod.ready).count();
        let ready = match &it.resilience {
            Some(row) => format!(
                "{ready_count} of {}, minimum {}",
                row.replicas, row.min_available
            ),
            None => format!("{ready_count} of {}", it.pods.len()),
        };
        self.write_field("Ready", &ready)?;
        let budgets = match it.budgets.as_deref() {
            None => "unknown, since poddisruptionbudgets were not read".into(),
            Some([]) => "none".into(),
            Some(names) => names.iter().join(", "),
        };
        self.write_field("Budget", &budgets)?;
        self.write_rules(it)?;
        self.write_findings(&it.findings)?;
        let unaudited = it
            .pods
            .iter()
            .filter_map(|pod| Some((&pod.pod, pod.unaudited.as_ref()?)));
        if let [(pod, reason), others @ ..] = &unaudited.collect_vec()[..] {
            let count = format_count(others.len() + 1, "pod");
            self.write_field("", &format!("{count} unaudited, such as {pod}: {reason}"))?;
        }
        if !it.pods.is_empty() {
            writeln!(self.out)?;
            self.write_entries("Pods", &list_picture_rows(it))?;
        }
        if let Some(pending) = &it.pending {
            writeln!(self.out)?;
            self.write_field(
                "Pending",
                &format!("{}: {}", pending.pod, pending.get_summary()),
            )?;
            self.write_rejections(pending)?;
        }
        if let Some(row) = &it.resilience {
            writeln!(self.out)?;
            self.write_outcomes(row)?;
        }
        if !it.repair.is_empty() {
            writeln!(self.out)?;
        }
        self.write_repair(&it.repair)
    }

    fn write_rules(&mut self, it: &WorkloadExplanation) -> io::Result<()> {
        let rules = match it.rules.as_deref() {
            None => return self.write_field("Rules", "not shown, since it has no pod"),
            Some([]) => return self.write_field("Rules", "none"),
            Some(rules) => rules,
        };
        let entries = rules.iter().map(|rule| {
            let text = [&rule.rule]
                .into_iter()
                .chain(&rule.unknown_keys)
                .join("; ");
            (rule.check.to_string(), text)
        });
        self.write_entries("Rules", &entries.collect_vec())
    }

    fn write_outcomes(&mut self, row: &WorkloadRow) -> io::Result<()> {
        let entries = row.list_cells().map(|(scenario, cell)| {
            let unknown = (cell.unknown.as_ref())
                .filter(|_| cell.outcome != Outcome::Unknown)
                .map(|cause| format!("unknown: {cause}"));
            let reason = (!cell.reason.is_empty()).then(|| cell.reason.to_string());
            (
                format!("{:9}{}", scenario.get_name(), cell.format_outcome()),
                [reason, unknown].into_iter().flatten().join("; "),
            )
        });
        self.write_entries("Outcomes", &entries.collect_vec())
    }
}

/// A row for each zone with its count, and under it one for each of its fullest nodes.
fn list_picture_rows(workload: &WorkloadExplanation) -> Vec<(String, String)> {
    let (bound, unbound): (Vec<_>, Vec<_>) = workload.pods.iter().partition(|it| it.node.is_some());
    let by_zone = bound.into_iter().into_group_map_by(|pod| pod.zone.as_ref());
    let highest_count = by_zone.values().map(Vec::len).max().unwrap_or(0) as u32;
    let zones = workload.zones.iter().map(Some);
    let mut rows = Vec::new();
    for zone in zones.chain(by_zone.contains_key(&None).then_some(None)) {
        let pods = by_zone.get(&zone).map_or(&[][..], Vec::as_slice);
        let label = zone.map_or("no zone".into(), |zone: &Name| format!("zone {zone}"));
        let count = format!(
            "{} {}",
            pods.len(),
            format_bar(pods.len() as u32, highest_count)
        );
        rows.push((label, count.trim_end().into()));
        let nodes = group_by_key(pods, |pod| &pod.node)
            .sorted_by_key(|pods| Reverse(pods.len()))
            .collect_vec();
        for pods in nodes.iter().take(MAX_LISTED_NODES_PER_ZONE) {
            let node = pods[0].node.as_deref().unwrap_or_default();
            rows.push((format!("  {node}"), format_pods(pods.iter().map(|it| **it))));
        }
        if nodes.len() > MAX_LISTED_NODES_PER_ZONE {
            let omitted = format_count(nodes.len() - MAX_LISTED_NODES_PER_ZONE, "more node");
            rows.push((String::new(), format!("and {omitted}")));
        }
    }
    if !unbound.is_empty() {
        rows.push(("Pending".into(), format_pods(unbound.into_iter())));
    }
    rows
}

fn format_pods<'a>(pods: impl ExactSizeIterator<Item = &'a PodLocation>) -> String {
    let count = pods.len();
    let names = pods.map(|it| match it.node {
        Some(_) if !it.ready => format!("{} (not Ready)", it.pod),
        _ => it.pod.to_string(),
    });
    format_truncated_list(names, count, ", ")
}
