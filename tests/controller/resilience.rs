//! The series of resilience and of unschedulable pods, on a cluster with a real scheduler and controllers.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{
    Api, Build, Controller, HOSTNAME, Inspect, ScheduledCluster, Scrape, ZONE, assert_consistently,
    build_budget, build_claim_template, build_deployment, build_namespace, build_node,
    build_stateful_set, build_storage_class, build_template, build_term, wait_until, wait_until_eq,
};

use crate::build_misplaced;

const RISK_LABELS: [&str; 4] = ["workload", "scenario", "outcome", "fixed_by_new_node"];
const TIMESTAMP: &str = "misplaced_resilience_timestamp_seconds";

/// Its zone is the first letter of its name, and its rack the second.
fn build_zonal_node(name: &str) -> Value {
    let node = build_node(name).labels(&[(ZONE, &name[..1]), ("rack", &name[1..])]);
    node.schedulable("4", "16Gi")
}

/// The series of `metric` that are not 0, each as the values of `labels` and then its own.
fn list_series(scrape: &Scrape, metric: &str, labels: &[&str]) -> BTreeSet<String> {
    let samples = scrape
        .get_samples(metric)
        .filter(|sample| sample.value != 0.0);
    samples
        .map(|sample| {
            let values: Vec<_> = labels.iter().map(|label| &*sample.labels[*label]).collect();
            format!("{} {}", values.join(" "), sample.value)
        })
        .collect()
}

#[track_caller]
fn wait_for_series(controller: &Controller, metric: &str, labels: &[&str], expected: &[&str]) {
    let expected: BTreeSet<_> = expected.iter().map(|line| line.to_string()).collect();
    wait_until_eq(expected, || {
        list_series(&controller.scrape(), metric, labels)
    });
}

#[test]
fn the_series_follow_the_options_the_exemptions_and_the_sync_status() {
    let mut scheduled = ScheduledCluster::start();
    let api = scheduled.cluster.api.clone();
    let build_pinned = |app: &str, replicas| {
        let template = build_template(app).node_selector(&[("rack", "1")]);
        build_deployment("shop", app, replicas, template)
    };
    let (pay, admin) = (build_pinned("pay", 2), build_pinned("admin", 1));
    let build_waiting = |app: &str, cpu| {
        let template = build_template(app)
            .requests(&[("cpu", cpu)])
            .node_selector(&[(ZONE, "a")]);
        build_deployment("shop", app, 2, template)
    };
    api.seed_objects(&["a1", "b2", "b3"].map(build_zonal_node));
    api.seed_objects(&[build_namespace("shop"), pay.clone(), admin]);
    scheduled.wait_until_quiescent();
    let misplaced = build_misplaced(scheduled.cluster.write_kubeconfig());
    let controller = misplaced.start_controller(&["--log-level=debug"]);
    let capped = misplaced.start_controller(&["--max-risk-series=2"]);
    let disabled = misplaced.start_controller(&["--disable-resilience"]);

    let misspelt = misplaced.start_controller(&["--topology-key=rakc"]);
    wait_until("the key that no node has is logged", || {
        misspelt
            .get_warning_logs()
            .concat()
            .contains("--topology-key rakc")
    });

    let risk = "misplaced_workload_risk";
    let admin_risks = [
        "admin node Down false 1",
        "admin zone Down false 1",
        "admin drain Blocked true 1",
    ];
    let pay_risks = [
        "pay node Down false 1",
        "pay zone Down false 1",
        "pay drain Blocked true 1",
    ];
    wait_for_series(
        &controller,
        risk,
        &RISK_LABELS,
        &[admin_risks, pay_risks].concat(),
    );
    wait_for_series(
        &controller,
        "misplaced_workload_single_replica",
        &["workload"],
        &["admin 1"],
    );
    wait_for_series(
        &controller,
        "misplaced_node_drain_blocked",
        &["node", "fixed_by_new_node"],
        &["a1 true 1"],
    );
    let totals = [
        "node Down 2",
        "zone Down 2",
        "drain Blocked 2",
        "rollout Ok 2",
    ];
    for controller in [&controller, &capped] {
        wait_for_series(
            controller,
            "misplaced_workloads",
            &["scenario", "outcome"],
            &totals,
        );
    }
    wait_for_series(&capped, risk, &RISK_LABELS, &pay_risks[..2]);
    assert_eq!(
        capped.get_metric("misplaced_workload_risk_omitted"),
        Some(4.0)
    );

    // The timestamp advances past a label that nothing reads, and nothing is recomputed.
    let count_sweeps = || {
        controller
            .process
            .read_log()
            .matches("recomputed resilience")
            .count()
    };
    let (sweep_count, timestamp) = (count_sweeps(), controller.get_metric(TIMESTAMP).unwrap());
    api.set_label(&build_node("a1"), "unread", Some("true"));
    wait_until("the timestamp advances", || {
        controller.get_metric(TIMESTAMP).unwrap() > timestamp + 3.0
    });
    assert_eq!(count_sweeps(), sweep_count);

    api.patch(
        &pay,
        &json!({}).annotation("misplaced/ignore", "node,zone,drain"),
    );
    wait_for_series(&controller, risk, &RISK_LABELS, &admin_risks);
    wait_for_series(
        &controller,
        "misplaced_workloads",
        &["scenario", "outcome"],
        &totals,
    );

    api.seed_objects(&[build_waiting("large", "3"), build_waiting("oversized", "5")]);
    for controller in [&controller, &disabled] {
        let labels = ["workload", "fixed_by_new_node"];
        wait_for_series(
            controller,
            "misplaced_pending_pods",
            &labels,
            &["large true 1", "oversized false 2"],
        );
    }
    let read_gauges = |controller: &Controller| {
        let scrape = controller.scrape();
        [
            "misplaced_resilience_enabled",
            "misplaced_workloads",
            TIMESTAMP,
        ]
        .map(|name| scrape.sum_values(name, &[]))
    };
    assert_eq!(read_gauges(&disabled), [Some(0.0), None, None]);

    scheduled.cluster.kill_api_server();
    wait_until_eq(None, || controller.get_metric("misplaced_workloads"));
    let last_timestamp = controller.get_metric(TIMESTAMP).unwrap();
    assert_consistently(Duration::from_secs(2), || {
        assert_eq!(controller.get_metric(risk), None);
        assert!(controller.get_metric(TIMESTAMP).unwrap() < last_timestamp + 1.0);
    });
}

/// The risks, the totals and the blocked nodes.
type ResilienceSeries = [BTreeSet<String>; 3];

fn read_served_series(controller: &Controller) -> ResilienceSeries {
    let scrape = controller.scrape();
    [
        list_series(&scrape, "misplaced_workload_risk", &RISK_LABELS),
        list_series(&scrape, "misplaced_workloads", &["scenario", "outcome"]),
        list_series(&scrape, "misplaced_node_drain_blocked", &["node"]),
    ]
}

/// What docs/metrics.md specifies for the output of `resilience -o json`.
fn derive_series(report: &Value) -> ResilienceSeries {
    let (mut risks, mut cells) = (BTreeSet::new(), Vec::new());
    for row in report["workloads"].items() {
        for (scenario, result) in row["scenarios"].as_object().unwrap() {
            let outcome = result["outcome"].as_str().unwrap();
            cells.push(format!("{scenario} {outcome}"));
            let is_only_counted = matches!(outcome, "Ok" | "NotApplicable")
                || (outcome == "Interrupted" && row["replicas"] == 1);
            if !is_only_counted {
                let name = row["workload"]["name"].as_str().unwrap();
                let is_fixed = result["fixedByNewNode"] == true;
                risks.insert(format!("{name} {scenario} {outcome} {is_fixed} 1"));
            }
        }
    }
    let format_total = |cell| {
        format!(
            "{cell} {}",
            cells.iter().filter(|other| *other == cell).count()
        )
    };
    let nodes = report["nodes"].items().iter();
    let blocked = nodes.filter(|node| node["drain"] == "Blocked");
    [
        risks,
        cells.iter().map(format_total).collect(),
        blocked
            .map(|node| format!("{} 1", node["node"].as_str().unwrap()))
            .collect(),
    ]
}

fn generate_workload(random: &mut Rng, app: &str) -> Value {
    let term = build_term(&[("app", app)], random.choice([HOSTNAME, ZONE]).unwrap());
    let template =
        build_template(app).requests(&[("cpu", random.choice(["100m", "1", "2"]).unwrap())]);
    let template = match random.u8(..4) {
        0 => template.anti_affinity(term),
        1 => template.spread(term, 1),
        2 => template.node_selector(&[("rack", "1")]),
        _ => template,
    };
    let replicas = random.u32(1..=3);
    if random.bool() {
        return build_deployment("shop", app, replicas, template);
    }
    let claim = build_claim_template("data", "zonal");
    build_stateful_set("shop", app, replicas, template)
        .with_item(&["spec", "volumeClaimTemplates"], claim)
}

fn apply_random_change(api: &Api, random: &mut Rng, workloads: &mut Vec<Value>, step: usize) {
    let workload = random.choice(workloads.iter()).unwrap().clone();
    let node = random.choice(api.list("/api/v1/nodes")).unwrap();
    match step % 6 {
        0 => {
            let field = random.choice(["minAvailable", "maxUnavailable"]).unwrap();
            let budget = build_budget("shop", workload.name(), field, random.u32(0..=2));
            api.create(&budget.with(&["metadata", "name"], format!("budget-{step}")));
        }
        1 => drop(api.patch(&workload, &json!({"spec": {"replicas": random.u32(0..=4)}}))),
        2 => api.set_label(&node, "rack", random.choice(["1", "2", "3"])),
        3 => api.seed_object(&build_zonal_node(&format!(
            "{}{step}0",
            random.char('a'..='c')
        ))),
        4 => drop(api.patch(&node, &json!({}).taint("dedicated", "NoSchedule"))),
        _ => {
            workloads.push(generate_workload(random, &format!("new-{step}")));
            api.create(workloads.last().unwrap());
        }
    }
}

#[test]
fn the_series_equal_the_commands_output_after_each_random_change() {
    let scheduled = ScheduledCluster::start();
    let (api, mut random) = (&scheduled.cluster.api, Rng::with_seed(1));
    let mut workloads =
        Vec::from(["api", "db", "queue", "web"].map(|app| generate_workload(&mut random, app)));
    api.seed_objects(&["a1", "a2", "b1", "b2", "c3"].map(build_zonal_node));
    api.seed_objects(&[build_namespace("shop"), build_storage_class("zonal")]);
    api.seed_objects(&workloads);
    let misplaced = build_misplaced(scheduled.cluster.write_kubeconfig());
    let option_sets = [&[][..], &["--topology-key=rack", "--max-new-nodes=2"]];
    let controllers = option_sets.map(|options| misplaced.start_controller(options));

    let mut distinct_results = BTreeSet::new();
    for step in 0..12 {
        apply_random_change(api, &mut random, &mut workloads, step);
        scheduled.wait_until_quiescent();
        for (options, controller) in option_sets.iter().zip(&controllers) {
            let arguments = [&["resilience", "-o", "json"], *options].concat();
            // Both are read again, because the command's list can lag a write.
            wait_until_eq(None, || {
                let expected = derive_series(&misplaced.run_command(&arguments).parse_json());
                let served = read_served_series(controller);
                (served != expected).then_some((step, expected, served))
            });
            distinct_results.insert(read_served_series(controller));
        }
    }
    assert!(
        distinct_results.len() >= 12,
        "the changes must alter the results: {distinct_results:#?}"
    );
}
