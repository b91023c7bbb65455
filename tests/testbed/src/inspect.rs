//! Accessors for the fields of a JSON object that tests read most.

use serde_json::Value;

pub trait Inspect {
    fn name(&self) -> &str;

    /// `""` for a cluster-scoped object.
    fn namespace(&self) -> &str;

    /// The node that a pod is bound to.
    fn node_name(&self) -> Option<&str>;

    /// The owner reference that has `controller: true`.
    fn controller(&self) -> Option<&Value>;

    fn is_terminating(&self) -> bool;

    /// Whether the `Ready` condition is true.
    fn is_ready(&self) -> bool;

    /// The message of a pod's `PodScheduled` condition, if its reason is `Unschedulable`.
    fn get_unschedulable_message(&self) -> Option<&str>;

    /// The items of an array. Null has none.
    fn items(&self) -> &[Value];
}

impl Inspect for Value {
    fn name(&self) -> &str {
        self["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    fn node_name(&self) -> Option<&str> {
        self["spec"]["nodeName"].as_str()
    }

    fn controller(&self) -> Option<&Value> {
        let owners = self["metadata"]["ownerReferences"].items();
        owners.iter().find(|owner| owner["controller"] == true)
    }

    fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn is_ready(&self) -> bool {
        let mut conditions = self["status"]["conditions"].items().iter();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }

    fn get_unschedulable_message(&self) -> Option<&str> {
        let mut conditions = self["status"]["conditions"].items().iter();
        conditions.find(|condition| condition["reason"] == "Unschedulable")?["message"].as_str()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
