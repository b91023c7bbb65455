//! `SingleDomain`: a workload has a rule that spreads it, all of its pods are in one domain of that
//! rule's key, and another domain has a feasible node.

use itertools::Itertools;

use super::{Reporter, Rule, Search};
use crate::{
    index::{Index, NodeId, Peers, PodContext, WorkloadId},
    model::Name,
};

pub(super) fn evaluate<'a>(
    pod: &PodContext<'a>,
    node: NodeId,
    search: &mut Search,
    reporter: &mut Reporter<'a, '_>,
) {
    let Some(workload) = pod.index.find_pod_workload(pod.id) else {
        return;
    };
    for (position, (key, peers)) in list_spread_keys(pod).enumerate() {
        if list_spread_keys(pod)
            .take(position)
            .any(|(earlier, _)| earlier == key)
        {
            continue;
        }
        let cached = search.single_domain_counts.entry((workload, key.get_id()));
        let pod_count =
            *cached.or_insert_with(|| count_single_domain_pods(pod.index, workload, peers));
        let better_node = pod_count
            .and(pod.get_domain(peers, node))
            .and_then(|domain| {
                let key = pod.index.get_topology_key(peers);
                let mut candidates = key.get_labelled_nodes().clone();
                key.write_domain(domain, &mut candidates, false);
                search.find_better_node(pod, candidates, |_| true)
            });
        reporter.add(
            better_node.is_none(),
            Rule::SingleDomain {
                key,
                pod_count,
                better_node,
            },
        );
    }
}

/// The number of the workload's running pods, if they are two or more and all in one domain.
fn count_single_domain_pods(index: &Index, workload: WorkloadId, peers: &Peers) -> Option<usize> {
    let list_nodes = || {
        index
            .list_workload_pods(workload)
            .filter_map(|pod| index.get_state(pod).node)
    };
    list_nodes()
        .map(|node| index.get_topology_key(peers).get_domain(node))
        .all_equal_value()
        .ok()??;
    Some(list_nodes().count()).filter(|count| *count >= 2)
}

/// The keys over which the pod's rules separate it from pods with its own labels.
fn list_spread_keys<'a>(pod: &PodContext<'a>) -> impl Iterator<Item = (&'a Name, &'a Peers)> {
    let anti_affinity = pod
        .list_preferred_anti_affinity()
        .map(|(weighted, peers)| (&weighted.term.topology_key, peers));
    let spread = pod
        .list_spread()
        .map(|(spread, peers)| (&spread.topology_key, peers));
    anti_affinity
        .chain(spread)
        .filter(|(_, peers)| pod.is_among(peers))
}
