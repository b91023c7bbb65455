//! From a change on a real API server, through a real Prometheus, to the alert and the dashboard.

use serde_json::{Map, Value, json};
use testbed::{
    Build, Cluster, HOSTNAME, Misplaced, ZONE, build_namespace, build_node, build_pod, build_term,
    wait_until_eq,
};

use crate::BINARY;
use crate::chart::{Manifests, get_array, get_string};
use crate::grafana::Dashboard;
use crate::prometheus::Prometheus;

/// The chart's monitoring, with seconds for minutes. The two `for`s differ by more than a scrape interval,
/// because a scrape can fall between a violation and the result that its pod is stranded.
fn render_with_short_intervals() -> Manifests {
    Manifests::render(
        "serviceMonitor.enabled=true,serviceMonitor.interval=2s,prometheusRule.enabled=true,\
         prometheusRule.interval=1s,prometheusRule.alerts.violation.for=8s,prometheusRule.alerts.stranded.for=3s",
    )
}

fn build_gpu_node() -> Value {
    build_node("n1").labels(&[("pool", "gpu")])
}

/// A pod of the Deployment `name`, with the condition that the scheduler would give it.
pub fn build_unschedulable_pod(namespace: &str, name: &str) -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    build_pod(namespace, name, "")
        .owned_by_deployment(name)
        .node_selector(&[("pool", "tpu")])
        .phase("Pending")
        .with_item(&["status", "conditions"], condition)
}

fn build_train_pod(name: &str) -> Value {
    build_pod("ml", name, "n1")
        .owned_by_deployment("train")
        .node_selector(&[("pool", "gpu")])
}

#[test]
fn a_relabelled_node_reaches_the_webhook_once_per_workload_and_so_does_its_repair() {
    let cluster = Cluster::start();
    cluster.api.seed_objects(&[
        build_namespace("ml"),
        build_gpu_node(),
        build_train_pod("train-0"),
        build_train_pod("train-1"),
    ]);
    let misplaced = Misplaced::new(BINARY, cluster.write_kubeconfig());
    let replicas = [
        misplaced.start_controller(&["--leader-elect"]),
        misplaced.start_controller(&["--leader-elect"]),
    ];
    // An empty label is no label, as in a Prometheus that watches one cluster.
    let prometheus = Prometheus::start(
        &render_with_short_intervals(),
        &[("", &replicas[0]), ("", &replicas[1])],
    );
    let list_notifications = || -> Vec<_> {
        prometheus
            .webhook
            .list_alerts()
            .iter()
            .map(|alert| json!([alert["status"], alert["labels"]]))
            .collect()
    };
    let build_notification = |status, name| {
        json!([status, {"alertname": name, "severity": "warning",
                        "namespace": "ml", "workload_kind": "Deployment", "workload": "train"}])
    };
    let get_description = |index: usize| {
        prometheus.webhook.list_alerts()[index]["annotations"]["description"].clone()
    };

    cluster
        .api
        .set_label(&build_gpu_node(), "pool", Some("general"));
    wait_until_eq(
        [build_notification("firing", "MisplacedStranded")],
        list_notifications,
    );
    assert_eq!(
        get_description(0),
        "Deployment ml/train fails NodeSelector, and has 2 pod(s) that no node fits. \
         Do not delete them. Run: misplaced audit -n ml -o wide"
    );

    cluster
        .api
        .seed_object(&build_node("n2").labels(&[("pool", "gpu")]));
    let build_both = |violation_status| {
        [
            build_notification("resolved", "MisplacedStranded"),
            build_notification(violation_status, "MisplacedViolation"),
        ]
    };
    wait_until_eq(build_both("firing"), list_notifications);
    assert_eq!(
        get_description(1),
        "Deployment ml/train has at least 2 pod(s) in violation of NodeSelector. Run: misplaced audit -n ml"
    );

    cluster
        .api
        .set_label(&build_gpu_node(), "pool", Some("gpu"));
    wait_until_eq(build_both("resolved"), list_notifications);
}

/// The values of every panel, by title.
fn query_panels(prometheus: &Prometheus, dashboard: &Dashboard) -> Value {
    let query_panel = |panel: &Value| {
        let title = get_string(&panel["title"]);
        let lines = prometheus.query_lines(
            &dashboard.get_query(title),
            panel["targets"][0]["range"] == true,
        );
        (title.to_owned(), json!(lines))
    };
    dashboard
        .list_panels()
        .map(query_panel)
        .collect::<Map<_, _>>()
        .into()
}

/// Every panel is empty, except those in `values`.
fn build_expected_panels(dashboard: &Dashboard, values: Value) -> Value {
    let mut panels: Map<_, _> = dashboard
        .list_panels()
        .map(|panel| (get_string(&panel["title"]).into(), json!([])))
        .collect();
    panels.extend(values.as_object().unwrap().clone());
    panels.into()
}

#[test]
fn every_query_of_the_dashboard_returns_the_seeded_findings() {
    // A replica whose API server is down, and which serves a finding that the others do not have.
    let mut unreachable = Cluster::start();
    let outdated = build_pod("old", "outdated", "n1").node_selector(&[("pool", "gpu")]);
    unreachable
        .api
        .seed_objects(&[build_namespace("old"), build_node("n1"), outdated]);
    let stale = Misplaced::new(BINARY, unreachable.write_kubeconfig()).start_controller(&[]);
    wait_until_eq(["old/outdated NodeSelector"], || {
        stale.scrape().list_findings()
    });
    unreachable.kill_api_server();

    let cluster = Cluster::start();
    let nodes = [
        build_gpu_node(),
        build_node("n2").labels(&[(ZONE, "a")]),
        build_node("n3").labels(&[(ZONE, "b")]),
    ];
    cluster.api.seed_objects(
        &[
            &nodes[..],
            &[
                build_namespace("ml"),
                build_namespace("shop"),
                build_train_pod("train-0"),
            ],
        ]
        .concat(),
    );
    let misplaced = Misplaced::new(BINARY, cluster.write_kubeconfig());
    let (a, b) = (
        misplaced.start_controller(&[]),
        misplaced.start_controller(&[]),
    );
    let targets = [
        ("east", &a),
        ("east", &b),
        ("east", &stale),
        ("west", &stale),
    ];
    let prometheus = Prometheus::start(&render_with_short_intervals(), &targets);

    let east = Dashboard::load_plain().with_variable("cluster", "east");
    let advisories = |cache_pod_count: u32| {
        json!([
            "IneffectiveAntiAffinity 0",
            "IneffectiveTopologySpread 0",
            "PreferredNodeAffinity 0",
            "PreferredPodAffinity 0",
            "PreferredPodAntiAffinity 0",
            format!("PreferredTopologySpread {cache_pod_count}"),
            format!("SingleDomain {cache_pod_count}"),
            "Taint 0",
            "TopologySpread 0",
        ])
    };
    let healthy = json!({
        "Auditor": ["east 1"], "Blind replicas": ["1"],
        "Unaudited pods": ["0"], "Ignored findings": ["0"], "Findings not listed": ["0"],
        "Violations": ["0"], "Stranded pods": ["0"], "Workloads in one domain": ["0"], "Advisories": ["0"],
        "Unschedulable pods": ["0"],
        "Violations by check": ["NodeAffinity 0", "NodeSelector 0", "PodAffinity 0", "PodAntiAffinity 0"],
        "Advisories by check": advisories(0),
        "Undrainable nodes": ["1"], "Nodes that cannot be drained": ["east true n1 1"], "Risks not listed": ["0"],
    });
    wait_until_eq(build_expected_panels(&east, healthy), || {
        query_panels(&prometheus, &east)
    });

    let west = Dashboard::load_plain().with_variable("cluster", "west");
    let unknown = json!({"Auditor": ["west 0"], "Blind replicas": ["1"]});
    wait_until_eq(build_expected_panels(&west, unknown), || {
        query_panels(&prometheus, &west)
    });

    let build_host_term = |app| build_term(&[("app", app)], HOSTNAME);
    let replica = |name, app, node| {
        build_pod("shop", name, node)
            .owned_by_deployment(app)
            .labels(&[("app", app)])
    };
    let soft = build_host_term("cache")
        .with(&["maxSkew"], 1)
        .with(&["whenUnsatisfiable"], "ScheduleAnyway");
    let cache = |name| {
        replica(name, "cache", "n3").with_item(&["spec", "topologySpreadConstraints"], soft.clone())
    };
    cluster
        .api
        .set_label(&build_gpu_node(), "pool", Some("general"));
    cluster.api.seed_objects(&[
        replica("web-0", "web", "n2").anti_affinity(build_host_term("web")),
        replica("web-1", "web", "n2").anti_affinity(build_host_term("web")),
        cache("cache-0"),
        cache("cache-1"),
        replica("pay-0", "pay", "n3").ready(),
        replica("pay-1", "pay", "n3").ready(),
        replica("api-0", "api", "n1").ready(),
        replica("api-1", "api", "n3").ready(),
        build_unschedulable_pod("ml", "queued"),
        build_pod("shop", "orphan", "n9"),
        build_pod("shop", "exempt", "n2")
            .node_selector(&[("pool", "gpu")])
            .annotation("misplaced/ignore", "all"),
    ]);
    let with_findings = json!({
        "Auditor": ["east 1"], "Blind replicas": ["1"],
        "Unaudited pods": ["1"], "Ignored findings": ["1"], "Findings not listed": ["0"],
        "Violations": ["3"], "Stranded pods": ["1"], "Workloads in one domain": ["1"], "Advisories": ["4"],
        "Unschedulable pods": ["1"], "Unschedulable workloads": ["east false ml queued Deployment 1"],
        "Survive any node": ["node 0.5"], "Survive any zone": ["zone 0.5"],
        "Survival by scenario": ["node 0.5", "zone 0.5"],
        "Undrainable nodes": ["2"], "Nodes that cannot be drained": ["east false n1 1", "east false n2 1"],
        "Risks not listed": ["0"],
        "Workloads at risk": [
            "east false shop Interrupted drain pay Deployment 1",
            "east false shop Interrupted node pay Deployment 1",
            "east false shop Interrupted zone pay Deployment 1",
            "east false shop Unknown rollout api Deployment 1",
            "east false shop Unknown rollout pay Deployment 1",
        ],
        "Violations by check": ["NodeAffinity 0", "NodeSelector 1", "PodAffinity 0", "PodAntiAffinity 2"],
        "Advisories by check": advisories(2),
        "Worst namespaces": ["east ml violation 1", "east shop advisory 4", "east shop violation 2"],
        "Worst workloads": [
            "east ml violation train Deployment 1",
            "east shop advisory cache Deployment 4",
            "east shop violation web Deployment 2",
        ],
        "Worst nodes": ["east n1 violation 1", "east n2 violation 2", "east n3 advisory 4"],
        "Stranded workloads": ["east ml train Deployment 1"],
        "Every replica in one domain": ["east shop cache Deployment 2"],
        "Pods with findings": [
            "NodeSelector east ml n1 train-0 violation train Deployment 1",
            "PodAntiAffinity east shop n2 web-0 violation web Deployment 1",
            "PodAntiAffinity east shop n2 web-1 violation web Deployment 1",
            "PreferredTopologySpread east shop n3 cache-0 advisory cache Deployment 1",
            "PreferredTopologySpread east shop n3 cache-1 advisory cache Deployment 1",
            "SingleDomain east shop n3 cache-0 advisory cache Deployment 1",
            "SingleDomain east shop n3 cache-1 advisory cache Deployment 1",
        ],
    });
    wait_until_eq(build_expected_panels(&east, with_findings), || {
        query_panels(&prometheus, &east)
    });

    let choices = |variable: &Value| {
        prometheus.list_label_values(&east.interpolate_variables(get_string(&variable["query"])))
    };
    let [clusters, namespaces, checks] =
        &east.list_variables().map(choices).collect::<Vec<_>>()[..]
    else {
        panic!("the variables are not cluster, namespace and check")
    };
    assert_eq!(clusters, &json!(["east", "west"]));
    assert_eq!(namespaces, &json!(["ml", "old", "shop"]));
    assert!(
        get_array(checks).contains(&json!("SingleDomain"))
            && get_array(checks).contains(&json!("NodeSelector"))
    );
}
