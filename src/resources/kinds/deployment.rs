//! Deployments.

use crate::{
    model::{Change, IntOrPercent, Kind, Name, RollingUpdate, Strategy},
    resources::{
        metadata::Outline,
        registry::Resource,
        template::{
            PodTemplate, UpdateStrategy, WorkloadParts, convert_partial_workload, is_status_stale,
        },
        unreadable::Unreadable,
        wire::{Boolean, Integer, messages, resource},
    },
};

const DEFAULT_ROLLING_UPDATE: RollingUpdate = RollingUpdate {
    max_surge: IntOrPercent::Percent(25),
    max_unavailable: IntOrPercent::Percent(25),
};

resource! {
    Deployment {
        2 => spec: DeploymentSpec,
        3 => status: DeploymentStatus,
    }
}

messages! {
    DeploymentSpec {
        1 => replicas: Option<Integer>,
        3 => template: PodTemplate,
        4 => strategy: UpdateStrategy,
        7 => paused: Boolean,
    }
    DeploymentStatus {
        1 => observed_generation: Integer,
        2 => replicas: Integer,
        3 => updated_replicas: Integer,
    }
}

impl Resource for Deployment {
    const KIND: Kind = Kind::Deployment;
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
            replicas: spec.replicas,
            strategy: Strategy::Deployment {
                rolling_update: spec.strategy.convert(
                    "Recreate",
                    DEFAULT_ROLLING_UPDATE,
                    &mut unreadable,
                ),
                is_paused: spec.paused.0,
            },
            is_updating: status.updated_replicas < status.replicas
                || is_status_stale(metadata, status.observed_generation),
            unreadable,
        };
        Some(parts.convert(Self::KIND).into())
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}
