//! Explanations as text, in the manner of `kubectl describe`.

mod node;
mod pod;
mod workload;

use std::io::{self, Write};

use itertools::Itertools;

use super::{Explanations, pending::PendingExplanation};
use crate::{
    model::Severity,
    output::{
        Finding,
        layout::{BAD, DOUBTFUL, HEADING, group_by_key, write_paragraph},
        phrases::{format_count, format_truncated_list},
        remediation::Advice,
    },
};

const INDENT: &str = "          ";

struct Writer<'a> {
    out: &'a mut dyn Write,
    width: Option<usize>,
    has_subject: bool,
}

impl Explanations {
    pub fn write_text(&self, out: &mut dyn Write, width: Option<usize>) -> io::Result<()> {
        let mut writer = Writer {
            out,
            width,
            has_subject: false,
        };
        self.pods.iter().try_for_each(|it| writer.write_pod(it))?;
        (self.workloads.iter()).try_for_each(|it| writer.write_workload(it))?;
        self.nodes.iter().try_for_each(|it| writer.write_node(it))
    }
}

impl Writer<'_> {
    /// Writes the first field of a pod, a workload or a node.
    fn start_subject(&mut self, title: &str, name: &str) -> io::Result<()> {
        if std::mem::replace(&mut self.has_subject, true) {
            writeln!(self.out, "\n")?;
        }
        self.write_field(title, name)
    }

    fn write_field(&mut self, title: &str, text: &str) -> io::Result<()> {
        self.write_entry(title, "", text)
    }

    /// Writes `text` after `title`, which may be empty, and after `label`.
    fn write_entry(&mut self, title: &str, label: &str, text: &str) -> io::Result<()> {
        let prefix = match title {
            "" => format!("{INDENT}{label}"),
            _ => format!(
                "{HEADING}{:1$}{HEADING:#}{label}",
                format!("{title}:"),
                INDENT.len()
            ),
        };
        match text {
            "" => writeln!(self.out, "{}", prefix.trim_end()),
            _ => write_paragraph(self.out, &prefix, text, self.width),
        }
    }

    /// Writes each label and text under one title, with the labels in a column.
    fn write_entries(&mut self, mut title: &str, entries: &[(String, String)]) -> io::Result<()> {
        let measure = |label: &str| textwrap::core::display_width(label);
        let label_width = entries.iter().map(|(label, _)| measure(label)).max();
        for (label, text) in entries {
            let padding = " ".repeat(label_width.unwrap_or(0) + 2 - measure(label));
            self.write_entry(
                std::mem::take(&mut title),
                &format!("{label}{padding}"),
                text,
            )?;
        }
        Ok(())
    }

    /// Writes an entry for each check and workload, with the first pod's message.
    fn write_findings(&mut self, findings: &[Finding]) -> io::Result<()> {
        if findings.is_empty() {
            return self.write_field("Findings", "none");
        }
        let groups = group_by_key(findings, |it| (it.check, &it.namespace, &it.workload));
        let entries = groups.map(|group| {
            let first = group[0];
            let style = if first.severity == Severity::Violation {
                BAD
            } else {
                DOUBTFUL
            };
            let others = match group.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let stranded = match group.iter().filter(|it| it.stranded).count() {
                0 => String::new(),
                count => format!(
                    "; {} would stay Pending once restarted",
                    format_count(count, "pod")
                ),
            };
            (
                format!("{style}{}{style:#}", first.check),
                format!("{}{others}: {}{stranded}", first.pod, first.message),
            )
        });
        self.write_entries("Findings", &entries.collect_vec())
    }

    fn write_rejections(&mut self, pending: &PendingExplanation) -> io::Result<()> {
        let entries = pending.rejections.iter().map(|row| {
            let mut text = row.reason.clone();
            if row.node_count > 1 {
                text += &format!(
                    " ({})",
                    format_truncated_list(row.nodes.iter(), row.node_count, ", ")
                );
            }
            if row.pod_count > 0 {
                text += &format!(
                    ", because of {}",
                    format_truncated_list(row.pods.iter(), row.pod_count, ", ")
                );
            }
            (row.filter.into(), text)
        });
        self.write_entries("Refused", &entries.collect_vec())
    }

    fn write_repair(&mut self, repair: &[Advice]) -> io::Result<()> {
        let mut title = "Repair";
        for advice in repair {
            let mut text = advice.description.clone();
            if let Some(outcomes) = &advice.outcomes {
                let outcomes = outcomes
                    .iter()
                    .map(|(it, outcome)| format!("{} {outcome}", it.get_name()));
                text += &format!(" Afterwards: {}.", outcomes.format(", "));
            }
            self.write_field(std::mem::take(&mut title), &text)?;
            // A command is never wrapped, so that it can be pasted.
            if let Some(command) = &advice.command {
                writeln!(self.out, "{INDENT}  {command}")?;
            }
        }
        Ok(())
    }
}
