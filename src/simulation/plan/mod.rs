//! The evictions that repair findings and single points of failure, each simulated on the state
//! that the earlier ones leave.

mod candidates;
mod eviction;
mod histories;
mod landing;
mod obstacle;
mod problem;
pub mod remedy;
mod step;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use foldhash::HashSet;
use itertools::Itertools;
pub use obstacle::{DescribeFailure, Obstacle};
pub use problem::Problem;
pub use step::Step;

use self::{eviction::Trial, histories::Histories, landing::LikelyNodes, problem::list_problems};
use super::Baseline;
use crate::{
    engine::{Engine, Transaction},
    model::{Pod, PodKey},
};

/// Planning stops at this many steps.
pub const MAX_STEPS: usize = 200;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Whether to repair the pod's findings.
    pub covers_pod: &'a dyn Fn(&Pod) -> bool,
    /// Whether to repair the single points of failure of the workloads of the covered pods.
    pub covers_workloads: bool,
    pub may_evict: &'a dyn Fn(&Pod) -> bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Each problem in scope that no step promises to resolve.
    pub unrepaired: BTreeMap<Problem, Obstacle>,
}

struct Planner<'a> {
    engine: &'a mut Engine,
    scope: Scope<'a>,
    describe_failure: DescribeFailure<'a>,
    baseline: Baseline,
    steps: Vec<Step>,
    /// The changes of each step, which `engine` has applied.
    transactions: Vec<Transaction>,
    histories: Histories,
}

/// What a step does on every node that the scheduler may select, after every sampled history.
struct Verification {
    resolved: Vec<Problem>,
    added: BTreeSet<Problem>,
    /// By history.
    likely_nodes: Vec<LikelyNodes>,
}

/// `engine` must be fully evaluated, and is left unchanged.
pub(crate) fn build_plan(
    engine: &mut Engine,
    scope: Scope,
    describe_failure: DescribeFailure,
) -> Plan {
    let mut problems = list_problems(engine, scope);
    let mut planner = Planner {
        engine,
        scope,
        describe_failure,
        baseline: Baseline::default(),
        steps: Vec::new(),
        transactions: Vec::new(),
        histories: Histories::default(),
    };
    // A step can remove the obstacle of an earlier problem, so passes repeat until one adds no step.
    let mut unrepaired = loop {
        let step_count = planner.steps.len();
        let obstacles: BTreeMap<_, _> = problems
            .iter()
            .filter_map(|problem| Some((problem.clone(), planner.repair(problem).err()?)))
            .collect();
        if planner.steps.len() == step_count {
            break obstacles;
        }
        let added = planner.steps.iter().flat_map(|step| &step.added);
        problems.extend(added.cloned());
    };
    let promised: HashSet<_> = planner.steps.iter().flat_map(|it| &it.resolved).collect();
    for problem in problems.into_iter().filter(|it| !promised.contains(it)) {
        unrepaired
            .entry(problem)
            .or_insert(Obstacle::DependsOnEarlierSteps);
    }
    let steps = std::mem::take(&mut planner.steps);
    planner.truncate_steps(0);
    Plan { steps, unrepaired }
}

impl Planner<'_> {
    /// Adds the steps that resolve `problem`, or none if they cannot all be found.
    fn repair(&mut self, problem: &Problem) -> Result<(), Obstacle> {
        if problem.measure(self.engine) == 0 {
            return Ok(());
        }
        problem.check_repairable(self.engine.get_index())?;
        let (step_count, histories) = (self.steps.len(), self.histories.clone());
        while problem.measure(self.engine) > 0 {
            if let Err(obstacle) = self.add_step(problem) {
                self.truncate_steps(step_count);
                self.histories = histories;
                return Err(obstacle);
            }
        }
        Ok(())
    }

    /// Adds the best eviction that reduces `problem`. The error is that of the most obvious candidate.
    fn add_step(&mut self, problem: &Problem) -> Result<(), Obstacle> {
        if self.steps.len() == MAX_STEPS {
            return Err(Obstacle::StepLimit);
        }
        let (mut trials, mut obstacles) = (Vec::new(), BTreeMap::new());
        for (position, pod) in self.list_candidates(problem).into_iter().enumerate() {
            match self.try_eviction(&pod, problem) {
                Ok(trial) => trials.push((position, trial)),
                Err(obstacle) => drop(obstacles.insert(position, obstacle)),
            }
        }
        // The last key is a StatefulSet's highest ordinal. It also makes both pods of a pair agree.
        trials.sort_by_cached_key(|(_, trial)| {
            let resolved = &trial.effect.resolved;
            (
                Reverse(resolved.iter().filter(|it| it.is_violation()).count()),
                trial.effect.added.len(),
                Reverse(resolved.len()),
                Reverse(trial.eviction.pod.key.clone()),
            )
        });
        for (position, trial) in trials {
            match self.verify(&trial, problem) {
                Ok(verification) => {
                    self.commit(trial, verification, problem);
                    return Ok(());
                }
                Err(obstacle) => obstacles.insert(position, obstacle),
            };
        }
        let first = obstacles.into_values().next();
        Err(first.unwrap_or(Obstacle::DependsOnEarlierSteps))
    }

    /// Repeats `trial` on the other likely nodes, and after other outcomes of the earlier steps.
    fn verify(&mut self, trial: &Trial, problem: &Problem) -> Result<Verification, Obstacle> {
        let mut verification = Verification {
            resolved: trial.effect.resolved.clone(),
            added: trial.effect.added.iter().cloned().collect(),
            likely_nodes: Vec::new(),
        };
        let pod = &trial.eviction.pod.key;
        let likely = self.find_likely_nodes(&trial.eviction)?;
        for node in likely.representatives.iter().skip(1) {
            self.verify_landing(&trial.eviction, *node, problem, &mut verification)?;
        }
        let variants = self
            .histories
            .list_variants(self.engine.get_index(), pod, &likely);
        let mut likely_by_variant = vec![likely];
        for changes in variants.changes {
            let transaction = self.engine.begin_transaction(changes);
            let likely = self.verify_variant(pod, problem, &mut verification);
            self.engine.roll_back(transaction);
            likely_by_variant.push(likely.map_err(|_| Obstacle::DependsOnEarlierSteps)?);
        }
        let by_history = variants.variant_by_history.iter();
        verification.likely_nodes = by_history
            .map(|variant| likely_by_variant[*variant].clone())
            .collect();
        Ok(verification)
    }

    fn verify_variant(
        &mut self,
        pod: &PodKey,
        problem: &Problem,
        verification: &mut Verification,
    ) -> Result<LikelyNodes, Obstacle> {
        let eviction = self.simulate_eviction(pod, problem)?;
        let likely = self.find_likely_nodes(&eviction)?;
        for node in &likely.representatives {
            self.verify_landing(&eviction, *node, problem, verification)?;
        }
        Ok(likely)
    }

    fn commit(&mut self, trial: Trial, verification: Verification, problem: &Problem) {
        let Verification {
            resolved,
            added,
            likely_nodes,
        } = verification;
        for step in &mut self.steps {
            step.resolved.retain(|it| !added.contains(it));
        }
        let (index, eviction) = (self.engine.get_index(), trial.eviction);
        let possible_nodes = self.histories.add_step(&eviction.pod.key, &likely_nodes);
        let nodes = index.get_nodes();
        self.steps.push(Step {
            to: nodes[eviction.node].name.clone(),
            possible_nodes: (nodes.list_by_name(&possible_nodes))
                .map(|node| nodes[node].name.clone())
                .collect_vec(),
            target: problem.clone(),
            resolved,
            added: trial.effect.added,
            siblings: step::Siblings::find(index, &eviction.pod),
            pod: eviction.pod,
        });
        self.transactions
            .push(self.engine.begin_transaction(eviction.changes));
    }

    fn truncate_steps(&mut self, step_count: usize) {
        self.steps.truncate(step_count);
        for transaction in self.transactions.split_off(step_count).into_iter().rev() {
            self.engine.roll_back(transaction);
        }
    }
}
