//! The fields that the reference reads, in the structure that the API gives them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Labels = BTreeMap<String, String>;
pub type Quantities = BTreeMap<String, String>;

/// Reads an object in which any field may be null, which means the same as absent.
pub fn deserialize_object<T: DeserializeOwned>(object: &Value) -> T {
    fn remove_nulls(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(remove_nulls).collect(),
            Value::Object(fields) => fields
                .iter()
                .filter(|(name, field)| !field.is_null() && *name != "managedFields")
                .map(|(name, field)| (name.clone(), remove_nulls(field)))
                .collect(),
            scalar => scalar.clone(),
        }
    }
    serde_json::from_value(remove_nulls(object))
        .unwrap_or_else(|error| panic!("{error} in {object}"))
}

macro_rules! api_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

api_types! {
    pub struct Metadata {
        pub name: String,
        pub namespace: String,
        pub labels: Labels,
        pub annotations: Labels,
        pub owner_references: Vec<Owner>,
        pub creation_timestamp: jiff::Timestamp,
        pub deletion_timestamp: Option<String>,
    }

    pub struct Owner {
        pub kind: String,
        pub name: String,
        pub controller: bool,
    }

    pub struct Namespace {
        pub metadata: Metadata,
    }

    pub struct Node {
        pub metadata: Metadata,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeStatus {
        pub allocatable: Option<Quantities>,
    }

    pub struct NodeSpec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
    }

    pub struct Taint {
        pub key: String,
        pub value: String,
        pub effect: String,
    }

    pub struct Pod {
        pub metadata: Metadata,
        pub spec: PodSpec,
        pub status: PodStatus,
    }

    pub struct PodStatus {
        pub phase: String,
        pub conditions: Vec<Condition>,
        pub container_statuses: Vec<ContainerStatus>,
    }

    pub struct Condition {
        pub r#type: String,
        pub reason: String,
    }

    pub struct ContainerStatus {
        pub name: String,
        pub resources: Option<Resources>,
        pub allocated_resources: Quantities,
    }

    pub struct PodSpec {
        pub node_name: String,
        pub node_selector: Labels,
        pub affinity: Affinity,
        pub topology_spread_constraints: Vec<Constraint>,
        pub tolerations: Vec<Toleration>,
        pub scheduler_name: String,
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub resources: Resources,
        pub overhead: Quantities,
        pub host_network: bool,
        pub volumes: Vec<PodVolume>,
        pub resource_claims: Vec<Value>,
    }

    pub struct Container {
        pub name: String,
        pub restart_policy: String,
        pub resources: Resources,
        pub ports: Vec<Port>,
    }

    pub struct Resources {
        pub requests: Quantities,
        pub limits: Quantities,
    }

    pub struct Port {
        pub container_port: u16,
        pub host_port: u16,
        #[serde(rename = "hostIP")]
        pub host_ip: String,
        pub protocol: Option<String>,
    }

    pub struct PodVolume {
        pub name: String,
        pub persistent_volume_claim: Option<ClaimReference>,
        pub ephemeral: Option<EphemeralVolume>,
    }

    pub struct ClaimReference {
        pub claim_name: String,
    }

    pub struct EphemeralVolume {
        pub volume_claim_template: Claim,
    }

    pub struct Claim {
        pub metadata: Metadata,
        pub spec: ClaimSpec,
        pub status: ClaimStatus,
    }

    pub struct ClaimSpec {
        pub access_modes: Vec<String>,
        pub storage_class_name: Option<String>,
        pub volume_name: Option<String>,
    }

    pub struct ClaimStatus {
        pub phase: String,
    }

    pub struct Volume {
        pub metadata: Metadata,
        pub spec: VolumeSpec,
    }

    pub struct VolumeSpec {
        pub node_affinity: VolumeAffinity,
        pub csi: Option<CsiSource>,
        pub claim_ref: Option<Value>,
        pub storage_class_name: String,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeTerms>,
    }

    pub struct CsiSource {
        pub driver: String,
        pub volume_handle: String,
    }

    pub struct StorageClass {
        pub metadata: Metadata,
        pub provisioner: String,
        pub volume_binding_mode: String,
        pub allowed_topologies: Vec<TopologyTerm>,
    }

    pub struct TopologyTerm {
        pub match_label_expressions: Vec<Requirement>,
    }

    pub struct CsiNode {
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        pub drivers: Vec<CsiNodeDriver>,
    }

    pub struct CsiNodeDriver {
        pub name: String,
        pub allocatable: BTreeMap<String, usize>,
    }

    pub struct CsiDriver {
        pub spec: CsiDriverSpec,
    }

    pub struct CsiDriverSpec {
        pub storage_capacity: bool,
    }

    /// A Deployment, StatefulSet, DaemonSet or Job.
    pub struct WorkloadObject {
        pub kind: String,
        pub metadata: Metadata,
        pub spec: WorkloadSpec,
        pub status: WorkloadStatus,
    }

    pub struct WorkloadSpec {
        pub template: Pod,
        pub update_strategy: UpdateStrategy,
        pub volume_claim_templates: Vec<Claim>,
    }

    pub struct UpdateStrategy {
        pub r#type: String,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub partition: u32,
    }

    pub struct WorkloadStatus {
        pub update_revision: Option<String>,
    }

    pub struct Toleration {
        pub key: String,
        pub operator: String,
        pub value: String,
        pub effect: String,
    }

    pub struct Affinity {
        pub node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeTerms>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredNodeTerm>,
    }

    pub struct NodeTerms {
        pub node_selector_terms: Vec<NodeTerm>,
    }

    pub struct PreferredNodeTerm {
        pub weight: i64,
        pub preference: NodeTerm,
    }

    pub struct NodeTerm {
        pub match_expressions: Vec<Requirement>,
        pub match_fields: Vec<Requirement>,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<Term>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<PreferredTerm>,
    }

    pub struct PreferredTerm {
        pub weight: i64,
        pub pod_affinity_term: Term,
    }

    /// In a pod, the API server has already merged the label keys into the selector.
    pub struct Term {
        pub match_label_keys: Vec<String>,
        pub mismatch_label_keys: Vec<String>,
        pub label_selector: Option<Selector>,
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<Selector>,
        pub topology_key: String,
    }

    pub struct Constraint {
        pub label_selector: Option<Selector>,
        pub match_label_keys: Vec<String>,
        pub topology_key: String,
        pub max_skew: i64,
        pub min_domains: Option<usize>,
        pub when_unsatisfiable: String,
        pub node_affinity_policy: String,
        pub node_taints_policy: String,
    }

    pub struct Selector {
        pub match_labels: Labels,
        pub match_expressions: Vec<Requirement>,
    }

    pub struct Requirement {
        pub key: String,
        pub operator: String,
        pub values: Vec<String>,
    }
}

impl Node {
    pub fn get_domain(&self, key: &str) -> Option<&String> {
        self.metadata.labels.get(key)
    }

    /// Two nodes that lack the key share no domain.
    pub fn shares_domain(&self, other: &Node, key: &str) -> bool {
        self.get_domain(key).is_some() && self.get_domain(key) == other.get_domain(key)
    }
}

impl Pod {
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_unschedulable(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        self.spec.node_name.is_empty()
            && !self.is_terminating()
            && conditions.any(|condition| condition.reason == "Unschedulable")
    }

    pub fn is_fargate(&self) -> bool {
        self.spec.scheduler_name == "fargate-scheduler"
    }

    pub fn is_daemon(&self) -> bool {
        self.controller()
            .is_some_and(|owner| owner.kind == "DaemonSet")
    }

    pub fn is_mirror(&self) -> bool {
        self.metadata
            .annotations
            .contains_key("kubernetes.io/config.mirror")
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.metadata
            .owner_references
            .iter()
            .find(|owner| owner.controller)
    }

    /// The preferred terms of both pod affinity and anti-affinity.
    pub fn list_preferred_terms(&self) -> impl Iterator<Item = &Term> {
        let Affinity {
            pod_affinity,
            pod_anti_affinity,
            ..
        } = &self.spec.affinity;
        pod_affinity
            .preferred
            .iter()
            .chain(&pod_anti_affinity.preferred)
            .map(|term| &term.pod_affinity_term)
    }

    /// Every term about other pods, required or preferred.
    pub fn list_terms(&self) -> impl Iterator<Item = &Term> {
        let Affinity {
            pod_affinity,
            pod_anti_affinity,
            ..
        } = &self.spec.affinity;
        pod_affinity
            .required
            .iter()
            .chain(&pod_anti_affinity.required)
            .chain(self.list_preferred_terms())
    }
}
