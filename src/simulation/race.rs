//! Chooses the order of arrival that a simulation reports, where the order decides whether it fails.

use serde::Serialize;

use super::{Baseline, Operation, Options, Simulation, State, arrival::ArrivalOrder, queue::Queue};
use crate::{index::Index, plugins::MAX_FULLY_SCORED_NODES};

/// Other pods may take all the feasible nodes of a pod that has at most this many.
pub(super) const MAX_CONTENDED_NODES: usize = 3;
/// The default order stands if this many samples, the first ones, have its result.
const PROBE_COUNT: usize = 2;
const MAX_SAMPLE_COUNT: usize = 32;
/// An operation fails if this many samples do. It is under half, since a false pass is the worse error.
const FAILURE_THRESHOLD: usize = 12;

/// How often an operation fails, if some orders of arrival fail it and others do not.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Race {
    /// The samples and the default order.
    pub order_count: usize,
    pub failure_count: usize,
}

/// Whether several orders are simulated. A rollout's controller orders its pods itself. In a large cluster
/// the choice of a node is approximate, so more orders would cost time and add little.
pub(super) fn samples_orders(index: &Index, operation: &Operation) -> bool {
    let displaces_in_bulk = match operation {
        Operation::Drain { .. }
        | Operation::RollingDrain { .. }
        | Operation::Fail(_)
        | Operation::Delete { .. }
        | Operation::UpdateNodes(_) => true,
        Operation::Evict(_) | Operation::RollOut(_) | Operation::Apply { .. } => false,
    };
    displaces_in_bulk && index.get_nodes().len() <= MAX_FULLY_SCORED_NODES
}

impl<'a> Simulation<'a> {
    /// Applies `operation` and runs the scheduler in the default order. If the samples reach the other
    /// result, it uses the first of them that has that result. The caller rolls `index` back.
    pub(super) fn run_in_likely_order(
        index: &'a mut Index,
        baseline: &'a mut Baseline,
        operation: &Operation,
        options: Options,
    ) -> Self {
        let is_sampled = samples_orders(index, operation);
        let mut simulation = Self::new(index, baseline);
        let checkpoint = simulation.index.create_checkpoint();
        simulation.run(operation, options, ArrivalOrder::Simultaneous);
        if !(is_sampled && simulation.state.is_contended) {
            return simulation;
        }
        let default_fails = simulation.has_failed();
        simulation.index.roll_back(checkpoint);

        let (fails, mut results) = simulation.run_samples(operation, options, default_fails);
        let order = match results.iter().position(|result| *result == fails) {
            Some(sample_index) if fails != default_fails => {
                ArrivalOrder::new_sampled(sample_index, operation)
            }
            _ => ArrivalOrder::Simultaneous,
        };
        simulation.run(operation, options, order);
        results.push(default_fails);
        simulation.state.result.race = results.contains(&!fails).then(|| Race {
            order_count: results.len(),
            failure_count: results.iter().filter(|fails| **fails).count(),
        });
        simulation
    }

    /// Simulates samples until the result is decided. Returns whether `operation` fails, and whether
    /// each sample does. The index is left unchanged.
    fn run_samples(
        &mut self,
        operation: &Operation,
        options: Options,
        default_fails: bool,
    ) -> (bool, Vec<bool>) {
        let (mut results, mut failure_count) = (Vec::new(), 0);
        loop {
            let checkpoint = self.index.create_checkpoint();
            self.run(
                operation,
                options,
                ArrivalOrder::new_sampled(results.len(), operation),
            );
            let fails = self.has_failed();
            self.index.roll_back(checkpoint);
            results.push(fails);
            failure_count += usize::from(fails);
            let remaining_count = MAX_SAMPLE_COUNT - results.len();
            if results == [default_fails; PROBE_COUNT]
                || failure_count == FAILURE_THRESHOLD
                || failure_count + remaining_count < FAILURE_THRESHOLD
            {
                // The sample that decides has the decided result.
                return (fails, results);
            }
        }
    }

    fn run(&mut self, operation: &Operation, options: Options, order: ArrivalOrder) {
        self.state = State {
            queue: Queue::new(order),
            max_new_nodes: options.max_new_nodes,
            ..State::default()
        };
        self.apply(operation);
        self.run_scheduler();
    }

    fn has_failed(&self) -> bool {
        self.is_stuck() || self.state.result.has_unnamed_losses()
    }
}
