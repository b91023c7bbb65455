//! `VolumeBinding`: the node matches each bound volume's node affinity, and the `allowedTopologies`
//! of the class of each claim that is not bound.

use super::{Candidates, Cycle, FilterFailure, FilterPlugin, claims::ResolvedClaim};
use crate::{
    index::{Input, Inputs, NodeId, NodeSet},
    model::{Name, NodeTerm},
};

pub struct VolumeBinding;

enum Constraint<'a> {
    NoNode,
    OnlyNode(&'a Name),
    AnyTerm(&'a [NodeTerm]),
}

type BuildFailure = fn(Name) -> FilterFailure;

/// The constraints of one claim, each with the failure that it gives and that failure's argument.
fn list_constraints<'a>(
    claim: &ResolvedClaim<'a>,
) -> impl Iterator<Item = (Constraint<'a>, BuildFailure, &'a Name)> {
    let constraints: [Option<(_, BuildFailure, _)>; 4] = [
        claim
            .is_unusable
            .then_some((Constraint::NoNode, FilterFailure::ClaimUnusable, claim.name)),
        claim.selected_node.map(|node| {
            (
                Constraint::OnlyNode(node),
                FilterFailure::ClaimSelectedNode as _,
                claim.name,
            )
        }),
        claim.volume.and_then(|volume| {
            Some((
                Constraint::AnyTerm(volume.node_affinity.as_ref()?),
                FilterFailure::VolumeAffinity as _,
                &volume.name,
            ))
        }),
        claim.class.and_then(|class| {
            Some((
                Constraint::AnyTerm(class.allowed_topologies.as_ref()?),
                FilterFailure::ClassTopology as _,
                &class.name,
            ))
        }),
    ];
    constraints.into_iter().flatten()
}

impl FilterPlugin for VolumeBinding {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        (!cycle.claims.is_empty()).then(|| Input::Storage.into())
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let node = &cycle.index.get_nodes()[node];
        for (constraint, build_failure, name) in cycle.claims.iter().flat_map(list_constraints) {
            let is_met = match constraint {
                Constraint::NoNode => false,
                Constraint::OnlyNode(name) => node.name == *name,
                Constraint::AnyTerm(terms) => terms
                    .iter()
                    .any(|term| term.matches(&node.name, &node.labels)),
            };
            if !is_met {
                return Err(build_failure(name.clone()));
            }
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let all_nodes = cycle.index.get_nodes();
        for (constraint, build_failure, name) in cycle.claims.iter().flat_map(list_constraints) {
            candidates.narrow(
                || build_failure(name.clone()),
                |nodes| match constraint {
                    Constraint::NoNode => *nodes = NodeSet::default(),
                    Constraint::OnlyNode(name) => {
                        nodes.intersect(&all_nodes.find_id(name).into_iter().collect())
                    }
                    Constraint::AnyTerm(terms) => all_nodes.retain_matching_terms(nodes, terms),
                },
            );
        }
        true
    }
}
