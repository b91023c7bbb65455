//! The `zone` outcomes of `resilience`, against a real outage of each zone of one cluster.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use testbed::{
    Build, HOSTNAME, Inspect, ScheduledCluster, ZONE, bind_claim, build_budget, build_claim,
    build_claim_template, build_daemon_set, build_deployment, build_namespace, build_node,
    build_priority_class, build_stateful_set, build_storage_class, build_template, build_term,
};

use crate::trial::{count_by_app, get_app};
use crate::{list_kind, run_on_dump};

const ZONES: [&str; 3] = ["a", "b", "c"];
/// The StatefulSets with a budget, which need a majority of their three replicas.
const QUORUM_APPS: [&str; 2] = ["etcd", "postgres"];

/// Worst first.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Down,
    Interrupted,
    Degraded,
    Ok,
}

fn build_nodes() -> impl Iterator<Item = Value> {
    let build_zonal_node = |name: &str, pool| {
        let node = build_node(name).labels(&[(ZONE, &name[..1]), ("pool", pool)]);
        node.schedulable("8", "32Gi")
    };
    let general =
        ["a1", "a2", "b1", "b2", "c1", "c2"].map(|name| build_zonal_node(name, "general"));
    let gpu = ["a3", "b3"].map(|name| {
        let node = build_zonal_node(name, "gpu").taint("gpu", "NoSchedule");
        node.allocatable(&[("example.com/gpu", "1")])
    });
    general.into_iter().chain(gpu)
}

fn build_pod_template(app: &str, cpu: &str) -> Value {
    build_template(app)
        .requests(&[("cpu", cpu), ("memory", "1Gi")])
        .evicted_immediately()
}

fn build_deployments() -> Vec<Value> {
    let select = |app, key| build_term(&[("app", app)], key);
    let honoring_taints = select("api", ZONE).with(&["nodeTaintsPolicy"], "Honor");
    let templates = [
        (
            6,
            build_pod_template("web", "500m").spread(select("web", ZONE), 1),
        ),
        (
            6,
            build_pod_template("api", "500m").spread(honoring_taints, 1),
        ),
        (
            3,
            build_pod_template("ingress", "250m")
                .host_port(443)
                .preferred_spread(select("ingress", ZONE), 1),
        ),
        (
            3,
            build_pod_template("cache", "1").anti_affinity(select("cache", ZONE)),
        ),
        (
            3,
            build_pod_template("checkout", "500m").anti_affinity(select("checkout", HOSTNAME)),
        ),
        (
            2,
            build_pod_template("payments", "500m").affinity(select("payments", ZONE)),
        ),
        (
            2,
            build_pod_template("legacy", "250m").node_selector(&[(ZONE, "c")]),
        ),
        (1, build_pod_template("admin", "250m")),
        (
            2,
            build_pod_template("inference", "2")
                .toleration("gpu")
                .requests(&[("example.com/gpu", "1")]),
        ),
        (
            12,
            build_pod_template("placeholder", "1500m").priority_class("placeholder"),
        ),
    ];
    let build = |(replicas, template): (u32, Value)| {
        build_deployment("shop", get_app(&template), replicas, template.clone())
    };
    templates.map(build).into()
}

/// A StatefulSet with one replica and its volume in each of `zones`.
fn build_database(app: &str, policy: &str, zones: &[&str]) -> Vec<Value> {
    let stateful_set = build_stateful_set(
        "shop",
        app,
        zones.len() as u32,
        build_pod_template(app, "1"),
    )
    .with(&["spec", "podManagementPolicy"], policy)
    .with_item(
        &["spec", "volumeClaimTemplates"],
        build_claim_template("data", "zonal"),
    );
    let storage = zones.iter().enumerate().flat_map(|(ordinal, zone)| {
        let claim = build_claim("shop", &format!("data-{app}-{ordinal}"), "zonal");
        bind_claim(claim, Some((ZONE, zone)))
    });
    storage.chain([stateful_set]).collect()
}

fn build_cluster() -> Vec<Value> {
    let agent = build_template("agent")
        .requests(&[("cpu", "100m")])
        .toleration("gpu");
    let mut objects = vec![
        build_namespace("shop"),
        build_storage_class("zonal"),
        build_priority_class("placeholder", -10),
        build_daemon_set(
            "shop",
            "agent",
            agent.priority_class("system-node-critical"),
        ),
    ];
    objects.extend(build_nodes().chain(build_deployments()));
    objects.extend(build_database("etcd", "Parallel", &ZONES));
    objects.extend(build_database("postgres", "OrderedReady", &["a", "a", "b"]));
    objects.extend(build_database("grafana", "OrderedReady", &["b"]));
    objects.extend(QUORUM_APPS.map(|app| build_budget("shop", app, "maxUnavailable", 1)));
    objects
}

/// Fails `zone`, and returns the outcome of each workload that has a row in `resilience`.
fn observe_outage(
    scheduled: &ScheduledCluster,
    objects: &[Value],
    zone: &str,
) -> BTreeMap<String, Outcome> {
    let before = scheduled.wait_until_quiescent();
    let nodes = list_kind(objects, "Node").filter(|it| it["metadata"]["labels"][ZONE] == zone);
    scheduled.fail_nodes(&Vec::from_iter(nodes.map(Inspect::name)));
    let after = scheduled.retry_pod_affinity_refusals();

    let ready = after.iter().filter(|pod| pod.is_ready());
    let is_survivor = |pod: &&Value| {
        before
            .iter()
            .any(|it| it["metadata"]["uid"] == pod["metadata"]["uid"])
    };
    let surviving = count_by_app(ready.clone().filter(is_survivor));
    let recovered = count_by_app(ready);
    let mut outcomes = BTreeMap::new();
    for (app, replicas) in count_by_app(&before) {
        let minimum = if QUORUM_APPS.contains(&&*app) { 2 } else { 1 };
        let get_count = |counts: &BTreeMap<String, usize>| counts.get(&app).copied().unwrap_or(0);
        let outcome = match (get_count(&surviving), get_count(&recovered)) {
            (_, recovered) if recovered < minimum => Outcome::Down,
            (surviving, _) if surviving < minimum => Outcome::Interrupted,
            (_, recovered) if recovered < replicas => Outcome::Degraded,
            _ => Outcome::Ok,
        };
        outcomes.insert(app, outcome);
    }
    outcomes.retain(|app, _| app != "agent" && app != "placeholder");
    outcomes
}

/// The outcomes in the `workloads` of a report, where `pointer` locates each.
fn parse_outcomes(report: &Value, pointer: &str) -> BTreeMap<String, Outcome> {
    let parse_row = |row: &Value| {
        let outcome = Outcome::deserialize(row.pointer(pointer).unwrap()).unwrap();
        (row["workload"]["name"].as_str().unwrap().into(), outcome)
    };
    report["workloads"].items().iter().map(parse_row).collect()
}

#[test]
fn failing_each_zone_gives_the_outcomes_that_resilience_predicts() {
    let scheduled = ScheduledCluster::start();
    scheduled.cluster.api.seed_objects(&build_cluster());
    let pods = scheduled.wait_until_quiescent();
    assert!(pods.iter().all(Inspect::is_ready), "{pods:#?}");
    let objects = scheduled.cluster.api.list_all_objects();

    let mut worst = BTreeMap::<String, Outcome>::new();
    for zone in ZONES {
        scheduled.restore_objects(&objects);
        let result =
            run_on_dump(&objects, &format!("what-if fail nodes -l {ZONE}={zone}")).parse_json();
        let predicted = parse_outcomes(&result, "/outcome");
        for (app, outcome) in observe_outage(&scheduled, &objects, zone) {
            // `what-if` lists only the workloads that the change affects.
            let expected = predicted.get(&app).copied().unwrap_or(Outcome::Ok);
            assert_eq!(outcome, expected, "{app} without zone {zone}");
            worst
                .entry(app)
                .and_modify(|it| *it = outcome.min(*it))
                .or_insert(outcome);
        }
    }
    let report = run_on_dump(&objects, "resilience").parse_json();
    assert_eq!(parse_outcomes(&report, "/scenarios/zone/outcome"), worst);
    let expected = [
        ("admin", Outcome::Interrupted),
        ("api", Outcome::Ok),
        ("cache", Outcome::Degraded),
        ("etcd", Outcome::Degraded),
        ("grafana", Outcome::Down),
        ("inference", Outcome::Degraded),
        ("legacy", Outcome::Down),
        ("postgres", Outcome::Down),
        ("web", Outcome::Degraded),
    ];
    for (app, outcome) in expected {
        assert_eq!(worst[app], outcome, "{app}");
    }
}
