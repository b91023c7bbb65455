//! What manifests of other kinds say about the workloads and pods beside them.

use compact_str::CompactString;
use serde::Deserialize;

use super::header::Header;
use crate::model::{Workload, WorkloadKey};

#[derive(Default)]
pub struct SkippedObjects {
    /// The targets of HorizontalPodAutoscalers and of KEDA's ScaledObjects.
    pub autoscaled: Vec<WorkloadKey>,
    /// There is an object whose controller may create pods: a custom resource, or a ReplicationController.
    pub may_create_pods: bool,
}

#[derive(Deserialize)]
struct Autoscaler {
    metadata: AutoscalerMetadata,
    spec: AutoscalerSpec,
}

#[derive(Deserialize)]
struct AutoscalerMetadata {
    namespace: Option<CompactString>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoscalerSpec {
    scale_target_ref: ScaleTarget,
}

#[derive(Deserialize)]
struct ScaleTarget {
    kind: Option<CompactString>,
    name: CompactString,
}

impl Header {
    /// Whether the object is an autoscaler or, before its `kind` is read, may be one.
    pub fn may_be_autoscaler(&self) -> bool {
        matches!(
            self.kind.as_deref(),
            None | Some("HorizontalPodAutoscaler" | "ScaledObject")
        )
    }
}

impl SkippedObjects {
    /// `json` has the object's fields if it is an autoscaler.
    pub(super) fn add_object(&mut self, header: &Header, json: &[u8], default_namespace: &str) {
        if !header.may_be_autoscaler() {
            let is_custom = |group: &str| group.contains('.') && !group.ends_with(".k8s.io");
            self.may_create_pods |= header.get_group().is_some_and(is_custom)
                || header.kind.as_deref() == Some("ReplicationController");
        } else if let Ok(Autoscaler { metadata, spec }) = serde_json::from_slice(json) {
            let target = spec.scale_target_ref;
            let workload = Workload {
                kind: target.kind.as_deref().unwrap_or("Deployment").into(),
                name: (*target.name).into(),
            };
            let namespace = metadata.namespace.as_deref().unwrap_or(default_namespace);
            self.autoscaled.push((namespace.into(), workload));
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.autoscaled.extend(other.autoscaled);
        self.may_create_pods |= other.may_create_pods;
    }
}
