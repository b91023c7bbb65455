//! Routine operations on a healthy cluster with a real scheduler leave no alert, not even a pending one.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use testbed::{
    Build, DrainResult, Inspect, Misplaced, ScheduledCluster, ZONE, assert_consistently,
    build_budget, build_claim_template, build_daemon_set, build_deployment, build_namespace,
    build_node, build_stateful_set, build_storage_class, build_template, build_term, wait_until,
    wait_until_eq,
};

use crate::BINARY;
use crate::chart::Manifests;
use crate::prometheus::Prometheus;

/// It has room for two of the pods that request a CPU. Its zone is the first letter of its name.
fn build_zonal_node(name: &str) -> Value {
    let node = build_node(name).labels(&[(ZONE, &name[..1])]);
    node.schedulable("2", "16Gi")
}

fn build_spread_template(app: &str) -> Value {
    let term = build_term(&[("app", app)], ZONE);
    let per_revision = term.with(&["matchLabelKeys"], json!(["pod-template-hash"]));
    build_template(app)
        .requests(&[("cpu", "1")])
        .spread(per_revision, 1)
}

/// Waits until Prometheus has results from after the last change, and asserts that no alert is active.
#[track_caller]
fn assert_no_alert(scheduled: &ScheduledCluster, prometheus: &Prometheus) {
    let pods = scheduled.wait_until_quiescent();
    assert!(pods.iter().all(Inspect::is_ready), "{pods:#?}");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let is_current = format!(
        "misplaced_resilience_timestamp_seconds > {}",
        now.as_secs() + 1
    );
    wait_until("Prometheus has current resilience results", || {
        !prometheus.query_lines(&is_current, false).is_empty()
    });
    let list_alerts = || prometheus.query_lines("ALERTS", false);
    wait_until_eq([""; 0], list_alerts);
    // Longer than the rule group's interval.
    assert_consistently(Duration::from_millis(1500), || {
        assert_eq!(list_alerts(), [""; 0])
    });
}

#[test]
fn rollouts_scaling_and_drains_leave_no_alert_with_or_without_spare_capacity() {
    let scheduled = ScheduledCluster::start();
    let api = &scheduled.cluster.api;
    let web = build_deployment("shop", "web", 3, build_spread_template("web"));
    let claim = build_claim_template("data", "zonal");
    api.seed_objects(&["a1", "a2", "b1", "b2", "c1", "c2"].map(build_zonal_node));
    api.seed_objects(&[
        build_namespace("shop"),
        build_storage_class("zonal"),
        web.clone(),
        build_budget("shop", "web", "maxUnavailable", 1),
        build_stateful_set("shop", "db", 3, build_spread_template("db"))
            .with_item(&["spec", "volumeClaimTemplates"], claim),
        build_budget("shop", "db", "maxUnavailable", 1),
        build_deployment("shop", "admin", 1, build_template("admin")),
        build_daemon_set("shop", "agent", build_template("agent")),
    ]);
    let controller =
        Misplaced::new(BINARY, scheduled.cluster.write_kubeconfig()).start_controller(&[]);
    let manifests = Manifests::render(
        "serviceMonitor.enabled=true,serviceMonitor.interval=1s,prometheusRule.enabled=true,prometheusRule.interval=1s",
    );
    let prometheus = Prometheus::start(&manifests, &[("", &controller)]);
    assert_no_alert(&scheduled, &prometheus);

    let restarted = json!({}).annotation("revision", "2");
    api.patch(&web, &json!({"spec": {"template": restarted}}));
    assert_no_alert(&scheduled, &prometheus);
    assert_eq!(scheduled.drain_nodes(&["a1"], &[]), DrainResult::Completed);
    assert_no_alert(&scheduled, &prometheus);

    // Nine and three pods use every CPU of six nodes.
    api.seed_object(&build_zonal_node("a3"));
    api.patch(&web, &json!({"spec": {"replicas": 9}}));
    assert_no_alert(&scheduled, &prometheus);
    let blocked = r#"count by (fixed_by_new_node, scenario, workload) (misplaced_workload_risk{outcome="Blocked",scenario="drain"})"#;
    assert_eq!(
        prometheus.query_lines(blocked, false),
        ["true drain db 1", "true drain web 1"]
    );

    // As a surge upgrade does.
    api.seed_object(&build_zonal_node("b3"));
    assert_eq!(scheduled.drain_nodes(&["b1"], &[]), DrainResult::Completed);
    let strategy = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    api.patch(&web, &json!({"spec": {"strategy": strategy}}));
    // With `matchLabelKeys`, two old pods of one zone can go first, and the rollout then stalls.
    let template = build_template("web")
        .requests(&[("cpu", "1")])
        .spread(build_term(&[("app", "web")], ZONE), 1);
    let constraints = &template["spec"]["topologySpreadConstraints"];
    api.patch(
        &web,
        &json!({"spec": {"template": {"spec": {"topologySpreadConstraints": constraints}}}}),
    );
    assert_no_alert(&scheduled, &prometheus);
    assert_eq!(prometheus.webhook.list_alerts(), [Value::Null; 0]);

    // The same assertion fails for a workload that is at risk.
    api.patch(
        &build_budget("shop", "web", "maxUnavailable", 0),
        &json!({"spec": {"maxUnavailable": 0}}),
    );
    wait_until_eq(["MisplacedDrainBlocked web 1"], || {
        prometheus.query_lines("count by (alertname, workload) (ALERTS)", false)
    });
}
