//! The typed result of one rule. `output` turns it into words.

use super::ineffective::IneffectiveRule;
use crate::{
    index::{CountMode, Domain, NodeId, Peers, PodContext},
    model::{Name, NodeTerm, PodTerm, Requirement, Spread, Taint},
};

pub struct RuleResult<'a> {
    pub holds: bool,
    /// For a preferred term.
    pub weight: Option<i32>,
    pub rule: Rule<'a>,
}

/// A rule, and the facts that decided it.
pub enum Rule<'a> {
    NodeSelector(&'a [Requirement]),
    NodeAffinity {
        terms: &'a [NodeTerm],
        matching_term: Option<&'a NodeTerm>,
    },
    PreferredNodeTerm(&'a NodeTerm),
    PodAffinity(TermMatch<'a>),
    /// An affinity term without a match, which holds because the pod is the first of its group.
    FirstOfGroup(&'a PodTerm),
    PodAntiAffinity(TermMatch<'a>),
    Spread {
        spread: &'a Spread,
        peers: &'a Peers,
        /// `None` if the node lacks the key.
        skew: Option<(Domain, u32)>,
        /// For `ScheduleAnyway`: a feasible node that would lower the skew.
        better_node: Option<NodeId>,
    },
    Taint(&'a Taint),
    SingleDomain {
        key: &'a Name,
        /// The number of the workload's pods, if they are two or more and all in one domain.
        pod_count: Option<usize>,
        /// A feasible node in another domain.
        better_node: Option<NodeId>,
    },
    Ineffective(IneffectiveRule<'a>),
}

/// The other pods that a term selects in the domain of the pod's node.
#[derive(Clone, Copy)]
pub struct TermMatch<'a> {
    pub term: &'a PodTerm,
    pub peers: &'a Peers,
    /// `None` if the node lacks the key.
    pub domain: Option<Domain>,
    pub count: u32,
}

impl<'a> TermMatch<'a> {
    pub(super) fn new(
        pod: &PodContext,
        term: &'a PodTerm,
        peers: &'a Peers,
        node: NodeId,
        mode: CountMode,
    ) -> Self {
        let domain = pod.get_domain(peers, node);
        Self {
            term,
            peers,
            domain,
            count: domain.map_or(0, |domain| pod.count_peers(peers, domain, mode)),
        }
    }
}
