//! The `metadata` of an object of any kind.

use super::wire::{Boolean, Integer, Map, MapEntries, StringMap, Text, Time, messages};
use crate::model::{Exemptions, Kind, Labels, ObjectKey, bound_text};

messages! {
    Metadata {
        1 => name: Text,
        2 => generate_name: Text,
        3 => namespace: Text,
        5 => uid: Text,
        6 => resource_version: Text,
        7 => generation: Integer,
        8 => creation_timestamp: Time,
        9 => deletion_timestamp: Option<Time>,
        11 => labels: StringMap,
        12 => annotations: Map<Annotations>,
        13 => owner_references: Vec<OwnerReference>,
    }
    OwnerReference {
        1 => kind: Text,
        3 => name: Text,
        6 => controller: Boolean,
    }
    /// What is kept of an object that does not decode.
    Outline {
        1 => metadata: Metadata,
        2 => spec: Binding,
    }
    /// Of a pod's spec.
    Binding {
        10 => node_name: Text,
    }
    /// What is kept of an object whose [`Outline`] does not decode either.
    Identity {
        1 => metadata: IdentityMetadata,
    }
    IdentityMetadata {
        1 => name: Text,
        3 => namespace: Text,
        6 => resource_version: Text,
    }
}

impl From<Identity> for Outline {
    fn from(Identity { metadata }: Identity) -> Self {
        let metadata = Metadata {
            name: metadata.name,
            namespace: metadata.namespace,
            resource_version: metadata.resource_version,
            ..Metadata::default()
        };
        Self {
            metadata,
            spec: Binding::default(),
        }
    }
}

/// The annotations that are read. Others can be large, and can quote a pod's environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Annotation {
    Ignore,
    MinAvailable,
    Mirror,
    SelectedNode,
    BetaStorageClass,
    DefaultClass,
    BetaDefaultClass,
}

impl Annotation {
    fn from_key(key: &str) -> Option<Self> {
        Some(match key {
            "misplaced/ignore" => Self::Ignore,
            "misplaced/min-available" => Self::MinAvailable,
            "kubernetes.io/config.mirror" => Self::Mirror,
            "volume.kubernetes.io/selected-node" => Self::SelectedNode,
            "volume.beta.kubernetes.io/storage-class" => Self::BetaStorageClass,
            "storageclass.kubernetes.io/is-default-class" => Self::DefaultClass,
            "storageclass.beta.kubernetes.io/is-default-class" => Self::BetaDefaultClass,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Annotations(Vec<(Annotation, Text)>);

impl MapEntries for Annotations {
    type Value = Text;

    fn is_key_needed(key: &str) -> bool {
        Annotation::from_key(key).is_some()
    }

    fn insert_entry(&mut self, key: &str, value: Option<Text>) {
        self.0
            .extend(Annotation::from_key(key).zip(Some(value.unwrap_or_default())));
    }
}

impl Metadata {
    pub fn apply_defaults(&mut self, default_namespace: &str) {
        if self.namespace.is_empty() {
            self.namespace.0 = default_namespace.into();
        }
        if self.name.is_empty() {
            self.name = std::mem::take(&mut self.generate_name);
        }
    }

    pub fn get_key(&self, kind: Kind, is_namespaced: bool) -> ObjectKey {
        ObjectKey {
            kind,
            namespace: is_namespaced.then(|| self.namespace.to_name()),
            name: bound_text(&self.name).into(),
        }
    }

    pub fn get_labels(&self) -> Labels {
        self.labels
            .iter()
            .map(|(key, value)| (key.to_name(), value.to_name()))
            .collect()
    }

    pub fn get_annotation(&self, annotation: Annotation) -> Option<&Text> {
        let entry = self
            .annotations
            .0
            .iter()
            .find(|(key, _)| *key == annotation);
        entry.map(|(_, value)| value)
    }

    pub fn get_exemptions(&self) -> Exemptions {
        self.get_annotation(Annotation::Ignore)
            .map(|names| Exemptions::parse(names))
            .unwrap_or_default()
    }

    pub fn get_controller(&self) -> Option<&OwnerReference> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller.0)
    }
}
