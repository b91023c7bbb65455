//! Jobs that have not finished.

use crate::{
    model::{Change, JobPolicy, Kind, Name, Strategy},
    resources::{
        kinds::pod::Condition,
        metadata::{Metadata, Outline},
        registry::Resource,
        template::{PodTemplate, WorkloadParts, convert_partial_workload},
        unreadable::Unreadable,
        wire::{Boolean, Integer, Text, messages, resource},
    },
};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

resource! {
    Job {
        2 => spec: JobSpec,
        3 => status: JobStatus,
    }
}

messages! {
    JobSpec {
        1 => parallelism: Option<Integer>,
        2 => completions: Option<Integer>,
        6 => template: PodTemplate,
        7 => backoff_limit: Option<Integer>,
        10 => suspend: Boolean,
        11 => pod_failure_policy: PodFailurePolicy,
        12 => backoff_limit_per_index: Option<Integer>,
    }
    PodFailurePolicy {
        1 => rules: Vec<PodFailureRule>,
    }
    PodFailureRule {
        1 => action: Text,
        3 => on_pod_conditions: Vec<Condition>,
    }
    JobStatus {
        1 => conditions: Vec<Condition>,
        6 => failed: Integer,
    }
}

impl Resource for Job {
    const KIND: Kind = Kind::Job;
    const GROUP: &str = "batch";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let is_final = |condition: &Condition| {
            matches!(&*condition.r#type, "Complete" | "Failed") && condition.is_true()
        };
        if self.status.conditions.iter().any(is_final) {
            return None;
        }
        let policy = self.spec.convert_policy(self.status.failed.to_u32());
        Some(
            self.spec
                .to_parts(&self.metadata, policy)
                .convert(Self::KIND)
                .into(),
        )
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}

impl JobSpec {
    pub fn to_parts<'a>(&'a self, metadata: &'a Metadata, policy: JobPolicy) -> WorkloadParts<'a> {
        let max_count = self.completions.map_or(i64::MAX, |count| count.0);
        WorkloadParts {
            metadata,
            template: &self.template,
            replicas: self
                .parallelism
                .map(|count| Integer(count.0.min(max_count))),
            strategy: Strategy::Job(policy),
            is_updating: false,
            unreadable: Unreadable::default(),
        }
    }

    pub fn convert_policy(&self, failed_pod_count: u32) -> JobPolicy {
        // A pattern's status defaults to `True`.
        let matches_disruption = |pattern: &Condition| {
            *pattern.r#type == *"DisruptionTarget"
                && (pattern.status.is_empty() || pattern.is_true())
        };
        let mut rules = self.pod_failure_policy.rules.iter();
        let rule = rules.find(|rule| rule.on_pod_conditions.iter().any(matches_disruption));
        let backoff_limit = self
            .backoff_limit
            .map_or(DEFAULT_BACKOFF_LIMIT, Integer::to_u32);
        let remaining_failures =
            match (rule.map(|rule| &*rule.action), self.backoff_limit_per_index) {
                (Some("FailJob" | "FailIndex"), _) => 0,
                (Some("Ignore"), _) => u32::MAX,
                (_, Some(limit_per_index)) => limit_per_index.to_u32(),
                (_, None) => backoff_limit.saturating_sub(failed_pod_count),
            };
        JobPolicy {
            remaining_failures,
            is_suspended: self.suspend.0,
        }
    }
}
