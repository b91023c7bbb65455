//! Small builders for the objects that tests create.

use serde_json::{Map, Value, json};

use crate::{Inspect, UNREACHABLE_TAINT};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// The objects in a YAML text of any number of documents.
pub fn parse_yaml_documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("{error}"))
}

pub fn build_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A node with its hostname label.
pub fn build_node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name}}})
}

/// A pod that is bound to `node` and has no rules. It is unbound if `node` is empty.
pub fn build_pod(namespace: &str, name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}]},
    })
}

/// A pod affinity or anti-affinity term that selects pods by these labels.
pub fn build_term(labels: Pairs, topology_key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": to_json_map(labels)}, "topologyKey": topology_key})
}

fn to_json_map(pairs: Pairs) -> Map<String, Value> {
    pairs
        .iter()
        .map(|&(key, value)| (key.to_owned(), value.into()))
        .collect()
}

/// Chained edits of an object. Each adds to what is there.
pub trait Build: Sized {
    /// Sets the field at `keys`. A number indexes an existing array.
    fn with(self, keys: &[&str], value: impl Into<Value>) -> Self;

    /// Appends to the list at `keys`.
    fn with_item(self, keys: &[&str], item: Value) -> Self;

    fn labels(self, pairs: Pairs) -> Self {
        pairs.iter().fold(self, |object, &(key, value)| {
            object.with(&["metadata", "labels", key], value)
        })
    }

    fn annotation(self, key: &str, value: &str) -> Self {
        self.with(&["metadata", "annotations", key], value)
    }

    /// Makes it a pod of the Deployment `name`, through a ReplicaSet that need not exist.
    fn owned_by_deployment(self, name: &str) -> Self {
        let hash = "7d9c6b5f4";
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-{hash}"),
            "uid": format!("uid-of-{name}"), "controller": true,
        });
        self.labels(&[("pod-template-hash", hash)])
            .with_item(&["metadata", "ownerReferences"], owner)
    }

    fn phase(self, phase: &str) -> Self {
        self.with(&["status", "phase"], phase)
    }

    fn terminating(self) -> Self {
        self.with(&["metadata", "deletionTimestamp"], "2030-01-01T00:00:00Z")
    }

    fn node_selector(self, pairs: Pairs) -> Self {
        pairs.iter().fold(self, |pod, &(key, value)| {
            pod.with(&["spec", "nodeSelector", key], value)
        })
    }

    /// Adds a required node affinity term with one requirement.
    fn node_affinity(self, key: &str, operator: &str, values: &[&str]) -> Self {
        let term =
            json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        self.with_item(
            &[
                "spec",
                "affinity",
                "nodeAffinity",
                REQUIRED,
                "nodeSelectorTerms",
            ],
            term,
        )
    }

    /// Adds a required pod affinity term ([`build_term`]).
    fn affinity(self, term: Value) -> Self {
        self.with_item(&["spec", "affinity", "podAffinity", REQUIRED], term)
    }

    /// Adds a required pod anti-affinity term ([`build_term`]).
    fn anti_affinity(self, term: Value) -> Self {
        self.with_item(&["spec", "affinity", "podAntiAffinity", REQUIRED], term)
    }

    /// Adds a `DoNotSchedule` spread constraint over the pods and domains of a term ([`build_term`]).
    fn spread(self, term: Value, max_skew: u32) -> Self {
        let constraint = term
            .with(&["maxSkew"], max_skew)
            .with(&["whenUnsatisfiable"], "DoNotSchedule");
        self.with_item(&["spec", "topologySpreadConstraints"], constraint)
    }

    /// Adds a preferred pod anti-affinity term.
    fn preferred_anti_affinity(self, term: Value, weight: u32) -> Self {
        let weighted = json!({"weight": weight, "podAffinityTerm": term});
        self.with_item(
            &["spec", "affinity", "podAntiAffinity", PREFERRED],
            weighted,
        )
    }

    /// Adds a `ScheduleAnyway` spread constraint.
    fn preferred_spread(self, term: Value, max_skew: u32) -> Self {
        let constraint = term
            .with(&["maxSkew"], max_skew)
            .with(&["whenUnsatisfiable"], "ScheduleAnyway");
        self.with_item(&["spec", "topologySpreadConstraints"], constraint)
    }

    /// Sets requests of a pod's first container, and the equal limit that an extended resource needs.
    fn requests(self, pairs: Pairs) -> Self {
        pairs.iter().fold(self, |pod, &(name, amount)| {
            let get_keys = |field| ["spec", "containers", "0", "resources", field, name];
            let pod = pod.with(&get_keys("requests"), amount);
            if name.contains('/') || name.starts_with("hugepages-") {
                pod.with(&get_keys("limits"), amount)
            } else {
                pod
            }
        })
    }

    /// Adds a TCP host port to a pod's first container.
    fn host_port(self, port: u16) -> Self {
        let port = json!({"containerPort": port, "hostPort": port});
        self.with_item(&["spec", "containers", "0", "ports"], port)
    }

    fn priority_class(self, name: &str) -> Self {
        self.with(&["spec", "priorityClassName"], name)
    }

    /// Adds a volume for the PersistentVolumeClaim `name` to a pod.
    fn claim(self, name: &str) -> Self {
        let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
        self.with_item(&["spec", "volumes"], volume)
    }

    /// Makes a pod tolerate every taint with this key.
    fn toleration(self, key: &str) -> Self {
        let toleration = json!({"key": key, "operator": "Exists"});
        self.with_item(&["spec", "tolerations"], toleration)
    }

    /// Makes a pod tolerate an unreachable node for 0 seconds, in place of the default 300.
    fn evicted_immediately(self) -> Self {
        self.with_item(&["spec", "tolerations"], build_immediate_eviction())
    }

    /// Gives a pod the status of a Running, Ready one.
    fn ready(self) -> Self {
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        self.phase("Running")
            .with(&["status", "conditions"], conditions)
    }

    /// Makes `node` the only feasible one, without changing the pod's placement rules.
    /// The node must be [`Build::pinnable`].
    fn pinned_to(self, node: &str) -> Self {
        self.requests(&[(&get_pin_resource(node), "1")])
    }

    /// Gives a node the extended resource that [`Build::pinned_to`] requests.
    fn pinnable(self) -> Self;

    /// Sets the capacity and allocatable amounts of a node.
    fn allocatable(self, pairs: Pairs) -> Self {
        pairs.iter().fold(self, |node, &(name, amount)| {
            node.with(&["status", "capacity", name], amount)
                .with(&["status", "allocatable", name], amount)
        })
    }

    /// Makes a node Ready, with this CPU and memory, and 110 pods.
    fn schedulable(self, cpu: &str, memory: &str) -> Self {
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        self.allocatable(&[("cpu", cpu), ("memory", memory), ("pods", "110")])
            .with(&["status", "conditions"], conditions)
    }

    /// Adds a taint to a node.
    fn taint(self, key: &str, effect: &str) -> Self {
        self.with_item(&["spec", "taints"], json!({"key": key, "effect": effect}))
    }
}

impl Build for Value {
    fn pinnable(self) -> Self {
        let resource = get_pin_resource(self.name());
        self.allocatable(&[(&resource, "1000")])
    }

    fn with(mut self, keys: &[&str], value: impl Into<Value>) -> Self {
        *get_field_mut(&mut self, keys) = value.into();
        self
    }

    fn with_item(mut self, keys: &[&str], item: Value) -> Self {
        match get_field_mut(&mut self, keys) {
            Value::Array(list) => list.push(item),
            absent => *absent = json!([item]),
        }
        self
    }
}

fn get_field_mut<'a>(object: &'a mut Value, keys: &[&str]) -> &'a mut Value {
    keys.iter()
        .fold(object, |parent, &key| match key.parse::<usize>() {
            Ok(index) if parent.is_array() => &mut parent[index],
            _ => &mut parent[key],
        })
}

fn get_pin_resource(node: &str) -> String {
    format!("pin.example.com/{node}")
}

pub(crate) fn build_immediate_eviction() -> Value {
    json!({"key": UNREACHABLE_TAINT, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0})
}
