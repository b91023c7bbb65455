//! One simulation, and the findings that it adds and resolves.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Baseline, Operation, Options, RolloutFix, SimulationResult, Update,
    rollout::{find_rollout_fixes, list_stuck_rollouts},
    simulate,
};
use crate::{
    checks::Search,
    engine::{AuditResult, Engine},
    index::{Index, PodId},
    model::{Change, Check, Name, Object, Pod, PodKey, WorkloadKey},
};

/// The findings after a change, compared with those before it.
#[derive(Default)]
pub struct Comparison {
    /// Ids in the engine after the change.
    pub added: Vec<(PodId, Check)>,
    pub resolved: HashSet<(PodKey, Check)>,
    /// Running pods that the change leaves stranded.
    pub newly_stranded: Vec<PodId>,
    /// Pods that are left Pending or lost. A finding that involves one is not resolved.
    pub unplaced: HashSet<PodKey>,
    pub rollout_fixes: Vec<RolloutFix>,
}

/// Applies `edits` to `engine`, simulates the operation that `build_operation` then returns, and
/// leaves `engine` in the resulting state. `inspect` sees the simulation's own final state.
///
/// `engine` must be fully evaluated.
pub(crate) fn predict<T>(
    engine: &mut Engine,
    edits: Vec<Change>,
    build_operation: impl FnOnce(&Index) -> Operation,
    options: Options,
    inspect: impl FnOnce(&Index, &SimulationResult) -> T,
) -> (T, Comparison) {
    let results = engine.list_results();
    let before: HashMap<_, _> = results
        .map(|(pod, result)| (pod.key.clone(), (pod.get_workload_key(), result.clone())))
        .collect();
    let index = engine.get_index();
    let unbound_pods = index.list_unbound_pods();
    let unbound_pods: HashSet<_> = unbound_pods
        .map(|pod| index.get_pod(pod).key.clone())
        .collect();
    for edit in edits {
        engine.stage(edit);
    }
    engine.evaluate_staged();
    let (inspected, unplaced, changes, rollout_fixes, unreplaceable) = engine.try_out(|index| {
        let operation = build_operation(index);
        let unreplaceable = list_unreplaceable_pods(index, &operation);
        let (inspected, unplaced, changes, stuck) = simulate(
            index,
            &mut Baseline::default(),
            &operation,
            options,
            |index, result, checkpoint| {
                let unplaced = result
                    .stranded
                    .iter()
                    .map(|stranded| stranded.pod)
                    .chain(result.lost.iter().map(|lost| lost.pod));
                let unplaced = unplaced.map(|pod| index.get_pod(pod).key.clone()).collect();
                (
                    inspect(index, &result),
                    unplaced,
                    index.list_changes_since(checkpoint),
                    list_stuck_rollouts(index, &operation, &result),
                )
            },
        );
        let rollout_fixes = find_rollout_fixes(index, &operation, options, stuck);
        (inspected, unplaced, changes, rollout_fixes, unreplaceable)
    });
    let created = changes.iter().filter_map(|change| match change {
        Change::Upsert(Object::Pod(pod)) if engine.get_index().find_pod(&pod.key).is_none() => {
            Some(pod.key.clone())
        }
        _ => None,
    });
    let created = created.collect();
    let nodes = engine.get_index().get_nodes();
    let new_nodes = changes.iter().filter_map(|change| match change {
        Change::Upsert(Object::Node(node)) if nodes.find(&node.name).is_none() => {
            Some(node.name.clone())
        }
        _ => None,
    });
    let new_nodes = new_nodes.collect();
    for change in changes {
        engine.stage(change);
    }
    engine.evaluate_all();
    let mut comparison = Comparison {
        rollout_fixes,
        ..compare_results(engine, &before, &created, &new_nodes, unplaced)
    };
    let unreplaceable = unreplaceable
        .iter()
        .filter_map(|key| engine.get_index().find_pod(key));
    let stranded = std::mem::take(&mut comparison.newly_stranded);
    // A pod that was Pending and now runs is no worse off, even if its replacement would not fit.
    let was_running = |pod: &PodId| !unbound_pods.contains(&engine.get_index().get_pod(*pod).key);
    comparison.newly_stranded = stranded
        .into_iter()
        .filter(was_running)
        .chain(unreplaceable)
        .unique()
        .collect();
    (inspected, comparison)
}

/// The running pods of an `OnDelete` StatefulSet whose new template no node accepts. No rollout shows
/// that, and the audit tests only pods that have a finding.
fn list_unreplaceable_pods(index: &Index, operation: &Operation) -> Vec<PodKey> {
    let is_deferred = |workload| {
        let spec = index.get_workload_spec(workload);
        spec.is_some_and(|spec| !spec.strategy.replaces_pods())
    };
    let mut search = Search::default();
    let rollouts = operation.get_rollouts().iter();
    rollouts
        .filter(|rollout| rollout.update == Update::NewRevision && is_deferred(rollout.workload))
        .flat_map(|rollout| index.list_workload_pods(rollout.workload))
        .filter(|pod| {
            index.get_state(*pod).node.is_some() && index.find_updated_replacement(*pod).is_some()
        })
        .filter(|pod| search.is_stranded(&index.get_context(*pod)))
        .map(|pod| index.get_pod(pod).key.clone())
        .collect()
}

fn compare_results(
    engine: &Engine,
    before: &HashMap<PodKey, (Option<WorkloadKey>, AuditResult)>,
    created: &HashSet<PodKey>,
    new_nodes: &HashSet<Name>,
    unplaced: HashSet<PodKey>,
) -> Comparison {
    // The nodes that a simulation adds for Fargate are blank, so the findings on them mean nothing.
    let is_on_blank_node = |pod: &Pod| {
        pod.spec.is_fargate
            && pod
                .node
                .as_ref()
                .is_some_and(|node| new_nodes.contains(node))
    };
    let mut comparison = Comparison {
        unplaced,
        ..Comparison::default()
    };
    // The findings of deleted pods. One that returns on a created pod of the workload is neither
    // added nor resolved.
    let mut deleted = HashMap::<(WorkloadKey, Check), Vec<&PodKey>>::default();
    for (key, (workload, result)) in before.iter().sorted_unstable_by_key(|(key, _)| *key) {
        let after = engine.find_result(key);
        if after
            .as_ref()
            .is_some_and(|(pod, after)| after.unaudited.is_some() || is_on_blank_node(pod))
        {
            continue;
        }
        for check in result.findings
            - after
                .as_ref()
                .map(|(_, after)| after.findings)
                .unwrap_or_default()
        {
            comparison.resolved.insert((key.clone(), check));
            if let (None, Some(workload)) = (&after, workload) {
                deleted
                    .entry((workload.clone(), check))
                    .or_default()
                    .push(key);
            }
        }
    }

    let index = engine.get_index();
    // DaemonSet pods go with their node.
    let is_reported = |pod: &Pod| {
        !(is_on_blank_node(pod) || (pod.is_tied_to_node() && created.contains(&pod.key)))
    };
    let results = engine
        .list_results_by_id()
        .filter(|(id, _)| is_reported(index.get_pod(*id)));
    for (id, after) in results.sorted_unstable_by_key(|(id, _)| &index.get_pod(*id).key) {
        let pod = index.get_pod(id);
        let old = before
            .get(&pod.key)
            .map(|(_, result)| result.clone())
            .unwrap_or_default();
        let workload = pod
            .get_workload_key()
            .filter(|_| created.contains(&pod.key));
        for check in after.findings - old.findings {
            let predecessors = workload
                .clone()
                .and_then(|workload| deleted.get_mut(&(workload, check)));
            match predecessors.and_then(Vec::pop) {
                Some(key) => drop(comparison.resolved.remove(&(key.clone(), check))),
                None => comparison.added.push((id, check)),
            }
        }
        if after.stranded && !old.stranded {
            comparison.newly_stranded.push(id);
        }
    }
    comparison
}
