//! The value of the `misplaced/ignore` annotation.

use std::ops::BitOr;

use super::{Checks, LintChecks, Scenarios};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exemptions {
    pub checks: Checks,
    pub lint_checks: LintChecks,
    pub scenarios: Scenarios,
}

impl Exemptions {
    /// An unknown name exempts nothing, so that a typo cannot hide a finding.
    pub fn parse(annotation: &str) -> Self {
        let parse_name = |name: &str| {
            if name.trim().eq_ignore_ascii_case("all") {
                return Self {
                    checks: Checks::all(),
                    lint_checks: LintChecks::all(),
                    scenarios: Scenarios::all(),
                };
            }
            Self {
                checks: name.parse::<super::Check>().into_iter().collect(),
                lint_checks: LintChecks::all()
                    .iter()
                    .filter(|check| check.get_name().eq_ignore_ascii_case(name.trim()))
                    .collect(),
                scenarios: name.parse::<super::Scenario>().into_iter().collect(),
            }
        };
        annotation
            .split(',')
            .map(parse_name)
            .fold(Self::default(), BitOr::bitor)
    }
}

impl BitOr for Exemptions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            checks: self.checks | other.checks,
            lint_checks: self.lint_checks | other.lint_checks,
            scenarios: self.scenarios | other.scenarios,
        }
    }
}
