//! A report without its wording. It deserializes from `misplaced audit -o json`.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    NodeSelector,
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity,
    TopologySpread,
    PreferredNodeAffinity,
    PreferredPodAffinity,
    PreferredPodAntiAffinity,
    SingleDomain,
    Taint,
    IneffectiveAntiAffinity,
    IneffectiveTopologySpread,
    PreferredTopologySpread,
}

impl Check {
    pub const HARD: [Self; 5] = [
        Self::NodeSelector,
        Self::NodeAffinity,
        Self::PodAffinity,
        Self::PodAntiAffinity,
        Self::TopologySpread,
    ];

    pub const ALL: [Self; 13] = [
        Self::NodeSelector,
        Self::NodeAffinity,
        Self::PodAffinity,
        Self::PodAntiAffinity,
        Self::TopologySpread,
        Self::PreferredNodeAffinity,
        Self::PreferredPodAffinity,
        Self::PreferredPodAntiAffinity,
        Self::SingleDomain,
        Self::Taint,
        Self::IneffectiveAntiAffinity,
        Self::IneffectiveTopologySpread,
        Self::PreferredTopologySpread,
    ];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn severity(self) -> Severity {
        if Self::HARD[..4].contains(&self) {
            Severity::Violation
        } else {
            Severity::Advisory
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Violation,
    Advisory,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodName {
    pub namespace: String,
    pub pod: String,
}

impl fmt::Display for PodName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.pod)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    #[serde(flatten)]
    pub name: PodName,
    pub check: Check,
    pub severity: Severity,
    pub node: String,
    pub workload: Workload,
    pub stranded: bool,
}

/// A pod that the scheduler has marked unschedulable.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
pub struct PendingPod {
    #[serde(flatten)]
    pub name: PodName,
    pub workload: Workload,
    pub fixed_by_new_node: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct Summary {
    pub pods: usize,
    pub nodes: usize,
    pub violations: usize,
    pub advisories: usize,
    pub ignored: usize,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct Report {
    pub findings: BTreeSet<Finding>,
    pub unaudited: BTreeSet<PodName>,
    pub pending: BTreeSet<PendingPod>,
    pub summary: Summary,
}

impl Report {
    /// The pods that break a hard rule, and which.
    pub fn list_hard_findings(&self) -> BTreeSet<(PodName, Check)> {
        let hard = self
            .findings
            .iter()
            .filter(|finding| Check::HARD.contains(&finding.check));
        hard.map(|finding| (finding.name.clone(), finding.check))
            .collect()
    }

    pub fn list_stranded_pods(&self) -> BTreeSet<PodName> {
        self.findings
            .iter()
            .filter(|finding| finding.stranded)
            .map(|finding| finding.name.clone())
            .collect()
    }

    /// Panics with only the differences between the two reports.
    #[track_caller]
    pub fn assert_equal(&self, expected: &Self, context: impl fmt::Display) {
        let unexpected: Vec<_> = self
            .findings
            .difference(&expected.findings)
            .take(5)
            .collect();
        let missing: Vec<_> = expected
            .findings
            .difference(&self.findings)
            .take(5)
            .collect();
        assert_eq!(self.unaudited, expected.unaudited, "{context}");
        assert!(
            self.findings == expected.findings,
            "unexpected {unexpected:?}\nmissing {missing:?}\n{context}"
        );
        assert_eq!(self.pending, expected.pending, "{context}");
        assert_eq!(self.summary, expected.summary, "{context}");
    }
}
