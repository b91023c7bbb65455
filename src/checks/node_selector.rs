//! `NodeSelector`: the node has every label of the selector.

use super::{Reporter, Rule};
use crate::index::{NodeId, PodContext};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    let rules = &pod.rules.node;
    if !rules.selector.is_empty() {
        reporter.add(
            rules.selector_matches(&pod.index.get_nodes()[node].labels),
            Rule::NodeSelector(&rules.selector),
        );
    }
}
