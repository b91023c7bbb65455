//! `resilience -o csv`: one record for each workload and scenario.

use std::io::{self, Write};

use super::ResilienceReport;

const HEADER: [&str; 16] = [
    "namespace",
    "kind",
    "workload",
    "replicas",
    "ready",
    "minAvailable",
    "scenario",
    "outcome",
    "ignored",
    "domain",
    "surviving",
    "recovered",
    "fixedByNewNode",
    "reason",
    "fix",
    "unknown",
];

pub fn write_csv(out: &mut dyn Write, report: &ResilienceReport) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADER)?;
    for row in &report.workloads {
        for (scenario, cell) in row.list_cells() {
            let counts = cell.counts.as_ref();
            writer.serialize((
                protect_text(&row.namespace),
                protect_text(&row.workload.kind),
                protect_text(&row.workload.name),
                row.replicas,
                row.ready,
                row.min_available,
                scenario,
                cell.outcome,
                cell.ignored,
                counts
                    .and_then(|counts| counts.domain.as_deref())
                    .map(protect_text),
                counts.map(|counts| counts.surviving),
                counts.map(|counts| counts.recovered),
                counts.map(|counts| counts.fixed_by_new_node),
                protect_text(&cell.reason),
                protect_text(&cell.fix),
                cell.unknown.as_deref().map(protect_text),
            ))?;
        }
    }
    out.write_all(
        &writer
            .into_inner()
            .map_err(csv::IntoInnerError::into_error)?,
    )
}

/// Prefixes `'` to text that does not start with a letter. A spreadsheet would read such text as a
/// formula (`=1+1`, `@a`), a number (`1e5`, `007`) or a date (`1-2`).
fn protect_text(text: &str) -> String {
    match text.chars().next() {
        Some(first) if !first.is_ascii_alphabetic() => format!("'{text}"),
        _ => text.into(),
    }
}
