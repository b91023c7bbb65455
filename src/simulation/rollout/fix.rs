//! Finds, by simulating it, an update strategy under which a stuck rollout completes.

use std::sync::Arc;

use super::{Rollout, Update};
use crate::{
    index::{Index, PodId},
    model::{IntOrPercent, Object, RollingUpdate, Strategy, WorkloadKey, WorkloadSpec},
    simulation::{Baseline, Operation, Options, SimulationResult, simulate},
};

/// From the smallest change to the largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrategyChange {
    /// `maxUnavailable: 1`
    AllowUnavailable,
    /// `maxSurge: 0` and `maxUnavailable: 1`
    RemoveSurge,
    Recreate,
}

#[derive(Clone, Debug)]
pub struct RolloutFix {
    pub workload: WorkloadKey,
    pub change: StrategyChange,
    /// The number of Ready pods at the lowest point of the fixed rollout.
    pub surviving: u32,
}

impl StrategyChange {
    /// `None` if the change does not apply to `spec`, or changes nothing.
    pub(in crate::simulation) fn apply(self, spec: &WorkloadSpec) -> Option<WorkloadSpec> {
        let mut changed = spec.clone();
        let is_deployment = matches!(spec.strategy, Strategy::Deployment { .. });
        let (Strategy::Deployment { rolling_update, .. } | Strategy::DaemonSet { rolling_update }) =
            &mut changed.strategy
        else {
            return None;
        };
        let build_limits = |max_surge| RollingUpdate {
            max_surge,
            max_unavailable: IntOrPercent::Count(1),
        };
        *rolling_update = match (self, (*rolling_update)?) {
            (Self::AllowUnavailable, limits) if is_deployment => {
                Some(build_limits(limits.max_surge))
            }
            (Self::RemoveSurge, _) => Some(build_limits(IntOrPercent::Count(0))),
            (Self::Recreate, _) if is_deployment => None,
            _ => return None,
        };
        (changed != *spec).then_some(changed)
    }
}

/// The workloads that `operation` rolls out and that `result` leaves with a Pending or a blocked pod.
pub(in crate::simulation) fn list_stuck_rollouts(
    index: &Index,
    operation: &Operation,
    result: &SimulationResult,
) -> Vec<Arc<WorkloadSpec>> {
    let stuck: foldhash::HashSet<_> = list_stuck_pods(result)
        .filter_map(|pod| index.find_pod_workload(pod))
        .collect();
    let is_stuck = |rollout: &&Rollout| {
        rollout.update != Update::ScaleOnly && stuck.contains(&rollout.workload)
    };
    let rollouts = operation.get_rollouts().iter().filter(is_stuck);
    rollouts
        .filter_map(|rollout| index.get_workload_spec(rollout.workload).cloned())
        .collect()
}

/// The smallest change that fixes each of `stuck`, where one does. They all work when made together.
pub(in crate::simulation) fn find_rollout_fixes(
    index: &mut Index,
    operation: &Operation,
    options: Options,
    mut stuck: Vec<Arc<WorkloadSpec>>,
) -> Vec<RolloutFix> {
    let mut accepted = Vec::new();
    for change in [
        StrategyChange::AllowUnavailable,
        StrategyChange::RemoveSurge,
        StrategyChange::Recreate,
    ] {
        let candidates = stuck.iter().filter_map(|spec| change.apply(spec));
        let candidates: Vec<_> = candidates.map(|spec| (change, Arc::new(spec))).collect();
        let fixes = simulate_changes(index, operation, options, &accepted, &candidates);
        let is_fixed = |spec: &WorkloadSpec| {
            let key = spec.get_workload_key();
            fixes.iter().any(|fix| fix.workload == key)
        };
        stuck.retain(|spec| !is_fixed(spec));
        accepted.extend(candidates.into_iter().filter(|(_, spec)| is_fixed(spec)));
    }
    // The trials above also held changes that were then rejected.
    simulate_changes(index, operation, options, &[], &accepted)
}

type Candidate = (StrategyChange, Arc<WorkloadSpec>);

/// Simulates `operation` with both lists of changes, and returns those of `candidates` that work.
fn simulate_changes(
    index: &mut Index,
    operation: &Operation,
    options: Options,
    accepted: &[Candidate],
    candidates: &[Candidate],
) -> Vec<RolloutFix> {
    if candidates.is_empty() {
        return Vec::new();
    }
    let options = Options {
        skips_remedy: true,
        ..options
    };
    let list_fixes = |index: &Index, result: SimulationResult, _: &_| {
        let unknown = result.unknown.iter().map(|unknown| unknown.pod);
        let failed: foldhash::HashSet<_> = list_stuck_pods(&result)
            .chain(unknown)
            .filter_map(|pod| index.find_pod_workload(pod))
            .collect();
        let build_fix = |(change, spec): &Candidate| {
            let key = spec.get_workload_key();
            let id = index
                .find_workload(&key)
                .filter(|id| !failed.contains(id))?;
            let impact = result
                .workloads
                .iter()
                .find(|impact| impact.workload == id)?;
            Some(RolloutFix {
                workload: key,
                change: *change,
                surviving: impact.surviving,
            })
        };
        candidates.iter().filter_map(build_fix).collect()
    };
    index.try_out(|index| {
        for (_, spec) in accepted.iter().chain(candidates) {
            index.assume_object(Object::Workload(spec.clone()));
        }
        simulate(
            index,
            &mut Baseline::default(),
            operation,
            options,
            list_fixes,
        )
    })
}

fn list_stuck_pods(result: &SimulationResult) -> impl Iterator<Item = PodId> {
    let stranded = result.stranded.iter().map(|stranded| stranded.pod);
    stranded.chain(result.blocked.iter().map(|blocked| blocked.pod))
}
