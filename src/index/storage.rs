//! Claims, volumes and the other storage objects, by name.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Claim, CsiDriver, CsiNode, Name, NameId, Pod, StorageClass, Volume};

#[derive(Clone, Default)]
pub struct Storage {
    /// By namespace and name.
    pub(super) claims: HashMap<(Name, Name), Arc<Claim>>,
    pub(super) volumes: HashMap<Name, Arc<Volume>>,
    pub(super) classes: HashMap<Name, Arc<StorageClass>>,
    pub(super) csi_nodes: HashMap<Name, Arc<CsiNode>>,
    pub(super) csi_drivers: HashMap<Name, Arc<CsiDriver>>,
    /// The number of unbound volumes of each StorageClass.
    available_volume_counts: HashMap<Name, u32>,
    /// The number of running pods that use each claim.
    claim_user_counts: HashMap<(NameId, NameId), u32>,
}

impl Storage {
    pub fn find_claim(&self, namespace: &Name, name: &Name) -> Option<&Arc<Claim>> {
        self.claims.get(&(namespace.clone(), name.clone()))
    }

    pub fn find_volume(&self, name: &Name) -> Option<&Arc<Volume>> {
        self.volumes.get(name)
    }

    pub fn find_class(&self, name: &Name) -> Option<&Arc<StorageClass>> {
        self.classes.get(name)
    }

    /// The newest default class, and among equally new ones the first by name.
    pub fn find_default_class(&self) -> Option<&Arc<StorageClass>> {
        let defaults = self
            .classes
            .values()
            .filter(|class| class.default_since.is_some());
        defaults.min_by_key(|class| (std::cmp::Reverse(class.default_since), &class.name))
    }

    pub fn find_csi_node(&self, node: &Name) -> Option<&Arc<CsiNode>> {
        self.csi_nodes.get(node)
    }

    pub fn find_csi_driver(&self, name: &Name) -> Option<&Arc<CsiDriver>> {
        self.csi_drivers.get(name)
    }

    pub fn has_available_volume(&self, class: &Name) -> bool {
        self.available_volume_counts.contains_key(class)
    }

    pub fn count_claim_users(&self, namespace: &Name, claim: &Name) -> u32 {
        self.claim_user_counts
            .get(&(namespace.get_id(), claim.get_id()))
            .copied()
            .unwrap_or(0)
    }

    pub(super) fn count_pod(&mut self, pod: &Pod, step: i32) {
        for claim in pod.claims.iter().filter(|claim| claim.ephemeral.is_none()) {
            super::add_to_count(
                &mut self.claim_user_counts,
                (pod.key.namespace.get_id(), claim.name.get_id()),
                step,
            );
        }
    }

    pub(super) fn count_volume(&mut self, volume: &Volume, step: i32) {
        if volume.is_available {
            super::add_to_count(
                &mut self.available_volume_counts,
                volume.storage_class.clone(),
                step,
            );
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.claims.is_empty()
            && self.volumes.is_empty()
            && self.classes.is_empty()
            && self.csi_nodes.is_empty()
            && self.csi_drivers.is_empty()
            && self.available_volume_counts.is_empty()
            && self.claim_user_counts.is_empty()
    }
}
