//! The scenarios of resilience, and what one does to a workload.

use std::{fmt, str::FromStr};

use enumset::{EnumSet, EnumSetType};
use itertools::Itertools;
use serde::Serialize;

#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scenario {
    /// Any one node fails.
    Node,
    /// Any one zone fails.
    Zone,
    /// Any one node is drained.
    Drain,
    /// The workload is restarted.
    Rollout,
}

pub type Scenarios = EnumSet<Scenario>;

impl Scenario {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Zone => "zone",
            Self::Drain => "drain",
            Self::Rollout => "rollout",
        }
    }
}

impl FromStr for Scenario {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Scenarios::all().iter().map(Self::get_name);
        let found = Scenarios::all()
            .iter()
            .find(|one| one.get_name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("the scenarios are {}", names().format(", ")))
    }
}

/// Ordered worst first.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    /// Ready pods fall below the minimum, and stay there.
    Down,
    /// A drain or a rollout cannot finish, or leaves a replica Pending.
    Blocked,
    /// Ready pods fall below the minimum until replacements are scheduled.
    Interrupted,
    /// The minimum holds, but some replica is not replaced.
    Degraded,
    /// The result depends on something that is not modelled, or not in the input.
    Unknown,
    /// The minimum holds, and each replica is replaced.
    Ok,
    NotApplicable,
}

impl Outcome {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Down => "Down",
            Self::Blocked => "Blocked",
            Self::Interrupted => "Interrupted",
            Self::Degraded => "Degraded",
            Self::Unknown => "Unknown",
            Self::Ok => "Ok",
            Self::NotApplicable => "NotApplicable",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get_name())
    }
}
