//! Random resources and host ports, in amounts that often fill a node exactly.

use serde_json::{Value, json};

use super::rules::RuleGenerator;
use crate::{Build, Inspect};

/// Each resource, with the amounts that a container requests and those that a node has.
const RESOURCES: [(&str, &[&str], &[&str]); 7] = [
    ("cpu", &["250m", "0.5", "1", "2"], &["2", "4", "4", "8"]),
    ("cpu", &["0", "1500m", "3"], &["3500m", "6"]),
    ("memory", &["512Mi", "1G", "2Gi"], &["2Gi", "4Gi", "8G"]),
    ("memory", &["1Gi", "3Gi"], &["4Gi", "8Gi"]),
    ("ephemeral-storage", &["1Gi", "5Gi"], &["5Gi", "20Gi"]),
    ("hugepages-2Mi", &["2Mi", "4Mi"], &["0", "4Mi", "16Mi"]),
    ("example.com/gpu", &["1", "2"], &["0", "2", "4"]),
];

impl RuleGenerator {
    pub fn generate_allocatable(&mut self) -> Value {
        let mut allocatable = json!({"pods": self.pick(&["3", "6", "110", "110", "110"])});
        for (name, _, amounts) in RESOURCES {
            if self.sample_percent(95) {
                allocatable[name] = json!(self.pick(amounts));
            }
        }
        allocatable
    }

    /// Adds requests and ports to `pod`, each with a probability that follows `percent`.
    pub fn add_requests(&mut self, mut pod: Value, percent: u32) -> Value {
        pod["spec"]["containers"] = json!([self.generate_container("app", percent)]);
        if self.sample_percent(percent / 2) {
            let container = self.generate_container("proxy", percent);
            pod = pod.with_item(&["spec", "containers"], container);
        }
        for name in ["init-0", "init-1"] {
            if self.sample_percent(percent / 2) {
                let restart_policy = self.pick(&[None, Some("Always")]);
                let container = self.generate_container(name, percent);
                let container = container.with(&["restartPolicy"], restart_policy);
                pod = pod.with_item(&["spec", "initContainers"], container);
            }
        }
        // The API server requires it to be at least the containers' sum, and to cover huge pages.
        let spec_text = pod["spec"].to_string();
        if !spec_text.contains("cpu") && self.sample_percent(percent / 2) {
            pod["spec"]["resources"] = json!({"requests": {"cpu": self.pick(&["1", "2"])}});
        }
        // The API server accepts an overhead only from a RuntimeClass.
        if self.sample_edge_case(percent / 3) {
            pod["spec"]["overhead"] = json!({"cpu": "250m"});
        }
        if self.sample_edge_case(percent / 5) {
            pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
        }
        if !spec_text.contains("hostPort") && self.sample_percent(percent / 4) {
            pod["spec"]["hostNetwork"] = json!(true);
            let port = json!({"containerPort": 80});
            pod = pod.with_item(&["spec", "containers", "0", "ports"], port);
        }
        pod
    }

    fn generate_container(&mut self, name: &str, percent: u32) -> Value {
        let mut container = json!({"name": name, "image": "app"});
        if self.sample_percent(percent * 2) {
            for (resource, amounts, _) in self.rng.choose_multiple(RESOURCES, 2) {
                let amount = json!(self.pick(amounts));
                let resources = &mut container["resources"];
                // These must have a limit, and huge pages need a CPU or memory request too.
                if resource.contains('/') || resource.starts_with("hugepages-") {
                    resources["limits"][resource] = amount.clone();
                    resources["requests"]["memory"] = json!("512Mi");
                }
                resources["requests"][resource] = amount;
            }
        }
        if self.sample_percent(percent / 2) {
            // The API server refuses the same port twice in one pod.
            let port = if name == "proxy" { 443 } else { 80 };
            container["ports"] = json!([{
                "containerPort": 8080,
                "hostPort": port,
                "protocol": self.pick(&[None, Some("TCP"), Some("UDP")]),
                "hostIP": self.pick(&[None, Some("0.0.0.0"), Some("10.0.0.1"), Some("10.0.0.2")]),
            }]);
        }
        container
    }

    /// Gives a bound pod the status of an in-place resize of its first container's CPU.
    pub fn add_resize(&mut self, pod: Value) -> Value {
        let list_statuses = |field: &str| -> Value {
            let build_status = |container: &Value| {
                let resources = &container["resources"];
                let requests = &resources["requests"];
                json!({"name": container["name"], "image": "app", "allocatedResources": requests, "resources": {"requests": requests}})
            };
            pod["spec"][field]
                .items()
                .iter()
                .map(build_status)
                .collect()
        };
        let statuses = list_statuses("containers")
            .with(
                &["0", "allocatedResources", "cpu"],
                self.pick(&["500m", "2"]),
            )
            .with(
                &["0", "resources", "requests", "cpu"],
                self.pick(&["500m", "2"]),
            );
        let init_statuses = list_statuses("initContainers");
        let reason = self.pick(&["Deferred", "Infeasible"]);
        let conditions = json!([
            {"type": "Ready", "status": "True"},
            {"type": "PodResizePending", "status": "True", "reason": reason},
        ]);
        pod.with(&["status", "containerStatuses"], statuses)
            .with(&["status", "initContainerStatuses"], init_statuses)
            .with(&["status", "conditions"], conditions)
    }
}
