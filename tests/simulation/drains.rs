//! `what-if drain`.

use std::collections::BTreeSet;

use serde_json::json;
use testbed::{
    Build, HOSTNAME, Inspect, assert_contains_all, build_budget, build_daemon_set, build_job,
    build_pod, build_template, build_term,
};

use crate::fixture::{Fixture, build_sized_template};

#[test]
fn a_budget_keeps_a_replica_ready_where_a_drain_would_otherwise_interrupt() {
    let cluster =
        Fixture::new(&["a", "a"]).add_deployment(build_sized_template("web", "1"), &["n1", "n1"]);
    assert_eq!(
        cluster.predict("drain n1").get_outcome("web"),
        "Interrupted 2/0/2"
    );
    let cluster = cluster.add([build_budget("shop", "web", "maxUnavailable", "1%")]);
    assert_eq!(cluster.predict("drain n1").get_outcome("web"), "Ok 2/1/2");
}

#[test]
fn a_blocked_eviction_is_fixed_by_a_new_node_only_if_the_drain_then_succeeds() {
    let build_cluster = |min_available: u32| {
        let cluster =
            Fixture::new(&["a"]).add_deployment(build_sized_template("web", "1"), &["n1", "n1"]);
        cluster.add([build_budget("shop", "web", "minAvailable", min_available)])
    };
    let waiting = build_cluster(1).predict("drain n1");
    assert_eq!(waiting.summarize(), "exit 1 stranded:web-0 blocked:web-1");
    assert_eq!(waiting.report["blocked"][0]["fixedByNewNode"], true);
    assert_eq!(
        build_cluster(2).predict("drain n1").report["blocked"][0]["fixedByNewNode"],
        false
    );

    let scaled_up = build_cluster(1).predict("drain n1 --max-new-nodes 3");
    assert_eq!(
        scaled_up.summarize(),
        "exit 0 web-0>n1-new-1 web-1>n1-new-1"
    );
    assert_eq!(
        scaled_up.report["newNodes"],
        json!([{"template": "n1", "count": 1}])
    );
}

#[test]
fn a_new_node_has_the_daemon_set_pods_of_its_template() {
    let agent = build_sized_template("agent", "2");
    let cluster = Fixture::new(&["a"]).add_deployment(build_sized_template("web", "3"), &["n1"]);
    assert_eq!(
        cluster.predict("drain n1").report["stranded"][0]["fixedByNewNode"],
        true
    );
    let cluster = cluster
        .add_pods(&agent, ("DaemonSet", "agent"), ("a", "b"), &["n1"])
        .add([build_daemon_set("shop", "agent", agent)]);
    assert_eq!(
        cluster.predict("drain n1").report["stranded"][0]["fixedByNewNode"],
        false
    );
}

#[test]
fn two_budgets_on_one_pod_block_it() {
    let second =
        build_budget("shop", "web", "maxUnavailable", 1).with(&["metadata", "name"], "other");
    let cluster = Fixture::new(&["a", "a"]).add_deployment(build_template("web"), &["n1", "n2"]);
    let prediction = cluster
        .add([build_budget("shop", "web", "maxUnavailable", 1), second])
        .predict("drain n1");
    assert_eq!(prediction.summarize(), "exit 1 blocked:web-0");
    assert_contains_all(prediction.get_reason("blocked"), &["(other, web)"]);
}

#[test]
fn an_unready_pod_is_evicted_as_the_unhealthy_pod_eviction_policy_says() {
    for (min_available, policy, expected) in [
        (1, "IfHealthyBudget", "exit 0 web-0>n2"),
        (2, "IfHealthyBudget", "exit 1 blocked:web-0"),
        (2, "AlwaysAllow", "exit 0 web-0>n2"),
    ] {
        let budget = build_budget("shop", "web", "minAvailable", min_available)
            .with(&["spec", "unhealthyPodEvictionPolicy"], policy);
        let cluster = Fixture::new(&["a", "a"])
            .add_deployment(build_template("web"), &["n1", "n2"])
            .add([budget]);
        let cluster = cluster.edit("Pod", "web-0", |pod| {
            pod.with(
                &["status", "conditions"],
                json!([{"type": "Ready", "status": "False"}]),
            )
        });
        assert_eq!(
            cluster.predict("drain n1").summarize(),
            expected,
            "minAvailable {min_available}, {policy}"
        );
    }
}

#[test]
fn a_pod_without_a_controller_blocks_its_whole_node_or_with_force_is_lost() {
    let cluster = Fixture::new(&["a", "a"])
        .add_deployment(build_template("web"), &["n1"])
        .add([build_pod("shop", "debug", "n1")]);
    assert_eq!(
        cluster.predict("drain n1").summarize(),
        "exit 1 blocked:debug"
    );
    assert_eq!(
        cluster.predict("drain n1 --force").summarize(),
        "exit 1 web-0>n2 lost:debug"
    );
    assert_eq!(
        cluster.predict("delete pod debug").summarize(),
        "exit 0 lost:debug"
    );
}

#[test]
fn a_jobs_pod_is_lost_once_the_job_has_no_failure_left() {
    for (backoff_limit, expected) in [(0, "exit 1 lost:report-0"), (1, "exit 0 report-0>n2")] {
        let job = build_job("shop", "report", build_template("report"))
            .with(&["spec", "backoffLimit"], backoff_limit);
        let cluster = Fixture::new(&["a", "a"])
            .add_pods(
                &build_template("report"),
                ("Job", "report"),
                ("a", "b"),
                &["n1"],
            )
            .add([job]);
        assert_eq!(cluster.predict("drain n1").summarize(), expected);
    }
}

#[test]
fn a_rolling_drain_stops_at_the_first_node_that_fails_and_a_surge_gives_it_room() {
    let cluster = Fixture::new(&["a", "a", "a"])
        .add_deployment(build_sized_template("web", "3"), &["n1", "n2", "n3"]);
    assert_eq!(
        cluster.predict("drain --all --rolling").summarize(),
        "exit 1 stranded:web-0"
    );
    assert_contains_all(
        &cluster.run("what-if drain --all --rolling").stdout,
        &["would stop at n1, after 0 nodes"],
    );
    assert_eq!(
        cluster
            .predict("drain --all --rolling --surge 1")
            .summarize(),
        "exit 0 web-0>n1-new-1 web-1>n2-new-2 web-2>n3-new-3"
    );
}

#[test]
fn a_pod_that_was_already_pending_queues_last_and_fails_nothing() {
    let cluster = Fixture::new(&["a", "a"])
        .add_deployment(build_sized_template("web", "3"), &["n1"])
        .add_deployment(build_sized_template("api", "3"), &[""]);
    assert_eq!(cluster.predict("drain n1").summarize(), "exit 0 web-0>n2");
    assert_eq!(cluster.predict("cordon n1").summarize(), "exit 0 api-0>n2");
}

#[test]
fn a_drain_that_succeeds_only_if_the_larger_pod_is_scheduled_first_is_not_called_safe() {
    // n2 has 3 CPUs free and n3 has 1. Scheduled first, `small` takes the emptier n2.
    let cluster = Fixture::new(&["a", "a", "a"])
        .add_deployment(build_sized_template("large", "3"), &["n1"])
        .add_deployment(build_sized_template("small", "1"), &["n1"])
        .add_deployment(
            build_sized_template("other", "1"),
            &["n2", "n3", "n3", "n3"],
        );
    assert_eq!(
        cluster.predict("drain n1").summarize(),
        "exit 1 small-0>n2 stranded:large-0"
    );
}

#[test]
fn replacements_queue_by_size_and_those_of_a_stateful_set_last() {
    let large_in_memory = build_template("cache").requests(&[("cpu", "100m"), ("memory", "8Gi")]);
    let cluster = Fixture::new(&["a", "a"])
        .add_stateful_set(build_sized_template("a-db", "100m"), &["n1"])
        .add_deployment(large_in_memory, &["n1"])
        .add_deployment(build_sized_template("web", "1"), &["n1"]);
    assert_eq!(
        cluster.predict("drain n1").summarize(),
        "exit 0 web-0>n2 cache-0>n2 a-db-0>n2"
    );
}

/// Above 16 domains, a counter caches the nodes that hold a peer. New nodes reuse the ids of deleted ones.
#[test]
fn each_replica_of_a_wide_anti_affinity_moves_to_its_own_new_node() {
    let names: Vec<_> = (1..=20).map(|number| format!("n{number}")).collect();
    let nodes: Vec<_> = names.iter().map(String::as_str).collect();
    let template = build_template("web").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    let cluster = Fixture::new(&["a"; 20]).add_deployment(template, &nodes);
    let prediction = cluster.predict(&format!("drain -l {HOSTNAME} --rolling --surge 1"));
    let placements = prediction.report["placements"].items().iter();
    let targets: BTreeSet<_> = placements.map(|it| it["to"].as_str().unwrap()).collect();
    assert_eq!((prediction.exit_code, targets.len()), (0, 20));
    assert!(
        targets.iter().all(|node| node.contains("-new-")),
        "{targets:?}"
    );
}

#[test]
fn a_stateful_set_of_high_priority_preempts_the_replacement_that_came_first() {
    let critical = build_sized_template("db", "3").with(&["spec", "priority"], 1000);
    let prediction = Fixture::new(&["a", "a"])
        .add_stateful_set(critical, &["n1"])
        .add_deployment(build_sized_template("web", "2"), &["n1"])
        .predict("drain n1");
    assert_eq!(
        prediction.summarize(),
        "exit 1 web-0>n2 db-0>n2 stranded:web-0"
    );
    assert_eq!(
        prediction.report["placements"][1]["preempted"],
        json!(["shop/web-0"])
    );
    assert_eq!(prediction.get_outcome("web"), "Blocked 1/0/0");
}
