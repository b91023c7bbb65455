//! `DefaultPreemption`: finds the node on which deleting pods of lower priority makes room for a pod.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Cycle, FilterFailure, FilterMode, scoring::MAX_FULLY_SCORED_NODES};
use crate::index::{BudgetId, Index, NodeId, NodeSet, PodId};

/// In a large cluster, kube-scheduler compares a sample of the nodes. Ours has this size.
const SAMPLE_SIZE: usize = 2;

pub struct Preemption {
    pub node: NodeId,
    /// Highest priority first, then earliest start.
    pub victims: Vec<PodId>,
    budget_violation_count: usize,
}

/// The best preemption for the unbound `pod` on one of `nodes`, if there is one.
///
/// `count_allowed_disruptions` returns a budget's `disruptionsAllowed`. The index is left unchanged.
pub fn find_preemption(
    index: &mut Index,
    pod: PodId,
    nodes: NodeSet,
    mut count_allowed_disruptions: impl FnMut(&Index, BudgetId) -> u32,
) -> Option<Preemption> {
    let priority = index.get_priority(pod);
    if !index
        .get_priority_classes()
        .can_preempt(&index.get_pod(pod).spec)
    {
        return None;
    }
    index.get_nodes().list_lower_priorities(priority).next()?;
    let mut candidates = select_candidates(
        &Cycle::new(index.get_context(pod), FilterMode::Current),
        nodes,
    );
    let is_small = index.get_nodes().len() <= MAX_FULLY_SCORED_NODES;
    let mut preemptions = Vec::new();
    while let Some(node) = pop_promising_node(index, pod, &mut candidates) {
        preemptions.extend(select_victims(
            index,
            pod,
            node,
            &mut count_allowed_disruptions,
        ));
        let violation_free_count = preemptions
            .iter()
            .filter(|one| one.budget_violation_count == 0)
            .count();
        if !is_small
            && (violation_free_count >= SAMPLE_SIZE || preemptions.len() >= 8 * SAMPLE_SIZE)
        {
            break;
        }
    }
    // The criteria of `pickOneNodeForPreemption`, and then the node's name.
    preemptions.into_iter().min_by_key(|preemption| {
        let priorities = preemption
            .victims
            .iter()
            .map(|victim| i64::from(index.get_priority(*victim)));
        let priority_sum: i64 = priorities
            .clone()
            .map(|priority| priority - i64::from(i32::MIN))
            .sum();
        let first_victim = preemption.victims.first();
        let rank = index.get_nodes().get_rank(preemption.node);
        (
            preemption.budget_violation_count,
            priorities.max(),
            priority_sum,
            preemption.victims.len(),
            Reverse(first_victim.map(|victim| get_start_time(index, *victim))),
            rank,
        )
    })
}

/// The nodes that pass the filters that no deletion affects, and on which the others may be resolved.
fn select_candidates(cycle: &Cycle, nodes: NodeSet) -> NodeSet {
    let (index, pod) = (cycle.index, &cycle.pod);
    let mut with_victims = nodes.new_empty();
    index
        .get_nodes()
        .list_lower_priorities(index.get_priority(pod.id))
        .for_each(|nodes| with_victims.unite(nodes));
    with_victims.intersect(&nodes);
    let eligible = cycle.narrow_regardless_of_pods(with_victims);
    let mut candidates = cycle.narrow_regardless_of_usage(eligible.clone());
    if candidates.len() < eligible.len() {
        let anti_affinity = pod.list_anti_affinity().map(|(_, peers)| peers);
        let obstructing = anti_affinity.chain(pod.list_hard_spread().map(|(_, peers)| peers));
        let peers = obstructing
            .flat_map(|peers| peers.list_positive_counters())
            .flat_map(|counter| index.list_matching_pods(counter));
        let victims = peers.filter(|peer| index.get_priority(*peer) < index.get_priority(pod.id));
        for node in victims.filter_map(|victim| index.get_state(victim).node) {
            candidates.set(node, eligible.contains(node));
        }
    }
    candidates
}

/// Removes candidates up to the first that is worth a dry run: nodes with the lowest priority first,
/// and among those the emptiest.
fn pop_promising_node(index: &Index, pod: PodId, candidates: &mut NodeSet) -> Option<NodeId> {
    let cycle = Cycle::new(index.get_context(pod), FilterMode::Current);
    for level in index
        .get_nodes()
        .list_lower_priorities(index.get_priority(pod))
    {
        if !candidates.intersects(level) {
            continue;
        }
        let mut nodes = candidates.clone();
        nodes.intersect(level);
        for node in index.get_nodes().list_emptiest_first(&nodes) {
            candidates.set(node, false);
            if may_resolve(&cycle, node) {
                return Some(node);
            }
        }
    }
    None
}

/// False if deleting every pod of lower priority certainly leaves `node` infeasible.
fn may_resolve(cycle: &Cycle, node: NodeId) -> bool {
    let (index, priority) = (cycle.index, cycle.index.get_priority(cycle.pod.id));
    let (usage, requests) = (
        index.get_nodes().get_usage(node),
        &cycle.pod.pod.spec.requests,
    );
    let [mut free_milli_cpu, mut free_memory, _] = usage.get_free();
    for level in usage
        .priorities
        .iter()
        .take_while(|level| level.priority < priority)
    {
        free_milli_cpu += level.milli_cpu;
        free_memory += level.memory;
    }
    if requests.milli_cpu > free_milli_cpu.max(0) || requests.memory > free_memory.max(0) {
        return false;
    }
    let mut victims =
        list_potential_victims(index, node, priority).map(|victim| index.get_pod(victim));
    match cycle.run_filters(node) {
        Err(FilterFailure::HostPort(_)) => victims.any(|victim| !victim.spec.host_ports.is_empty()),
        Err(FilterFailure::ClaimInUse(_) | FilterFailure::AttachLimit(_)) => {
            victims.any(|victim| !victim.claims.is_empty())
        }
        Err(FilterFailure::ExistingPodsAntiAffinity) => {
            victims.any(|victim| !victim.rules.anti_affinity.is_empty())
        }
        // The scheduler reports this failure as unresolvable.
        Err(FilterFailure::Affinity) => false,
        _ => true,
    }
}

fn list_potential_victims(
    index: &Index,
    node: NodeId,
    priority: i32,
) -> impl Iterator<Item = PodId> {
    let pods = index.get_nodes().list_pods(node);
    pods.filter(move |pod| index.get_priority(*pod) < priority && !index.get_pod(*pod).terminating)
}

/// Follows `SelectVictimsOnNode`: removes every pod of lower priority, then puts back as many as
/// leave room, starting with those that a budget protects and then with the most important.
fn select_victims(
    index: &mut Index,
    pod: PodId,
    node: NodeId,
    count_allowed_disruptions: &mut impl FnMut(&Index, BudgetId) -> u32,
) -> Option<Preemption> {
    let by_importance = list_potential_victims(index, node, index.get_priority(pod))
        .sorted_unstable_by_key(|victim| {
            (
                get_importance_key(index, *victim),
                &index.get_pod(*victim).key,
            )
        });
    let mut allowed = HashMap::<BudgetId, i64>::default();
    let mut potential_victims = Vec::new();
    for victim in by_importance {
        let mut violates_budget = false;
        for budget in index.list_pod_budgets(victim) {
            let remaining = allowed
                .entry(budget)
                .or_insert_with(|| count_allowed_disruptions(index, budget).into());
            *remaining -= 1;
            violates_budget |= *remaining < 0;
        }
        potential_victims.push((victim, violates_budget));
    }
    potential_victims.sort_by_key(|(_, violates_budget)| !violates_budget);

    let fits = |index: &Index| {
        Cycle::new(index.get_context(pod), FilterMode::Current)
            .run_filters(node)
            .is_ok()
    };
    let mut preemption = index.try_out(|index| {
        // The pods that precede the first removal that makes room would all be put back, so they
        // stay. That does not hold under required affinity, which a removal can break.
        let removes_all = !index.get_pod(pod).rules.affinity.is_empty();
        let mut kept_count = potential_victims.len();
        while kept_count > 0 && (removes_all || !fits(index)) {
            kept_count -= 1;
            index.forget_pod(potential_victims[kept_count].0);
        }
        if !fits(index) {
            return None;
        }
        let mut preemption = Preemption {
            node,
            victims: Vec::new(),
            budget_violation_count: 0,
        };
        for (victim, violates_budget) in potential_victims.drain(kept_count..) {
            index.assume_pod(victim, node, false);
            if !fits(index) {
                index.forget_pod(victim);
                preemption.victims.push(victim);
                preemption.budget_violation_count += usize::from(violates_budget);
            }
        }
        Some(preemption)
    })?;
    preemption
        .victims
        .sort_by_key(|victim| get_importance_key(index, *victim));
    Some(preemption)
}

/// The order of `MoreImportantPod` upstream.
fn get_importance_key(index: &Index, pod: PodId) -> (Reverse<i32>, i64) {
    (Reverse(index.get_priority(pod)), get_start_time(index, pod))
}

/// A pod that has not started, or that the simulation has moved, counts as starting last.
fn get_start_time(index: &Index, id: PodId) -> i64 {
    let (pod, node) = (index.get_pod(id), index.get_state(id).node);
    let is_unmoved = node.map(|node| &index.get_nodes()[node].name) == pod.node.as_ref();
    pod.start_time.filter(|_| is_unmoved).unwrap_or(i64::MAX)
}
