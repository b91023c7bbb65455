//! The one table of kinds, which files, lists and watches all use.
//!
//! To read a kind from the API server, take its [`Descriptor`] from [`get_descriptor`]. Request
//! `get_path()` with `field_selector`, as `PartialObjectMetadata` if `is_metadata_only`, and pass each
//! list item or watch event's object to `decode_protobuf` or `decode_json`. [`get_listed_kinds`] are
//! the kinds to loop over.
//!
//! To add a kind, add it to `model::Kind`, write its file in `kinds`, and add a line to
//! [`get_descriptor`].

use anyhow::Result;
use compact_str::CompactString;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::{
    kinds::*,
    metadata::{Identity, Metadata, Outline},
    wire::{Message, format_json_error},
};
use crate::model::{Change, Kind, Kinds, Name};

/// The namespace of an object that names none, unless the caller gives another.
pub const DEFAULT_NAMESPACE: &str = "default";

pub fn get_descriptor(kind: Kind) -> &'static Descriptor {
    macro_rules! describe {
        ($resource:ty) => {
            &const { Descriptor::new::<$resource>() }
        };
    }
    match kind {
        Kind::Namespace => describe!(namespace::Namespace),
        Kind::Node => describe!(node::Node),
        Kind::PriorityClass => describe!(priority_class::PriorityClass),
        Kind::StorageClass => describe!(storage_class::StorageClass),
        Kind::CsiDriver => describe!(csi_driver::CsiDriver),
        Kind::CsiNode => describe!(csi_node::CsiNode),
        Kind::PersistentVolume => describe!(persistent_volume::PersistentVolume),
        Kind::PersistentVolumeClaim => describe!(persistent_volume_claim::PersistentVolumeClaim),
        Kind::PodDisruptionBudget => describe!(pod_disruption_budget::PodDisruptionBudget),
        Kind::Deployment => describe!(deployment::Deployment),
        Kind::StatefulSet => describe!(stateful_set::StatefulSet),
        Kind::DaemonSet => describe!(daemon_set::DaemonSet),
        Kind::Job => describe!(job::Job),
        Kind::ReplicaSet => describe!(replica_set::ReplicaSet),
        Kind::CronJob => describe!(cron_job::CronJob),
        Kind::Pod => describe!(pod::Pod),
    }
}

/// The kinds that are listed from the API server and read from dumps.
pub fn get_listed_kinds() -> Kinds {
    Kinds::all() - Kind::MANIFEST_ONLY
}

/// The command that saves every listed kind.
pub fn format_dump_command() -> String {
    let plurals: Vec<_> = get_listed_kinds().iter().map(Kind::get_plural).collect();
    format!("kubectl get {} -A -o json", plurals.join(","))
}

pub struct Descriptor {
    pub kind: Kind,
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub field_selector: Option<&'static str>,
    /// The record needs only `metadata`.
    pub is_metadata_only: bool,
    protobuf_decoder: fn(&[u8]) -> Result<Decoded>,
    json_decoder: fn(&mut JsonDeserializer, &str) -> serde_json::Result<Decoded>,
    partial_converter: fn(Outline, Name) -> Option<Change>,
    pub is_namespaced: bool,
}

pub type JsonDeserializer<'a> = serde_json::Deserializer<serde_json::de::SliceRead<'a>>;

pub struct Decoded {
    /// A `Delete` for a finished pod or Job.
    pub change: Change,
    pub resource_version: CompactString,
    /// False for a watch bookmark, whose `change` means nothing.
    pub has_name: bool,
}

/// A kind's wire type.
pub(super) trait Resource: Message + HasMetadata + DeserializeOwned {
    const KIND: Kind;
    const GROUP: &str;
    const IS_NAMESPACED: bool;
    const VERSION: &str = "v1";
    const FIELD_SELECTOR: Option<&str> = None;
    const IS_METADATA_ONLY: bool = false;

    /// `None` if the object takes no part in scheduling.
    fn convert(&self) -> Option<Change>;

    /// The record of an object that does not decode. `None` makes it absent, and so unknown.
    fn convert_partial(_outline: Outline, _reason: Name) -> Option<Change> {
        None
    }
}

/// Implemented by the `resource!` macro.
pub(super) trait HasMetadata {
    fn get_metadata_mut(&mut self) -> &mut Metadata;
}

impl Descriptor {
    const fn new<R: Resource>() -> Self {
        Self {
            kind: R::KIND,
            group: R::GROUP,
            version: R::VERSION,
            field_selector: R::FIELD_SELECTOR,
            is_metadata_only: R::IS_METADATA_ONLY,
            is_namespaced: R::IS_NAMESPACED,
            protobuf_decoder: |bytes| Ok(convert(&mut R::decode(bytes)?, DEFAULT_NAMESPACE)),
            json_decoder: |from, namespace| deserialize::<R, _>(from, namespace),
            partial_converter: R::convert_partial,
        }
    }

    /// The URL path of the kind's objects in all namespaces.
    pub fn get_path(&self) -> String {
        let (version, plural) = (self.version, self.kind.get_plural());
        match self.group {
            "" => format!("/api/{version}/{plural}"),
            group => format!("/apis/{group}/{version}/{plural}"),
        }
    }

    /// Decodes one object, without the `k8s\0` envelope.
    ///
    /// A malformed object gives a record that is marked unreadable, or a `Delete`. The result is an
    /// error only if not even its name decodes.
    pub fn decode_protobuf(&self, bytes: &[u8]) -> Result<Decoded> {
        (self.protobuf_decoder)(bytes).or_else(|error| {
            let outline =
                Outline::decode(bytes).or_else(|_| Identity::decode(bytes).map(Outline::from))?;
            Ok(self.convert_partial(outline, &error.to_string(), DEFAULT_NAMESPACE))
        })
    }

    /// As [`Self::decode_protobuf`], for the JSON text of one object.
    pub fn decode_json(&self, text: &[u8]) -> serde_json::Result<Decoded> {
        self.decode_json_in_namespace(text, DEFAULT_NAMESPACE)
    }

    pub fn decode_json_in_namespace(
        &self,
        text: &[u8],
        default_namespace: &str,
    ) -> serde_json::Result<Decoded> {
        let from = &mut serde_json::Deserializer::from_slice(text);
        self.deserialize_json(from, default_namespace)
            .or_else(|error| {
                let outline = serde_json::from_slice(text)
                    .or_else(|_| serde_json::from_slice::<Identity>(text).map(Outline::from))?;
                Ok(self.convert_partial(outline, &format_json_error(&error), default_namespace))
            })
    }

    /// Reads the next object of `from`. A malformed one is an error.
    pub fn deserialize_json(
        &self,
        from: &mut JsonDeserializer,
        default_namespace: &str,
    ) -> serde_json::Result<Decoded> {
        (self.json_decoder)(from, default_namespace)
    }

    fn convert_partial(
        &self,
        mut outline: Outline,
        error: &str,
        default_namespace: &str,
    ) -> Decoded {
        outline.metadata.apply_defaults(default_namespace);
        let key = outline.metadata.get_key(self.kind, self.is_namespaced);
        let reason = format!("the {} does not decode: {error}", self.kind);
        Decoded {
            resource_version: outline.metadata.resource_version.0.clone(),
            has_name: !key.name.is_empty(),
            change: (self.partial_converter)(outline, Name::from(&*reason))
                .unwrap_or(Change::Delete(key)),
        }
    }
}

/// Reads an object of one of `Kind::REQUIRED` from any format. A malformed one is an error.
pub fn deserialize_required<'de, D: Deserializer<'de>>(
    kind: Kind,
    from: D,
    default_namespace: &str,
) -> Result<Decoded, D::Error> {
    match kind {
        Kind::Pod => deserialize::<pod::Pod, D>(from, default_namespace),
        Kind::Node => deserialize::<node::Node, D>(from, default_namespace),
        Kind::Namespace => deserialize::<namespace::Namespace, D>(from, default_namespace),
        other => unreachable!("{other} is not in Kind::REQUIRED"),
    }
}

fn deserialize<'de, R: Resource, D: Deserializer<'de>>(
    from: D,
    default_namespace: &str,
) -> Result<Decoded, D::Error> {
    Ok(convert(
        &mut <R as Deserialize>::deserialize(from)?,
        default_namespace,
    ))
}

fn convert<R: Resource>(resource: &mut R, default_namespace: &str) -> Decoded {
    resource
        .get_metadata_mut()
        .apply_defaults(default_namespace);
    let change = resource.convert();
    let metadata = resource.get_metadata_mut();
    Decoded {
        change: change
            .unwrap_or_else(|| Change::Delete(metadata.get_key(R::KIND, R::IS_NAMESPACED))),
        resource_version: std::mem::take(&mut metadata.resource_version.0),
        has_name: !metadata.name.is_empty(),
    }
}
