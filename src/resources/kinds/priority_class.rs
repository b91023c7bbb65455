//! PriorityClasses.

use crate::{
    model::{self, Change, Kind, Object},
    resources::{
        registry::Resource,
        wire::{Boolean, Integer, Text, resource},
    },
};

resource! {
    PriorityClass {
        2 => value: Integer,
        3 => global_default: Boolean,
        5 => preemption_policy: Text,
    }
}

impl Resource for PriorityClass {
    const KIND: Kind = Kind::PriorityClass;
    const GROUP: &str = "scheduling.k8s.io";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        let class = model::PriorityClass {
            name: self.metadata.name.to_name(),
            value: self.value.to_i32(),
            is_global_default: self.global_default.0,
            can_preempt: *self.preemption_policy != *"Never",
        };
        Some(Change::Upsert(Object::PriorityClass(class.into())))
    }
}
