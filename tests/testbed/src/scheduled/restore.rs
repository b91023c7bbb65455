//! Recreates a dumped cluster with each pod on its node, so that one state can be tested repeatedly.

use serde_json::{Value, json};

use super::ScheduledCluster;
use crate::{Build, Inspect, prepare_for_creation};

impl ScheduledCluster {
    /// Resets the cluster to `objects`, a dump in which no rollout is in progress.
    /// Pods are created without owners, and the recreated workloads adopt them.
    pub fn restore_objects(&self, objects: &[Value]) {
        self.reset();
        let get_phase = |object: &Value| match object["kind"].as_str()? {
            "Namespace" if object.name() == "default" || object.name().starts_with("kube-") => None,
            "PriorityClass" if object.name().starts_with("system-") => None,
            "Pod" if object.node_name().is_none() => Some(1),
            "Deployment" | "StatefulSet" | "DaemonSet" | "PodDisruptionBudget" => Some(2),
            _ => Some(0),
        };
        for phase in 0..3 {
            let prepare = |object: &Value| {
                let object =
                    prepare_for_creation(object).with(&["metadata", "ownerReferences"], json!([]));
                if phase == 0 {
                    object
                } else {
                    object.with(&["status"], Value::Null)
                }
            };
            let selected = objects.iter().filter(|it| get_phase(it) == Some(phase));
            self.cluster
                .api
                .seed_objects(&Vec::from_iter(selected.map(prepare)));
            self.wait_until_quiescent();
        }
    }
}
