//! `explain` of a Pending pod.

use serde_json::{Value, json};
use testbed::{Build, HOSTNAME, Inspect, assert_contains_all, build_template, build_term};

use crate::fixture::{
    Dump, build_anti_affine_template, build_pod_from, build_ssd_template, get_text, join_advice,
    list_commands,
};

/// `FILTER NODES PODS`
fn list_rejections(explanation: &Value) -> Vec<String> {
    let join = |names: &Value| {
        let names = names.items().iter().map(|it| it.as_str().unwrap());
        names.collect::<Vec<_>>().join(",")
    };
    let format_row = |row| {
        format!(
            "{} {} {}",
            get_text(row, "filter"),
            join(&row["nodes"]),
            join(&row["pods"])
        )
    };
    explanation["pending"]["rejections"]
        .items()
        .iter()
        .map(format_row)
        .collect()
}

#[test]
fn each_group_of_nodes_has_its_filter_and_the_responsible_pods() {
    let avoid = |app| build_term(&[("app", app)], HOSTNAME);
    let template = build_template("web")
        .requests(&[("cpu", "3")])
        .host_port(80);
    let dump = Dump::new("n1:a n2:a n3:a n4:a n5:a n6:a")
        .edit_object("n1", |node| node.with(&["spec", "unschedulable"], true))
        .add_deployment(build_template("edge").host_port(80), "n2")
        .add_deployment(build_template("big").requests(&[("cpu", "2500m")]), "n3")
        .add_deployment(build_template("batch"), "n4 n5")
        .add_deployment(build_template("shy").anti_affinity(avoid("web")), "n6 n2")
        .add_deployment(template.anti_affinity(avoid("batch")), "-");
    let explanation = dump.explain_subject("web-0");
    assert_eq!(
        list_rejections(&explanation),
        [
            "NodeUnschedulable n1 ",
            "NodePorts n2 shop/edge-0",
            "NodeResourcesFit n3 ",
            "InterPodAffinity n4,n5 shop/batch-0,shop/batch-1",
            "InterPodAffinity n6 shop/shy-0",
        ]
    );
    assert_eq!(list_commands(&explanation), ["kubectl uncordon n1"]);
    assert_contains_all(
        &join_advice(&explanation),
        &[
            "A new node like n1",
            "at most 1500m cpu in total, it would fit on n3",
        ],
    );
    insta::assert_snapshot!(dump.run_command("explain web-0").expect_success());
}

#[test]
fn a_deadlocked_rollout_gets_max_unavailable() {
    let dump = Dump::new("n1:a n2:a n3:a")
        .add_deployment(build_anti_affine_template("web"), "n1 n2 n3 -")
        .edit_object("web", |it| {
            it.with(&["spec", "replicas"], 3)
                .with(&["status"], json!({"replicas": 4, "updatedReplicas": 1}))
        });
    let patch = r#"kubectl patch -p '{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}' --namespace=shop deployment/web"#;
    assert_eq!(list_commands(&dump.explain_subject("web-3")), [patch]);
    let workload = dump.explain_subject("deploy/web");
    assert_eq!(
        list_commands(&workload)
            .iter()
            .filter(|it| **it == patch)
            .count(),
        1
    );
    assert_eq!(workload["pending"]["pod"], "web-3");
}

#[test]
fn a_change_that_would_not_help_is_not_advised() {
    let explanation = Dump::new("n1:a n2:a")
        .edit_object("n1", |node| node.with(&["spec", "unschedulable"], true))
        .add_deployment(build_ssd_template("web").requests(&[("cpu", "5")]), "-")
        .explain_subject("web-0");
    assert_eq!(explanation["pending"]["fixedByNewNode"], false);
    assert_eq!(list_commands(&explanation), [""; 0]);
    assert_contains_all(
        &join_advice(&explanation),
        &["No new node, uncordon or lower request"],
    );
}

#[test]
fn a_gated_pod_is_not_blamed_on_the_nodes() {
    let gated = build_pod_from(&build_ssd_template("web"), "web", "-")
        .with(&["spec", "schedulingGates"], json!([{"name": "quota"}]))
        .with(&["status", "conditions"], json!([]));
    let explanation = Dump::new("n1:a")
        .add_deployment(build_template("api"), "n1")
        .add_object(gated)
        .explain_subject("web");
    assert_contains_all(get_text(&explanation, "verdict"), &["scheduling gates"]);
    assert_eq!(explanation["repair"], json!([]));
}

#[test]
fn the_lower_request_is_for_the_node_with_the_most_room() {
    let explanation = Dump::new("n1:a n2:a")
        .add_deployment(build_template("api").requests(&[("cpu", "10m")]), "n1")
        .add_deployment(build_template("web").requests(&[("cpu", "12")]), "-")
        .explain_subject("web-0");
    assert_contains_all(
        &join_advice(&explanation),
        &["at most 4 cpu in total, it would fit on n2"],
    );
}
