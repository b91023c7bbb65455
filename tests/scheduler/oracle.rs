//! kube-scheduler as a test oracle for one pod.
//!
//! The pod is deleted and a copy is submitted. To test one node, the copy requests an extended
//! resource that only that node has. To test one rule, it names a profile with only that plugin.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::random::{InputMode, RandomCluster};
use testbed::reference::Check;
use testbed::{Build, Cluster, Inspect, prepare_for_creation};

use crate::{build_reference, get_pod_name, list_kind};

pub const DEFAULT_PROFILE: &str = "default-scheduler";
/// The default profile without `DefaultPreemption`, so that a refusal deletes no pod.
pub const NO_PREEMPTION_PROFILE: &str = "no-preemption";

pub struct SchedulerOracle {
    pub cluster: Cluster,
}

/// The scheduler's plugin for a hard rule, and the JSON pointer to the rule in a pod.
pub fn locate_rule(check: Check) -> (&'static str, &'static str) {
    match check {
        Check::NodeSelector => ("NodeAffinity", "/spec/nodeSelector"),
        Check::NodeAffinity => (
            "NodeAffinity",
            "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution",
        ),
        Check::PodAffinity => (
            "InterPodAffinity",
            "/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution",
        ),
        Check::PodAntiAffinity => (
            "InterPodAffinity",
            "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution",
        ),
        Check::TopologySpread => ("PodTopologySpread", "/spec/topologySpreadConstraints"),
        advisory => panic!("the scheduler does not enforce {advisory:?}"),
    }
}

pub fn get_rule_profile(check: Check) -> String {
    check.name().to_lowercase()
}

fn build_rule_profile(check: Check) -> Value {
    let plugins = [
        "PrioritySort",
        "NodeResourcesFit",
        "DefaultBinder",
        locate_rule(check).0,
    ];
    let enabled = plugins.map(|name| json!({"name": name}));
    let multi_point = json!({"disabled": [{"name": "*"}], "enabled": enabled});
    json!({"schedulerName": get_rule_profile(check), "plugins": {"multiPoint": multi_point}})
}

impl SchedulerOracle {
    pub fn start() -> Self {
        let mut cluster = Cluster::start_tuned_for_writes();
        let no_preemption = json!({"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}});
        let mut profiles = vec![
            json!({"schedulerName": DEFAULT_PROFILE}),
            json!({"schedulerName": NO_PREEMPTION_PROFILE, "plugins": no_preemption}),
        ];
        profiles.extend(Check::HARD.map(build_rule_profile));
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": cluster.write_component_kubeconfig(), "qps": 1000, "burst": 1000},
            "leaderElection": {"leaderElect": false},
            "profiles": profiles,
        });
        let file = cluster.get_temp_directory().join("scheduler.json");
        std::fs::write(&file, config.to_string()).unwrap();
        cluster.start_scheduler(&["--config", file.to_str().unwrap()]);
        Self { cluster }
    }

    /// Replaces the cluster's objects by those of `seed`, and returns them as stored.
    pub fn seed_random_cluster(&self, seed: u64, mode: InputMode) -> Vec<Value> {
        let prepare_node = |object: &Value| match object["kind"].as_str() {
            Some("Node") if mode == InputMode::AllFilters => object.clone().pinnable(),
            Some("Node") => object.clone().schedulable("8", "32Gi").pinnable(),
            _ => object.clone(),
        };
        let random = RandomCluster::new(seed, mode);
        let api = &self.cluster.api;
        api.delete_all_objects();
        api.seed_objects(&Vec::from_iter(random.objects().map(prepare_node)));
        api.list_all_objects()
    }

    /// The node that `profile` binds the unbound `pod` to, or the reason for its refusal.
    /// A pod that is bound remains.
    pub fn schedule_pod(&self, pod: &Value, profile: &str) -> Result<String, String> {
        let pod = pod.clone().with(&["spec", "schedulerName"], profile);
        let result = self.cluster.api.schedule_pod(&pod);
        if result.is_err() {
            self.cluster.api.delete(&pod);
        }
        result
    }

    /// As [`Self::schedule_pod`], but no pod remains.
    pub fn probe_pod(&self, pod: &Value, profile: &str) -> Result<String, String> {
        let result = self.schedule_pod(pod, profile);
        if result.is_ok() {
            self.cluster.api.delete(pod);
        }
        result
    }
}

/// Repeats `query` until its result is expected, because the scheduler's caches can lag a write.
/// Returns the last result if none is.
pub fn retry_query<T>(
    mut query: impl FnMut() -> T,
    is_expected: impl Fn(&T) -> bool,
) -> Result<(), T> {
    let mut result = query();
    for attempt in 0..5 {
        if is_expected(&result) {
            break;
        }
        sleep(Duration::from_millis(100 << attempt));
        result = query();
    }
    if is_expected(&result) {
        Ok(())
    } else {
        Err(result)
    }
}

/// An unbound copy of a stored pod.
pub fn build_copy(pod: &Value) -> Value {
    prepare_for_creation(pod)
        .with(&["spec", "nodeName"], Value::Null)
        .with(&["status"], Value::Null)
}

/// The pod that the controller of `pod`, one of `objects`, would create in its place.
pub fn build_replacement(objects: &[Value], pod: &Value) -> Value {
    if !build_reference(objects).has_newer_template(&get_pod_name(pod)) {
        return build_copy(pod);
    }
    let owner = &pod.controller().unwrap()["name"];
    let stateful_set = list_kind(objects, "StatefulSet")
        .find(|it| it.namespace() == pod.namespace() && it.name() == owner)
        .unwrap();
    let template = &stateful_set["spec"]["template"];
    let revision = stateful_set["status"]["updateRevision"].as_str().unwrap();
    build_copy(pod)
        .with(&["spec"], template["spec"].clone())
        .with(
            &["metadata", "labels"],
            template["metadata"]["labels"].clone(),
        )
        .labels(&[("controller-revision-hash", revision)])
}
