//! The results of `lint`, in the shape of `-o json`, and as a table.

mod messages;
mod sarif;

use std::{
    io::{self, Write},
    sync::Arc,
};

use anstyle::Style;
use serde::Serialize;

use super::{
    Tables,
    layout::{BAD, DOUBTFUL, Row, write_paragraph},
    phrases::format_count,
};
use crate::{
    files::{Manifest, ManifestSet},
    lint::{Level, Linter, Problem, UNKNOWN_NAMESPACE},
    model::{Check, Exemptions, Name, escape_controls},
    simulation::apply::find_malformed_field,
};

#[derive(Default, Serialize)]
pub struct LintReport {
    pub results: Vec<LintRow>,
    /// The objects that were not checked, because a field is malformed.
    pub unknown: Vec<ObjectMessage>,
    pub summary: LintSummary,
}

#[derive(Serialize)]
pub struct LintRow {
    pub level: &'static str,
    pub check: &'static str,
    #[serde(flatten)]
    pub object: ObjectMessage,
}

#[derive(Serialize)]
pub struct ObjectMessage {
    pub file: Arc<str>,
    pub line: usize,
    pub kind: &'static str,
    /// `None` if the manifest names none.
    pub namespace: Option<Name>,
    pub name: Arc<str>,
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct LintSummary {
    pub objects: usize,
    pub errors: usize,
    pub warnings: usize,
    pub ignored: usize,
}

impl LintReport {
    pub fn new(input: &ManifestSet, disabled: Exemptions) -> Self {
        let (linter, mut report) = (Linter::new(input), Self::default());
        report.summary.objects = input.manifests.len();
        for result in linter
            .list_results()
            .iter()
            .filter(|result| !result.is_disabled(disabled))
        {
            if result.is_ignored() {
                report.summary.ignored += 1;
                continue;
            }
            let (level, count) = match result.level {
                Level::Error => ("error", &mut report.summary.errors),
                Level::Warning => ("warning", &mut report.summary.warnings),
            };
            *count += 1;
            let lines = result.manifest.lines;
            let field_line = match result.problem {
                Problem::IneffectiveRule(Check::IneffectiveTopologySpread, ..) => {
                    lines.topology_spread
                }
                Problem::IneffectiveRule(..) => lines.affinity,
                _ => None,
            };
            let message = messages::describe_problem(&linter.index, &result.problem);
            report.results.push(LintRow {
                level,
                check: result.get_check_name(),
                object: ObjectMessage::new(result.manifest, field_line, message),
            });
        }
        report
            .results
            .sort_by_cached_key(|row| (row.object.file.clone(), row.object.line, row.check));
        for manifest in &input.manifests {
            let problem = find_malformed_field(&manifest.object);
            report.unknown.extend(
                problem.map(|problem| ObjectMessage::new(manifest, None, problem.to_string())),
            );
        }
        report
    }
}

impl ObjectMessage {
    fn new(manifest: &Manifest, field_line: Option<usize>, message: String) -> Self {
        let key = manifest.object.get_key();
        Self {
            file: manifest.file.clone(),
            line: field_line.unwrap_or(manifest.lines.object),
            kind: key.kind.get_name(),
            namespace: key
                .namespace
                .filter(|namespace| **namespace != *UNKNOWN_NAMESPACE),
            name: key.name,
            message,
        }
    }

    fn format_object(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    fn to_row(&self, level: &str, style: Style, check: &str) -> Row {
        let location = format!("{}:{}", escape_controls(&self.file), self.line);
        Row {
            style,
            cells: vec![level.into(), location, self.format_object(), check.into()],
        }
    }
}

impl Tables {
    pub fn write_lint(&self, out: &mut dyn Write, report: &LintReport) -> io::Result<()> {
        let results = report.results.iter().map(|row| {
            let style = if row.level == "error" { BAD } else { DOUBTFUL };
            (
                row.object.to_row(row.level, style, row.check),
                &row.object.message,
            )
        });
        let unknown = (report.unknown.iter())
            .map(|object| (object.to_row("unknown", DOUBTFUL, "-"), &object.message));
        let (rows, messages): (Vec<_>, Vec<_>) = results.chain(unknown).unzip();
        let header = ["LEVEL", "LOCATION", "OBJECT", "CHECK"];
        self.write_annotated_rows(out, &header, &rows, |position| {
            vec![messages[position].clone()]
        })?;
        if !rows.is_empty() {
            writeln!(out)?;
        }
        let LintSummary {
            objects,
            errors,
            warnings,
            ignored,
        } = report.summary;
        let mut totals = format!(
            "{}: {}, {}",
            format_count(objects, "object"),
            format_count(errors, "error"),
            format_count(warnings, "warning")
        );
        for (count, state) in [(report.unknown.len(), "unknown"), (ignored, "ignored")] {
            if count > 0 {
                totals += &format!(", {count} {state}");
            }
        }
        write_paragraph(out, "", &totals, self.width)
    }
}
