//! The pods whose eviction may reduce a problem.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Planner, Problem, problem::Exposure};
use crate::{
    checks::{self, Rule, Search},
    index::{Index, PodId},
    model::{Check, PodKey, Scenario, WorkloadKey},
};

/// For a single point of failure, the pods of this many nodes are tried.
const MAX_TRIED_NODES: usize = 4;

impl Planner<'_> {
    /// The most obvious one comes first.
    pub(super) fn list_candidates(&self, problem: &Problem) -> Vec<PodKey> {
        let index = self.engine.get_index();
        let pods = match problem {
            Problem::SinglePoint(scenario, key) => self.list_excess_pods(key, *scenario),
            Problem::Violation(key, check) | Problem::Advisory(key, check) => {
                let own = index.find_pod(key);
                let other = own.and_then(|pod| match check {
                    Check::TopologySpread | Check::PreferredTopologySpread => {
                        self.find_more_skewed_sibling(pod, *check)
                    }
                    _ => find_only_conflicting_pod(index, pod, *check),
                });
                own.into_iter().chain(other).collect()
            }
        };
        let keys = pods.into_iter().map(|pod| index.get_pod(pod).key.clone());
        keys.collect()
    }

    /// One pod of each of a few nodes, from the domains that hold too many. Those with findings first.
    fn list_excess_pods(&self, key: &WorkloadKey, scenario: Scenario) -> Vec<PodId> {
        let index = self.engine.get_index();
        let Some(exposure) = index
            .find_workload(key)
            .and_then(|workload| Exposure::compute(index, workload, scenario))
        else {
            return Vec::new();
        };
        let domains = exposure.pods_by_domain.iter();
        let pods = domains
            .filter(|pods| pods.len() > exposure.get_limit() as usize)
            .flatten()
            .copied();
        pods.filter(|pod| !self.histories.has_moved(&index.get_pod(*pod).key))
            .sorted_by_key(|pod| {
                let finding_count = self.engine.get_result(*pod).findings.len();
                Reverse((finding_count, &index.get_pod(*pod).key))
            })
            // Pods of one node differ to the scheduler only by their volumes.
            .unique_by(|pod| {
                let has_claims = !index.get_pod(*pod).claims.is_empty();
                (index.get_state(*pod).node, has_claims.then_some(*pod))
            })
            .take(MAX_TRIED_NODES)
            .collect()
    }

    /// Moving a pod out of the fullest domain can resolve the findings of less full ones too.
    fn find_more_skewed_sibling(&self, pod: PodId, check: Check) -> Option<PodId> {
        let index = self.engine.get_index();
        let get_skew = |pod| {
            let skews = list_unmet_rules(index, pod, check).filter_map(|rule| match rule {
                Rule::Spread { skew, .. } => skew.map(|(_, skew)| skew),
                _ => None,
            });
            skews.max()
        };
        let own_skew = get_skew(pod)?;
        index
            .list_workload_pods(index.find_pod_workload(pod)?)
            .filter(|other| self.engine.get_result(*other).findings.contains(check))
            .filter(|other| !self.histories.has_moved(&index.get_pod(*other).key))
            .max_by_key(|other| (get_skew(*other), &index.get_pod(*other).key))
            .filter(|other| get_skew(*other) > Some(own_skew))
    }
}

/// The other pod of an anti-affinity finding, if there is just one.
fn find_only_conflicting_pod(index: &Index, pod: PodId, check: Check) -> Option<PodId> {
    let Ok(Rule::PodAntiAffinity(matched)) = list_unmet_rules(index, pod, check).exactly_one()
    else {
        return None;
    };
    let domain = matched.domain.filter(|_| matched.count == 1)?;
    let nodes = index.get_topology_key(matched.peers).get_nodes(domain)?;
    nodes
        .iter()
        .flat_map(|node| index.get_nodes().list_pods(node))
        .find(|other| {
            *other != pod
                && index.is_peer(matched.peers, *other)
                && !index.get_pod(*other).terminating
        })
}

fn list_unmet_rules(index: &Index, pod: PodId, check: Check) -> impl Iterator<Item = Rule<'_>> {
    let (context, mut results) = (index.get_context(pod), Vec::new());
    if let Some(node) = context.get_current_node() {
        let search = &mut Search::default();
        checks::evaluate_check(check, &context, node, search, &mut |it| results.push(it));
    }
    results.into_iter().filter(|it| !it.holds).map(|it| it.rule)
}
