//! The object of a workload controller: its template, its replica count and its update strategy.

use std::str::FromStr;

use internment::ArcIntern;

use super::{
    ClaimTemplate, Exemptions, IntOrPercent, Kind, Labels, Name, PodClaim, PodSpec, Rules,
    Workload, WorkloadKey,
};

/// A Deployment, StatefulSet, DaemonSet, Job, CronJob or ReplicaSet, with the API server's defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkloadSpec {
    pub kind: Kind,
    pub namespace: Name,
    pub name: Name,
    pub template: PodTemplate,
    /// `spec.replicas`, or a Job's `parallelism` up to its `completions`. `None` where the field is absent.
    pub replicas: Option<u32>,
    pub strategy: Strategy,
    /// The status shows that some pod was not created from `template`, or lags the spec.
    pub is_updating: bool,
    pub ignored: Exemptions,
    /// The `misplaced/min-available` annotation.
    pub min_available: Option<MinAvailable>,
    /// Names the malformed strategy field or annotation, if there is one. Its default applies.
    pub unreadable: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodTemplate {
    pub labels: Labels,
    /// `matchLabelKeys` and `mismatchLabelKeys` are not merged into the selectors yet.
    pub rules: ArcIntern<Rules>,
    pub spec: ArcIntern<PodSpec>,
    pub claims: Box<[PodClaim]>,
    pub ignored: Exemptions,
    /// `nodeName`, which bypasses the scheduler.
    pub node: Option<Name>,
    pub is_gated: bool,
    pub fingerprint: Fingerprint,
}

/// Hashes of the rest of a template, which can hold secrets. They are never printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    /// It is the same with and without the API server's defaults.
    pub content: u64,
    /// Of the annotation that `kubectl rollout restart` sets, which is not part of `content`.
    pub restart: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    Deployment {
        /// `None` for `Recreate`.
        rolling_update: Option<RollingUpdate>,
        is_paused: bool,
    },
    StatefulSet(Box<StatefulSetPolicy>),
    DaemonSet {
        /// `None` for `OnDelete`.
        rolling_update: Option<RollingUpdate>,
    },
    /// A Job, or the Jobs of a CronJob.
    Job(JobPolicy),
    ReplicaSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RollingUpdate {
    pub max_surge: IntOrPercent,
    pub max_unavailable: IntOrPercent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatefulSetPolicy {
    /// `podManagementPolicy` is `OrderedReady`.
    pub is_ordered: bool,
    /// `updateStrategy.type` is `OnDelete`.
    pub updates_on_delete: bool,
    pub partition: u32,
    /// 1 unless the field is set.
    pub max_unavailable: IntOrPercent,
    /// `ordinals.start`.
    pub first_ordinal: u32,
    /// `status.updateRevision`.
    pub update_revision: Option<Name>,
    /// `volumeClaimTemplates`, by name.
    pub claim_templates: Box<[(Name, ClaimTemplate)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobPolicy {
    /// How many more pods may be disrupted before the Job fails: `backoffLimit` less `status.failed`,
    /// or `backoffLimitPerIndex`. A `podFailurePolicy` rule on `DisruptionTarget` makes it 0 for
    /// `FailJob` and `FailIndex`, and `u32::MAX` for `Ignore`.
    pub remaining_failures: u32,
    pub is_suspended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinAvailable {
    Amount(IntOrPercent),
    Majority,
}

impl FromStr for MinAvailable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("majority") {
            return Ok(Self::Majority);
        }
        let error = |_| format!("\"{text}\" is not a count, a percentage or \"majority\"");
        text.parse().map(Self::Amount).map_err(error)
    }
}

impl Strategy {
    /// Whether the controller replaces running pods when the template changes.
    pub fn replaces_pods(&self) -> bool {
        match self {
            Self::Deployment { is_paused, .. } => !is_paused,
            Self::StatefulSet(policy) => !policy.updates_on_delete,
            Self::DaemonSet { rolling_update } => rolling_update.is_some(),
            Self::Job(_) | Self::ReplicaSet => false,
        }
    }

    /// Whether a new workload creates no pod: a paused Deployment, or a suspended Job.
    pub fn is_suspended(&self) -> bool {
        match self {
            Self::Deployment { is_paused, .. } => *is_paused,
            Self::Job(policy) => policy.is_suspended,
            _ => false,
        }
    }
}

impl WorkloadSpec {
    /// Names the first malformed field of the workload or its template, if there is one.
    pub fn find_malformed_field(&self) -> Option<&Name> {
        let PodTemplate { rules, spec, .. } = &self.template;
        [&self.unreadable, &rules.unreadable, &spec.unreadable]
            .into_iter()
            .flatten()
            .next()
    }

    pub fn get_workload(&self) -> Workload {
        Workload {
            kind: self.kind.get_name().into(),
            name: self.name.clone(),
        }
    }

    pub fn get_workload_key(&self) -> WorkloadKey {
        (self.namespace.clone(), self.get_workload())
    }
}
