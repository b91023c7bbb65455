//! An object of any kind as kube's watcher needs it: undecoded JSON, and its `resourceVersion`.

use std::borrow::Cow;

use kube::{Resource, api::ObjectMeta, core::DynamicResourceScope};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use crate::{
    model::{Change, Kind},
    resources::get_descriptor,
};

#[derive(Clone, Debug)]
pub struct WatchedObject {
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl WatchedObject {
    pub fn decode(&self, kind: Kind) -> serde_json::Result<Change> {
        Ok(get_descriptor(kind)
            .decode_json(self.json.get().as_bytes())?
            .change)
    }
}

impl<'de> Deserialize<'de> for WatchedObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct VersionedObject {
            metadata: VersionedMeta,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct VersionedMeta {
            resource_version: Option<String>,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let object: VersionedObject = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        let metadata = ObjectMeta {
            resource_version: object.metadata.resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, json })
    }
}

impl Resource for WatchedObject {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.get_name().into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        get_descriptor(*kind).group.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        get_descriptor(*kind).version.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.get_plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
