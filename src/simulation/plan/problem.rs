//! What a plan repairs: findings, and single points of failure.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Obstacle, Scope};
use crate::{
    engine::{Engine, get_pod_exemptions},
    index::{Domain, Index, NodeId, PodId, WorkloadId},
    model::{Check, Checks, PodKey, Scenario, VIOLATIONS, WorkloadKey},
    simulation::Baseline,
};

/// Ordered as they are repaired.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Problem {
    Violation(PodKey, Check),
    /// The failure of one node or of one zone takes a multi-replica workload below its minimum.
    SinglePoint(Scenario, WorkloadKey),
    Advisory(PodKey, Check),
}

/// A node or a zone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FailureDomain {
    Node(NodeId),
    Zone(Domain),
}

pub(super) const FAILURE_SCENARIOS: [Scenario; 2] = [Scenario::Node, Scenario::Zone];

impl Problem {
    pub fn list_for_checks(pod: &PodKey, checks: Checks) -> impl Iterator<Item = Self> {
        checks.iter().map(|check| {
            if VIOLATIONS.contains(check) {
                Self::Violation(pod.clone(), check)
            } else {
                Self::Advisory(pod.clone(), check)
            }
        })
    }

    pub fn is_violation(&self) -> bool {
        matches!(self, Self::Violation(..))
    }

    pub fn get_pod(&self) -> Option<&PodKey> {
        match self {
            Self::Violation(pod, _) | Self::Advisory(pod, _) => Some(pod),
            Self::SinglePoint(..) => None,
        }
    }

    /// 0 if the problem is absent. Otherwise 1 for a finding, and for a single point of failure the
    /// number of Ready pods that have to leave their domains.
    pub(super) fn measure(&self, engine: &Engine) -> u32 {
        match self {
            Self::Violation(pod, check) | Self::Advisory(pod, check) => engine
                .find_result(pod)
                .is_some_and(|(_, result)| result.findings.contains(*check))
                .into(),
            Self::SinglePoint(scenario, key) => {
                let index = engine.get_index();
                let exposure = index
                    .find_workload(key)
                    .and_then(|workload| Exposure::compute(index, workload, *scenario));
                exposure.map_or(0, |exposure| exposure.count_excess_pods())
            }
        }
    }

    /// Fails if no placement of the pods would resolve the problem.
    pub(super) fn check_repairable(&self, index: &Index) -> Result<(), Obstacle> {
        match self {
            Self::Advisory(_, Check::IneffectiveTopologySpread) => Err(Obstacle::IneffectiveRule),
            Self::Advisory(_, Check::IneffectiveAntiAffinity) => Err(Obstacle::IneffectiveRule),
            Self::SinglePoint(scenario, key) => {
                let exposure = index
                    .find_workload(key)
                    .and_then(|workload| Exposure::compute(index, workload, *scenario));
                let domain_count = count_domains(index, *scenario);
                match exposure {
                    Some(it) if it.get_limit() as usize * domain_count < it.ready as usize => {
                        Err(Obstacle::TooFewDomains {
                            scenario: *scenario,
                            domain_count,
                            ready: it.ready,
                            minimum: it.minimum,
                        })
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

/// How the Ready pods of a multi-replica workload are distributed over nodes or zones.
pub(super) struct Exposure {
    ready: u32,
    minimum: u32,
    pub pods_by_domain: Vec<Vec<PodId>>,
}

impl Exposure {
    /// `None` if the scenario does not apply to the workload, or `misplaced/ignore` names it.
    pub fn compute(index: &Index, workload: WorkloadId, scenario: Scenario) -> Option<Self> {
        let ready = index.count_ready_pods(workload);
        if ready == 0 || count_domains(index, scenario) < 2 {
            return None;
        }
        let availability = Baseline::default().get_availability(index, workload);
        let is_ignored = |pod| get_pod_exemptions(index, pod).scenarios.contains(scenario);
        if !availability.has_outcome
            || availability.replicas < 2
            || ready < availability.minimum
            || index.list_workload_pods(workload).all(is_ignored)
        {
            return None;
        }
        let located = index.list_workload_pods(workload).filter_map(|pod| {
            let state = index.get_state(pod);
            let node = state.node.filter(|_| state.is_ready)?;
            Some((FailureDomain::find(index, node, scenario)?, pod))
        });
        Some(Self {
            ready,
            minimum: availability.minimum,
            pods_by_domain: located.into_group_map().into_values().collect(),
        })
    }

    /// The most Ready pods that one domain may hold.
    pub fn get_limit(&self) -> u32 {
        self.ready - self.minimum
    }

    fn count_excess_pods(&self) -> u32 {
        let counts = self.pods_by_domain.iter().map(|pods| pods.len() as u32);
        counts
            .map(|count| count.saturating_sub(self.get_limit()))
            .sum()
    }
}

impl FailureDomain {
    fn find(index: &Index, node: NodeId, scenario: Scenario) -> Option<Self> {
        match scenario {
            Scenario::Zone => index
                .get_nodes()
                .get_zones()
                .get_domain(node)
                .map(Self::Zone),
            _ => Some(Self::Node(node)),
        }
    }
}

fn count_domains(index: &Index, scenario: Scenario) -> usize {
    match scenario {
        Scenario::Zone => index.get_nodes().get_zones().list_domains().len(),
        _ => index.get_nodes().len(),
    }
}

pub(super) fn list_problems(engine: &Engine, scope: Scope) -> BTreeSet<Problem> {
    let index = engine.get_index();
    let results = engine.list_results();
    let mut problems: BTreeSet<_> = results
        .filter(|(pod, _)| (scope.covers_pod)(pod))
        .flat_map(|(pod, result)| Problem::list_for_checks(&pod.key, result.findings))
        .collect();
    let is_covered = |workload: &WorkloadId| {
        let mut pods = index.list_workload_pods(*workload);
        scope.covers_workloads && pods.any(|pod| (scope.covers_pod)(index.get_pod(pod)))
    };
    for workload in index.list_workloads().filter(is_covered) {
        for scenario in FAILURE_SCENARIOS {
            if Exposure::compute(index, workload, scenario)
                .is_some_and(|exposure| exposure.count_excess_pods() > 0)
            {
                let key = index.get_workload_key(workload).clone();
                problems.insert(Problem::SinglePoint(scenario, key));
            }
        }
    }
    problems
}
