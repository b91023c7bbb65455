//! PersistentVolumes.

use crate::{
    model::{Change, Kind, Name, Object, Volume},
    resources::{
        metadata::{Annotation, Outline},
        registry::Resource,
        selectors::{NodeSelector, NodeTerm},
        unreadable::Unreadable,
        wire::{Field, Message, Present, Text, Value, messages, resource},
    },
};

/// The keys that the `VolumeZone` filter compares.
const ZONE_LABEL_KEYS: [&str; 4] = [
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

resource! {
    PersistentVolume {
        2 => spec: VolumeSpec,
        3 => status: VolumeStatus,
    }
}

messages! {
    /// The numbers are those of `PersistentVolumeSource`. `VolumeSpec` sets the fields with number 0.
    VolumeFields {
        0 => claim_ref: Option<ClaimReference>,
        0 => storage_class_name: Text,
        0 => node_affinity: VolumeNodeAffinity,
        1 => gce_persistent_disk: Option<Present>,
        2 => aws_elastic_block_store: Option<Present>,
        8 => cinder: Option<Present>,
        13 => azure_file: Option<Present>,
        14 => vsphere_volume: Option<Present>,
        16 => azure_disk: Option<Present>,
        18 => portworx_volume: Option<Present>,
        22 => csi: CsiSource,
    }
    ClaimReference {
        4 => uid: Text,
    }
    VolumeNodeAffinity {
        1 => required: Option<NodeSelector>,
    }
    CsiSource {
        1 => driver: Text,
    }
    VolumeStatus {
        1 => phase: Text,
    }
}

/// Protobuf nests a volume's source, and JSON has it inline.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct VolumeSpec(VolumeFields);

impl Message for VolumeSpec {
    fn merge_field(&mut self, number: u32, value: Value) -> anyhow::Result<()> {
        match number {
            2 => self.0.merge(value),
            4 => self.0.claim_ref.merge(value),
            6 => self.0.storage_class_name.merge(value),
            9 => self.0.node_affinity.merge(value),
            _ => Ok(()),
        }
    }
}

impl Resource for PersistentVolume {
    const KIND: Kind = Kind::PersistentVolume;
    const GROUP: &str = "";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        Some(Change::Upsert(Object::Volume(self.to_record().into())))
    }

    fn convert_partial(Outline { metadata, .. }: Outline, reason: Name) -> Option<Change> {
        let volume = Self {
            metadata,
            ..Self::default()
        }
        .to_record();
        let volume = Volume {
            is_available: false,
            unreadable: Some(reason),
            ..volume
        };
        Some(Change::Upsert(Object::Volume(volume.into())))
    }
}

impl PersistentVolume {
    fn to_record(&self) -> Volume {
        let (spec, mut unreadable) = (&self.spec.0, Unreadable::default());
        let node_affinity = spec.node_affinity.required.as_ref().map(|required| {
            unreadable
                .collect_valid(required.node_selector_terms.iter().map(NodeTerm::convert))
                .into()
        });
        let class_annotation = self.metadata.get_annotation(Annotation::BetaStorageClass);
        // A reference without a uid only reserves the volume for a claim that is not bound yet.
        let is_bound = spec
            .claim_ref
            .as_ref()
            .is_some_and(|claim| !claim.uid.is_empty())
            || matches!(&*self.status.phase, "Bound" | "Released" | "Failed");
        Volume {
            name: self.metadata.name.to_name(),
            node_affinity,
            zone_labels: ZONE_LABEL_KEYS
                .into_iter()
                .filter_map(|key| self.parse_zone_label(key))
                .collect(),
            driver: spec.get_driver(),
            storage_class: class_annotation
                .unwrap_or(&spec.storage_class_name)
                .to_name(),
            is_available: !is_bound && self.metadata.deletion_timestamp.is_none(),
            unreadable: unreadable.0,
        }
    }

    /// The scheduler ignores a label with an empty value in it (`LabelZonesToSet` upstream).
    fn parse_zone_label(&self, key: &str) -> Option<(Name, Box<[Name]>)> {
        let (_, value) = self
            .metadata
            .labels
            .iter()
            .find(|(other, _)| **other == *key)?;
        let zones = value
            .split("__")
            .map(str::trim)
            .map(|zone| (!zone.is_empty()).then(|| zone.into()));
        Some((key.into(), zones.collect::<Option<_>>()?))
    }
}

impl VolumeFields {
    fn get_driver(&self) -> Option<Name> {
        let in_tree_sources = [
            (&self.aws_elastic_block_store, "kubernetes.io/aws-ebs"),
            (&self.azure_disk, "kubernetes.io/azure-disk"),
            (&self.azure_file, "kubernetes.io/azure-file"),
            (&self.cinder, "kubernetes.io/cinder"),
            (&self.gce_persistent_disk, "kubernetes.io/gce-pd"),
            (&self.portworx_volume, "kubernetes.io/portworx-volume"),
            (&self.vsphere_volume, "kubernetes.io/vsphere-volume"),
        ];
        match in_tree_sources.iter().find(|(source, _)| source.is_some()) {
            Some((_, plugin)) => Some(get_csi_driver(plugin).into()),
            None => self.csi.driver.to_optional_name(),
        }
    }
}

/// The CSI driver that an in-tree plugin is migrated to (k8s.io/csi-translation-lib), or else `plugin`.
pub fn get_csi_driver(plugin: &str) -> &str {
    match plugin {
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/azure-file" => "file.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/portworx-volume" => "pxd.portworx.com",
        "kubernetes.io/vsphere-volume" => "csi.vsphere.vmware.com",
        other => other,
    }
}
