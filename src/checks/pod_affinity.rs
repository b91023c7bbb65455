//! `PodAffinity`: for every required term, some other matching pod is in the pod's domain.

use super::{Reporter, Rule, TermMatch};
use crate::{
    index::{CountMode, NodeId, PodContext},
    plugins::inter_pod_affinity,
};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    let has_all_keys = || {
        pod.list_affinity()
            .all(|(_, peers)| pod.get_domain(peers, node).is_some())
    };
    for (term, peers) in pod.list_affinity() {
        let matched = TermMatch::new(pod, term, peers, node, CountMode::IncludeTerminating);
        if matched.count == 0 && has_all_keys() && inter_pod_affinity::is_first_of_group(pod) {
            reporter.add(true, Rule::FirstOfGroup(term));
        } else {
            reporter.add(matched.count > 0, Rule::PodAffinity(matched));
        }
    }
}
