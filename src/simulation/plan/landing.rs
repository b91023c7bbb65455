//! The nodes on which the real scheduler may place an evicted pod's replacement.
//!
//! A ReplicaSet or a Job creates the replacement while the evicted pod is still terminating. That pod
//! then holds its resources and ports, and counts for pod affinity and anti-affinity, but not for
//! topology spread (`countPodsMatchSelector` upstream). If no node is feasible then, or the pod stops
//! at once, the scheduler decides on the state without it. A StatefulSet always waits for that state.

use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use super::{Obstacle, Planner, eviction::Eviction};
use crate::{
    index::{CountMode, Domain, Index, NodeId, NodeSet, PodId},
    model::{Pod, Rules},
    plugins::{
        Cycle, FilterMode, default_preemption::find_preemption, node_affinity, select_likely_nodes,
    },
    simulation::Baseline,
};

/// Up to this many likely nodes are each verified. Of more, one of each class is, up to this many.
pub(super) const MAX_VERIFIED_NODES: usize = 16;

#[derive(Clone)]
pub(super) struct LikelyNodes {
    pub nodes: NodeSet,
    /// The nodes to verify. The first is the expected one.
    pub representatives: Vec<NodeId>,
    pub feasible: NodeSet,
}

impl Planner<'_> {
    pub(super) fn find_likely_nodes(
        &mut self,
        eviction: &Eviction,
    ) -> Result<LikelyNodes, Obstacle> {
        let id = (self.engine.get_index().find_pod(&eviction.pod.key))
            .ok_or(Obstacle::DependsOnEarlierSteps)?;
        let baseline = &mut self.baseline;
        baseline.forget_pods();
        let (mut nodes, feasible) = self.engine.try_out(|index| {
            let source = index.find_updated_replacement(id).unwrap_or(id);
            let replacement =
                Arc::new(index.get_pod(source).copy_as(eviction.pod.key.name.clone()));
            let (mut nodes, feasible) = rank_after_termination(index, baseline, id, &replacement)?;
            if !eviction.pod.is_in_stateful_set() {
                nodes.unite(&rank_during_termination(index, id, &replacement)?);
            }
            Ok((nodes, feasible))
        })?;
        nodes.set(eviction.node, true);
        Ok(LikelyNodes {
            representatives: list_representatives(
                self.engine.get_index(),
                id,
                &nodes,
                eviction.node,
            ),
            nodes,
            feasible,
        })
    }
}

/// Calls `inspect` with the cycle of `replacement`, in the state in which `evicted` is gone.
fn inspect_without_pod<T>(
    index: &mut Index,
    evicted: PodId,
    replacement: &Arc<Pod>,
    inspect: impl FnOnce(&Cycle) -> T,
) -> T {
    index.try_out(|index| {
        index.assume_pod_deleted(evicted);
        let id = index.assume_new_pod(replacement.clone());
        inspect(&Cycle::new(index.get_context(id), FilterMode::Current))
    })
}

/// The likely nodes and the feasible ones, once `evicted` is gone.
fn rank_after_termination(
    index: &mut Index,
    baseline: &mut Baseline,
    evicted: PodId,
    replacement: &Arc<Pod>,
) -> Result<(NodeSet, NodeSet), Obstacle> {
    inspect_without_pod(index, evicted, replacement, |cycle| {
        let (index, nodes) = (cycle.index, cycle.index.get_nodes());
        let feasible = cycle.list_feasible_nodes(nodes.get_all().clone());
        if feasible.len() <= MAX_VERIFIED_NODES {
            check_uncontested(index, &baseline.get_pending_pods(index).pods, &feasible)?;
        }
        let totals = cycle.compute_total_scores(&feasible);
        let likely = select_likely_nodes(&feasible, &totals, nodes.len());
        Ok((likely, feasible.into_iter().collect()))
    })
}

/// Fails if each of the `feasible` nodes is also feasible for one of the `pending` pods. The
/// simulation queues those last, but the real scheduler may not.
fn check_uncontested(
    index: &Index,
    pending: &[PodId],
    feasible: &[NodeId],
) -> Result<(), Obstacle> {
    let mut uncontested = feasible.to_vec();
    for pod in pending {
        let cycle = Cycle::new(index.get_context(*pod), FilterMode::Current);
        uncontested.retain(|node| cycle.run_filters(*node).is_err());
        if uncontested.is_empty() && !feasible.is_empty() {
            return Err(Obstacle::Contested(index.get_pod(*pod).key.clone()));
        }
    }
    Ok(())
}

/// The likely nodes while `evicted` is terminating. Fails if the scheduler would preempt then.
fn rank_during_termination(
    index: &mut Index,
    evicted: PodId,
    replacement: &Arc<Pod>,
) -> Result<NodeSet, Obstacle> {
    let spread_nodes = inspect_without_pod(index, evicted, replacement, |cycle| {
        cycle.select_spread_nodes()
    });
    // Without a controller it has no default constraints either.
    let unspread = Pod {
        rules: Rules {
            spread: Box::default(),
            ..Rules::clone(&replacement.rules)
        }
        .into(),
        controller: None,
        ..Pod::clone(replacement)
    };
    let (feasible, mut totals) = index.try_out(|index| {
        let id = index.assume_new_pod(unspread.into());
        let (feasible, totals) = {
            let cycle = Cycle::new(index.get_context(id), FilterMode::Current);
            let feasible = cycle.list_feasible_nodes(spread_nodes.clone());
            let totals = cycle.compute_total_scores(&feasible);
            (feasible, totals)
        };
        if feasible.is_empty()
            && let Some(preemption) = find_preemption(index, id, spread_nodes, |_, _| 0)
            && let Some(victim) = preemption.victims.first()
        {
            return Err(Obstacle::Preempts(index.get_pod(*victim).key.clone()));
        }
        Ok((feasible, totals))
    })?;
    inspect_without_pod(index, evicted, replacement, |cycle| {
        cycle.add_spread_scores(&feasible, &mut totals);
    });
    Ok(select_likely_nodes(
        &feasible,
        &totals,
        index.get_nodes().len(),
    ))
}

/// `expected`, then the other `nodes` or, if there are many, the first of each class.
fn list_representatives(
    index: &Index,
    id: PodId,
    nodes: &NodeSet,
    expected: NodeId,
) -> Vec<NodeId> {
    let pod = index.get_context(id);
    let current_node = pod.get_current_node().filter(|node| nodes.contains(*node));
    let ordered = [expected]
        .into_iter()
        .chain(current_node)
        .chain(index.get_nodes().list_by_name(nodes));
    if nodes.len() <= MAX_VERIFIED_NODES {
        return ordered.unique().collect();
    }
    let siblings = (index.find_pod_workload(id).into_iter())
        .flat_map(|workload| index.list_workload_pods(workload));
    let occupied: NodeSet = siblings.filter_map(|it| index.get_state(it).node).collect();
    let terms = pod
        .list_preferred_affinity()
        .chain(pod.list_preferred_anti_affinity());
    let peer_sets = (terms.map(|(_, peers)| peers))
        .chain(pod.list_spread().map(|(_, peers)| peers))
        .collect_vec();
    // Nodes are in one class if the checks of the pod and of its neighbours cannot tell them apart.
    let get_class = |node: &NodeId| -> (Option<Domain>, bool, bool, i64, SmallVec<_, 4>) {
        let mode = CountMode::Running;
        let counts = (peer_sets.iter())
            .map(|peers| pod.count_peers_in_node_domain(peers, *node, mode))
            .collect();
        let record = &index.get_nodes()[*node];
        (
            index.get_nodes().get_zones().get_domain(*node),
            Some(*node) == current_node,
            occupied.contains(*node),
            pod.sum_existing_terms(*node).1 + node_affinity::sum_weights(pod.rules, record),
            counts,
        )
    };
    let mut classes = foldhash::HashSet::default();
    ordered
        .filter(|node| classes.insert(get_class(node)))
        .take(MAX_VERIFIED_NODES)
        .collect()
}
