//! Random changes to a random cluster.

use std::fmt;

use serde_json::{Value, json};

use super::rules::{NAMESPACES, NODES};
use super::storage::{CLAIMS, STORAGE_CLASSES};
use super::{CREATION_TIME, HASHES, RandomCluster, get_key, get_label_space};
use crate::{HOSTNAME, Inspect};

/// A kind is repeated in proportion to its probability.
const REQUIRED_KINDS: [&str; 8] = [
    "Namespace",
    "Node",
    "Node",
    "Node",
    "Pod",
    "Pod",
    "Pod",
    "Pod",
];
const STORAGE_KINDS: [&str; 7] = [
    "PersistentVolume",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PersistentVolumeClaim",
    "StorageClass",
    "CSINode",
    "CSIDriver",
];
const WORKLOAD_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "Job"];

pub enum ObjectChange {
    Put(Value),
    Delete(Value),
}

impl ObjectChange {
    pub fn object(&self) -> &Value {
        let (Self::Put(object) | Self::Delete(object)) = self;
        object
    }
}

impl fmt::Display for ObjectChange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Put(object) => write!(formatter, "putting {object}"),
            Self::Delete(object) => write!(formatter, "deleting {}", get_key(object)),
        }
    }
}

impl RandomCluster {
    /// Creates, replaces, edits or deletes one object.
    pub fn apply_random_change(&mut self) -> ObjectChange {
        let kind = self.pick_kind();
        let existing = self.list_kind(kind);
        let existing = self.generator.rng.choice(existing);
        let object = match (existing, self.generator.rng.u32(..10)) {
            (Some(object), choice)
                if choice == 0 || choice == 1 && !REQUIRED_KINDS.contains(&kind) =>
            {
                self.objects.remove(&get_key(&object));
                return ObjectChange::Delete(object);
            }
            (Some(object), 1..=6) if REQUIRED_KINDS.contains(&kind) => self.edit_object(object),
            (existing, _) => self.generate_object(kind, existing.as_ref()),
        };
        self.insert_object(object.clone());
        ObjectChange::Put(object)
    }

    /// `KEY=VALUE` or `KEY-`, as `kubectl label` takes them, for an object of this kind.
    pub fn generate_label_argument(&mut self, kind: &str) -> String {
        let (key, value) = self.generator.generate_label(get_label_space(kind));
        if self.generator.sample_percent(25) {
            format!("{key}-")
        } else {
            format!("{key}={value}")
        }
    }

    fn pick_kind(&mut self) -> &'static str {
        if self.generator.sample_percent(self.filter_percent) {
            return self.generator.pick(&STORAGE_KINDS);
        }
        if self.generator.sample_edge_case(12) {
            let owned = self.templates.iter().map(get_workload_kind);
            let kinds: Vec<_> = owned.flatten().collect();
            return self
                .generator
                .rng
                .choice(kinds)
                .unwrap_or(WORKLOAD_KINDS[0]);
        }
        self.generator.pick(&REQUIRED_KINDS)
    }

    /// A storage object takes the name of `existing`, because a pod probably refers to that.
    fn generate_object(&mut self, kind: &str, existing: Option<&Value>) -> Value {
        let generator = &mut self.generator;
        let (namespace, node) = (generator.pick(&NAMESPACES), generator.pick(&NODES));
        match kind {
            "Namespace" => self.generate_namespace(namespace),
            "Node" => self.generate_node(node),
            "Pod" => self.generate_pod(),
            "CSINode" => generator.generate_csi_node(node),
            "CSIDriver" => generator.generate_csi_driver(),
            "StorageClass" => {
                let name = generator.pick(&STORAGE_CLASSES);
                generator.generate_storage_class(name)
            }
            "PersistentVolume" | "PersistentVolumeClaim" => {
                let (namespace, name) = match existing {
                    Some(claim) if kind == "PersistentVolumeClaim" => {
                        (claim.namespace(), claim.name())
                    }
                    _ => ("shop", generator.pick(&CLAIMS)),
                };
                let [volume, claim] = generator.generate_volume_and_claim(namespace, name);
                if kind == "PersistentVolume" {
                    volume
                } else {
                    claim
                }
            }
            _ => {
                let mut templates = self.templates.clone();
                templates.retain(|template| get_workload_kind(template) == Some(kind));
                match self.generator.rng.choice(templates) {
                    Some(template) => self.generate_workload(kind, &template),
                    None => self.generate_pod(),
                }
            }
        }
    }

    fn edit_object(&mut self, mut object: Value) -> Value {
        let has_all_filters = self.filter_percent > 0;
        let generator = &mut self.generator;
        let kind = object["kind"].as_str().unwrap_or_default().to_owned();
        let (label, value) = generator.generate_label(get_label_space(&kind));
        let is_bound = object.node_name().is_some();
        let metadata = &mut object["metadata"];
        match (kind.as_str(), generator.rng.u32(..16)) {
            (_, 0) => {
                metadata["annotations"]["misplaced/ignore"] =
                    generator.generate_exemption()["misplaced/ignore"].take()
            }
            (_, 1) => remove_key(&mut metadata["annotations"], "misplaced/ignore"),
            (_, 2 | 3) => remove_key(&mut metadata["labels"], label),
            ("Node", 4 | 5) => {
                object["spec"]["taints"] =
                    json!([generator.generate_taint(), generator.generate_taint()])
            }
            ("Node", 6 | 7) => object["spec"] = json!({}),
            ("Node", 8) => object["spec"]["unschedulable"] = json!(true),
            ("Node", 9) => metadata["labels"][HOSTNAME] = json!(generator.pick(&NODES)),
            ("Node", 10 | 11) if has_all_filters => {
                object["status"]["allocatable"] = generator.generate_allocatable()
            }
            ("Pod", _) if !is_bound => {
                object["spec"]["nodeName"] = json!(generator.pick(&NODES));
                object["status"] = json!({"phase": "Pending"});
            }
            ("Pod", 4 | 5) => metadata["deletionTimestamp"] = json!(CREATION_TIME),
            ("Pod", 6) => {
                object["status"]["phase"] = json!(generator.pick(&["Succeeded", "Failed"]))
            }
            ("Pod", 7) => {
                object["status"]["podIP"] = json!(format!("10.0.0.{}", generator.rng.u8(..)))
            }
            ("Pod", 8) => metadata["ownerReferences"] = Value::Null,
            ("Pod", 9) => object["spec"]["tolerations"] = generator.generate_tolerations(),
            ("Pod", 10) => metadata["labels"]["pod-template-hash"] = json!(generator.pick(&HASHES)),
            ("Pod", 11) if has_all_filters => return generator.add_resize(object),
            _ => metadata["labels"][label] = json!(value),
        }
        object
    }
}

/// The kind of the workload object that the pods of `template` can belong to.
pub fn get_workload_kind(template: &Value) -> Option<&'static str> {
    match template.controller()?["kind"].as_str()? {
        "ReplicaSet" => Some("Deployment"),
        kind => WORKLOAD_KINDS.into_iter().find(|known| *known == kind),
    }
}

fn remove_key(map: &mut Value, key: &str) {
    if let Some(map) = map.as_object_mut() {
        map.remove(key);
    }
}
