//! Why a change is not advised.

use super::Problem;
use crate::{
    index::{Checkpoint, Index},
    model::{Name, PodKey, Scenario, WorkloadKey},
    simulation::{Baseline, Operation, Options, SimulationResult, simulate},
};

/// Words the first blocked, lost, stranded or unknown pod of a result, while its ids are valid.
pub type DescribeFailure<'a> = &'a dyn Fn(&Index, &SimulationResult) -> String;

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// A DaemonSet or mirror pod.
    TiedToNode,
    /// Fargate chooses the node of the replacement.
    Fargate,
    IneffectiveRule,
    /// The pod's node is unreachable or not ready, so its termination would not finish.
    NodeFailed(Name),
    RolloutInProgress(WorkloadKey),
    /// A Job's pod is evicted only for a violation.
    JobPod,
    /// The Job with this name is not in the input, so its remaining failures are unknown.
    JobMissing(Name),
    /// These four hold what [`DescribeFailure`] returned.
    Blocked(String),
    Lost(String),
    Stranded(String),
    Unknown(String),
    Preempts(PodKey),
    BelowMinimum {
        workload: WorkloadKey,
        surviving: u32,
        minimum: u32,
    },
    /// The replacement would not become Ready.
    NotReady,
    /// This Pending pod could take the only room for the replacement.
    Contested(PodKey),
    /// The scheduler may select `node`, where the problem remains or `added` appears.
    WrongNode {
        node: Name,
        /// `node` is the simulation's own choice, and not one that ties with it.
        is_expected: bool,
        added: Option<Problem>,
    },
    AddsViolation(Problem),
    /// This running pod would become stranded.
    Strands(PodKey),
    /// The change does not have the intended effect.
    NoEffect,
    DependsOnEarlierSteps,
    TooFewDomains {
        scenario: Scenario,
        domain_count: usize,
        ready: u32,
        minimum: u32,
    },
    /// The pods of other namespaces were not read.
    OtherNamespaces,
    OutOfScope,
    StepLimit,
}

/// Simulates `operation`, and calls `inspect` with the state after it if that is safe.
pub(super) fn simulate_safely<T>(
    index: &mut Index,
    baseline: &mut Baseline,
    operation: &Operation,
    describe_failure: DescribeFailure,
    inspect: impl FnOnce(&Index, &SimulationResult, &Checkpoint) -> Result<T, Obstacle>,
) -> Result<T, Obstacle> {
    let options = Options {
        skips_remedy: true,
        ..Options::default()
    };
    simulate(
        index,
        baseline,
        operation,
        options,
        |index, result, start| {
            check_safety(index, &result, describe_failure)?;
            inspect(index, &result, start)
        },
    )
}

/// Fails if the simulation leaves a pod blocked, lost, Pending, unknown or preempted, or takes a
/// workload below its minimum.
fn check_safety(
    index: &Index,
    result: &SimulationResult,
    describe_failure: DescribeFailure,
) -> Result<(), Obstacle> {
    type BuildObstacle = fn(String) -> Obstacle;
    let failures: [(bool, BuildObstacle); 4] = [
        (result.blocked.is_empty(), Obstacle::Blocked),
        (result.lost.is_empty(), Obstacle::Lost),
        (result.stranded.is_empty(), Obstacle::Stranded),
        (result.unknown.is_empty(), Obstacle::Unknown),
    ];
    if let Some((_, build_obstacle)) = failures.into_iter().find(|(is_empty, _)| !is_empty) {
        return Err(build_obstacle(describe_failure(index, result)));
    }
    let mut victims = result.placements.iter().flat_map(|it| &it.preempted);
    if let Some(victim) = victims.next() {
        return Err(Obstacle::Preempts(index.get_pod(*victim).key.clone()));
    }
    let impacts = result.workloads.iter();
    let dip = impacts
        .filter(|impact| impact.surviving < impact.minimum.min(impact.ready))
        .min_by_key(|impact| index.get_workload_key(impact.workload));
    dip.map_or(Ok(()), |impact| {
        Err(Obstacle::BelowMinimum {
            workload: index.get_workload_key(impact.workload).clone(),
            surviving: impact.surviving,
            minimum: impact.minimum,
        })
    })
}
