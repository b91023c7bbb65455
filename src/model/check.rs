//! The names of the checks, and sets of them.

use std::{fmt, str::FromStr};

use enumset::{EnumSet, EnumSetType, enum_set};
use itertools::Itertools;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Violation,
    Advisory,
}

impl Severity {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Violation => "violation",
            Self::Advisory => "advisory",
        }
    }
}

/// From the most to the least urgent.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord, Serialize)]
pub enum Check {
    NodeSelector,
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity,
    TopologySpread,
    SingleDomain,
    Taint,
    IneffectiveAntiAffinity,
    IneffectiveTopologySpread,
    PreferredNodeAffinity,
    PreferredPodAffinity,
    PreferredPodAntiAffinity,
    PreferredTopologySpread,
}

pub type Checks = EnumSet<Check>;

/// The checks whose severity is `violation`.
pub const VIOLATIONS: Checks = enum_set!(
    Check::NodeSelector | Check::NodeAffinity | Check::PodAffinity | Check::PodAntiAffinity
);

impl Check {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::NodeSelector => "NodeSelector",
            Self::NodeAffinity => "NodeAffinity",
            Self::PodAffinity => "PodAffinity",
            Self::PodAntiAffinity => "PodAntiAffinity",
            Self::TopologySpread => "TopologySpread",
            Self::SingleDomain => "SingleDomain",
            Self::Taint => "Taint",
            Self::IneffectiveAntiAffinity => "IneffectiveAntiAffinity",
            Self::IneffectiveTopologySpread => "IneffectiveTopologySpread",
            Self::PreferredTopologySpread => "PreferredTopologySpread",
            Self::PreferredNodeAffinity => "PreferredNodeAffinity",
            Self::PreferredPodAffinity => "PreferredPodAffinity",
            Self::PreferredPodAntiAffinity => "PreferredPodAntiAffinity",
        }
    }

    pub fn get_severity(self) -> Severity {
        if VIOLATIONS.contains(self) {
            Severity::Violation
        } else {
            Severity::Advisory
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get_name())
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Checks::all()
            .into_iter()
            .find(|check| check.get_name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("the checks are {}", Checks::all().iter().format(", ")))
    }
}
