//! CSINodes.

use crate::{
    model::{self, Change, Kind, Object},
    resources::{
        registry::Resource,
        wire::{Integer, Text, messages, resource},
    },
};

resource! {
    CsiNode {
        2 => spec: CsiNodeSpec,
    }
}

messages! {
    CsiNodeSpec {
        1 => drivers: Vec<Driver>,
    }
    Driver {
        1 => name: Text,
        4 => allocatable: Allocatable,
    }
    Allocatable {
        1 => count: Option<Integer>,
    }
}

impl Resource for CsiNode {
    const KIND: Kind = Kind::CsiNode;
    const GROUP: &str = "storage.k8s.io";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        let get_limit =
            |driver: &Driver| Some((driver.name.to_name(), driver.allocatable.count?.to_u32()));
        let node = model::CsiNode {
            name: self.metadata.name.to_name(),
            attach_limits: self.spec.drivers.iter().filter_map(get_limit).collect(),
        };
        Some(Change::Upsert(Object::CsiNode(node.into())))
    }
}
