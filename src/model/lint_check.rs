//! The checks that only `lint` runs.

use enumset::{EnumSet, EnumSetType};

use super::Scenario;

#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord)]
pub enum LintCheck {
    BudgetAllowsNoDisruption,
    BudgetSelectsNoPod,
    MultipleBudgets,
    RolloutNeedsSpareDomain,
}

pub type LintChecks = EnumSet<LintCheck>;

impl LintCheck {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::BudgetAllowsNoDisruption => "BudgetAllowsNoDisruption",
            Self::BudgetSelectsNoPod => "BudgetSelectsNoPod",
            Self::MultipleBudgets => "MultipleBudgets",
            Self::RolloutNeedsSpareDomain => "RolloutNeedsSpareDomain",
        }
    }

    /// The scenario whose failure the check predicts. A workload that is exempt from it is exempt
    /// from the check.
    pub fn get_scenario(self) -> Option<Scenario> {
        match self {
            Self::BudgetAllowsNoDisruption | Self::MultipleBudgets => Some(Scenario::Drain),
            Self::RolloutNeedsSpareDomain => Some(Scenario::Rollout),
            Self::BudgetSelectsNoPod => None,
        }
    }
}
