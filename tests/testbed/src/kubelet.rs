//! Stand-ins for the kubelets and the CSI provisioner, which only write to the API server.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::watch::Watcher;
use crate::{Api, HOSTNAME, ZONE, bind_claim, get_collection_path, get_object_path};

/// A pod with this annotation runs, and stays in `CrashLoopBackOff`.
pub const CRASH_LOOP_ANNOTATION: &str = "testbed/crash-loop";

/// A pod with this annotation stays terminating for `TERMINATION_DELAY`, as a real one does for a while.
pub const SLOW_TERMINATION_ANNOTATION: &str = "testbed/slow-termination";
const TERMINATION_DELAY: Duration = Duration::from_millis(700);

/// Marks bound pods Running and Ready, completes their deletion, and provisions a volume in the
/// selected node's zone for each claim that the scheduler assigns. It stops on drop.
pub struct FakeKubelet {
    failed_nodes: Arc<Mutex<BTreeSet<String>>>,
    _watchers: [Watcher; 2],
}

impl FakeKubelet {
    pub fn start(api: &Api) -> Self {
        let failed_nodes = Arc::<Mutex<BTreeSet<String>>>::default();
        let shared = Arc::clone(&failed_nodes);
        let handle_pod = move |api: &Api, pod: &Value| sync_pod(api, &shared, pod);
        Self {
            failed_nodes,
            _watchers: [
                Watcher::spawn(api, "/api/v1/pods", handle_pod),
                Watcher::spawn(api, "/api/v1/persistentvolumeclaims", provision_volume),
            ],
        }
    }

    /// Starts no pod on these nodes. Deletions still complete there, as a forced deletion would.
    pub fn set_failed_nodes(&self, nodes: &[&str]) {
        *self.failed_nodes.lock().unwrap() = nodes.iter().map(|&node| node.into()).collect();
    }

    /// Handles `pod` now, as a periodic resync would if the watch lags.
    pub fn resync_pod(&self, api: &Api, pod: &Value) {
        sync_pod(api, &self.failed_nodes, pod);
    }

    pub fn is_failed_node(&self, node: &str) -> bool {
        self.failed_nodes.lock().unwrap().contains(node)
    }
}

fn sync_pod(api: &Api, failed_nodes: &Mutex<BTreeSet<String>>, pod: &Value) {
    let Some(node) = pod["spec"]["nodeName"].as_str() else {
        return;
    };
    let is_terminating = pod["metadata"]["deletionTimestamp"].is_string();
    if is_terminating && pod["metadata"]["annotations"][SLOW_TERMINATION_ANNOTATION].is_string() {
        let (api, pod) = (api.clone(), pod.clone());
        thread::spawn(move || {
            thread::sleep(TERMINATION_DELAY);
            complete_deletion(&api, &pod);
        });
    } else if is_terminating {
        complete_deletion(api, pod);
    } else if pod["status"]["phase"] == "Pending" && !failed_nodes.lock().unwrap().contains(node) {
        start_pod(api, pod);
    }
}

/// Errors are ignored: after a conflict, the watch delivers the newer version.
fn patch_status_if_current(api: &Api, pod: &Value, status: Value) {
    let version = &pod["metadata"]["resourceVersion"];
    let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
    let path = format!("{}/status", get_object_path(pod));
    let _ = api.send("PATCH", &path, Some(&patch));
}

/// Each is a second after the last, since the pods of a real cluster rarely start in the same second.
/// All are in the past, as the scheduler takes a pod without one to start now.
fn generate_start_time() -> Timestamp {
    static STARTED_COUNT: AtomicI64 = AtomicI64::new(0);
    Timestamp::from_second(1_700_000_000 + STARTED_COUNT.fetch_add(1, Ordering::Relaxed)).unwrap()
}

fn start_pod(api: &Api, pod: &Value) {
    let mut status = json!({"phase": "Running", "startTime": generate_start_time(), "conditions": [{"type": "Ready", "status": "True"}]});
    if pod["metadata"]["annotations"][CRASH_LOOP_ANNOTATION].is_string() {
        let container = &pod["spec"]["containers"][0];
        status["conditions"][0]["status"] = json!("False");
        status["containerStatuses"] = json!([{
            "name": container["name"],
            "image": container["image"],
            "restartCount": 5,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        }]);
    }
    patch_status_if_current(api, pod, status);
}

fn complete_deletion(api: &Api, pod: &Value) {
    // The Job controller removes its finalizer once the pod is in a terminal phase.
    if pod["metadata"]["finalizers"].is_array() {
        patch_status_if_current(api, pod, json!({"phase": "Failed"}));
    }
    // A StatefulSet reuses the name, so the uid is a precondition.
    let options =
        json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
    let _ = api.send("DELETE", &get_object_path(pod), Some(&options));
}

fn provision_volume(api: &Api, claim: &Value) {
    let selected_node = &claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"];
    let (Some(node), None) = (selected_node.as_str(), claim["spec"]["volumeName"].as_str()) else {
        return;
    };
    let Ok(node) = api.send("GET", &format!("/api/v1/nodes/{node}"), None) else {
        return;
    };
    let labels = &node.body["metadata"]["labels"];
    let topology = [ZONE, HOSTNAME]
        .into_iter()
        .find_map(|key| Some((key, labels[key].as_str()?)));
    let [volume, claim] = bind_claim(claim.clone(), topology);
    // Errors are ignored: the claim may be deleted meanwhile.
    let _ = api.send("POST", &get_collection_path(&volume), Some(&volume));
    let _ = api.send("PUT", &get_object_path(&claim), Some(&claim));
    for object in [volume, claim] {
        let path = format!("{}/status", get_object_path(&object));
        let _ = api.send("PATCH", &path, Some(&json!({"status": {"phase": "Bound"}})));
    }
}
