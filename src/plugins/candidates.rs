//! The nodes that the filters have not rejected so far.

use super::FilterFailure;
use crate::index::{NodeId, NodeSet};

/// The nodes whose first failing filter is the same.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub failure: FilterFailure,
    pub nodes: NodeSet,
}

pub(super) struct Candidates {
    pub nodes: NodeSet,
    /// `None` unless the caller asks why nodes are rejected.
    pub rejections: Option<Vec<Rejection>>,
}

impl Candidates {
    /// Applies `narrow`, which removes exactly the nodes that fail with `get_failure`.
    pub fn narrow(
        &mut self,
        get_failure: impl FnOnce() -> FilterFailure,
        narrow: impl FnOnce(&mut NodeSet),
    ) {
        if self.rejections.is_none() {
            return narrow(&mut self.nodes);
        }
        let mut rejected = self.nodes.clone();
        narrow(&mut self.nodes);
        rejected.subtract(&self.nodes);
        if !rejected.is_empty() {
            self.record(get_failure(), |nodes| nodes.unite(&rejected));
        }
    }

    /// Applies `prune`, which removes rejected nodes without telling why, unless reasons are recorded.
    pub fn prune(&mut self, prune: impl FnOnce(&mut NodeSet)) {
        if self.rejections.is_none() {
            prune(&mut self.nodes);
        }
    }

    pub fn reject(&mut self, node: NodeId, failure: FilterFailure) {
        self.nodes.set(node, false);
        self.record(failure, |nodes| nodes.set(node, true));
    }

    fn record(&mut self, failure: FilterFailure, add_nodes: impl FnOnce(&mut NodeSet)) {
        let Some(rejections) = &mut self.rejections else {
            return;
        };
        let rejection = match rejections
            .iter()
            .position(|rejection| rejection.failure == failure)
        {
            Some(position) => &mut rejections[position],
            None => rejections.push_mut(Rejection {
                failure,
                nodes: self.nodes.new_empty(),
            }),
        };
        add_nodes(&mut rejection.nodes);
    }
}
