//! Which feasible node is chosen, and which pods are preempted.

use serde_json::json;
use testbed::{Build, HOSTNAME, build_budget, build_template, build_term};

use crate::fixture::{Fixture, build_sized_template};

fn build_prioritized(app: &str, cpu: &str, priority: i32) -> serde_json::Value {
    build_sized_template(app, cpu).with(&["spec", "priority"], priority)
}

#[test]
fn each_score_plugin_can_outweigh_the_first_name() {
    let build_cluster = |template| Fixture::new(&["a", "a", "b"]).add_deployment(template, &["n1"]);
    let web = || build_sized_template("web", "100m");
    let prefers_b = json!([{"weight": 1, "preference": {"matchExpressions": [{"key": testbed::ZONE, "operator": "In", "values": ["b"]}]}}]);
    let preferred_nodes = [
        "spec",
        "affinity",
        "nodeAffinity",
        "preferredDuringSchedulingIgnoredDuringExecution",
    ];
    let avoids_web =
        build_template("cache").preferred_anti_affinity(build_term(&[("app", "web")], HOSTNAME), 1);
    let unbalanced =
        build_sized_template("cache", "2").requests(&[("cpu", "2"), ("memory", "1Mi")]);
    let balanced = build_template("api").requests(&[("cpu", "1"), ("memory", "4Gi")]);
    assert_eq!(
        build_cluster(web()).predict("drain n1").summarize(),
        "exit 0 web-0>n2"
    );
    for (plugin, cluster) in [
        (
            "NodeResourcesFit",
            build_cluster(web()).add_deployment(balanced.clone(), &["n2"]),
        ),
        (
            "NodeResourcesBalancedAllocation",
            build_cluster(web())
                .add_deployment(unbalanced, &["n2"])
                .add_deployment(balanced, &["n3"]),
        ),
        (
            "TaintToleration",
            build_cluster(web()).edit("Node", "n2", |node| node.taint("spot", "PreferNoSchedule")),
        ),
        (
            "NodeAffinity",
            build_cluster(web().with(&preferred_nodes, prefers_b)),
        ),
        (
            "InterPodAffinity",
            build_cluster(web())
                .add_deployment(avoids_web, &["n2"])
                .add_deployment(build_template("api"), &["n3"]),
        ),
        (
            "PodTopologySpread",
            Fixture::new(&["a", "a", "b", "a"]).add_deployment(web(), &["n1", "n4"]),
        ),
        (
            "ImageLocality",
            build_cluster(web()).edit("Node", "n3", |node| {
                node.with(
                    &["status", "images"],
                    json!([{"names": ["app:latest"], "sizeBytes": 1 << 30}]),
                )
            }),
        ),
    ] {
        assert_eq!(
            cluster.predict("drain n1").summarize(),
            "exit 0 web-0>n3",
            "{plugin}"
        );
    }
}

#[test]
fn in_a_cluster_that_is_sampled_a_rare_preferred_node_is_still_chosen() {
    let prefers_ssd = json!([{"weight": 1, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}]);
    let web = build_sized_template("web", "1").with(
        &[
            "spec",
            "affinity",
            "nodeAffinity",
            "preferredDuringSchedulingIgnoredDuringExecution",
        ],
        prefers_ssd,
    );
    let cluster = Fixture::new(&["a"; 300])
        .add_deployment(web, &["n1"])
        .add_deployment(build_sized_template("api", "2"), &["n77"]);
    assert_eq!(
        cluster
            .edit("Node", "n77", |node| node.labels(&[("disk", "ssd")]))
            .predict("drain n1")
            .summarize(),
        "exit 0 web-0>n77"
    );
}

#[test]
fn preemption_takes_the_fewest_and_lowest_pods_and_spares_a_budget() {
    let cluster = Fixture::new(&["a", "a", "a"])
        .add_deployment(build_prioritized("web", "2", 100), &["n1"])
        .add_deployment(build_prioritized("api", "2", 50), &["n2", "n2"])
        .add_deployment(build_prioritized("batch", "2", 10), &["n3", "n3"]);
    let prediction = cluster.predict("fail n1");
    assert_eq!(prediction.summarize(), "exit 1 web-0>n3 stranded:batch-1");
    assert_eq!(
        prediction.report["placements"][0]["preempted"],
        json!(["shop/batch-1"])
    );
    // The victim of the first preemption then preempts in turn, since a budget is only a preference.
    let protected = cluster.add([build_budget("shop", "batch", "minAvailable", 2)]);
    assert_eq!(
        protected.predict("fail n1").summarize(),
        "exit 1 web-0>n2 api-1>n3 stranded:batch-1"
    );
    let never = protected.edit("Pod", "web-0", |pod| {
        pod.with(&["spec", "preemptionPolicy"], "Never")
    });
    assert_eq!(
        never.predict("fail n1").summarize(),
        "exit 1 stranded:web-0"
    );
}

#[test]
fn a_fargate_pod_gets_a_node_of_its_own() {
    let cluster = Fixture::new(&["a"]).add_deployment(
        build_sized_template("web", "3").with(&["spec", "schedulerName"], "fargate-scheduler"),
        &["n1"],
    );
    assert_eq!(
        cluster.predict("drain n1").summarize(),
        "exit 0 web-0>fargate-new-1"
    );
}
