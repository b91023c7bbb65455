//! Lists every kind that misplaced reads, and writes objects to a file for `-f`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::Api;

const COLLECTIONS: [&str; 14] = [
    "/api/v1/namespaces",
    "/api/v1/nodes",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/storage.k8s.io/v1/storageclasses",
    "/apis/storage.k8s.io/v1/csidrivers",
    "/apis/storage.k8s.io/v1/csinodes",
    "/api/v1/persistentvolumes",
    "/api/v1/persistentvolumeclaims",
    "/apis/policy/v1/poddisruptionbudgets",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/batch/v1/jobs",
    "/api/v1/pods",
];

impl Api {
    /// The objects of every kind that misplaced reads.
    pub fn list_all_objects(&self) -> Vec<Value> {
        COLLECTIONS
            .iter()
            .flat_map(|path| self.list(path))
            .collect()
    }

    /// Writes [`Api::list_all_objects`] to `path`, and returns them.
    pub fn write_dump(&self, path: &Path) -> Vec<Value> {
        let objects = self.list_all_objects();
        write_list(path, &objects);
        objects
    }
}

/// Writes `objects` to `path` as a JSON `List`.
pub fn write_list<'a>(path: &Path, objects: impl IntoIterator<Item = &'a Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    fs::write(path, list.to_string())
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}
