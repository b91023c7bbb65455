//! Results that depend on the order in which replacements reach the scheduler.

use serde_json::{Value, json};
use testbed::{Build, HOSTNAME, assert_contains_all, build_budget, build_node, build_template};

use crate::{
    fixture::{Fixture, build_sized_template},
    parse_report,
};

/// `api` fits only on n2. `web` fits on n3 too, but prefers the emptier n2, and then leaves `api` no room.
/// A budget delays the eviction of `delayed_app`.
fn build_racing_cluster(web_cpu: &str, delayed_app: &str) -> Fixture {
    let api = build_sized_template("api", "2500m").node_selector(&[("pool", "api")]);
    let add_to_pool = |node: Value| node.labels(&[("pool", "api")]).schedulable("4", "16Gi");
    Fixture::new(&["a", "a", "a"])
        .edit("Node", "n1", |node| {
            add_to_pool(node).schedulable("8", "16Gi")
        })
        .edit("Node", "n2", add_to_pool)
        .add_deployment(api, &["n1"])
        .add_deployment(build_sized_template("web", web_cpu), &["n1"])
        .add_deployment(build_sized_template("filler", "1"), &["n3"])
        .add([build_budget("shop", delayed_app, "maxUnavailable", 1)])
}

const PASSED: &str = "exit 0 api-0>n2 web-0>n3";
const FAILED: &str = "exit 1 web-0>n2 stranded:api-0";

#[test]
fn a_drain_fails_if_the_likely_order_does_though_the_default_order_passes() {
    let cluster = build_racing_cluster("3", "api");
    assert_eq!(cluster.predict("drain n1").summarize(), FAILED);
    let report = parse_report(&cluster.run("resilience -o json"));
    assert_eq!(report["nodes"][0]["drain"], "Blocked");
}

#[test]
fn a_drain_passes_if_the_likely_order_does_and_says_that_others_fail() {
    let cluster = build_racing_cluster("2", "web");
    let prediction = cluster.predict("drain n1");
    assert_eq!(prediction.summarize(), PASSED);
    assert_eq!(
        prediction.report["race"],
        json!({"orderCount": 22, "failureCount": 1})
    );
    assert_contains_all(
        &cluster.run("what-if drain n1").stdout,
        &["would complete", "1 of 22 simulated orders of arrival fail"],
    );
}

#[test]
fn an_outage_fails_if_half_of_the_orders_do_whatever_the_budgets() {
    for (web_cpu, delayed_app) in [("2", "web"), ("3", "web"), ("2", "api"), ("3", "api")] {
        let prediction = build_racing_cluster(web_cpu, delayed_app).predict("fail n1");
        assert_eq!(prediction.summarize(), FAILED);
        let get_count = |key| prediction.report["race"][key].as_u64().unwrap();
        assert!(get_count("orderCount").abs_diff(2 * get_count("failureCount")) <= 2);
    }
}

#[test]
fn no_race_is_reported_if_each_order_passes() {
    let prediction = build_racing_cluster("1", "api").predict("drain n1");
    assert_eq!(prediction.exit_code, 0);
    assert_eq!(prediction.report.get("race"), None);
}

fn build_template_with_priority(app: &str, priority: i32) -> Value {
    build_sized_template(app, "3").with(&["spec", "priority"], priority)
}

fn add_tainted_nodes(cluster: Fixture, count: usize) -> Fixture {
    cluster.add(
        (0..count).map(|position| {
            build_node(&format!("other-{position}")).taint("dedicated", "NoSchedule")
        }),
    )
}

#[test]
fn orders_are_sampled_in_a_cluster_of_up_to_100_nodes() {
    for (added_count, expected) in [(97, PASSED), (98, FAILED)] {
        let cluster = add_tainted_nodes(build_racing_cluster("2", "web"), added_count);
        assert_eq!(cluster.predict("drain n1").summarize(), expected);
    }
}

#[test]
fn a_pod_that_must_preempt_yields_to_a_later_pod_of_higher_priority() {
    let web = build_template_with_priority("web", 0).node_selector(&[(HOSTNAME, "n2")]);
    for added_count in [0, 100] {
        let cluster = Fixture::new(&["a", "a", "a"])
            .add_deployment(web.clone(), &["n1"])
            .add_stateful_set(build_template_with_priority("db", 1000), &["n1"])
            .add_deployment(build_template_with_priority("lowest", -10), &["n2"])
            .add_deployment(build_template_with_priority("low", -5), &["n3"]);
        assert_eq!(
            add_tainted_nodes(cluster, added_count)
                .predict("drain n1")
                .summarize(),
            "exit 1 db-0>n2 stranded:lowest-0 stranded:web-0"
        );
    }
}

/// A selection skips the nodes that cannot affect it, by another rule above 100 nodes.
#[test]
fn a_selected_workload_is_down_if_the_pods_of_another_node_preempt_it() {
    for added_count in [0, 100] {
        let cluster = Fixture::new(&["a", "a", "a"])
            .edit("Node", "n1", |node| node.schedulable("6", "16Gi"))
            .add_deployment(build_template_with_priority("web", 100), &["n1"])
            .add_stateful_set(build_template_with_priority("db", 100), &["n1"])
            .add_deployment(build_sized_template("batch", "2"), &["n2"]);
        let output = add_tainted_nodes(cluster, added_count).run("resilience -l app=batch -o json");
        let result = &parse_report(&output)["workloads"][0]["scenarios"]["node"];
        assert_eq!(
            (&result["outcome"], &result["domain"]),
            (&json!("Down"), &json!("n1"))
        );
    }
}

/// The budget allows both evictions at first, but the second is retried after `web` has preempted.
#[test]
fn preemption_exhausts_a_budget_before_a_conflicting_eviction_is_retried() {
    let placeholder = build_sized_template("spare", "2").with(&["spec", "priority"], -10);
    let cluster = Fixture::new(&["a", "a"])
        .edit("Node", "n1", |node| node.schedulable("8", "16Gi"))
        .add_deployment(placeholder, &["n1", "n1", "n2", "n2"])
        .add_deployment(build_sized_template("web", "4"), &["n1"])
        .add([build_budget("shop", "spare", "minAvailable", 2)]);
    let prediction = cluster.predict("drain n1");
    assert_eq!(prediction.exit_code, 1);
    assert_eq!(prediction.report["blocked"][0]["pod"], "spare-1");
}

#[test]
fn a_conflicting_eviction_still_counts_towards_the_lowest_point() {
    let cluster = build_racing_cluster("3", "api")
        .add_deployment(build_template("cache"), &["n1", "n1"])
        .add([build_budget("shop", "cache", "maxUnavailable", 2)]);
    let prediction = cluster.predict("drain n1");
    assert_eq!(prediction.report["stranded"][0]["pod"], "api-0");
    assert_eq!(prediction.get_outcome("cache"), "Interrupted 2/0/2");
}
