//! Claims, volumes, and the storage objects that restrict where they can attach.

use internment::ArcIntern;

use super::{Name, NodeTerm};

/// A pod's reference to a PersistentVolumeClaim of its namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodClaim {
    /// `claimName`. For a generic ephemeral volume, the volume's name: the claim is `POD-VOLUME`.
    pub name: Name,
    /// Set for a generic ephemeral volume, whose claim is created and deleted with the pod.
    pub ephemeral: Option<ClaimTemplate>,
}

/// The fields of a claim's spec that the scheduler reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimTemplate {
    /// `None` selects the default class, and `""` selects no class.
    pub storage_class: Option<Name>,
    pub read_write_once_pod: bool,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub namespace: Name,
    pub name: Name,
    pub spec: ClaimTemplate,
    /// `spec.volumeName`.
    pub volume: Option<Name>,
    /// The `volume.kubernetes.io/selected-node` annotation, while the claim is not bound.
    pub selected_node: Option<Name>,
    /// The claim is being deleted or is in phase Lost, so the scheduler refuses new pods that use it.
    pub is_unusable: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub name: Name,
    /// The alternatives of `nodeAffinity.required`. `None` matches every node.
    pub node_affinity: Option<ArcIntern<Box<[NodeTerm]>>>,
    /// Its zone and region labels, the beta keys included, each with its values split at `__`.
    pub zone_labels: Box<[(Name, Box<[Name]>)]>,
    /// The CSI driver, or the one that an in-tree source is migrated to.
    pub driver: Option<Name>,
    /// `""` for none.
    pub storage_class: Name,
    /// No claim is bound to it, so a claim of its class could bind to it statically.
    pub is_available: bool,
    /// Why `node_affinity` is incomplete, if it is.
    pub unreadable: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClass {
    pub name: Name,
    /// For an in-tree provisioner, the CSI driver that it is migrated to.
    pub provisioner: Name,
    /// `volumeBindingMode` is `WaitForFirstConsumer`.
    pub waits_for_consumer: bool,
    /// The alternatives of `allowedTopologies`, as `In` requirements. `None` if the list is empty.
    pub allowed_topologies: Option<ArcIntern<Box<[NodeTerm]>>>,
    /// The creation time in seconds, if the class is annotated as the default. The newest wins.
    pub default_since: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsiNode {
    /// The node's name.
    pub name: Name,
    /// `allocatable.count` of each driver that has one.
    pub attach_limits: Box<[(Name, u32)]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsiDriver {
    pub name: Name,
    /// `spec.storageCapacity`: the scheduler checks CSIStorageCapacity objects for this driver.
    pub tracks_capacity: bool,
}
