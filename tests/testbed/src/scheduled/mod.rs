//! A control plane that schedules and replaces pods, as a cluster with nodes does.

mod drain;
mod quiescence;
mod restore;

pub use drain::DrainResult;
use serde_json::{Value, json};

use crate::{Build, Cluster, FakeKubelet, Inspect, build_node};

const CONTROLLERS: [&str; 8] = [
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "job",
    "replicaset",
    "statefulset",
    "taint-eviction-controller",
];
pub const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";

/// kube-scheduler with its default profile, the workload, disruption and taint eviction controllers,
/// and a [`FakeKubelet`]. There is no garbage collector. [`Self::reset`] makes it reusable.
pub struct ScheduledCluster {
    pub kubelet: FakeKubelet,
    pub cluster: Cluster,
}

impl ScheduledCluster {
    pub fn start() -> Self {
        let mut cluster = Cluster::start_tuned_for_writes();
        cluster.start_scheduler(&[]);
        cluster.start_controller_manager(&CONTROLLERS);
        Self {
            kubelet: FakeKubelet::start(&cluster.api),
            cluster,
        }
    }

    /// Deletes every object that a test can have created.
    pub fn reset(&self) {
        self.cluster.api.delete_all_objects();
        self.kubelet.set_failed_nodes(&[]);
    }

    /// Cordons a node, and adds the taint that the node lifecycle controller would add.
    pub fn cordon_node(&self, name: &str) {
        self.update_node(name, |node| {
            node.with(&["spec", "unschedulable"], true)
                .taint("node.kubernetes.io/unschedulable", "NoSchedule")
        });
    }

    /// Does what the node lifecycle controller does when these nodes stop reporting: it marks them
    /// and their pods not Ready, and taints them. The real taint eviction controller then deletes
    /// each pod after its `tolerationSeconds`, which is 300 without [`Build::evicted_immediately`].
    pub fn fail_nodes(&self, names: &[&str]) {
        let api = &self.cluster.api;
        self.kubelet.set_failed_nodes(names);
        let build_status = |status| json!({"conditions": [{"type": "Ready", "status": status}]});
        for name in names {
            api.patch_status(&build_node(name), &build_status("Unknown"));
            self.update_node(name, |node| node.taint(UNREACHABLE_TAINT, "NoSchedule"));
        }
        for pod in api.list("/api/v1/pods") {
            if pod.node_name().is_some_and(|node| names.contains(&node)) {
                api.patch_status(&pod, &build_status("False"));
            }
        }
        for name in names {
            self.update_node(name, |node| node.taint(UNREACHABLE_TAINT, "NoExecute"));
        }
    }

    /// Has their controllers recreate the pods that pod affinity or anti-affinity leaves Pending, and returns all pods
    /// once quiescent. It stands in for the scheduler's retry of such pods after five minutes.
    pub fn retry_pod_affinity_refusals(&self) -> Vec<Value> {
        let pods = self.wait_until_quiescent();
        let is_refused = |pod: &&Value| {
            let message = pod.get_unschedulable_message().unwrap_or_default();
            pod.controller().is_some() && message.contains("affinity rules")
        };
        let refused: Vec<_> = pods.iter().filter(is_refused).collect();
        if refused.is_empty() {
            return pods;
        }
        refused
            .into_iter()
            .for_each(|pod| self.cluster.api.delete(pod));
        self.wait_until_quiescent()
    }

    fn update_node(&self, name: &str, edit: impl FnOnce(Value) -> Value) {
        let path = format!("/api/v1/nodes/{name}");
        let node = edit(self.cluster.api.get(&path));
        self.cluster.api.send_checked("PUT", &path, Some(&node));
    }
}
