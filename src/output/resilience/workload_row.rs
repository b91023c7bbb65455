//! One workload's four outcomes, each with its reason and its fix.

use std::borrow::Cow;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::{
    index::Index,
    model::{Name, Outcome, Scenario, Scenarios, Strategy, Workload},
    output::diagnosis::describe_unknown_cause,
    simulation::resilience::WorkloadResilience,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    pub namespace: Name,
    pub workload: Workload,
    pub replicas: u32,
    pub ready: u32,
    pub min_available: u32,
    /// By [`Scenario`].
    #[serde(serialize_with = "serialize_by_scenario")]
    scenarios: [Cell; 4],
}

/// The worst case of one scenario.
#[derive(Serialize)]
pub struct Cell {
    pub outcome: Outcome,
    #[serde(flatten)]
    pub counts: Option<CaseCounts>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub reason: Cow<'static, str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
    /// What is missing, if the outcome is unknown or may be worse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// `misplaced/ignore` names the scenario.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CaseCounts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Name>,
    pub surviving: u32,
    pub recovered: u32,
    pub fixed_by_new_node: bool,
}

fn serialize_by_scenario<S: Serializer>(
    cells: &[Cell; 4],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Scenarios::all().iter().zip(cells))
}

impl WorkloadRow {
    pub(super) fn new(index: &Index, workload: &WorkloadResilience) -> Self {
        let scenarios = [
            Scenario::Node,
            Scenario::Zone,
            Scenario::Drain,
            Scenario::Rollout,
        ];
        Self {
            namespace: workload.namespace.clone(),
            workload: workload.workload.clone(),
            replicas: workload.replicas,
            ready: workload.ready,
            min_available: workload.min_available,
            scenarios: scenarios.map(|scenario| Cell::new(index, workload, scenario)),
        }
    }

    pub fn list_cells(&self) -> impl Iterator<Item = (Scenario, &Cell)> {
        Scenarios::all().iter().zip(&self.scenarios)
    }

    /// The cells that are not ignored.
    pub fn list_counted_cells(&self) -> impl Iterator<Item = (Scenario, &Cell)> {
        self.list_cells().filter(|(_, cell)| !cell.ignored)
    }

    /// It has fewer Ready pods than its minimum, before any simulation.
    pub fn is_below_minimum(&self) -> bool {
        self.replicas > 0 && self.ready < self.min_available
    }

    /// The lowest key is the worst workload.
    pub(super) fn get_severity_key(&self) -> [Outcome; 4] {
        let mut outcomes = self.scenarios.each_ref().map(|cell| {
            if cell.ignored {
                Outcome::Ok
            } else {
                cell.outcome.min(Outcome::Ok)
            }
        });
        outcomes.sort_unstable();
        outcomes
    }

    /// The reason and the fix of each outcome that is not `Ok`, worst first, and then what is unknown.
    ///
    /// Unless `is_exhaustive`, scenarios that lose the same pods or have the same fix share the first one's line.
    pub fn describe_risks(&self, is_exhaustive: bool) -> Vec<String> {
        if self.is_below_minimum() {
            return vec![format!(
                "it is already below its minimum of {} Ready",
                self.min_available
            )];
        }
        let cells = self
            .list_cells()
            .filter(|(_, cell)| is_exhaustive || !cell.ignored)
            .collect_vec();
        let risks = cells
            .iter()
            .filter(|(_, cell)| cell.outcome < Outcome::Unknown && !cell.reason.is_empty());
        let risks = risks
            .sorted_by_key(|(_, cell)| cell.outcome)
            .unique_by(|(scenario, cell)| {
                let is_distinct = is_exhaustive
                    || *scenario == Scenario::Rollout
                    || cell.outcome == Outcome::Blocked;
                (
                    is_distinct.then_some(*scenario),
                    cell.outcome,
                    cell.counts.as_ref().map(|counts| counts.surviving),
                )
            });
        let risks =
            risks.unique_by(|(scenario, cell)| (is_exhaustive.then_some(*scenario), &cell.fix));
        let mut lines = Vec::new();
        for (scenario, cell) in risks {
            lines.push(format!("{}: {}", scenario.get_name(), cell.reason));
            lines.extend((!cell.fix.is_empty()).then(|| format!("fix: {}", cell.fix)));
        }
        let causes = cells
            .iter()
            .filter_map(|(_, cell)| cell.unknown.as_ref())
            .unique();
        lines.extend(causes.map(|cause| format!("unknown: {cause}")));
        lines
    }
}

impl Cell {
    fn new(index: &Index, workload: &WorkloadResilience, scenario: Scenario) -> Self {
        let result = workload.get_result(scenario);
        let case = result.worst_case.as_deref();
        let explanation = case
            .map(|case| case.explanation.clone())
            .unwrap_or_default();
        let unknown = result.unknown_cause.as_deref().map(describe_unknown_cause);
        let reason = match result.outcome {
            Outcome::Unknown => unknown.clone().unwrap_or_default().into(),
            Outcome::NotApplicable => describe_not_applicable(index, workload, scenario).into(),
            _ => explanation.reason.into(),
        };
        Self {
            outcome: result.outcome,
            counts: case.map(|case| CaseCounts {
                domain: case.domain.clone(),
                surviving: case.surviving,
                recovered: case.recovered,
                fixed_by_new_node: case.fixed_by_new_node,
            }),
            reason,
            fix: explanation.fix,
            unknown,
            ignored: workload.ignored.contains(scenario),
        }
    }

    /// `DOWN`, `ok`, `ignored` or `-`. A `?` follows an outcome that may be worse.
    pub fn format_outcome(&self) -> String {
        match self.outcome {
            Outcome::Ok => "ok".into(),
            Outcome::NotApplicable => "-".into(),
            _ if self.ignored => "ignored".into(),
            Outcome::Interrupted | Outcome::Degraded if self.unknown.is_some() => {
                self.outcome.get_name().to_uppercase() + "?"
            }
            outcome => outcome.get_name().to_uppercase(),
        }
    }
}

fn describe_not_applicable(
    index: &Index,
    workload: &WorkloadResilience,
    scenario: Scenario,
) -> &'static str {
    if workload.replicas == 0 {
        return "it is scaled to zero";
    }
    if workload.ready < workload.min_available {
        return "it is already below its minimum";
    }
    if scenario == Scenario::Zone {
        return "there are fewer than two zones";
    }
    let id = index.find_workload(&(workload.namespace.clone(), workload.workload.clone()));
    match id
        .and_then(|id| index.get_workload_spec(id))
        .map(|spec| &spec.strategy)
    {
        Some(Strategy::Deployment { .. }) => "it is paused",
        Some(Strategy::StatefulSet(_)) => "its update strategy is OnDelete",
        _ => "the rollout of its kind is not modelled",
    }
}
