//! What the engine has concluded about one pod.

use std::sync::Arc;

use crate::model::{Checks, Name, Pod};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditResult {
    pub findings: Checks,
    /// Findings that `misplaced/ignore` hides.
    pub ignored: Checks,
    /// Advisories that apply if a node is feasible, where that is unknown.
    pub undecided: Checks,
    pub stranded: bool,
    pub unaudited: Option<Unaudited>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unaudited {
    UnknownNode,
    UnreadableRule(Name),
    UnknownNamespaceLabels,
    /// Only the pod's own namespace was read, and one of its terms covers another.
    OtherNamespaces,
}

impl AuditResult {
    /// Replaces the findings of the checks in `scope` by `found`, and hides those in `exempt`.
    pub(super) fn update(&mut self, scope: Checks, found: Checks, exempt: Checks) {
        let found = ((self.findings | self.ignored) - scope) | found;
        (self.findings, self.ignored) = (found - exempt, found & exempt);
        self.stranded &= !self.findings.is_empty();
    }
}

/// A pod whose result has changed in [`super::Engine::evaluate_staged`].
#[derive(Clone, Debug)]
pub struct ResultChange {
    pub pod: Arc<Pod>,
    /// `None` once the pod is terminating or gone.
    pub result: Option<AuditResult>,
}
