//! Simulates the scheduler and the workload controllers on the index, and rolls the index back.

pub mod apply;
mod arrival;
mod availability;
mod baseline;
pub mod budgets;
mod disruption;
mod drain;
mod new_nodes;
mod node_groups;
pub mod pending;
pub mod plan;
mod queue;
mod race;
pub mod resilience;
mod result;
#[cfg(test)]
mod rollback_tests;
mod rollout;
mod scheduling;
mod snapshot;
pub mod what_if;

use std::sync::Arc;

pub use availability::{Availability, WorkloadImpact};
pub use baseline::Baseline;
pub use race::Race;
pub use result::{
    BlockCause, BlockedPod, LossCause, LostPod, NewNodeRemedy, Placement, SimulationResult,
    StrandedCause, StrandedPod, UnknownPod,
};
pub(crate) use rollout::count_updated_pods;
pub use rollout::{MAX_REPLICAS, Rollout, RolloutFix, StrategyChange, Update};
pub use snapshot::Snapshot;

use self::{
    availability::ReadyHistory,
    drain::{Eviction, RefusedEvictions},
    queue::Queue,
};
use crate::{
    index::{Checkpoint, Index, NodeId, PodId, WorkloadId},
    model::Node,
};

/// What happens to the cluster.
#[derive(Clone)]
pub enum Operation {
    /// `kubectl drain`. `force` also evicts pods that have no controller.
    Drain { nodes: Vec<NodeId>, force: bool },
    /// Drains and replaces one node after another, with `surge` new nodes added first.
    RollingDrain {
        nodes: Vec<NodeId>,
        force: bool,
        surge: usize,
    },
    /// The nodes become unreachable.
    Fail(Vec<NodeId>),
    Delete {
        nodes: Vec<NodeId>,
        pods: Vec<PodId>,
    },
    /// One call of the Eviction API for each pod.
    Evict(Vec<PodId>),
    /// Adds or replaces nodes. A new `NoExecute` taint evicts.
    UpdateNodes(Vec<Arc<Node>>),
    /// Runs the controllers of the workloads.
    RollOut(Vec<Rollout>),
    /// Adds or replaces nodes, with their DaemonSet pods, runs the controllers, and creates pods that have none.
    Apply {
        nodes: Vec<Arc<Node>>,
        rollouts: Vec<Rollout>,
        pods: Vec<Arc<crate::model::Pod>>,
    },
}

impl Operation {
    fn get_rollouts(&self) -> &[Rollout] {
        match self {
            Self::RollOut(rollouts) | Self::Apply { rollouts, .. } => rollouts,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How many nodes may be added for pods that fit nowhere.
    pub max_new_nodes: u32,
    /// Leaves out the pods that were already Pending, unless they can change a workload's outcome.
    pub skips_unrelated_pending_pods: bool,
    /// Leaves [`SimulationResult::remedy`] empty, unless a blocked eviction needs it.
    pub skips_remedy: bool,
}

struct Simulation<'a> {
    index: &'a mut Index,
    baseline: &'a mut Baseline,
    state: State,
}

/// Everything of a simulation that is not in the index.
#[derive(Clone, Default)]
struct State {
    queue: Queue,
    refused_evictions: RefusedEvictions,
    /// Parallel evictions conflict on their budget's status. The API server retries all but one after
    /// 500 ms (`EvictionsRetry` upstream), when the other replacements have been scheduled.
    conflicting_evictions: Vec<Eviction>,
    ready_history: foldhash::HashMap<WorkloadId, ReadyHistory>,
    job_failure_counts: foldhash::HashMap<WorkloadId, u32>,
    /// The nodes that the operation names. They are the preferred templates of new nodes.
    named_nodes: Vec<NodeId>,
    max_new_nodes: u32,
    /// The number in the last generated name.
    name_sequence: u32,
    /// Pods that were already Pending may preempt, because the operation changes where they fit.
    pending_pods_preempt: bool,
    /// A pod had so few feasible nodes that the order of arrival may matter.
    is_contended: bool,
    result: SimulationResult,
}

/// Simulates `operation`, calls `inspect` with the state after it, and rolls `index` back.
///
/// `baseline` must be new, or from earlier simulations on the same state.
pub(crate) fn simulate<T>(
    index: &mut Index,
    baseline: &mut Baseline,
    operation: &Operation,
    options: Options,
    inspect: impl FnOnce(&Index, SimulationResult, &Checkpoint) -> T,
) -> T {
    let checkpoint = index.create_checkpoint();
    let mut simulation = Simulation::run_in_likely_order(index, baseline, operation, options);
    if !options.skips_unrelated_pending_pods || simulation.may_pending_pods_add_to_recovery() {
        simulation.enqueue_pending_pods();
        simulation.run_scheduler();
    }
    let result = simulation.finish(operation, options);
    let inspected = inspect(index, result, &checkpoint);
    index.roll_back(checkpoint);
    inspected
}

/// False if no pod of a priority above `priority` preempts in the simulation of `operation`, which is
/// an outage or a drain. It runs the default order only until those pods are placed, so it is true
/// wherever another order may be chosen.
fn may_preempt_above(
    index: &mut Index,
    baseline: &mut Baseline,
    operation: &Operation,
    priority: i32,
) -> bool {
    race::samples_orders(index, operation)
        || index.try_out(|index| {
            let mut simulation = Simulation::new(index, baseline);
            simulation.apply(operation);
            !simulation.place_pods_above(priority)
        })
}

impl<'a> Simulation<'a> {
    fn new(index: &'a mut Index, baseline: &'a mut Baseline) -> Self {
        Self {
            index,
            baseline,
            state: State::default(),
        }
    }

    fn apply(&mut self, operation: &Operation) {
        match operation {
            Operation::Drain { nodes, force } => self.start_drain(nodes, *force),
            Operation::RollingDrain {
                nodes,
                force,
                surge,
            } => self.replace_nodes(nodes, *force, *surge),
            Operation::Fail(nodes) => self.fail_nodes(nodes),
            Operation::Delete { nodes, pods } => self.delete(nodes, pods),
            Operation::Evict(pods) => pods.iter().for_each(|pod| self.request_eviction(*pod)),
            Operation::UpdateNodes(nodes) => self.update_nodes(nodes),
            Operation::RollOut(rollouts) => self.roll_out(&[], rollouts, &[]),
            Operation::Apply {
                nodes,
                rollouts,
                pods,
            } => self.roll_out(nodes, rollouts, pods),
        }
    }

    fn finish(mut self, operation: &Operation, options: Options) -> SimulationResult {
        let stranded = self.list_stranded_pods();
        let mut blocked = self.list_refused_evictions();
        let may_help = stranded.iter().any(|pod| pod.new_node_template.is_some());
        if may_help && !(options.skips_remedy && blocked.is_empty()) {
            self.state.result.remedy = Some(self.continue_with_new_nodes());
        }
        let completes = self
            .state
            .result
            .remedy
            .as_ref()
            .is_some_and(|remedy| remedy.completes);
        blocked.append(&mut self.state.result.blocked);
        blocked
            .iter_mut()
            .for_each(|pod| pod.fixed_by_new_node = completes);
        (self.state.result.stranded, self.state.result.blocked) = (stranded, blocked);
        self.state.result.workloads = self.list_workload_impacts(operation);
        self.state.result
    }
}
