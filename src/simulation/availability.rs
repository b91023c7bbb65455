//! A workload's minimum, and the outcome of a simulation for it.

use super::{Baseline, Operation, Simulation, result::is_placeholder};
use crate::{
    index::{Index, PodId, WorkloadId},
    model::{Kind, MinAvailable, Outcome},
};

/// A workload before any simulation.
#[derive(Clone, Copy, Debug)]
pub struct Availability {
    pub replicas: u32,
    /// The number of Ready pods that it needs.
    pub minimum: u32,
    /// Above `minimum` where that depends on budgets that were not read.
    pub highest_possible_minimum: u32,
    /// False for DaemonSets, Jobs and workloads of negative priority, which have no outcome.
    pub has_outcome: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ReadyHistory {
    initial_count: u32,
    lowest_count: u32,
}

impl ReadyHistory {
    pub fn has_fallen_below(self, minimum: u32) -> bool {
        self.lowest_count < minimum && minimum <= self.initial_count
    }
}

#[derive(Clone, Copy)]
pub struct WorkloadImpact {
    pub workload: WorkloadId,
    /// Ready pods before the change.
    pub ready: u32,
    /// Ready pods at the lowest point.
    pub surviving: u32,
    /// Ready pods at the end.
    pub recovered: u32,
    pub minimum: u32,
    pub outcome: Outcome,
    /// Some pod is stranded or blocked, and new nodes would fix every such pod.
    pub fixed_by_new_node: bool,
    /// Something about the workload is unknown, so its outcome may be worse.
    pub is_uncertain: bool,
}

/// What a simulation has left unresolved for one workload.
#[derive(Clone, Copy, Default)]
struct Problems {
    has_stuck_pod: bool,
    has_unfixable_pod: bool,
    has_unreplaced_pod: bool,
    has_unknown_pod: bool,
}

impl Baseline {
    pub(crate) fn get_availability(&mut self, index: &Index, workload: WorkloadId) -> Availability {
        if let Some(availability) = self.availabilities.get(&workload) {
            return *availability;
        }
        let availability = self.compute_availability(index, workload);
        self.availabilities.insert(workload, availability);
        availability
    }

    fn compute_availability(&mut self, index: &Index, workload: WorkloadId) -> Availability {
        let (kind, spec) = (
            &*index.get_workload_key(workload).1.kind,
            index.get_workload_spec(workload),
        );
        let list_pods = || index.list_cluster_workload_pods(workload);
        let replicas = spec
            .and_then(|spec| spec.replicas)
            .unwrap_or_else(|| list_pods().count() as u32);
        let majority = replicas / 2 + 1;
        let (minimum, highest_possible_minimum) = match spec.and_then(|spec| spec.min_available) {
            Some(MinAvailable::Majority) => (majority, majority),
            Some(MinAvailable::Amount(amount)) => {
                (amount.scale_up(replicas), amount.scale_up(replicas))
            }
            None if kind != Kind::StatefulSet.get_name() => (1, 1),
            None if !index.is_available(Kind::PodDisruptionBudget) => (1, majority),
            None => {
                let budgets = list_pods().flat_map(|pod| index.list_pod_budgets(pod));
                let desired = budgets
                    .filter_map(|budget| self.get_budget_target(index, budget))
                    .map(|target| target.desired_healthy)
                    .max();
                let minimum = desired.unwrap_or(1).clamp(1, majority);
                (minimum, minimum)
            }
        };
        let has_negative_priority = match list_pods().next() {
            Some(_) => list_pods().all(|pod| is_placeholder(index, pod)),
            None => spec.is_some_and(|spec| {
                index
                    .get_priority_classes()
                    .resolve_priority(&spec.template.spec)
                    < 0
            }),
        };
        let has_outcome =
            !has_negative_priority && !matches!(kind, "DaemonSet" | "Job" | "CronJob" | "Node");
        Availability {
            replicas,
            minimum,
            highest_possible_minimum,
            has_outcome,
        }
    }
}

impl Simulation<'_> {
    /// Call this before and after the pod's readiness changes.
    pub(super) fn record_ready_count(&mut self, pod: PodId) {
        if let Some(workload) = self.index.find_pod_workload(pod) {
            self.record_workload_ready_count(workload);
        }
    }

    pub(super) fn record_workload_ready_count(&mut self, workload: WorkloadId) {
        let count = self.index.count_ready_pods(workload);
        let history = self
            .state
            .ready_history
            .entry(workload)
            .or_insert(ReadyHistory {
                initial_count: count,
                lowest_count: count,
            });
        history.lowest_count = history.lowest_count.min(count);
    }

    pub(super) fn list_workload_impacts(&mut self, operation: &Operation) -> Vec<WorkloadImpact> {
        let (problems, index) = (self.collect_problems(), &*self.index);
        let rollouts = operation.get_rollouts();
        let can_block = !matches!(
            operation,
            Operation::Fail(_) | Operation::Delete { .. } | Operation::UpdateNodes(_)
        );
        let mut impacts = Vec::with_capacity(self.state.ready_history.len());
        for (workload, history) in &self.state.ready_history {
            let mut availability = self.baseline.get_availability(index, *workload);
            let rollout = rollouts
                .iter()
                .find(|rollout| rollout.workload == *workload);
            if !availability.has_outcome && rollout.is_none() {
                continue;
            }
            // A workload that is scaled up or created has not had its new minimum yet.
            if rollout.is_some_and(|rollout| rollout.is_resized(index)) {
                let limit = history.initial_count.min(availability.replicas);
                availability.minimum = availability.minimum.min(limit);
                availability.highest_possible_minimum =
                    availability.highest_possible_minimum.min(limit);
            }
            let problems = problems.get(workload).copied().unwrap_or_default();
            let mut impact = WorkloadImpact {
                workload: *workload,
                ready: history.initial_count,
                surviving: history.lowest_count,
                recovered: index.count_ready_pods(*workload),
                minimum: availability.minimum,
                outcome: Outcome::NotApplicable,
                fixed_by_new_node: problems.has_stuck_pod && !problems.has_unfixable_pod,
                is_uncertain: problems.has_unknown_pod
                    || (availability.minimum..availability.highest_possible_minimum)
                        .contains(&history.lowest_count),
            };
            let is_daemon_set = !availability.has_outcome && availability.replicas == 0;
            if (availability.replicas > 0 || is_daemon_set) && impact.ready >= impact.minimum {
                // A budget that was not read may slow a drain down, or block it.
                let is_dip_certain = !can_block
                    || !rollouts.is_empty()
                    || index.is_available(Kind::PodDisruptionBudget);
                impact.outcome = decide_outcome(&impact, problems, can_block, is_dip_certain);
            }
            impacts.push(impact);
        }
        impacts
    }

    fn collect_problems(&self) -> foldhash::HashMap<WorkloadId, Problems> {
        let (result, mut problems) = (
            &self.state.result,
            foldhash::HashMap::<_, Problems>::default(),
        );
        let mut update = |pod: PodId, update: &dyn Fn(&mut Problems)| {
            if let Some(workload) = self.index.find_pod_workload(pod) {
                update(problems.entry(workload).or_default());
            }
        };
        let stranded = result
            .stranded
            .iter()
            .map(|stranded| (stranded.pod, stranded.new_node_template.is_some()));
        for (pod, is_fixable) in stranded.chain(
            result
                .blocked
                .iter()
                .map(|blocked| (blocked.pod, blocked.fixed_by_new_node)),
        ) {
            update(pod, &|problems| {
                problems.has_stuck_pod = true;
                problems.has_unfixable_pod |= !is_fixable;
            });
        }
        for pod in result
            .lost
            .iter()
            .map(|lost| lost.pod)
            .chain(result.unreplaced.iter().copied())
        {
            update(pod, &|problems| {
                (problems.has_unreplaced_pod, problems.has_unfixable_pod) = (true, true)
            });
        }
        for unknown in &result.unknown {
            update(unknown.pod, &|problems| problems.has_unknown_pod = true);
        }
        problems
    }
}

fn decide_outcome(
    impact: &WorkloadImpact,
    problems: Problems,
    can_block: bool,
    is_dip_certain: bool,
) -> Outcome {
    let is_down = impact.recovered < impact.minimum;
    let is_degraded = problems.has_stuck_pod || problems.has_unreplaced_pod;
    if can_block && (is_down || is_degraded) {
        Outcome::Blocked
    } else if is_down {
        Outcome::Down
    } else if impact.surviving < impact.minimum && is_dip_certain {
        Outcome::Interrupted
    } else if is_degraded {
        Outcome::Degraded
    } else if impact.is_uncertain {
        Outcome::Unknown
    } else {
        Outcome::Ok
    }
}
