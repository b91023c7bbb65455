//! `PodAntiAffinity`: for every required term, no other matching pod is in the pod's domain.

use super::{Reporter, Rule, TermMatch};
use crate::index::{CountMode, NodeId, PodContext};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    for (term, peers) in pod.list_anti_affinity() {
        let matched = TermMatch::new(pod, term, peers, node, CountMode::Running);
        reporter.add(matched.count == 0, Rule::PodAntiAffinity(matched));
    }
}
