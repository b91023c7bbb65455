//! A node.

use std::{
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use foldhash::quality::FixedState;

use super::{Exemptions, Labels, Name, Resources, Taint, UNSCHEDULABLE_TAINT};

pub static HOSTNAME: LazyLock<Name> = LazyLock::new(|| "kubernetes.io/hostname".into());
pub static ZONE: LazyLock<Name> = LazyLock::new(|| "topology.kubernetes.io/zone".into());
pub static REGION: LazyLock<Name> = LazyLock::new(|| "topology.kubernetes.io/region".into());
/// The keys that `VolumeZone` reads: zone and region, then their beta forms in the same order.
pub static ZONE_LABELS: LazyLock<[Name; 4]> = LazyLock::new(|| {
    [
        ZONE.clone(),
        REGION.clone(),
        "failure-domain.beta.kubernetes.io/zone".into(),
        "failure-domain.beta.kubernetes.io/region".into(),
    ]
});

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: Arc<[Taint]>,
    pub cordoned: bool,
    /// `status.allocatable`. `None` means no limit. A resource that it does not list is 0.
    pub allocatable: Option<Resources>,
    /// `status.images`, with one entry for each name, sorted by id.
    pub images: Arc<[Image]>,
    pub ignored: Exemptions,
    /// Names the malformed quantity, if `status.allocatable` has one. `allocatable` is then `None`.
    pub unreadable: Option<Name>,
}

impl Node {
    pub fn has_failed(&self) -> bool {
        self.taints.iter().any(Taint::marks_failure)
    }

    /// Whether the node has no cordon and no transient taint.
    pub fn is_schedulable(&self) -> bool {
        !self.cordoned && !self.taints.iter().any(|taint| taint.transient)
    }

    /// The node with `taints` in place of those that have the same key and effect.
    pub fn with_taints(&self, taints: &[Taint]) -> Self {
        let is_replaced = |old: &Taint| {
            taints
                .iter()
                .any(|new| new.key == old.key && new.effect == old.effect)
        };
        let kept = self.taints.iter().filter(|old| !is_replaced(old));
        Self {
            taints: kept.chain(taints).cloned().collect(),
            ..self.clone()
        }
    }

    /// The node after `kubectl cordon` or `uncordon`, with the taint that follows from it.
    pub fn with_cordon(&self, cordoned: bool) -> Self {
        let kept = self
            .taints
            .iter()
            .filter(|taint| taint.key != UNSCHEDULABLE_TAINT.key);
        let taints = kept
            .chain(cordoned.then_some(&*UNSCHEDULABLE_TAINT))
            .cloned()
            .collect();
        Self {
            cordoned,
            taints,
            ..self.clone()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image {
    pub id: ImageId,
    pub size_bytes: i64,
}

/// The hash of an image's name. Names are long, and only `ImageLocality` compares them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ImageId(u64);

impl ImageId {
    /// A name without a tag has the tag `latest` (`normalizedImageName` upstream).
    pub fn new(name: &str) -> Self {
        let name = name.strip_suffix(":latest").unwrap_or(name);
        Self(FixedState::default().hash_one(name))
    }
}
