//! `TopologySpread`: for every `DoNotSchedule` constraint, the pod's domain is at most `maxSkew`
//! ahead of the emptiest.

use super::{Reporter, Rule};
use crate::{
    index::{NodeId, PodContext},
    plugins::pod_topology_spread::compute_skew,
};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    for (spread, peers) in pod.list_hard_spread() {
        let skew = pod
            .get_domain(peers, node)
            .map(|domain| (domain, compute_skew(pod, peers, domain)));
        let holds = skew.is_some_and(|(_, skew)| skew <= spread.max_skew);
        reporter.add(
            holds,
            Rule::Spread {
                spread,
                peers,
                skew,
                better_node: None,
            },
        );
    }
}
