//! Creates objects in the API server with their status, and deletes them.

use serde_json::{Value, json};

use crate::{
    Api, Build, Inspect, build_namespace, build_pod, get_collection_path, get_object_path,
    wait_until,
};

/// API roots and resources. An owner comes before what it creates.
const NAMESPACED_RESOURCES: [(&str, &str); 10] = [
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "replicasets"),
    ("apis/apps/v1", "statefulsets"),
    ("apis/apps/v1", "daemonsets"),
    ("apis/apps/v1", "controllerrevisions"),
    ("apis/batch/v1", "jobs"),
    ("apis/policy/v1", "poddisruptionbudgets"),
    ("api/v1", "pods"),
    ("api/v1", "persistentvolumeclaims"),
    ("api/v1", "events"),
];
const CLUSTER_COLLECTIONS: [&str; 5] = [
    "/api/v1/nodes",
    "/api/v1/persistentvolumes",
    "/apis/storage.k8s.io/v1/storageclasses",
    "/apis/storage.k8s.io/v1/csinodes",
    "/apis/storage.k8s.io/v1/csidrivers",
];

impl Api {
    /// Creates `object`, then gives it the `status` and the termination that creation drops.
    #[track_caller]
    pub fn seed_object(&self, object: &Value) {
        self.create(object);
        match object["kind"].as_str() {
            // Creation keeps a node's status, and a namespace's is derived.
            Some("Node" | "Namespace") => return,
            Some("PriorityClass") => self.wait_for_priority_class(object),
            // Before the status: the server deletes a finished pod at once, as it does an unbound one.
            Some("Pod") if object.is_terminating() && object.node_name().is_some() => {
                self.terminate(object)
            }
            _ => {}
        }
        if object["status"].is_object() {
            self.patch_status(object, &object["status"]);
        }
    }

    /// Waits until admission, which reads a cache, resolves the class to its value.
    fn wait_for_priority_class(&self, class: &Value) {
        let pod = build_pod("default", "testbed-probe", "").priority_class(class.name());
        let path = format!("{}?dryRun=All", get_collection_path(&pod));
        wait_until("admission resolves the PriorityClass", || {
            let response = self.send("POST", &path, Some(&pod)).unwrap();
            response.body["spec"]["priority"] == class["value"]
        });
    }

    /// Seeds `objects` on several connections, each after the kinds that it can refer to.
    pub fn seed_objects(&self, objects: &[Value]) {
        let get_phase = |object: &Value| match object["kind"].as_str() {
            Some("Namespace" | "PriorityClass") => 0,
            Some("Deployment" | "StatefulSet" | "DaemonSet" | "Job") => 2,
            Some("Pod") => 3,
            _ => 1,
        };
        for phase in 0..4 {
            let objects: Vec<_> = objects
                .iter()
                .filter(|object| get_phase(object) == phase)
                .collect();
            self.for_each_parallel(&objects, |api, object| api.seed_object(object));
        }
    }

    /// Removes a namespace with its contents, as the namespace controller would.
    #[track_caller]
    pub fn remove_namespace(&self, name: &str) {
        let namespace = build_namespace(name);
        // First, because admission then refuses the objects that a controller would recreate.
        self.delete(&namespace);
        for (root, resource) in NAMESPACED_RESOURCES {
            self.delete_collection(root, name, resource);
        }
        let path = format!("{}/finalize", get_object_path(&namespace));
        let finalized = namespace.with(&["spec", "finalizers"], json!([]));
        self.send_checked("PUT", &path, Some(&finalized));
    }

    fn delete_collection(&self, root: &str, namespace: &str, resource: &str) {
        let path = format!("/{root}/namespaces/{namespace}/{resource}");
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.send_checked("DELETE", &path, Some(&options));
    }

    /// Deletes the objects of every kind that misplaced reads, except the built-in namespaces and
    /// priority classes. That is much faster than starting another control plane.
    pub fn delete_all_objects(&self) {
        for namespace in self.list("/api/v1/namespaces") {
            if namespace.name() != "default" && !namespace.name().starts_with("kube-") {
                self.remove_namespace(namespace.name());
            }
        }
        // Repeated, because a controller with a stale cache can recreate an object.
        wait_until("no namespaced object is left", || {
            let mut is_empty = true;
            for (root, resource) in NAMESPACED_RESOURCES {
                let mut objects = self.list(&format!("/{root}/{resource}"));
                objects.dedup_by(|a, b| a.namespace() == b.namespace());
                for object in &objects {
                    self.delete_collection(root, object.namespace(), resource);
                }
                // Events about the deletions can follow.
                is_empty &= objects.is_empty() || resource == "events";
            }
            is_empty
        });
        for path in CLUSTER_COLLECTIONS {
            self.send_checked("DELETE", path, None);
        }
        for class in self.list("/apis/scheduling.k8s.io/v1/priorityclasses") {
            if !class.name().starts_with("system-") {
                self.delete(&class);
            }
        }
    }
}

/// A stored object without the metadata that the API server assigns. A pod also loses the label keys
/// that the server has merged into its selectors, because it would refuse to merge them again.
pub fn prepare_for_creation(stored: &Value) -> Value {
    let mut object = stored.clone();
    for field in ["uid", "resourceVersion", "managedFields"] {
        object["metadata"][field] = Value::Null;
    }
    if object["kind"] == "Pod" {
        remove_merged_label_keys(&mut object["spec"]);
    }
    object
}

fn remove_merged_label_keys(value: &mut Value) {
    let expressions = value["labelSelector"]["matchExpressions"].items();
    let selector_keys: Vec<_> = expressions.iter().map(|it| it["key"].clone()).collect();
    for field in ["matchLabelKeys", "mismatchLabelKeys"] {
        if let Some(Value::Array(keys)) = value.get_mut(field) {
            keys.retain(|key| !selector_keys.contains(key));
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_merged_label_keys),
        Value::Object(fields) => fields.values_mut().for_each(remove_merged_label_keys),
        _ => {}
    }
}
