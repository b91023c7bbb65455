//! The difference between successive audits, for `audit --watch`.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    sync::Arc,
};

use serde::Serialize;

use super::{
    Finding, Report, Tables,
    layout::{BAD, DOUBTFUL, GOOD, Row},
};
use crate::model::{Check, Name, Severity};

/// The namespace, the pod and the check.
type FindingKey = (Name, Arc<str>, Check);

/// The findings that have been printed.
#[derive(Default)]
pub struct FindingChanges {
    /// `None` before the first audit.
    findings: Option<BTreeMap<FindingKey, Finding>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ChangeType {
    Added,
    /// The pod has become stranded, or is so no longer.
    Modified,
    Resolved,
}

#[derive(Serialize)]
pub struct FindingChange {
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    pub finding: Finding,
}

pub struct ChangeBatch {
    pub is_first: bool,
    pub changes: Vec<FindingChange>,
}

impl FindingChanges {
    /// The changes from the last report to `report`. A pod that has become unaudited resolves nothing.
    pub fn update(&mut self, report: Report) -> ChangeBatch {
        let is_first = self.findings.is_none();
        let (mut before, mut after, mut changes) = (
            self.findings.take().unwrap_or_default(),
            BTreeMap::new(),
            Vec::new(),
        );
        for finding in report.findings {
            let key = (
                finding.namespace.clone(),
                finding.pod.clone(),
                finding.check,
            );
            let change_type = match before.remove(&key) {
                None => Some(ChangeType::Added),
                Some(old) => (old.stranded != finding.stranded).then_some(ChangeType::Modified),
            };
            changes.extend(change_type.map(|change_type| FindingChange {
                change_type,
                finding: finding.clone(),
            }));
            after.insert(key, finding);
        }
        for (key, finding) in before {
            if report
                .unaudited
                .binary_search_by(|pod| (&pod.namespace, &pod.pod).cmp(&(&key.0, &key.1)))
                .is_ok()
            {
                after.insert(key, finding);
            } else {
                changes.push(FindingChange {
                    change_type: ChangeType::Resolved,
                    finding,
                });
            }
        }
        self.findings = Some(after);
        ChangeBatch { is_first, changes }
    }
}

impl Tables {
    pub fn write_changes(&self, out: &mut dyn Write, batch: &ChangeBatch) -> io::Result<()> {
        if batch.is_first && batch.changes.is_empty() && !self.hides_headers {
            return writeln!(out, "No findings. Watching for changes.");
        }
        let rows = batch.changes.iter().map(
            |FindingChange {
                 change_type,
                 finding,
             }| {
                let problem_style = if finding.severity == Severity::Violation {
                    BAD
                } else {
                    DOUBTFUL
                };
                let stranded = if finding.stranded { "stranded: " } else { "" };
                let (event, style, message) = match change_type {
                    ChangeType::Added => (
                        "ADDED   ",
                        problem_style,
                        format!("{stranded}{}", finding.message),
                    ),
                    ChangeType::Modified => (
                        "MODIFIED",
                        problem_style,
                        format!("{stranded}{}", finding.message),
                    ),
                    ChangeType::Resolved => ("RESOLVED", GOOD, "-".into()),
                };
                let severity = format!("{:9}", finding.severity.get_name());
                Row {
                    style,
                    cells: vec![
                        event.into(),
                        severity,
                        finding.namespace.to_string(),
                        finding.pod.to_string(),
                        finding.check.to_string(),
                        message,
                    ],
                }
            },
        );
        let tables = Self {
            hides_headers: self.hides_headers || !batch.is_first,
            ..*self
        };
        tables.write_rows(
            out,
            &["EVENT", "SEVERITY", "NAMESPACE", "POD", "CHECK", "MESSAGE"],
            rows.collect(),
        )
    }
}
