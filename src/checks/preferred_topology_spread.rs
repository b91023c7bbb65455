//! `PreferredTopologySpread`: a `ScheduleAnyway` constraint exceeds `maxSkew`, and moving the pod to
//! a feasible node would lower the skew.

use super::{Reporter, Rule, Search};
use crate::{
    index::{CountMode, NodeId, PodContext},
    plugins::pod_topology_spread::compute_skew,
};

pub(super) fn evaluate<'a>(
    pod: &PodContext<'a>,
    node: NodeId,
    search: &mut Search,
    reporter: &mut Reporter<'a, '_>,
) {
    for (spread, peers) in pod.list_soft_spread() {
        let Some(domain) = pod
            .index
            .find_counted_domain(peers, node)
            .filter(|_| pod.is_among(peers))
        else {
            continue;
        };
        let skew = compute_skew(pod, peers, domain);
        let mut better_node = None;
        if skew > spread.max_skew {
            // Only a domain with fewer peers than remain here ends up with a lower count.
            let remaining_count = pod.count_peers(peers, domain, CountMode::Running);
            let mut candidates = pod.index.select_eligible_nodes(peers);
            candidates.subtract(&pod.select_nodes_above(peers, remaining_count - 1));
            better_node = search.find_better_node(pod, candidates, |_| true);
        }
        reporter.add(
            better_node.is_none(),
            Rule::Spread {
                spread,
                peers,
                skew: Some((domain, skew)),
                better_node,
            },
        );
    }
}
