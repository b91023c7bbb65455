//! Fields that real pods and nodes have, and that no check reads.

use serde_json::{Map, Value, json};

use crate::Build;

pub const TIME: &str = "2026-01-01T00:00:00Z";
const DIGEST: &str = "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
const CONDITIONS: [&str; 4] = ["Initialized", "Ready", "ContainersReady", "PodScheduled"];
const VARIABLES: [&str; 4] = ["DATABASE_URL", "CACHE_URL", "QUEUE_URL", "TRACES_URL"];

/// The tolerations that the DefaultTolerationSeconds admission plugin adds.
pub fn build_default_tolerations() -> [Value; 2] {
    ["not-ready", "unreachable"].map(|condition| {
        json!({
            "key": format!("node.kubernetes.io/{condition}"),
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 300,
        })
    })
}

pub fn fill_template(template: Value, app: &str) -> Value {
    let container = json!({
        "name": "app",
        "image": format!("registry.example.com/platform/{app}:1.42.7"),
        "imagePullPolicy": "IfNotPresent",
        "env": VARIABLES.map(|name| json!({"name": name, "value": format!("https://{app}.internal.example.com")})),
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": template["spec"]["containers"][0]["resources"],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http", "scheme": "HTTP"}, "periodSeconds": 10},
        "terminationMessagePath": "/dev/termination-log",
    });
    template
        .annotation("prometheus.io/scrape", "true")
        .annotation("checksum/config", &DIGEST[7..])
        .with(&["spec", "containers"], json!([container]))
        .with(&["spec", "restartPolicy"], "Always")
        .with(&["spec", "schedulerName"], "default-scheduler")
}

pub fn fill_workload(workload: Value) -> Value {
    let managers = [build_managed_fields_entry(
        "helm",
        &json!({"spec": workload["spec"]}),
    )];
    workload.with(&["metadata", "managedFields"], managers)
}

pub fn fill_pod(pod: Value) -> Value {
    let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
    let status = json!({
        "phase": "Running",
        "conditions": CONDITIONS.map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": TIME})),
        "containerStatuses": [{
            "name": "app",
            "image": image,
            "imageID": format!("{image}@{DIGEST}"),
            "containerID": format!("containerd://{}", &DIGEST[7..]),
            "ready": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": TIME}},
        }],
        "hostIP": "10.0.12.34",
        "podIP": "10.244.12.34",
        "qosClass": "Burstable",
        "startTime": TIME,
    });
    let pod = pod.with(&["status"], status);
    let spec = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    let managers = [
        build_managed_fields_entry("kube-controller-manager", &spec),
        build_managed_fields_entry("kubelet", &json!({"status": pod["status"]})),
    ];
    pod.with(&["metadata", "managedFields"], managers)
}

pub fn fill_node(node: Value) -> Value {
    let image = |index| json!({"names": [format!("registry.example.com/base-{index}@{DIGEST}")], "sizeBytes": 1 << 27});
    let status = json!({
        "capacity": node["status"]["capacity"],
        "allocatable": node["status"]["allocatable"],
        "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": TIME, "lastTransitionTime": TIME}],
        "addresses": [{"type": "InternalIP", "address": "10.0.12.34"}],
        "images": (0..20).map(image).collect::<Vec<_>>(),
    });
    let managers = [build_managed_fields_entry(
        "kubelet",
        &json!({"status": status}),
    )];
    node.with(&["status"], status)
        .with(&["metadata", "managedFields"], managers)
}

fn build_managed_fields_entry(name: &str, owned: &Value) -> Value {
    json!({
        "manager": name,
        "operation": "Update",
        "apiVersion": "v1",
        "time": TIME,
        "fieldsType": "FieldsV1",
        "fieldsV1": to_fields_v1(owned),
    })
}

/// The names of the fields in `value`, in the notation of managedFields.
fn to_fields_v1(value: &Value) -> Value {
    let keyed = |item: &Value| {
        let key = ["name", "type"]
            .into_iter()
            .find(|key| item[key].is_string())?;
        Some((
            format!("k:{}", json!({key: item[key]})),
            to_fields_v1(item).with(&["."], json!({})),
        ))
    };
    let names: Map<_, _> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(name, field)| (format!("f:{name}"), to_fields_v1(field)))
            .collect(),
        Value::Array(items) => items.iter().filter_map(keyed).collect(),
        _ => Map::new(),
    };
    names.into()
}
