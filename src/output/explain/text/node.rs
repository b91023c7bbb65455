//! A node's explanation as text.

use std::io;

use itertools::Itertools;

use super::Writer;
use crate::output::{
    explain::node::{Disruption, NodeExplanation},
    layout::group_by_key,
    phrases::format_truncated_list,
};

impl Writer<'_> {
    pub(super) fn write_node(&mut self, node: &NodeExplanation) -> io::Result<()> {
        let cordon = if node.cordoned { " (cordoned)" } else { "" };
        self.start_subject("Node", &format!("{}{cordon}", node.node))?;
        self.write_field("Zone", node.zone.as_deref().unwrap_or("none"))?;
        if !node.taints.is_empty() {
            self.write_field("Taints", &node.taints.join(", "))?;
        }
        if node.resources.is_empty() {
            self.write_field("Pods", &node.pod_count.to_string())?;
        } else {
            let mut amounts = (node.resources.iter())
                .map(|it| format!("{} of {} {}", it.requested, it.allocatable, it.resource));
            self.write_field("Requests", &amounts.join(", "))?;
        }
        self.write_findings(&node.findings)?;
        writeln!(self.out)?;
        self.write_disruption("Drain", &node.drain)?;
        self.write_disruption("Failure", &node.failure)?;
        if !node.repair.is_empty() {
            writeln!(self.out)?;
        }
        self.write_repair(&node.repair)
    }

    fn write_disruption(&mut self, title: &str, disruption: &Disruption) -> io::Result<()> {
        let reason = disruption.reason.as_deref();
        self.write_field(title, reason.unwrap_or("every pod is replaced"))?;
        let entries = group_by_key(&disruption.workloads, |it| it.outcome).map(|group| {
            let names = group
                .iter()
                .map(|it| format!("{} in {}", it.workload, it.namespace));
            let outcome = group[0].outcome.get_name().to_uppercase();
            (outcome, format_truncated_list(names, group.len(), ", "))
        });
        self.write_entries("", &entries.collect_vec())
    }
}
