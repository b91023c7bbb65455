//! Nodes.

use crate::{
    model::{self, Change, Image, Kind, Name},
    resources::{
        metadata::Outline,
        registry::Resource,
        resource_list::QuantityMap,
        wire::{Boolean, ImageName, Integer, Text, messages, resource},
    },
};

resource! {
    Node {
        2 => spec: NodeSpec,
        3 => status: NodeStatus,
    }
}

messages! {
    NodeSpec {
        4 => unschedulable: Boolean,
        5 => taints: Vec<Taint>,
    }
    Taint {
        1 => key: Text,
        2 => value: Text,
        3 => effect: Text,
    }
    NodeStatus {
        1 => capacity: QuantityMap,
        2 => allocatable: QuantityMap,
        8 => images: Vec<ContainerImage>,
    }
    ContainerImage {
        1 => names: Vec<ImageName>,
        2 => size_bytes: Integer,
    }
}

impl Resource for Node {
    const KIND: Kind = Kind::Node;
    const GROUP: &str = "";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        Some(self.to_record().into())
    }

    fn convert_partial(Outline { metadata, .. }: Outline, reason: Name) -> Option<Change> {
        let node = Self {
            metadata,
            ..Self::default()
        }
        .to_record();
        Some(
            model::Node {
                unreadable: Some(reason),
                ..node
            }
            .into(),
        )
    }
}

impl Node {
    fn to_record(&self) -> model::Node {
        // The scheduler also ignores an effect that it does not know.
        let taints = self.spec.taints.iter().filter_map(|taint| {
            Some(model::Taint {
                effect: taint.effect.parse().ok()?,
                key: taint.key.to_name(),
                value: taint.value.to_name(),
                transient: false,
            })
        });
        // The API server defaults `allocatable` to `capacity`.
        let allocatable = [&self.status.allocatable, &self.status.capacity]
            .into_iter()
            .find(|list| !list.is_empty() || list.unreadable.is_some());
        model::Node {
            name: self.metadata.name.to_name(),
            labels: self.metadata.get_labels(),
            taints: taints.collect(),
            cordoned: self.spec.unschedulable.0,
            allocatable: allocatable
                .filter(|list| list.unreadable.is_none())
                .map(|list| list.to_resources()),
            images: self.list_images().into(),
            ignored: self.metadata.get_exemptions(),
            unreadable: allocatable.and_then(|list| list.unreadable.clone()),
        }
    }

    fn list_images(&self) -> Vec<Image> {
        let mut images = Vec::new();
        for ContainerImage { names, size_bytes } in &self.status.images {
            let ids = names.iter().filter_map(|name| name.0);
            images.extend(ids.map(|id| Image {
                id,
                size_bytes: size_bytes.0,
            }));
        }
        images.sort_unstable();
        images.dedup_by_key(|image| image.id);
        images
    }
}
