//! A PodDisruptionBudget.

use std::{fmt, str::FromStr};

use super::{Exemptions, Name, Selector};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub namespace: Name,
    pub name: Name,
    pub selector: Selector,
    pub limit: BudgetLimit,
    /// `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_allows_unhealthy: bool,
    /// `status.expectedPods`, if it is positive.
    pub expected_pods: Option<u32>,
    pub ignored: Exemptions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BudgetLimit {
    MinAvailable(IntOrPercent),
    MaxUnavailable(IntOrPercent),
    /// Neither field is set.
    Unset,
    /// Names the malformed field. If that is the selector, `selector` matches every pod.
    Unreadable(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOrPercent {
    Count(u32),
    Percent(u32),
}

impl IntOrPercent {
    pub fn scale_up(self, total: u32) -> u32 {
        self.scale(total, 99)
    }

    pub fn scale_down(self, total: u32) -> u32 {
        self.scale(total, 0)
    }

    fn scale(self, total: u32, rounding: u64) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => {
                let scaled = (u64::from(percent) * u64::from(total) + rounding) / 100;
                scaled.try_into().unwrap_or(u32::MAX)
            }
        }
    }
}

impl FromStr for IntOrPercent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.trim().strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.trim().parse().map(Self::Count),
        };
        parsed.map_err(|_| format!("\"{text}\" is not a non-negative integer or a percentage"))
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
