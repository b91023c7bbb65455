//! `VolumeBinding`, `VolumeZone`, `VolumeRestrictions` and `NodeVolumeLimits`.

use std::collections::BTreeSet;

use super::Cluster;
use super::feasibility::Mode;
use super::objects::{Claim, Node, Pod, PodVolume, StorageClass, Volume};

/// Each label, with the label that a node may have in its place.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    (
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
    (
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/zone",
    ),
    (
        "failure-domain.beta.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
];

impl Cluster {
    /// `None` stands for a claim that is not in the input.
    fn list_claims(&self, pod: &Pod) -> Vec<Option<Claim>> {
        let find_claim = |name: &str| {
            let mut claims = self.claims.iter();
            claims.find(|it| {
                it.metadata.namespace == pod.metadata.namespace && it.metadata.name == name
            })
        };
        let resolve = |volume: &PodVolume| {
            if let Some(reference) = &volume.persistent_volume_claim {
                return Some(find_claim(&reference.claim_name).cloned());
            }
            let template = &volume.ephemeral.as_ref()?.volume_claim_template;
            let name = format!("{}-{}", pod.metadata.name, volume.name);
            // Each pod gets a new claim from the template.
            let mut claim = template.clone();
            claim.metadata.namespace = pod.metadata.namespace.clone();
            claim.metadata.name = name;
            Some(Some(claim))
        };
        pod.spec.volumes.iter().filter_map(resolve).collect()
    }

    fn find_volume(&self, claim: &Claim) -> Option<&Volume> {
        self.volumes.get(claim.spec.volume_name.as_ref()?)
    }

    fn find_storage_class(&self, claim: &Claim) -> Option<&StorageClass> {
        if let Some(name) = &claim.spec.storage_class_name {
            return self.storage_classes.get(name);
        }
        self.storage_classes.values().find(|class| {
            let annotations = &class.metadata.annotations;
            let is_default = annotations.get("storageclass.kubernetes.io/is-default-class");
            is_default.is_some_and(|value| value == "true")
        })
    }

    /// A refusal by one claim outranks an unknown result of another.
    pub(super) fn can_bind_claims(&self, pod: &Pod, node: &Node) -> Option<bool> {
        let claims = self.list_claims(pod);
        let results: Vec<_> = claims
            .iter()
            .map(|claim| self.can_bind_claim(claim.as_ref()?, node))
            .collect();
        if results.contains(&Some(false)) {
            return Some(false);
        }
        (!results.contains(&None)).then_some(true)
    }

    fn can_bind_claim(&self, claim: &Claim, node: &Node) -> Option<bool> {
        if claim.status.phase == "Lost" || claim.metadata.deletion_timestamp.is_some() {
            return Some(false);
        }
        if claim.spec.volume_name.is_some() {
            let required = &self.find_volume(claim)?.spec.node_affinity.required;
            return Some(required.as_ref().is_none_or(|terms| terms.matches(node)));
        }
        let selected_node = claim
            .metadata
            .annotations
            .get("volume.kubernetes.io/selected-node");
        if selected_node.is_some_and(|name| *name != node.metadata.name) {
            return Some(false);
        }
        self.can_provision(self.find_storage_class(claim)?, node)
    }

    fn can_provision(&self, class: &StorageClass, node: &Node) -> Option<bool> {
        let may_bind_statically = self.volumes.values().any(|volume| {
            volume.spec.claim_ref.is_none() && volume.spec.storage_class_name == class.metadata.name
        });
        if may_bind_statically || class.provisioner == "kubernetes.io/no-provisioner" {
            return None;
        }
        let is_allowed = class.allowed_topologies.is_empty()
            || class.allowed_topologies.iter().any(|term| {
                term.match_label_expressions.iter().all(|requirement| {
                    let value = node.get_domain(&requirement.key);
                    value.is_some_and(|value| requirement.values.contains(value))
                })
            });
        let driver = self.csi_drivers.get(&class.provisioner);
        // With immediate binding, the provisioner chooses among the allowed topologies.
        let is_certain = class.volume_binding_mode == "WaitForFirstConsumer"
            && driver.is_none_or(|it| !it.spec.storage_capacity);
        (is_certain || !is_allowed).then_some(is_allowed)
    }

    pub(super) fn matches_volume_zones(&self, pod: &Pod, node: &Node) -> bool {
        if ZONE_LABELS
            .iter()
            .all(|(key, _)| node.get_domain(key).is_none())
        {
            return true;
        }
        let claims = self.list_claims(pod);
        let mut volumes = claims
            .iter()
            .flatten()
            .filter_map(|it| self.find_volume(it));
        volumes.all(|volume| {
            ZONE_LABELS.iter().all(|&(key, alternative_key)| {
                let domain = node.get_domain(key).or(node.get_domain(alternative_key));
                volume.metadata.labels.get(key).is_none_or(|zones| {
                    domain.is_some_and(|domain| zones.split("__").any(|zone| zone == domain))
                })
            })
        })
    }

    pub(super) fn has_exclusive_claim_conflict(&self, pod: &Pod) -> bool {
        let is_used_by_peer = |claim: &Claim| {
            self.list_peers(pod)
                .filter(|(other, _)| other.metadata.namespace == pod.metadata.namespace)
                .flat_map(|(other, _)| &other.spec.volumes)
                .filter_map(|volume| volume.persistent_volume_claim.as_ref())
                .any(|reference| reference.claim_name == claim.metadata.name)
        };
        self.list_claims(pod).iter().flatten().any(|claim| {
            claim
                .spec
                .access_modes
                .iter()
                .any(|mode| mode == "ReadWriteOncePod")
                && is_used_by_peer(claim)
        })
    }

    pub(super) fn is_within_attach_limits(&self, pod: &Pod, node: &Node, mode: Mode) -> bool {
        let Some(csi_node) = self.csi_nodes.get(&node.metadata.name) else {
            return true;
        };
        csi_node.spec.drivers.iter().all(|driver| {
            let peers = self
                .list_peers_on_node(pod, node)
                .filter(|_| mode == Mode::Now);
            let attached: BTreeSet<_> = peers
                .flat_map(|other| self.list_attachments(other, &driver.name))
                .collect();
            let new_count = self
                .list_attachments(pod, &driver.name)
                .difference(&attached)
                .count();
            let limit = driver.allocatable.get("count");
            new_count == 0 || limit.is_none_or(|&limit| attached.len() + new_count <= limit)
        })
    }

    /// An identifier for each volume of the pod that `driver` attaches.
    fn list_attachments(&self, pod: &Pod, driver: &str) -> BTreeSet<String> {
        let identify = |claim: Claim| match self.find_volume(&claim) {
            Some(volume) => {
                let source = volume.spec.csi.as_ref()?;
                (source.driver == driver).then(|| source.volume_handle.clone())
            }
            // The driver of a volume that is not in the input is unknown.
            None if claim.spec.volume_name.is_some() => None,
            None => (self.find_storage_class(&claim)?.provisioner == driver)
                .then(|| format!("{}/{}", claim.metadata.namespace, claim.metadata.name)),
        };
        self.list_claims(pod)
            .into_iter()
            .flatten()
            .filter_map(identify)
            .collect()
    }
}
