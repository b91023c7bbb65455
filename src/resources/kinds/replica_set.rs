//! ReplicaSets without a controller.

use crate::{
    model::{Change, Kind, Name, Strategy},
    resources::{
        metadata::Outline,
        registry::Resource,
        template::{PodTemplate, WorkloadParts, convert_partial_workload},
        unreadable::Unreadable,
        wire::{Integer, messages, resource},
    },
};

resource! {
    ReplicaSet {
        2 => spec: ReplicaSetSpec,
    }
}

messages! {
    ReplicaSetSpec {
        1 => replicas: Option<Integer>,
        3 => template: PodTemplate,
    }
}

impl Resource for ReplicaSet {
    const KIND: Kind = Kind::ReplicaSet;
    const GROUP: &str = "apps";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let parts = WorkloadParts {
            metadata: &self.metadata,
            template: &self.spec.template,
            replicas: self.spec.replicas,
            strategy: Strategy::ReplicaSet,
            is_updating: false,
            unreadable: Unreadable::default(),
        };
        self.metadata
            .get_controller()
            .is_none()
            .then(|| parts.convert(Self::KIND).into())
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}
