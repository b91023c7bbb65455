//! `PodTopologySpread`: `DoNotSchedule` constraints filter, and `ScheduleAnyway` constraints score.

use itertools::Itertools;
use smallvec::SmallVec;

use super::{Candidates, Cycle, FilterFailure, FilterPlugin, MAX_SCORE, ScorePlugin};
use crate::{
    index::{CountMode, Domain, Inputs, Location, NodeId, NodeSet, OwnerCounts, Peers, PodContext},
    model::{HOSTNAME, Name},
};

/// The `maxSkew` of the scheduler's default constraints.
const DEFAULT_HOSTNAME_SKEW: u32 = 3;
const DEFAULT_ZONE_SKEW: u32 = 5;

pub struct PodTopologySpread;

/// The count of `domain` with the pod in it, less the lowest count of any domain without the pod.
pub fn compute_skew(pod: &PodContext, peers: &Peers, domain: Domain) -> u32 {
    let count = pod.count_peers(peers, domain, CountMode::Running) + u32::from(pod.is_among(peers));
    count.saturating_sub(pod.get_min_match_count(peers))
}

impl FilterPlugin for PodTopologySpread {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        // An unreadable rule may change which nodes are eligible.
        cycle
            .pod
            .list_hard_spread()
            .next()
            .filter(|_| cycle.pod.rules.unreadable.is_none())
            .map(|_| Inputs::empty())
    }

    fn reads_counters(&self) -> bool {
        true
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        for (position, (spread, peers)) in cycle.pod.list_hard_spread().enumerate() {
            let domain = cycle
                .pod
                .get_domain(peers, node)
                .ok_or(FilterFailure::SpreadKeyMissing(position))?;
            if compute_skew(&cycle.pod, peers, domain) > spread.max_skew {
                return Err(FilterFailure::Spread(position));
            }
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let pod = &cycle.pod;
        for (position, (spread, peers)) in pod.list_hard_spread().enumerate() {
            let labelled = cycle.index.get_topology_key(peers).get_labelled_nodes();
            candidates.narrow(
                || FilterFailure::SpreadKeyMissing(position),
                |nodes| nodes.intersect(labelled),
            );
            let limit =
                pod.get_min_match_count(peers) + spread.max_skew - u32::from(pod.is_among(peers));
            candidates.narrow(
                || FilterFailure::Spread(position),
                |nodes| nodes.subtract(&pod.select_nodes_above(peers, limit)),
            );
        }
        true
    }
}

/// The counts of the default constraints, which spread the pods of one ReplicaSet, StatefulSet or
/// ReplicationController, and the name of that owner.
fn find_default_counts<'a>(cycle: &Cycle<'a>) -> Option<(&'a OwnerCounts, &'a Name)> {
    let owner = &cycle.pod.pod.controller.as_ref()?.owner;
    let is_spread = cycle.pod.rules.spread.is_empty()
        && matches!(
            &*owner.kind,
            "ReplicaSet" | "StatefulSet" | "ReplicationController"
        );
    let workload = cycle
        .index
        .find_pod_workload(cycle.pod.id)
        .filter(|_| is_spread)?;
    Some((cycle.index.get_owner_counts(workload), &owner.name))
}

/// Counts the pods of `owner` in a zone. The default constraints honour node affinity, so a pod
/// does not count on a node that no longer matches the scheduled pod's node rules.
fn build_zone_counter<'a>(
    cycle: &Cycle<'a>,
    counts: &'a OwnerCounts,
    owner: &'a Name,
) -> impl Fn(Domain) -> u32 + use<'a> {
    let (nodes, rules) = (cycle.index.get_nodes(), &cycle.pod.rules.node);
    let mut excluded_counts = foldhash::HashMap::<Option<Domain>, u32>::default();
    if !rules.selector.is_empty() || rules.affinity.is_some() {
        let (mut matching, mut excluded) = (nodes.get_all().clone(), nodes.get_all().clone());
        nodes.retain_matching_rules(&mut matching, rules);
        excluded.subtract(&matching);
        for (node, count) in counts.list_node_counts(owner, &excluded) {
            *excluded_counts
                .entry(nodes.get_zones().get_domain(node))
                .or_default() += count;
        }
    }
    move |zone| {
        counts.get(owner, Location::Zone(zone)) - excluded_counts.get(&Some(zone)).unwrap_or(&0)
    }
}

fn count_distinct(domains: impl Iterator<Item = Option<Domain>>) -> usize {
    let mut distinct = SmallVec::<_, 16>::new();
    for domain in domains {
        if !distinct.contains(&domain) {
            distinct.push(domain);
        }
    }
    distinct.len()
}

/// Adds one constraint's penalty to each node that has its key (`scoreForCount` upstream).
fn add_penalties(
    penalties: &mut [Option<f64>],
    domain_count: usize,
    max_skew: u32,
    counts: impl Iterator<Item = Option<u32>>,
) {
    let weight = ((domain_count + 2) as f64).ln();
    for (penalty, count) in penalties.iter_mut().zip(counts) {
        if let (Some(penalty), Some(count)) = (penalty, count) {
            *penalty += f64::from(count) * weight + f64::from(max_skew - 1);
        }
    }
}

/// The penalty of each node, or `None` for a node that lacks a key of the pod's own constraints.
fn compute_penalties(cycle: &Cycle, nodes: &[NodeId]) -> Option<SmallVec<Option<f64>, 16>> {
    let pod = &cycle.pod;
    if let Some((counts, owner)) = find_default_counts(cycle) {
        let (mut penalties, zones) = (
            nodes.iter().map(|_| Some(0.0)).collect::<SmallVec<_, 16>>(),
            cycle.index.get_nodes().get_zones(),
        );
        let by_node = nodes
            .iter()
            .map(|node| Some(counts.get(owner, Location::Node(*node))));
        add_penalties(&mut penalties, nodes.len(), DEFAULT_HOSTNAME_SKEW, by_node);
        let node_zones = nodes.iter().map(|node| zones.get_domain(*node));
        let count_zone_pods = build_zone_counter(cycle, counts, owner);
        let by_zone = node_zones.clone().map(|zone| zone.map(&count_zone_pods));
        add_penalties(
            &mut penalties,
            count_distinct(node_zones),
            DEFAULT_ZONE_SKEW,
            by_zone,
        );
        return Some(penalties);
    }
    pod.list_soft_spread().next()?;
    let has_all_keys = |node: &NodeId| {
        pod.list_soft_spread()
            .all(|(_, peers)| pod.get_domain(peers, *node).is_some())
    };
    let mut penalties: SmallVec<_, 16> = nodes
        .iter()
        .map(|node| has_all_keys(node).then_some(0.0))
        .collect();
    for (spread, peers) in pod.list_soft_spread() {
        let scored = nodes
            .iter()
            .zip(&penalties)
            .filter(|(_, penalty)| penalty.is_some());
        let domains = scored.map(|(node, _)| pod.get_domain(peers, *node));
        let domain_count = if spread.topology_key == *HOSTNAME {
            domains.count()
        } else {
            count_distinct(domains)
        };
        let counts = nodes
            .iter()
            .map(|node| pod.count_peers_in_node_domain(peers, *node, CountMode::Running));
        add_penalties(&mut penalties, domain_count, spread.max_skew, counts);
    }
    Some(penalties)
}

impl ScorePlugin for PodTopologySpread {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        let Some(penalties) = compute_penalties(cycle, nodes) else {
            return false;
        };
        let rounded = penalties
            .iter()
            .map(|penalty| penalty.map(|penalty| penalty.round() as i64));
        let Some((lowest, highest)) = rounded.clone().flatten().minmax().into_option() else {
            return false;
        };
        for (score, penalty) in scores.iter_mut().zip(rounded) {
            *score = match penalty {
                None => 0,
                Some(_) if highest == 0 => MAX_SCORE,
                Some(penalty) => MAX_SCORE * (highest + lowest - penalty) / highest,
            };
        }
        true
    }

    fn retain_preferred(&self, cycle: &Cycle, nodes: &mut NodeSet) {
        if let Some((counts, owner)) = find_default_counts(cycle) {
            let zones = cycle.index.get_nodes().get_zones();
            zones.retain_lowest_domains(nodes, build_zone_counter(cycle, counts, owner));
        }
        for (_, peers) in cycle.pod.list_soft_spread() {
            nodes.try_intersect(cycle.index.get_topology_key(peers).get_labelled_nodes());
            cycle.pod.retain_least_populated(peers, nodes);
        }
    }
}
