//! A developer who may read one namespace.

use serde_json::{Value, json};
use testbed::{
    Build, Cluster, HOSTNAME, Misplaced, UNPRIVILEGED_USER, assert_contains_all, assert_fails_with,
    build_namespace, build_node, build_pod, build_term, list_findings, wait_until,
};

use crate::BINARY;

/// Lets the unprivileged user do what the built-in `view` role would, for pods and budgets in `shop`.
fn build_role_objects() -> [Value; 2] {
    let build_object = |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"namespace": "shop", "name": "view"}});
    let rule =
        json!({"apiGroups": ["", "apps", "policy"], "resources": ["*"], "verbs": ["get", "list"]});
    let binding = build_object("RoleBinding")
        .with(&["roleRef"], json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "view"}))
        .with_item(&["subjects"], json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": UNPRIVILEGED_USER}));
    [build_object("Role").with_item(&["rules"], rule), binding]
}

#[test]
fn what_depends_on_other_namespaces_is_unaudited_or_unknown_and_the_rest_is_evaluated() {
    let cluster = Cluster::start();
    let build_replica = |app: &str, name: &str| {
        build_pod("shop", name, "n1")
            .labels(&[("app", app)])
            .owned_by_deployment(app)
            .ready()
    };
    let own_term = |app| build_term(&[("app", app)], HOSTNAME);
    let mut objects = vec![
        build_namespace("shop"),
        build_namespace("data"),
        build_node("n1").schedulable("4", "8Gi"),
        build_node("n2").schedulable("4", "8Gi"),
    ];
    objects.extend(
        ["web-0", "web-1"].map(|name| build_replica("web", name).anti_affinity(own_term("web"))),
    );
    objects.extend(
        ["cart-0", "cart-1"]
            .map(|name| build_replica("cart", name).preferred_spread(own_term("cart"), 5)),
    );
    objects.push(
        build_replica("api", "api-0")
            .affinity(own_term("db").with(&["namespaces"], json!(["data"]))),
    );
    objects.push(build_pod("data", "db-0", "n1").labels(&[("app", "db")]));
    objects.extend(build_role_objects());
    cluster.api.seed_objects(&objects);
    let misplaced = Misplaced::new(BINARY, cluster.write_unprivileged_kubeconfig());
    let run = |line: &str| misplaced.run_command(&line.split(' ').collect::<Vec<_>>());

    wait_until("the Role applies", || {
        !run("audit -n shop").stderr.contains("a Role in")
    });
    assert_fails_with(
        &run("audit -n shop"),
        &[r#"a ClusterRole with {apiGroups: [""], resources: ["nodes"], verbs: ["list"]}"#],
    );
    cluster.api.grant_permissions(UNPRIVILEGED_USER, &["nodes"]);
    assert_fails_with(&run("audit"), &["cannot list", "use audit -n"]);
    assert_fails_with(&run("audit -n data"), &["a Role in the namespace data"]);

    let report = run("audit -n shop -o json").parse_json();
    assert_eq!(
        list_findings(&report),
        ["shop/web-0 PodAntiAffinity", "shop/web-1 PodAntiAffinity"]
    );
    let list_pods = |key: &str| {
        report[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["pod"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(list_pods("unaudited"), ["api-0"]);
    assert_eq!(list_pods("unknown"), ["cart-0", "cart-1"]);
    assert_contains_all(
        &run("audit -n shop").stdout,
        &["SingleDomain may apply, but the pods of other namespaces"],
    );

    let explanation = run("explain shop/web-0");
    assert_eq!(explanation.code, Some(1), "{explanation:?}");
    assert_contains_all(
        &explanation.stdout,
        &["No eviction safely repairs", "other namespaces"],
    );

    // That both pods of `cart` go with n1 is certain. Whether `n2` has room for them is not.
    let output = run("resilience -n shop -o json");
    let report = output.parse_json();
    let rows = report["workloads"].as_array().unwrap();
    let cart = rows
        .iter()
        .find(|row| row["workload"]["name"] == "cart")
        .unwrap();
    assert_eq!(cart["scenarios"]["node"]["outcome"], "Interrupted");
    assert_eq!(cart["scenarios"]["rollout"]["outcome"], "Unknown");
    assert_eq!(output.code, Some(2));
}
