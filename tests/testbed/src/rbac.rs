//! Grants and revokes RBAC permissions.

use serde_json::{Value, json};

use crate::{Api, Build, get_object_path, wait_until};

pub(crate) const COMPONENT_USER: &str = "component";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The resources that `run --leader-elect` uses, as [`Api::grant_permissions`] names them.
pub const USED_RESOURCES: [&str; 5] = ["pods", "nodes", "namespaces", "events", "leases"];

fn get_group_and_verbs(resource: &str) -> (&'static str, &'static [&'static str]) {
    match resource {
        "events" => ("events.k8s.io", &["list", "create", "patch"]),
        "leases" => ("coordination.k8s.io", &["get", "create", "update"]),
        _ => ("", &["list", "watch"]),
    }
}

impl Api {
    /// Grants `user` the verbs that misplaced needs on `resources`, revokes the other
    /// [`USED_RESOURCES`], and waits until the authorizer applies the change.
    pub fn grant_permissions(&self, user: &str, resources: &[&str]) {
        let rule = |resource: &&str| {
            let (group, verbs) = get_group_and_verbs(resource);
            json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
        };
        self.bind_rules(user, resources.iter().map(rule).collect());
        wait_until("the authorizer applies the permissions", || {
            USED_RESOURCES
                .iter()
                .all(|resource| self.is_allowed(user, resource) == resources.contains(resource))
        });
    }

    /// Lets [`COMPONENT_USER`] read everything, and write everything but Events.
    pub(crate) fn grant_component_permissions(&self) {
        let core_resources = [
            "pods",
            "pods/status",
            "pods/binding",
            "nodes",
            "nodes/status",
            "namespaces",
            "persistentvolumes",
            "persistentvolumes/status",
            "persistentvolumeclaims",
            "persistentvolumeclaims/status",
        ];
        let groups = [
            "apps",
            "batch",
            "policy",
            "storage.k8s.io",
            "resource.k8s.io",
        ];
        let rules = json!([
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": core_resources, "verbs": ["*"]},
            {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        ]);
        self.bind_rules(COMPONENT_USER, rules);
        wait_until("the authorizer applies the permissions", || {
            self.is_allowed(COMPONENT_USER, "pods")
        });
    }

    fn bind_rules(&self, user: &str, rules: Value) {
        let object = |kind| json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": {"name": user}});
        let role = object("ClusterRole").with(&["rules"], rules);
        let binding = object("ClusterRoleBinding")
            .with(
                &["roleRef"],
                json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": user}),
            )
            .with_item(
                &["subjects"],
                json!({"apiGroup": RBAC, "kind": "User", "name": user}),
            );
        for object in [role, binding] {
            self.send_checked("PUT", &get_object_path(&object), Some(&object));
        }
    }

    fn is_allowed(&self, user: &str, resource: &str) -> bool {
        let (group, verbs) = get_group_and_verbs(resource);
        let review = self.create(&json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": {"group": group, "resource": resource, "verb": verbs[0]}},
        }));
        review["status"]["allowed"] == true
    }
}
