//! `VolumeRestrictions`: no other pod uses one of the pod's `ReadWriteOncePod` claims.

use super::{Candidates, Cycle, FilterFailure, FilterMode, FilterPlugin};
use crate::{
    index::{Input, Inputs, NodeId, NodeSet},
    model::{Name, PodClaim},
};

pub struct VolumeRestrictions;

fn find_claim_in_use<'a>(cycle: &Cycle<'a>) -> Option<&'a Name> {
    let mut exclusive = cycle
        .claims
        .iter()
        .filter(|claim| claim.is_exclusive)
        .map(|claim| claim.name);
    exclusive.find(|name| {
        let is_same = |claim: &&PodClaim| claim.ephemeral.is_none() && claim.name == **name;
        let released = cycle
            .pod
            .get_excluded_pod()
            .map_or(0, |pod| pod.claims.iter().filter(is_same).count());
        cycle
            .index
            .get_storage()
            .count_claim_users(&cycle.pod.pod.key.namespace, name) as usize
            > released
    })
}

impl FilterPlugin for VolumeRestrictions {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        let applies = cycle.mode == FilterMode::Current
            && cycle.claims.iter().any(|claim| claim.is_exclusive);
        applies.then(|| Input::Storage | Input::ClaimUsers)
    }

    fn filter(&self, cycle: &Cycle, _node: NodeId) -> Result<(), FilterFailure> {
        find_claim_in_use(cycle).map_or(Ok(()), |claim| {
            Err(FilterFailure::ClaimInUse(claim.clone()))
        })
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        if let Some(claim) = find_claim_in_use(cycle) {
            candidates.narrow(
                || FilterFailure::ClaimInUse(claim.clone()),
                |nodes| *nodes = NodeSet::default(),
            );
        }
        true
    }
}
