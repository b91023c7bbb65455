//! The drains and outages of the testbed itself, on clusters whose result is known.

use serde_json::Value;
use testbed::{
    Build, DrainResult, HOSTNAME, Inspect, ScheduledCluster, ZONE, build_budget,
    build_claim_template, build_deployment, build_namespace, build_node, build_pod,
    build_stateful_set, build_storage_class, build_template, build_term,
};

use crate::list_kind;
use crate::trial::seed_workload_cluster;

fn seed_cluster(scheduled: &ScheduledCluster, objects: &[Value]) -> Vec<Value> {
    scheduled.reset();
    let build_zonal_node = |name| {
        let node = build_node(name).labels(&[(ZONE, name)]);
        node.schedulable("4", "16Gi")
    };
    let base = [
        build_namespace("shop"),
        build_storage_class("zonal"),
        build_zonal_node("n1"),
        build_zonal_node("n2"),
    ];
    let api = &scheduled.cluster.api;
    api.seed_objects(&[&base, objects].concat());
    scheduled.wait_until_quiescent()
}

#[test]
fn the_testbed_detects_completed_blocked_and_failed_drains_and_outages() {
    let scheduled = ScheduledCluster::start();
    let budget = build_budget("shop", "web", "maxUnavailable", 1);

    // The budget allows one eviction at a time, so kubectl has to retry.
    let web = build_deployment("shop", "web", 6, build_template("web"));
    seed_cluster(&scheduled, &[web, budget.clone()]);
    assert_eq!(scheduled.drain_nodes(&["n1"], &[]), DrainResult::Completed);
    let pods = scheduled.wait_until_quiescent();
    let nodes: Vec<_> = pods.iter().map(Inspect::node_name).collect();
    assert_eq!(nodes, [Some("n2"); 6]);

    // The third replica is Pending, which uses up the budget.
    let template = build_template("web").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    let web = build_deployment("shop", "web", 3, template);
    let pods = seed_cluster(&scheduled, &[web, budget]);
    let pod = pods.iter().find(|pod| pod.node_name() == Some("n1"));
    let expected = DrainResult::Blocked([format!("shop/{}", pod.unwrap().name())].into());
    assert_eq!(scheduled.drain_nodes(&["n1"], &[]), expected);

    seed_cluster(&scheduled, &[build_pod("shop", "bare", "n1")]);
    let result = scheduled.drain_nodes(&["n1"], &[]);
    assert!(matches!(&result, DrainResult::Failed(log) if log.contains("shop/bare")));

    // The provisioned volume is in the zone that fails.
    let db = build_stateful_set("shop", "db", 1, build_template("db").evicted_immediately())
        .with_item(
            &["spec", "volumeClaimTemplates"],
            build_claim_template("data", "zonal"),
        );
    let pods = seed_cluster(&scheduled, &[db]);
    scheduled.fail_nodes(&[pods[0].node_name().unwrap()]);
    let pods = scheduled.wait_until_quiescent();
    let message = pods[0].get_unschedulable_message().unwrap();
    assert!(
        message.contains("PersistentVolume's node affinity"),
        "{message}"
    );
}

#[test]
fn a_restored_cluster_has_each_pod_on_its_former_node() {
    let scheduled = ScheduledCluster::start();
    let list_bindings = |objects: &[Value]| {
        let format_binding = |pod: &Value| format!("{} {:?}", pod.name(), pod.node_name());
        Vec::from_iter(list_kind(objects, "Pod").map(format_binding))
    };
    for seed in 0..2 {
        let objects = seed_workload_cluster(&scheduled, seed, seed == 1);
        scheduled.restore_objects(&objects);
        let restored = scheduled.cluster.api.list_all_objects();
        assert_eq!(list_bindings(&restored), list_bindings(&objects));
    }
}
