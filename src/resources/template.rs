//! What every workload kind has in common: its metadata and its pod template.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use super::{
    fingerprint::{hash_json, hash_protobuf},
    metadata::{Annotation, Metadata, Outline},
    pod_spec::PodSpec,
    registry::Resource,
    requests::PodRequests,
    rules::convert_rules,
    selectors::format_unknown,
    unreadable::Unreadable,
    wire::{Field, IntOrString, Integer, Message, Text, Value, format_json_error, messages},
};
use crate::model::{
    self, Change, Fingerprint, IntOrPercent, Kind, Name, Object, Rules, Strategy, WorkloadSpec,
};

messages! {
    TemplateFields {
        1 => metadata: Metadata,
        2 => spec: PodSpec,
    }
    /// Of a Deployment or a DaemonSet.
    UpdateStrategy {
        1 => r#type: Text,
        2 => rolling_update: RollingUpdate,
    }
    RollingUpdate {
        1 => max_unavailable: Option<IntOrString>,
        2 => max_surge: Option<IntOrString>,
    }
}

/// It is read twice: for the fields that the scheduler needs, and for the fingerprint.
#[derive(Default)]
pub struct PodTemplate {
    metadata: Metadata,
    pub spec: PodSpec,
    fingerprint: Fingerprint,
}

impl Field for PodTemplate {
    fn merge(&mut self, value: Value) -> anyhow::Result<()> {
        *self = Self::new(
            TemplateFields::decode(value.get_bytes()?)?,
            hash_protobuf(value)?,
        );
        Ok(())
    }
}

/// Workloads are only ever deserialized from JSON text.
impl<'de> Deserialize<'de> for PodTemplate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(from)?.get();
        let parse = || Ok(Self::new(serde_json::from_str(text)?, hash_json(text)?));
        parse().map_err(|error| D::Error::custom(format_json_error(&error)))
    }
}

/// The parts of a workload that each kind reads from its own fields.
pub struct WorkloadParts<'a> {
    pub metadata: &'a Metadata,
    pub template: &'a PodTemplate,
    pub replicas: Option<Integer>,
    pub strategy: Strategy,
    pub is_updating: bool,
    pub unreadable: Unreadable,
}

impl WorkloadParts<'_> {
    pub fn convert(mut self, kind: Kind) -> WorkloadSpec {
        let namespace = self.metadata.namespace.to_name();
        let min_available = self
            .metadata
            .get_annotation(Annotation::MinAvailable)
            .and_then(|text| {
                let parsed = text
                    .parse()
                    .map_err(|error| format!("misplaced/min-available: {error}"));
                self.unreadable.check_result(parsed)
            });
        if let Some(Integer(count @ ..0)) = self.replicas {
            self.unreadable
                .record_error(&format!("the replica count {count} is negative"));
        }
        WorkloadSpec {
            kind,
            name: self.metadata.name.to_name(),
            template: self.template.convert(&namespace),
            namespace,
            replicas: self.replicas.map(Integer::to_u32),
            strategy: self.strategy,
            is_updating: self.is_updating,
            ignored: self.metadata.get_exemptions(),
            min_available,
            unreadable: self.unreadable.0,
        }
    }
}

impl From<WorkloadSpec> for Change {
    fn from(workload: WorkloadSpec) -> Self {
        Self::Upsert(Object::Workload(workload.into()))
    }
}

/// The record of a workload that does not decode: that of its metadata alone, marked unreadable.
pub(super) fn convert_partial_workload<R: Resource + Default>(
    outline: Outline,
    reason: Name,
) -> Option<Change> {
    let mut resource = R::default();
    *resource.get_metadata_mut() = outline.metadata;
    let Change::Upsert(Object::Workload(workload)) = resource.convert()? else {
        return None;
    };
    let mut workload = WorkloadSpec::clone(&workload);
    let unreadable = Some(reason);
    workload.template.rules = Rules {
        unreadable: unreadable.clone(),
        ..Rules::default()
    }
    .into();
    workload.template.spec = model::PodSpec {
        unreadable: unreadable.clone(),
        ..model::PodSpec::clone(&workload.template.spec)
    }
    .into();
    Some(
        WorkloadSpec {
            unreadable,
            ..workload
        }
        .into(),
    )
}

impl PodTemplate {
    fn new(TemplateFields { metadata, spec }: TemplateFields, fingerprint: Fingerprint) -> Self {
        Self {
            metadata,
            spec,
            fingerprint,
        }
    }

    fn convert(&self, namespace: &Name) -> model::PodTemplate {
        let labels = self.metadata.get_labels();
        let spec = self.spec.convert(&PodRequests::new(&self.spec));
        model::PodTemplate {
            rules: convert_rules(&self.spec, namespace, &labels).into(),
            labels,
            spec: model::PodSpec {
                priority: None,
                ..spec
            }
            .into(),
            claims: self.spec.convert_claims(),
            ignored: self.metadata.get_exemptions(),
            node: self.spec.node_name.to_optional_name(),
            is_gated: !self.spec.scheduling_gates.is_empty(),
            fingerprint: self.fingerprint,
        }
    }
}

impl UpdateStrategy {
    /// `None` if the type is `other_type`, the kind's alternative to `RollingUpdate`.
    pub fn convert(
        &self,
        other_type: &str,
        defaults: model::RollingUpdate,
        unreadable: &mut Unreadable,
    ) -> Option<model::RollingUpdate> {
        let RollingUpdate {
            max_surge,
            max_unavailable,
        } = &self.rolling_update;
        is_rolling_update(&self.r#type, other_type, unreadable).then(|| model::RollingUpdate {
            max_surge: parse_amount(max_surge, "maxSurge", unreadable)
                .unwrap_or(defaults.max_surge),
            max_unavailable: parse_amount(max_unavailable, "maxUnavailable", unreadable)
                .unwrap_or(defaults.max_unavailable),
        })
    }
}

pub fn is_rolling_update(
    strategy_type: &str,
    other_type: &str,
    unreadable: &mut Unreadable,
) -> bool {
    if !["", "RollingUpdate", other_type].contains(&strategy_type) {
        unreadable.record_error(&format_unknown("strategy type", strategy_type));
    }
    strategy_type != other_type
}

/// `None` if the field is absent or malformed.
pub fn parse_amount(
    amount: &Option<IntOrString>,
    field_name: &str,
    unreadable: &mut Unreadable,
) -> Option<IntOrPercent> {
    unreadable.check_result(amount.as_ref()?.parse(field_name))
}

/// Whether the status describes an earlier spec. A status that no controller has written does not.
pub fn is_status_stale(metadata: &Metadata, observed_generation: Integer) -> bool {
    observed_generation.0 > 0 && observed_generation < metadata.generation
}
