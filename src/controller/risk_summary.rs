//! What the metrics keep of a resilience sweep: exact totals, and capped detail.

use std::collections::BTreeMap;

use enumset::EnumSet;
use itertools::iproduct;

use crate::{
    model::{Name, Outcome, Scenario, Scenarios, Workload},
    simulation::resilience::{NodeResilience, Resilience},
};

pub struct RiskSummary {
    /// The number of workloads with each outcome in each scenario, zeros included.
    pub totals: BTreeMap<(Scenario, Outcome), usize>,
    pub risks: Vec<Risk>,
    pub omitted_count: usize,
    pub blocked_nodes: Vec<NodeResilience>,
}

pub struct Risk {
    pub namespace: Name,
    pub workload: Workload,
    pub is_single_replica: bool,
    pub scenario: Scenario,
    pub outcome: Outcome,
    pub is_fixed_by_new_node: bool,
}

impl RiskSummary {
    /// Keeps at most `max_risk_count` risks: first those that can fire an alert, then the worst.
    pub fn new(resilience: Resilience, max_risk_count: usize) -> Self {
        let cells = iproduct!(Scenarios::all(), EnumSet::<Outcome>::all());
        let mut totals: BTreeMap<_, _> = cells.map(|cell| (cell, 0)).collect();
        let mut risks = Vec::new();
        for (row, scenario) in iproduct!(&resilience.workloads, Scenarios::all()) {
            let result = row.get_result(scenario);
            *totals.entry((scenario, result.outcome)).or_default() += 1;
            let is_single_replica = row.replicas == 1;
            let is_risk = match result.outcome {
                Outcome::Ok | Outcome::NotApplicable => false,
                Outcome::Interrupted => !is_single_replica,
                _ => true,
            };
            if is_risk && !row.ignored.contains(scenario) {
                risks.push(Risk {
                    namespace: row.namespace.clone(),
                    workload: row.workload.clone(),
                    is_single_replica,
                    scenario,
                    outcome: result.outcome,
                    is_fixed_by_new_node: result.is_fixed_by_new_node(),
                });
            }
        }
        risks.sort_by_key(|risk| (!risk.can_alert(), risk.outcome));
        let omitted_count = risks.len().saturating_sub(max_risk_count);
        risks.truncate(max_risk_count);

        let mut blocked_nodes = resilience.nodes;
        blocked_nodes.retain(|node| node.drain == Outcome::Blocked);
        Self {
            totals,
            risks,
            omitted_count,
            blocked_nodes,
        }
    }
}

impl Risk {
    /// Whether one of the chart's alerts selects its series.
    fn can_alert(&self) -> bool {
        match (self.scenario, self.outcome) {
            (Scenario::Node | Scenario::Zone, Outcome::Down | Outcome::Interrupted) => {
                !self.is_single_replica
            }
            (_, Outcome::Blocked) => !self.is_fixed_by_new_node,
            _ => false,
        }
    }
}
