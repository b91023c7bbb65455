//! The results of `lint` in SARIF 2.1.0, which code scanning services read.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{LintReport, LintRow, ObjectMessage};
use crate::model::{Check, LintCheck};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// The characters that are percent-encoded in a URI's path.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

fn list_rules() -> [(&'static str, &'static str); 6] {
    [
        (
            Check::IneffectiveAntiAffinity.get_name(),
            "An anti-affinity term keeps no pod away.",
        ),
        (
            Check::IneffectiveTopologySpread.get_name(),
            "A topology spread constraint spreads nothing.",
        ),
        (
            LintCheck::BudgetAllowsNoDisruption.get_name(),
            "A PodDisruptionBudget blocks every drain.",
        ),
        (
            LintCheck::BudgetSelectsNoPod.get_name(),
            "A PodDisruptionBudget protects no pod.",
        ),
        (
            LintCheck::MultipleBudgets.get_name(),
            "Several PodDisruptionBudgets select one pod, which blocks its eviction.",
        ),
        (
            LintCheck::RolloutNeedsSpareDomain.get_name(),
            "A rollout keeps each old pod until a new one, which it excludes, is Ready.",
        ),
    ]
}

impl LintReport {
    pub fn to_sarif(&self) -> Value {
        let rules =
            list_rules().map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
        let build_result = |row: &LintRow| {
            let mut result = build_message(row.level, &row.object);
            result["ruleId"] = row.check.into();
            result
        };
        let notifications = self
            .unknown
            .iter()
            .map(|object| build_message("error", object));
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "misplaced", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
                "invocations": [{
                    "executionSuccessful": self.unknown.is_empty(),
                    "toolExecutionNotifications": notifications.collect_vec(),
                }],
                "results": self.results.iter().map(build_result).collect_vec(),
            }],
        })
    }
}

/// The properties that a result and a notification share.
fn build_message(level: &str, object: &ObjectMessage) -> Value {
    let scheme = if object.file.starts_with('/') {
        "file://"
    } else {
        ""
    };
    let path = utf8_percent_encode(object.file.trim_start_matches("./"), RESERVED);
    let text = format!("{}: {}", object.format_object(), object.message);
    json!({
        "level": level,
        "message": {"text": escape_message(&text)},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": format!("{scheme}{path}")},
            "region": {"startLine": object.line.max(1)},
        }}],
    })
}

/// In a SARIF message, braces make a placeholder and brackets make a link.
fn escape_message(text: &str) -> String {
    let escapes = [
        ("\\", "\\\\"),
        ("[", "\\["),
        ("]", "\\]"),
        ("{", "{{"),
        ("}", "}}"),
    ];
    escapes
        .iter()
        .fold(text.into(), |text, (from, to)| text.replace(from, to))
}
