//! Simulates one eviction, and compares the problems before and after it.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Obstacle, Planner, Problem, Verification, obstacle::simulate_safely, problem::FAILURE_SCENARIOS,
};
use crate::{
    engine::{Engine, Transaction},
    index::{Index, NodeId, PodId},
    model::{Change, Kind, Object, Pod, PodKey, Strategy, WorkloadSpec},
    simulation::Operation,
};

/// A safe eviction, as the simulation runs it. The replacement keeps the pod's key.
pub(super) struct Eviction {
    pub pod: Arc<Pod>,
    pub node: NodeId,
    pub changes: Vec<Change>,
}

/// Both lists are sorted.
#[derive(Default)]
pub(super) struct Effect {
    pub resolved: Vec<Problem>,
    pub added: Vec<Problem>,
}

/// An eviction that reduces a problem if its replacement goes to the expected node.
pub(super) struct Trial {
    pub eviction: Eviction,
    pub effect: Effect,
}

impl Effect {
    /// The findings that `transaction`, the last one on `engine`, has resolved and added.
    pub fn compare_findings(engine: &Engine, transaction: &Transaction) -> Self {
        let mut effect = Self::default();
        for (key, before) in &transaction.previous_results {
            let after = engine.find_result(key).map(|(_, result)| result);
            let after = after.unwrap_or_default();
            if after.unaudited.is_none() {
                let resolved = before.findings - after.findings - after.undecided;
                effect
                    .resolved
                    .extend(Problem::list_for_checks(key, resolved));
            }
            let added = after.findings - before.findings;
            effect.added.extend(Problem::list_for_checks(key, added));
        }
        effect.resolved.sort_unstable();
        effect.added.sort_unstable();
        effect
    }
}

impl Planner<'_> {
    pub(super) fn try_eviction(
        &mut self,
        pod: &PodKey,
        problem: &Problem,
    ) -> Result<Trial, Obstacle> {
        let eviction = self.simulate_eviction(pod, problem)?;
        let effect = self.evaluate_landing(&eviction, eviction.node, problem, &mut Vec::new())?;
        Ok(Trial { eviction, effect })
    }

    pub(super) fn simulate_eviction(
        &mut self,
        key: &PodKey,
        problem: &Problem,
    ) -> Result<Eviction, Obstacle> {
        let index = self.engine.get_index();
        // A replacement's name is not known in advance, so no pod is evicted twice.
        let id = (index.find_pod(key))
            .filter(|_| !self.histories.has_moved(key))
            .ok_or(Obstacle::DependsOnEarlierSteps)?;
        let pod = index.get_pod(id).clone();
        check_evictable(index, id)?;
        let job_change = build_job_change(index, id);
        let (baseline, describe_failure) = (&mut self.baseline, self.describe_failure);
        baseline.forget_pods();
        let (node, mut changes) = self.engine.try_out(|index| {
            let operation = Operation::Evict(vec![id]);
            simulate_safely(
                index,
                baseline,
                &operation,
                describe_failure,
                |index, result, start| {
                    let mut replacements = result.placements.iter().map(|it| it.pod);
                    let replacement = replacements.find(|it| index.get_pod(*it).key == *key);
                    let node = replacement
                        .map(|replacement| index.get_state(replacement))
                        .and_then(|state| state.node.filter(|_| state.is_ready))
                        .ok_or(Obstacle::NotReady)?;
                    Ok((node, index.list_changes_since(start)))
                },
            )
        })?;
        if let Some(change) = job_change? {
            if !problem.is_violation() {
                return Err(Obstacle::JobPod);
            }
            changes.push(change);
        }
        if !(self.scope.may_evict)(&pod) {
            return Err(Obstacle::OutOfScope);
        }
        Ok(Eviction { pod, node, changes })
    }

    /// Narrows `verification` to what also holds with the replacement on `node`.
    pub(super) fn verify_landing(
        &mut self,
        eviction: &Eviction,
        node: NodeId,
        problem: &Problem,
        verification: &mut Verification,
    ) -> Result<(), Obstacle> {
        let effect = self.evaluate_landing(eviction, node, problem, &mut verification.resolved)?;
        verification.added.extend(effect.added);
        Ok(())
    }

    /// The effect of `eviction` with the replacement on `node`. It removes from `promised` the
    /// problems that are then present.
    ///
    /// Fails unless `problem` is reduced and nothing is added. Repairing a violation may add lesser problems.
    fn evaluate_landing(
        &mut self,
        eviction: &Eviction,
        node: NodeId,
        problem: &Problem,
        promised: &mut Vec<Problem>,
    ) -> Result<Effect, Obstacle> {
        let node_name = self.engine.get_index().get_nodes()[node].name.clone();
        let redirect = |change: &Change| match change {
            Change::Upsert(Object::Pod(pod)) if pod.key == eviction.pod.key => Change::from(Pod {
                node: Some(node_name.clone()),
                ..Pod::clone(pod)
            }),
            other => other.clone(),
        };
        let single_points = (eviction.pod.get_workload_key().into_iter())
            .flat_map(|key| FAILURE_SCENARIOS.map(|it| Problem::SinglePoint(it, key.clone())))
            .map(|problem| (problem.measure(self.engine), problem))
            .collect_vec();
        let size_before = problem.measure(self.engine);

        let changes = eviction.changes.iter().map(redirect).collect();
        let transaction = self.engine.begin_transaction(changes);
        let mut effect = Effect::compare_findings(self.engine, &transaction);
        for (before, problem) in single_points {
            match problem.measure(self.engine) {
                0 if before > 0 => effect.resolved.push(problem),
                after if after > before => effect.added.push(problem),
                _ => {}
            }
        }
        let is_reduced = problem.measure(self.engine) < size_before.max(1);
        promised.retain(|problem| problem.measure(self.engine) == 0);
        self.engine.roll_back(transaction);

        // A pod that was Pending is better off running, even with an advisory.
        let was_running = |pod: &PodKey| self.engine.find_result(pod).is_some();
        effect
            .added
            .retain(|it| it.is_violation() || it.get_pod().is_none_or(was_running));
        effect.resolved.sort_unstable();
        effect.added.sort_unstable();
        let mut added = effect.added.iter();
        let added = added.find(|it| it.is_violation() || !problem.is_violation());
        if is_reduced && added.is_none() {
            return Ok(effect);
        }
        Err(Obstacle::WrongNode {
            node: node_name,
            is_expected: node == eviction.node,
            added: added.filter(|_| is_reduced).cloned(),
        })
    }
}

/// Fails for a pod whose eviction the simulation would call safe, though it moves nothing or its
/// effect cannot be predicted.
fn check_evictable(index: &Index, id: PodId) -> Result<(), Obstacle> {
    let pod = index.get_pod(id);
    if pod.is_tied_to_node() {
        return Err(Obstacle::TiedToNode);
    }
    if pod.spec.is_fargate {
        return Err(Obstacle::Fargate);
    }
    let node = index.get_state(id).node.map(|it| &index.get_nodes()[it]);
    if let Some(node) = node.filter(|node| node.has_failed()) {
        return Err(Obstacle::NodeFailed(node.name.clone()));
    }
    match index.find_controller_spec(id) {
        Some(spec) if spec.kind == Kind::Deployment && spec.is_updating => {
            Err(Obstacle::RolloutInProgress(spec.get_workload_key()))
        }
        _ => Ok(()),
    }
}

/// For a Job's pod: the change that counts its eviction against the Job's failures.
fn build_job_change(index: &Index, id: PodId) -> Result<Option<Change>, Obstacle> {
    let owner = index.get_pod(id).controller.as_ref().map(|it| &it.owner);
    let Some(job) = owner.filter(|owner| &*owner.kind == Kind::Job.get_name()) else {
        return Ok(None);
    };
    let spec = index.find_controller_spec(id);
    let spec = spec.filter(|spec| spec.kind == Kind::Job);
    let mut spec = WorkloadSpec::clone(spec.ok_or_else(|| Obstacle::JobMissing(job.name.clone()))?);
    if let Strategy::Job(policy) = &mut spec.strategy {
        policy.remaining_failures = policy.remaining_failures.saturating_sub(1);
    }
    Ok(Some(Change::Upsert(Object::Workload(spec.into()))))
}
