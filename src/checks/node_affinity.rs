//! `NodeAffinity`: the node matches one of the required terms.

use super::{Reporter, Rule};
use crate::index::{NodeId, PodContext};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    let Some(terms) = &pod.rules.node.affinity else {
        return;
    };
    let node = &pod.index.get_nodes()[node];
    let matching_term = terms
        .iter()
        .find(|term| term.matches(&node.name, &node.labels));
    reporter.add(
        matching_term.is_some(),
        Rule::NodeAffinity {
            terms,
            matching_term,
        },
    );
}
