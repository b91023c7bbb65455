//! DaemonSets.

use crate::{
    model::{Change, IntOrPercent, Kind, Name, RollingUpdate, Strategy},
    resources::{
        metadata::Outline,
        registry::Resource,
        template::{
            PodTemplate, UpdateStrategy, WorkloadParts, convert_partial_workload, is_status_stale,
        },
        unreadable::Unreadable,
        wire::{Integer, messages, resource},
    },
};

const DEFAULT_ROLLING_UPDATE: RollingUpdate = RollingUpdate {
    max_surge: IntOrPercent::Count(0),
    max_unavailable: IntOrPercent::Count(1),
};

resource! {
    DaemonSet {
        2 => spec: DaemonSetSpec,
        3 => status: DaemonSetStatus,
    }
}

messages! {
    DaemonSetSpec {
        2 => template: PodTemplate,
        3 => update_strategy: UpdateStrategy,
    }
    DaemonSetStatus {
        1 => current_number_scheduled: Integer,
        5 => observed_generation: Integer,
        6 => updated_number_scheduled: Integer,
    }
}

impl Resource for DaemonSet {
    const KIND: Kind = Kind::DaemonSet;
    const GROUP: &str = "apps";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let mut unreadable = Unreadable::default();
        let parts = WorkloadParts {
            metadata,
            template: &spec.template,
            replicas: None,
            strategy: Strategy::DaemonSet {
                rolling_update: spec.update_strategy.convert(
                    "OnDelete",
                    DEFAULT_ROLLING_UPDATE,
                    &mut unreadable,
                ),
            },
            is_updating: status.updated_number_scheduled < status.current_number_scheduled
                || is_status_stale(metadata, status.observed_generation),
            unreadable,
        };
        Some(parts.convert(Self::KIND).into())
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}
