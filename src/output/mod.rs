//! All wording, and the formats of the commands.

mod apply;
mod audit;
mod audit_table;
mod diagnosis;
pub mod explain;
mod finding_changes;
mod findings;
mod ineffective;
mod layout;
mod lint;
mod message_context;
mod phrases;
mod plan;
mod remediation;
pub mod resilience;
mod rules;
mod spread;
mod unplaced;
mod what_if;
mod what_if_table;

pub use audit::{Report, Scope, Summary, UnauditedPod};
pub use finding_changes::{ChangeBatch, FindingChanges};
pub use findings::{Finding, describe_finding};
pub use layout::Tables;
pub use lint::LintReport;
pub use message_context::{MessageContext, Visibility};
pub use phrases::{format_count, format_truncated_list};
pub use plan::PlanReport;
pub use remediation::ConnectionFlags;
pub use unplaced::StrandedRow;
pub use what_if::{Action, WhatIfReport};

/// A report that `-o name` can print.
pub trait PodReport {
    /// The namespace and name of each pod that the report finds fault with, some more than once.
    fn list_pod_names(&self) -> Vec<(&str, &str)>;
}
