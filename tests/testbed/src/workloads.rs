//! Builders for workloads, budgets and priority classes.

use serde_json::{Value, json};

use crate::Build;

/// A pod template with the label `app`. The [`Build`] methods for pods apply to it.
pub fn build_template(app: &str) -> Value {
    json!({"spec": {"containers": [{"name": "app", "image": "app"}]}}).labels(&[("app", app)])
}

/// An `apps/v1` object that selects the `app` label of `template`.
fn build_workload(kind: &str, namespace: &str, name: &str, template: Value) -> Value {
    let selector = json!({"matchLabels": {"app": template["metadata"]["labels"]["app"]}});
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"selector": selector, "template": template},
    })
}

pub fn build_deployment(namespace: &str, name: &str, replicas: u32, template: Value) -> Value {
    build_workload("Deployment", namespace, name, template).with(&["spec", "replicas"], replicas)
}

/// Its `podManagementPolicy` is the default, `OrderedReady`.
pub fn build_stateful_set(namespace: &str, name: &str, replicas: u32, template: Value) -> Value {
    build_workload("StatefulSet", namespace, name, template)
        .with(&["spec", "replicas"], replicas)
        .with(&["spec", "serviceName"], name)
}

pub fn build_daemon_set(namespace: &str, name: &str, template: Value) -> Value {
    build_workload("DaemonSet", namespace, name, template)
}

pub fn build_job(namespace: &str, name: &str, template: Value) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"template": template.with(&["spec", "restartPolicy"], "Never")},
    })
}

/// A PodDisruptionBudget named `app` for the pods with that `app` label.
/// `field` is `minAvailable` or `maxUnavailable`, and `amount` a count or a percentage.
pub fn build_budget(namespace: &str, app: &str, field: &str, amount: impl Into<Value>) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": namespace, "name": app},
        "spec": {"selector": {"matchLabels": {"app": app}}, field: amount.into()},
    })
}

pub fn build_priority_class(name: &str, value: i32) -> Value {
    json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    })
}
