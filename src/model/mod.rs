//! Records and rules: the fields of each Kubernetes object that a result or its message depends on.
//!
//! Two records are equal when none of those fields differs, which is how most updates are dropped.

mod budget;
mod check;
mod exemptions;
mod kind;
mod labels;
mod lint_check;
mod name;
mod namespace;
mod node;
mod node_term;
mod object;
mod owner;
mod pod;
mod pod_spec;
mod pod_term;
mod priority_class;
mod quantity;
mod resources;
mod rules;
mod scenario;
mod selector;
mod spread;
mod taint;
mod template;
mod transient_taints;
mod volume;
mod workload;

pub use budget::{Budget, BudgetLimit, IntOrPercent};
pub use check::{Check, Checks, Severity, VIOLATIONS};
pub use exemptions::Exemptions;
pub use kind::{Kind, Kinds};
pub use labels::Labels;
pub use lint_check::{LintCheck, LintChecks};
pub use name::{Name, NameId, bound_text, escape_controls};
pub use namespace::Namespace;
pub use node::{HOSTNAME, Image, ImageId, Node, REGION, ZONE, ZONE_LABELS};
pub use node_term::{NodeRules, NodeTerm};
pub use object::{Change, Diff, Object, ObjectKey};
pub use owner::{Controller, Workload, WorkloadKey};
pub use pod::{Pod, PodKey, PodStatus};
pub use pod_spec::{HostPort, PodSpec, Protocol, UnmodelledFeature};
pub use pod_term::{NAMESPACE_NAME, PodTerm};
pub use priority_class::PriorityClass;
pub use quantity::Quantity;
pub use resources::{ResourceName, Resources};
pub use rules::{Rules, Weighted};
pub use scenario::{Outcome, Scenario, Scenarios};
pub use selector::{Operator, Requirement, Selector};
pub use spread::Spread;
pub use taint::{Effect, Taint, Toleration, TolerationOperator, Tolerations, UNSCHEDULABLE_TAINT};
pub use template::{DEPLOYMENT_REVISION, REVISION};
pub use transient_taints::TransientTaints;
pub use volume::{Claim, ClaimTemplate, CsiDriver, CsiNode, PodClaim, StorageClass, Volume};
pub use workload::{
    Fingerprint, JobPolicy, MinAvailable, PodTemplate, RollingUpdate, StatefulSetPolicy, Strategy,
    WorkloadSpec,
};
