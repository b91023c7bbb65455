//! Detects that the scheduler, the controllers and the kubelet have no work left.

use serde_json::Value;

use super::ScheduledCluster;
use crate::objects::build_immediate_eviction;
use crate::{Build, Inspect, build_pod, wait_until, wait_until_eq};

const COLLECTIONS: [&str; 6] = [
    "/api/v1/pods",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/policy/v1/poddisruptionbudgets",
];

/// The second cycle covers the pods that were in the scheduler's backoff queue during the first.
const STABLE_CYCLE_COUNT: usize = 2;

impl ScheduledCluster {
    /// Waits until every controller's status reflects the pods, every pod runs or is unschedulable,
    /// and nothing changes while the scheduler processes later pods. Returns the pods.
    ///
    /// It does not wait for timers, such as a Job's backoff or a positive `tolerationSeconds`.
    #[track_caller]
    pub fn wait_until_quiescent(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        wait_until_eq(None, || {
            self.wait_for_stable_revision();
            objects = self.list_controlled_objects();
            if let Some(busy) = objects.iter().find(|it| !self.is_synced(it, &objects)) {
                let unsynced_pods = objects
                    .iter()
                    .filter(|it| it["kind"] == "Pod" && !self.is_pod_synced(it));
                unsynced_pods.for_each(|pod| self.resync_pod(pod));
                return Some(format!("not synced: {busy}"));
            }
            let is_stable = (0..STABLE_CYCLE_COUNT).all(|_| {
                self.wait_for_scheduling_cycle();
                self.list_controlled_objects() == objects
            });
            (!is_stable).then(|| "objects still change".to_owned())
        });
        objects.retain(|object| object["kind"] == "Pod");
        objects
    }

    /// The scheduler never retries a StatefulSet's pod whose namesake it was binding, so it is recreated.
    fn resync_pod(&self, pod: &Value) {
        let is_uid_conflict = |it: &Value| {
            it["message"]
                .as_str()
                .is_some_and(|text| text.contains("UID in precondition"))
        };
        if pod.node_name().is_none()
            && pod["status"]["conditions"]
                .items()
                .iter()
                .any(is_uid_conflict)
        {
            self.cluster.api.delete(pod);
        } else {
            self.kubelet.resync_pod(&self.cluster.api, pod);
        }
    }

    /// Waits for one poll interval without any write. That is much cheaper than listing objects.
    fn wait_for_stable_revision(&self) {
        let mut previous = Value::Null;
        wait_until("the storage revision is stable", || {
            let mut list = self.cluster.api.get("/api/v1/podtemplates?limit=1");
            let revision = list["metadata"]["resourceVersion"].take();
            std::mem::replace(&mut previous, revision) == previous
        });
    }

    fn list_controlled_objects(&self) -> Vec<Value> {
        let list = |path: &&str| self.cluster.api.list(path);
        COLLECTIONS.iter().flat_map(list).collect()
    }

    /// Returns once the scheduler has refused a new pod, and so has received every earlier pod event.
    fn wait_for_scheduling_cycle(&self) {
        let sentinel = build_pod("kube-system", "testbed-sentinel", "")
            .node_selector(&[("testbed/no-such-label", "")]);
        let api = &self.cluster.api;
        api.schedule_pod(&sentinel).unwrap_err();
        api.delete(&sentinel);
    }

    fn is_synced(&self, object: &Value, objects: &[Value]) -> bool {
        if object["kind"] == "Pod" {
            return self.is_pod_synced(object);
        }
        let status = &object["status"];
        let get_count = |field: &str| status[field].as_u64().unwrap_or(0) as usize;
        let mut pods = list_owned(object, objects);
        if object["kind"] == "Deployment" {
            pods = pods.iter().flat_map(|it| list_owned(it, objects)).collect();
        }
        let ready_count = pods.iter().filter(|pod| pod.is_ready()).count();
        let counts_match = match object["kind"].as_str() {
            Some("PodDisruptionBudget") => is_budget_synced(object, objects),
            // During a surge, the status counts only the oldest pod of each node.
            Some("DaemonSet") => get_count("numberReady") <= ready_count,
            Some("ReplicaSet") if object["spec"]["replicas"] != pods.len() => false,
            _ => (get_count("replicas"), get_count("readyReplicas")) == (pods.len(), ready_count),
        };
        counts_match && status["observedGeneration"] == object["metadata"]["generation"]
    }

    fn is_pod_synced(&self, pod: &Value) -> bool {
        match pod.node_name() {
            _ if pod.is_terminating() => false,
            Some(node) if self.kubelet.is_failed_node(node) => {
                let tolerations = pod["spec"]["tolerations"].items();
                !tolerations.contains(&build_immediate_eviction())
            }
            Some(_) => pod["status"]["phase"] != "Pending",
            None if pod["spec"]["schedulingGates"].is_array() => true,
            None => {
                let is_preempting = pod["status"]["nominatedNodeName"].is_string();
                pod.get_unschedulable_message().is_some() && !is_preempting
            }
        }
    }
}

fn list_owned<'a>(owner: &Value, objects: &'a [Value]) -> Vec<&'a Value> {
    let is_owned = |object: &&Value| {
        let is_active = object["status"]["phase"] != "Failed";
        let controller = object.controller();
        is_active && controller.is_some_and(|it| it["uid"] == owner["metadata"]["uid"])
    };
    objects.iter().filter(is_owned).collect()
}

/// The healthy count is compared only if the selector has just `matchLabels` and the controller
/// could compute the expected count.
fn is_budget_synced(budget: &Value, objects: &[Value]) -> bool {
    let (selector, status) = (&budget["spec"]["selector"], &budget["status"]);
    let is_comparable = selector["matchExpressions"].is_null() && status["expectedPods"] != 0;
    let Some(labels) = selector["matchLabels"]
        .as_object()
        .filter(|_| is_comparable)
    else {
        return true;
    };
    let is_healthy_match = |pod: &&Value| {
        pod.namespace() == budget.namespace()
            && pod.is_ready()
            && labels
                .iter()
                .all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    };
    status["currentHealthy"] == objects.iter().filter(is_healthy_match).count()
}
