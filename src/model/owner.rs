//! A pod's controller, under the name that outlives a rollout.

use std::fmt;

use serde::Serialize;

use super::{Labels, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Workload {
    pub kind: Name,
    pub name: Name,
}

/// A namespace, and a workload in it.
pub type WorkloadKey = (Name, Workload);

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Controller {
    /// The controller in `ownerReferences`, such as a ReplicaSet.
    pub owner: Workload,
    pub workload: Workload,
}

/// The maximum difference between a CronJob's scheduled time and its pod's creation time.
/// Retries and late starts increase that difference.
const CRON_JOB_WINDOW_MINUTES: u64 = 7 * 24 * 60;

impl Controller {
    /// `created` is the pod's creation time, in seconds since 1970.
    pub fn new(owner: Workload, labels: &Labels, created: Option<i64>) -> Self {
        let parent = || {
            let (name, suffix) = owner.name.rsplit_once('-')?;
            let hashed = |key| {
                labels
                    .iter()
                    .any(|pair| (&*pair.0, &*pair.1) == (key, suffix))
            };
            let kind = match &*owner.kind {
                "ReplicaSet" if hashed("rollouts-pod-template-hash") => "Rollout",
                "ReplicaSet" if hashed("pod-template-hash") => "Deployment",
                "Job"
                    if suffix.parse::<i64>().ok()?.abs_diff(created? / 60)
                        <= CRON_JOB_WINDOW_MINUTES =>
                {
                    "CronJob"
                }
                _ => return None,
            };
            Some(Workload {
                kind: kind.into(),
                name: name.into(),
            })
        };
        Self {
            workload: parent().unwrap_or_else(|| owner.clone()),
            owner,
        }
    }

    pub fn with_labels(&self, labels: &Labels) -> Self {
        match &*self.owner.kind {
            "ReplicaSet" => Self::new(self.owner.clone(), labels, None),
            _ => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_is_named_after_what_outlives_a_rollout() {
        let created = 29_985_000 * 60 + 7;
        for (kind, name, label, workload) in [
            (
                "ReplicaSet",
                "web-api-7d9",
                "pod-template-hash",
                "Deployment/web-api",
            ),
            (
                "ReplicaSet",
                "web-7d9",
                "rollouts-pod-template-hash",
                "Rollout/web",
            ),
            (
                "ReplicaSet",
                "web-blue",
                "pod-template-hash",
                "ReplicaSet/web-blue",
            ),
            (
                "StatefulSet",
                "db-7d9",
                "pod-template-hash",
                "StatefulSet/db-7d9",
            ),
            ("Job", "backup-29985000", "app", "CronJob/backup"),
            ("Job", "backup-20270105", "app", "Job/backup-20270105"),
        ] {
            let owner = Workload {
                kind: kind.into(),
                name: name.into(),
            };
            let labels = Labels::from_iter([(label.into(), "7d9".into())]);
            assert_eq!(
                Controller::new(owner, &labels, Some(created))
                    .workload
                    .to_string(),
                workload
            );
        }
    }
}
