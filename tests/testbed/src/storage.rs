//! Builders for claims, volumes and the other storage objects.

use serde_json::{Value, json};

use crate::Build;

/// The driver of every volume and class that these builders return.
pub const CSI_DRIVER: &str = "disk.example.com";

/// A class that provisions a volume once its first pod is scheduled.
pub fn build_storage_class(name: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": CSI_DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
    })
}

/// The CSINode that lets `node` attach at most `attach_limit` volumes.
pub fn build_csi_node(node: &str, attach_limit: u32) -> Value {
    let driver =
        json!({"name": CSI_DRIVER, "nodeID": node, "allocatable": {"count": attach_limit}});
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": node},
        "spec": {"drivers": [driver]},
    })
}

/// An entry of a StatefulSet's `volumeClaimTemplates`.
pub fn build_claim_template(name: &str, storage_class: &str) -> Value {
    json!({
        "metadata": {"name": name},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "storageClassName": storage_class,
        },
    })
}

/// A PersistentVolumeClaim that is not bound.
pub fn build_claim(namespace: &str, name: &str, storage_class: &str) -> Value {
    build_claim_template(name, storage_class)
        .with(&["apiVersion"], "v1")
        .with(&["kind"], "PersistentVolumeClaim")
        .with(&["metadata", "namespace"], namespace)
}

/// Returns a new PersistentVolume, and `claim` bound to it. With `topology`, the volume's node
/// affinity requires that label.
pub fn bind_claim(claim: Value, topology: Option<(&str, &str)>) -> [Value; 2] {
    let metadata = &claim["metadata"];
    let [namespace, name] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
    let volume_name = format!("pv-{namespace}-{name}");
    let node_affinity = topology.map(|(key, value)| {
        let requirement = json!({"key": key, "operator": "In", "values": [value]});
        json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}})
    });
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": volume_name},
        "spec": {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {"namespace": namespace, "name": name, "uid": metadata["uid"]},
            "csi": {"driver": CSI_DRIVER, "volumeHandle": volume_name},
            "nodeAffinity": node_affinity,
            "storageClassName": claim["spec"]["storageClassName"],
        },
    });
    let claim = claim
        .annotation("pv.kubernetes.io/bind-completed", "yes")
        .with(&["spec", "volumeName"], volume_name);
    [volume.phase("Bound"), claim.phase("Bound")]
}
