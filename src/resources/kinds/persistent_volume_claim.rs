//! PersistentVolumeClaims, and their templates in pods and StatefulSets.

use crate::{
    model::{Change, Claim, ClaimTemplate, Kind, Object},
    resources::{
        metadata::Annotation,
        registry::Resource,
        wire::{Text, messages, resource},
    },
};

resource! {
    PersistentVolumeClaim {
        2 => spec: ClaimSpec,
        3 => status: ClaimStatus,
    }
}

messages! {
    ClaimSpec {
        1 => access_modes: Vec<Text>,
        3 => volume_name: Text,
        5 => storage_class_name: Option<Text>,
    }
    ClaimStatus {
        1 => phase: Text,
    }
}

impl Resource for PersistentVolumeClaim {
    const KIND: Kind = Kind::PersistentVolumeClaim;
    const GROUP: &str = "";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let volume = self.spec.volume_name.to_optional_name();
        let selected_node = self
            .metadata
            .get_annotation(Annotation::SelectedNode)
            .filter(|_| volume.is_none());
        let claim = Claim {
            namespace: self.metadata.namespace.to_name(),
            name: self.metadata.name.to_name(),
            spec: self.convert_template(),
            selected_node: selected_node.and_then(Text::to_optional_name),
            volume,
            is_unusable: self.metadata.deletion_timestamp.is_some()
                || *self.status.phase == *"Lost",
        };
        Some(Change::Upsert(Object::Claim(claim.into())))
    }
}

impl PersistentVolumeClaim {
    pub fn convert_template(&self) -> ClaimTemplate {
        // The annotation takes precedence (`GetPersistentVolumeClaimClass` upstream).
        let annotation = self.metadata.get_annotation(Annotation::BetaStorageClass);
        ClaimTemplate {
            storage_class: annotation
                .or(self.spec.storage_class_name.as_ref())
                .map(Text::to_name),
            read_write_once_pod: self
                .spec
                .access_modes
                .iter()
                .any(|mode| **mode == *"ReadWriteOncePod"),
        }
    }
}
