//! `NodeVolumeLimits`: the node can attach the pod's volumes, within its CSINode's limits.

use foldhash::HashSet;

use super::{
    Cycle, FilterFailure, FilterMode, FilterPlugin,
    claims::{ResolvedClaim, resolve_claim},
};
use crate::{
    index::{Input, Inputs, NodeId, PodId},
    model::{Name, NameId},
};

pub struct NodeVolumeLimits;

/// Pods that share a claim share its attachment. An ephemeral claim belongs to one pod.
type Attachment = (NameId, NameId, Option<PodId>);

fn identify_attachment(cycle: &Cycle, pod: PodId, claim: &ResolvedClaim) -> Attachment {
    (
        cycle.index.get_pod(pod).key.namespace.get_id(),
        claim.name.get_id(),
        claim.is_ephemeral.then_some(pod),
    )
}

/// The attachments of `driver` that the other pods on `node` hold.
fn list_attachments(cycle: &Cycle, node: NodeId, driver: &Name) -> HashSet<Attachment> {
    let (index, mut attachments) = (cycle.index, HashSet::default());
    let excluded = cycle.pod.find_excluded_pod_on(node);
    for id in index.get_nodes().list_pods(node) {
        let pod = index.get_pod(id);
        if pod.terminating || excluded.is_some_and(|excluded| std::sync::Arc::ptr_eq(excluded, pod))
        {
            continue;
        }
        let claims = pod
            .claims
            .iter()
            .map(|claim| resolve_claim(index, id, claim));
        let of_driver = claims.filter(|claim| claim.driver == Some(driver));
        attachments.extend(of_driver.map(|claim| identify_attachment(cycle, id, &claim)));
    }
    attachments
}

impl FilterPlugin for NodeVolumeLimits {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        let applies = cycle.claims.iter().any(|claim| claim.driver.is_some());
        applies.then(|| match cycle.mode {
            FilterMode::Current => Input::Storage | Input::Capacity,
            FilterMode::Permanent => Input::Storage.into(),
        })
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let nodes = cycle.index.get_nodes();
        let Some(csi_node) = cycle.index.get_storage().find_csi_node(&nodes[node].name) else {
            return Ok(());
        };
        let max_attachment_count = nodes.get_usage(node).claim_count as usize + cycle.claims.len();
        for (driver, limit) in &csi_node.attach_limits {
            let mut own_claims = cycle
                .claims
                .iter()
                .filter(|claim| claim.driver == Some(driver))
                .peekable();
            if max_attachment_count <= *limit as usize || own_claims.peek().is_none() {
                continue;
            }
            let mut attachments = match cycle.mode {
                FilterMode::Current => list_attachments(cycle, node, driver),
                FilterMode::Permanent => HashSet::default(),
            };
            let existing_count = attachments.len();
            attachments
                .extend(own_claims.map(|claim| identify_attachment(cycle, cycle.pod.id, claim)));
            if attachments.len() > existing_count.max(*limit as usize) {
                return Err(FilterFailure::AttachLimit(driver.clone()));
            }
        }
        Ok(())
    }
}
