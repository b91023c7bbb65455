//! StatefulSets.

use crate::{
    model::{Change, IntOrPercent, Kind, Name, StatefulSetPolicy, Strategy},
    resources::{
        kinds::persistent_volume_claim::PersistentVolumeClaim,
        metadata::Outline,
        registry::Resource,
        selectors::format_unknown,
        template::{
            PodTemplate, WorkloadParts, convert_partial_workload, is_rolling_update,
            is_status_stale, parse_amount,
        },
        unreadable::Unreadable,
        wire::{IntOrString, Integer, Text, messages, resource},
    },
};

resource! {
    StatefulSet {
        2 => spec: StatefulSetSpec,
        3 => status: StatefulSetStatus,
    }
}

messages! {
    StatefulSetSpec {
        1 => replicas: Option<Integer>,
        3 => template: PodTemplate,
        4 => volume_claim_templates: Vec<PersistentVolumeClaim>,
        6 => pod_management_policy: Text,
        7 => update_strategy: UpdateStrategy,
        11 => ordinals: Ordinals,
    }
    UpdateStrategy {
        1 => r#type: Text,
        2 => rolling_update: RollingUpdate,
    }
    RollingUpdate {
        1 => partition: Integer,
        2 => max_unavailable: Option<IntOrString>,
    }
    Ordinals {
        1 => start: Integer,
    }
    StatefulSetStatus {
        1 => observed_generation: Integer,
        2 => replicas: Integer,
        5 => updated_replicas: Integer,
        6 => current_revision: Text,
        7 => update_revision: Text,
    }
}

impl Resource for StatefulSet {
    const KIND: Kind = Kind::StatefulSet;
    const GROUP: &str = "apps";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let mut unreadable = Unreadable::default();
        // Under `OnDelete`, the two revisions can differ after every pod was replaced.
        let has_unused_revision =
            *status.current_revision != *status.update_revision && status.updated_replicas.0 == 0;
        let parts = WorkloadParts {
            metadata,
            template: &spec.template,
            replicas: spec.replicas,
            strategy: Strategy::StatefulSet(self.convert_policy(&mut unreadable).into()),
            is_updating: status.updated_replicas < status.replicas
                || has_unused_revision
                || is_status_stale(metadata, status.observed_generation),
            unreadable,
        };
        let mut workload = parts.convert(Self::KIND);
        // A claim template replaces the template's volume of the same name (`updateStorage` upstream).
        let is_replaced = |name: &str| {
            spec.volume_claim_templates
                .iter()
                .any(|claim| *claim.metadata.name == *name)
        };
        let volumes = spec
            .template
            .spec
            .volumes
            .iter()
            .filter(|volume| !is_replaced(&volume.0.name));
        workload.template.claims = volumes
            .filter_map(|volume| volume.convert_claim())
            .collect();
        Some(workload.into())
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}

impl StatefulSet {
    fn convert_policy(&self, unreadable: &mut Unreadable) -> StatefulSetPolicy {
        let UpdateStrategy {
            r#type,
            rolling_update,
        } = &self.spec.update_strategy;
        let management_policy = &*self.spec.pod_management_policy;
        if !matches!(management_policy, "" | "OrderedReady" | "Parallel") {
            unreadable.record_error(&format_unknown("podManagementPolicy", management_policy));
        }
        let claims = self.spec.volume_claim_templates.iter();
        StatefulSetPolicy {
            is_ordered: management_policy != "Parallel",
            updates_on_delete: !is_rolling_update(r#type, "OnDelete", unreadable),
            partition: rolling_update.partition.to_u32(),
            max_unavailable: parse_amount(
                &rolling_update.max_unavailable,
                "maxUnavailable",
                unreadable,
            )
            .unwrap_or(IntOrPercent::Count(1)),
            first_ordinal: self.spec.ordinals.start.to_u32(),
            update_revision: self.status.update_revision.to_optional_name(),
            claim_templates: claims
                .map(|claim| (claim.metadata.name.to_name(), claim.convert_template()))
                .collect(),
        }
    }
}
