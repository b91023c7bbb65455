//! Runs the simulations of a sweep on one thread, and keeps each workload's worst case.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Case, DomainImpact, Explain, Explanation, NodeResilience, Options, ScenarioResult, WorstCase,
    ZoneResilience, selection::Selection,
};
use crate::{
    index::{Index, NodeId, WorkloadId},
    model::{Kind, Name, Outcome, Scenario},
    plugins::UnknownCause,
    simulation::{self, Baseline, Operation, Rollout, SimulationResult, simulate},
};

pub(super) enum Task {
    FailZone(Name, Vec<NodeId>),
    FailNode(NodeId),
    DrainNode(NodeId),
    Restart(WorkloadId),
}

/// The keys hold a workload's position among the rows.
#[derive(Default)]
pub(super) struct Findings {
    pub worst_results: HashMap<(usize, Scenario), ScenarioResult>,
    pub uncertain: HashMap<(usize, Scenario), UnknownCause>,
    pub nodes: Vec<NodeResilience>,
    pub zones: Vec<ZoneResilience>,
    pub impacts: Vec<DomainImpact>,
}

pub(super) struct Worker<'a> {
    pub baseline: Baseline,
    pub options: &'a Options,
    pub positions: &'a HashMap<WorkloadId, usize>,
    pub selection: Option<&'a Selection>,
    pub explain: Option<&'a dyn Explain>,
    pub findings: Findings,
}

/// The lowest key is the worst case. The domain's name makes the choice independent of the order.
fn get_severity_key(result: &ScenarioResult) -> impl Ord {
    let case = result.worst_case.as_ref();
    (
        result.outcome,
        case.map(|case| {
            (
                case.fixed_by_new_node,
                case.surviving,
                case.recovered,
                &case.domain,
            )
        }),
    )
}

impl Findings {
    pub fn merge(mut self, other: Self) -> Self {
        for (key, result) in other.worst_results {
            self.keep_if_worst(key, result, |_| {});
        }
        for (key, cause) in &other.uncertain {
            self.record_unknown_cause(*key, cause);
        }
        self.nodes.extend(other.nodes);
        self.zones.extend(other.zones);
        self.impacts.extend(other.impacts);
        self
    }

    /// Keeps the lowest cause, so that the choice does not depend on the order.
    fn record_unknown_cause(&mut self, key: (usize, Scenario), cause: &UnknownCause) {
        if self.uncertain.get(&key).is_none_or(|kept| cause < kept) {
            self.uncertain.insert(key, cause.clone());
        }
    }

    /// Calls `complete` on the result if it keeps it.
    fn keep_if_worst(
        &mut self,
        key: (usize, Scenario),
        result: ScenarioResult,
        complete: impl FnOnce(&mut ScenarioResult),
    ) {
        match self.worst_results.entry(key) {
            Entry::Occupied(worst)
                if get_severity_key(worst.get())
                    .cmp(&get_severity_key(&result))
                    .is_le() => {}
            entry => complete(entry.insert_entry(result).into_mut()),
        }
    }
}

impl Worker<'_> {
    pub fn run_task(&mut self, index: &mut Index, task: &Task) {
        let get_name = |node: &NodeId| Some(index.get_nodes()[*node].name.clone());
        let (scenario, domain, operation) = match task {
            Task::FailZone(zone, nodes) => (
                Scenario::Zone,
                Some(zone.clone()),
                Operation::Fail(nodes.clone()),
            ),
            Task::FailNode(node) => (Scenario::Node, get_name(node), Operation::Fail(vec![*node])),
            Task::DrainNode(node) => (
                Scenario::Drain,
                get_name(node),
                Operation::Drain {
                    nodes: vec![*node],
                    force: false,
                },
            ),
            Task::Restart(workload) => (
                Scenario::Rollout,
                None,
                Operation::RollOut(vec![Rollout::new_restart(index, *workload)]),
            ),
        };
        if let (Some(selection), Task::FailNode(node) | Task::DrainNode(node)) =
            (self.selection, task)
            && !selection.needs_simulation(index, &mut self.baseline, *node, &operation)
        {
            return;
        }
        let options = simulation::Options {
            max_new_nodes: self.options.max_new_nodes,
            skips_unrelated_pending_pods: true,
            // Only the text of a report says how many nodes a zone's failure needs.
            skips_remedy: !(scenario == Scenario::Drain
                || (scenario == Scenario::Zone && self.explain.is_some())),
        };
        let mut baseline = std::mem::take(&mut self.baseline);
        simulate(
            index,
            &mut baseline,
            &operation,
            options,
            |index, result, _| {
                if let Some(domain) = &domain {
                    self.record_domain(index, scenario, domain.clone(), &result);
                }
                let only_workload = if let Task::Restart(workload) = task {
                    Some(*workload)
                } else {
                    None
                };
                self.record_workloads(index, scenario, domain.as_ref(), &result, only_workload);
            },
        );
        self.baseline = baseline;
    }

    fn record_domain(
        &mut self,
        index: &Index,
        scenario: Scenario,
        name: Name,
        result: &SimulationResult,
    ) {
        if scenario == Scenario::Zone {
            let further_nodes = result.remedy.iter().flat_map(|remedy| &remedy.new_nodes);
            let needed_nodes = result
                .new_nodes
                .iter()
                .chain(further_nodes)
                .cloned()
                .collect();
            self.findings.zones.push(ZoneResilience {
                zone: name,
                needed_nodes,
            });
        } else if scenario == Scenario::Drain {
            let drain = match (
                result.has_failures(index),
                result.unknown.is_empty() && index.has_all_namespaces(),
            ) {
                (true, _) => Outcome::Blocked,
                (false, false) => Outcome::Unknown,
                (false, true) => Outcome::Ok,
            };
            let completes = result.lost.is_empty()
                && result
                    .remedy
                    .as_ref()
                    .is_some_and(|remedy| remedy.completes);
            self.findings.nodes.push(NodeResilience {
                node: name,
                drain,
                fixed_by_new_node: drain == Outcome::Blocked && completes,
                explanation: self
                    .explain
                    .filter(|_| drain != Outcome::Ok)
                    .map(|explain| explain.explain_drain(index, result))
                    .unwrap_or_default(),
            });
        }
    }

    fn record_workloads(
        &mut self,
        index: &Index,
        scenario: Scenario,
        domain: Option<&Name>,
        result: &SimulationResult,
        only_workload: Option<WorkloadId>,
    ) {
        let mut stranded_positions = HashMap::<WorkloadId, Vec<usize>>::default();
        for (position, stranded) in result
            .stranded
            .iter()
            .enumerate()
            .filter(|_| self.explain.is_some())
        {
            if let Some(workload) = index.find_pod_workload(stranded.pod) {
                stranded_positions
                    .entry(workload)
                    .or_default()
                    .push(position);
            }
        }
        let unknown_causes = result
            .unknown
            .iter()
            .filter_map(|unknown| Some((index.find_pod_workload(unknown.pod)?, &unknown.cause)))
            .into_grouping_map()
            .min();
        for impact in &result.workloads {
            if impact.outcome >= Outcome::Ok
                || only_workload.is_some_and(|workload| workload != impact.workload)
            {
                continue;
            }
            let Some(position) = self.positions.get(&impact.workload).copied() else {
                continue;
            };
            if impact.is_uncertain {
                // Without an unknown pod, it is the minimum that depends on budgets that were not read.
                let cause = unknown_causes
                    .get(&impact.workload)
                    .copied()
                    .unwrap_or(&UnknownCause::UnavailableKind(Kind::PodDisruptionBudget));
                self.findings
                    .record_unknown_cause((position, scenario), cause);
            }
            if let Some(domain) = domain.filter(|_| self.options.records_impacts) {
                self.findings.impacts.push(DomainImpact {
                    scenario,
                    domain: domain.clone(),
                    workload: position,
                    outcome: impact.outcome,
                });
            }
            let case = WorstCase {
                domain: domain.cloned(),
                surviving: impact.surviving,
                recovered: impact.recovered,
                fixed_by_new_node: impact.fixed_by_new_node,
                explanation: Explanation::default(),
            };
            let candidate = ScenarioResult {
                outcome: impact.outcome,
                worst_case: Some(case.into()),
                is_uncertain: false,
                unknown_cause: None,
            };
            self.findings
                .keep_if_worst((position, scenario), candidate, |kept| {
                    if let (Some(explain), Some(case)) = (self.explain, &mut kept.worst_case) {
                        let stranded_positions = stranded_positions
                            .get(&impact.workload)
                            .map_or(&[][..], Vec::as_slice);
                        case.explanation = explain.explain_case(&Case {
                            index,
                            scenario,
                            domain,
                            result,
                            impact,
                            stranded_positions,
                        });
                    }
                });
        }
    }
}
