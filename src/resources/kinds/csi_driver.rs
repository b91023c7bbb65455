//! CSIDrivers.

use crate::{
    model::{self, Change, Kind, Object},
    resources::{
        registry::Resource,
        wire::{Boolean, messages, resource},
    },
};

resource! {
    CsiDriver {
        2 => spec: CsiDriverSpec,
    }
}

messages! {
    CsiDriverSpec {
        4 => storage_capacity: Boolean,
    }
}

impl Resource for CsiDriver {
    const KIND: Kind = Kind::CsiDriver;
    const GROUP: &str = "storage.k8s.io";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        let driver = model::CsiDriver {
            name: self.metadata.name.to_name(),
            tracks_capacity: self.spec.storage_capacity.0,
        };
        Some(Change::Upsert(Object::CsiDriver(driver.into())))
    }
}
