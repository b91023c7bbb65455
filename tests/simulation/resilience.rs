//! The flags, the exit statuses and the wording of `resilience`.

use serde_json::{Value, json};
use testbed::{
    Build, HOSTNAME, ZONE, assert_contains_all, assert_fails_with, build_budget, build_deployment,
    build_pod, build_term,
};

use crate::{
    fixture::{Fixture, build_sized_template},
    parse_report, run_on_file,
};

fn build_cluster(template: Value, nodes: &[&str]) -> Fixture {
    Fixture::new(&["a", "b", "c"]).add_deployment(template, nodes)
}

fn build_web() -> Value {
    build_sized_template("web", "1")
}

/// The scenarios of the first workload.
fn get_scenarios(fixture: &Fixture, flags: &str) -> Value {
    parse_report(&fixture.run(format!("resilience -o json {flags}").trim_end()))["workloads"][0]["scenarios"].take()
}

#[test]
fn fail_on_sets_the_least_severe_outcome_that_fails() {
    let levels = [
        "never",
        "down",
        "blocked",
        "interrupted",
        "degraded",
        "unknown",
    ];
    for (app, expected) in [
        ("queue", [0, 1, 1, 1, 1, 1]),
        ("db", [0, 0, 1, 1, 1, 1]),
        ("cart", [0, 0, 0, 1, 1, 1]),
        ("api", [0, 0, 0, 0, 1, 1]),
    ] {
        let statuses = levels.map(|level| {
            run_on_file(
                "examples/shop.yaml",
                &format!("resilience -l app={app} --fail-on {level}"),
            )
            .code
            .unwrap()
        });
        assert_eq!(statuses, expected, "{app}");
    }
}

#[test]
fn a_pod_without_a_controller_blocks_its_node() {
    let fixture = build_cluster(build_web(), &["n1", "n2"]).add([build_pod("shop", "debug", "n3")]);
    let output = fixture.run("resilience --fail-on blocked");
    assert_eq!(output.code, Some(1));
    assert_contains_all(
        &output.stdout,
        &[
            "n3    BLOCKED  shop/debug cannot be evicted: it has no controller",
            "2 of 3 nodes can be drained now",
        ],
    );
    assert_eq!(fixture.run("resilience").code, Some(0));
}

#[test]
fn a_selector_matches_pods_or_the_template() {
    let fixture = build_cluster(build_web(), &["n1", "n2"])
        .edit("Pod", "web-1", |pod| pod.labels(&[("role", "leader")]))
        .add([build_deployment(
            "shop",
            "idle",
            0,
            build_sized_template("idle", "1"),
        )]);
    for (selector, expected) in [
        ("role=leader", json!(["web"])),
        ("app=idle", json!(["idle"])),
        ("app=none", json!([])),
    ] {
        let report = parse_report(&fixture.run(&format!("resilience -o json -l {selector}")));
        let names = report["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["workload"]["name"].clone());
        assert_eq!(names.collect::<Value>(), expected, "{selector}");
    }
    assert_fails_with(
        &fixture.run("resilience -n shopp"),
        &["namespace \"shopp\" not found"],
    );
}

#[test]
fn a_topology_key_replaces_the_zone() {
    let mut fixture = build_cluster(build_web(), &["n1", "n2"]);
    for (node, rack) in [("n1", "r1"), ("n2", "r1"), ("n3", "r2")] {
        fixture = fixture.edit("Node", node, |node| node.labels(&[("rack", rack)]));
    }
    assert_eq!(
        get_scenarios(&fixture, "")["zone"],
        json!({"outcome": "Ok"})
    );
    let rack = &get_scenarios(&fixture, "--topology-key rack")["zone"];
    assert_eq!([&rack["outcome"], &rack["domain"]], ["Interrupted", "r1"]);
    assert_eq!(
        rack["reason"],
        "both pods are in rack=r1, and it has no rule that spreads them over domains"
    );
    assert_fails_with(
        &fixture.run("resilience --topology-key rak"),
        &["no node has the label rak"],
    );
}

#[test]
fn new_nodes_are_counted_or_simulated() {
    let fixture = build_cluster(build_sized_template("web", "3"), &["n1", "n2", "n3"]);
    let zone = &get_scenarios(&fixture, "")["zone"];
    assert_eq!(
        [&zone["outcome"], &zone["fixedByNewNode"]],
        [&json!("Degraded"), &json!(true)]
    );
    assert_contains_all(
        &fixture.run("resilience").stdout,
        &["Losing zone a needs 1 more node like n2."],
    );
    let ok = json!({"outcome": "Ok"});
    assert_eq!(
        get_scenarios(&fixture, "--max-new-nodes 1"),
        json!({"node": ok, "zone": ok, "drain": ok, "rollout": ok})
    );
}

#[test]
fn a_large_cluster_is_diagnosed_by_rules_and_then_on_a_sample() {
    let names: Vec<_> = (1..=101).map(|number| format!("n{number}")).collect();
    let nodes: Vec<_> = names.iter().map(String::as_str).collect();
    let get_reason = |template: Value| {
        let fixture = Fixture::new(&["a"; 101]).add_deployment(template, &nodes);
        get_scenarios(&fixture, "")["drain"]["reason"].take()
    };
    let full = build_sized_template("web", "3");
    assert_eq!(
        get_reason(full.clone()),
        "draining n1, web-0 stays Pending: its rules allow 100 nodes, none of which has room; \
         of the first 10, 10 nodes have at most 1 cpu free, and it requests 3"
    );
    assert_eq!(
        get_reason(full.anti_affinity(build_term(&[("app", "web")], HOSTNAME))),
        "draining n1, web-0 stays Pending: n1 is cordoned; \
         100 nodes are ruled out by its anti-affinity to app=web by kubernetes.io/hostname"
    );
}

#[test]
fn an_ignored_scenario_is_shown_and_fails_nothing() {
    let ignore = |scenarios| {
        build_cluster(build_web(), &["n1", "n1"]).edit("Deployment", "web", |web| {
            web.annotation("misplaced/ignore", scenarios)
        })
    };
    let partly = ignore("node,zone").run("resilience --fail-on interrupted");
    assert_eq!(partly.code, Some(1));
    assert_contains_all(
        &partly.stdout,
        &[
            "2/2    ignored  ignored  INTERRUPTED  ok",
            "exempts 2 outcomes",
        ],
    );

    let wholly = ignore("node,zone,drain");
    let output = wholly.run("resilience --fail-on interrupted");
    assert_eq!(
        (output.code, output.stdout.contains("Deployment/web")),
        (Some(0), false)
    );
    let node = &get_scenarios(&wholly, "")["node"];
    assert_eq!(
        [&node["outcome"], &node["ignored"]],
        [&json!("Interrupted"), &json!(true)]
    );
}

#[test]
fn a_single_replica_is_only_counted_unless_it_fails_the_command() {
    let fixture = build_cluster(build_web(), &["n1"]);
    assert_eq!(
        fixture.run("resilience").expect_success(),
        "There is no PodDisruptionBudget, so no eviction waits.\n\
         A single replica is interrupted whenever it moves; -o wide shows that for 1 workload.\n\
         1 workload: 0 survive any node, 0 any zone. 3 of 3 nodes can be drained now.\n"
    );
    for (flags, code) in [("-o wide", 0), ("--fail-on interrupted", 1)] {
        let output = fixture.run(&format!("resilience {flags}"));
        assert_eq!(output.code, Some(code));
        assert_contains_all(
            &output.stdout,
            &["node: its only pod is on n1", "fix: run 2 or more replicas"],
        );
    }
}

#[test]
fn a_workload_below_its_minimum_is_listed_and_does_not_survive() {
    let output = build_cluster(build_web(), &["", ""]).run("resilience");
    assert_contains_all(
        &output.stdout,
        &[
            "0/2    -",
            "already below its minimum of 1 Ready",
            "0 survive any node",
        ],
    );
}

#[test]
fn an_unknown_result_says_what_is_missing() {
    let without_objects = Fixture::new(&["a", "b"]).add_pods(
        &build_web(),
        ("ReplicaSet", "web-abc"),
        ("pod-template-hash", "abc"),
        &["n1", "n2"],
    );
    let output = without_objects.run("resilience");
    assert_eq!(output.code, Some(2));
    assert_contains_all(
        &output.stdout,
        &[
            "ok    ok    UNKNOWN  UNKNOWN",
            "unknown: poddisruptionbudgets were not read",
            "unknown: Deployment web is not in the input",
        ],
    );

    // The worst case, on n1, is known. The failure of n2 is not, and may be worse.
    let partly_known = build_cluster(build_web(), &["n1", "n1", "n2"])
        .edit("Deployment", "web", |web| {
            web.annotation("misplaced/min-available", "2")
        })
        .edit("Pod", "web-2", |pod| pod.claim("absent"));
    let output = partly_known.run("resilience");
    assert_eq!(output.code, Some(2));
    assert_contains_all(
        &output.stdout,
        &[
            "INTERRUPTED?",
            "unknown: PersistentVolumeClaim absent is not in the input",
        ],
    );
    assert_eq!(
        partly_known.run("resilience --fail-on interrupted").code,
        Some(1)
    );

    let unknown_job = build_cluster(build_web(), &["n1", "n2"]).add_pods(
        &build_sized_template("backup", "1").claim("absent"),
        ("Job", "backup"),
        ("job", "backup"),
        &["n3"],
    );
    let output = unknown_job.run("resilience");
    assert_eq!(output.code, Some(2));
    assert_contains_all(
        &output.stdout,
        &["n3    UNKNOWN  shop/backup-0: PersistentVolumeClaim absent"],
    );
}

/// Each case has a cluster, and the same cluster after the fix that the report suggests.
#[test]
fn following_a_fix_makes_the_outcome_ok() {
    let all_nodes = ["n1", "n2", "n3"];
    let apart = || {
        build_cluster(
            build_web().anti_affinity(build_term(&[("app", "web")], HOSTNAME)),
            &all_nodes,
        )
    };
    let set_strategy = |fixture: Fixture, strategy: Value| {
        fixture.edit("Deployment", "web", |web| {
            web.with(&["spec", "strategy"], strategy)
        })
    };
    let spread = |taints_policy: &str| {
        let constraint =
            build_term(&[("app", "web")], ZONE).with(&["nodeTaintsPolicy"], taints_policy);
        build_cluster(build_web().spread(constraint, 1), &all_nodes)
    };
    let with_budget = |nodes: &[&str], field, amount: u32| {
        build_cluster(build_web(), nodes).add([build_budget("shop", "web", field, amount)])
    };
    let tolerant = |toleration: Value| {
        build_cluster(
            build_web().with(&["spec", "tolerations"], json!([toleration])),
            &all_nodes,
        )
    };
    let cases = [
        (
            "rollout",
            apart(),
            "a new pod stays Pending",
            "set maxUnavailable to 1",
            set_strategy(apart(), json!({"rollingUpdate": {"maxUnavailable": 1}})),
        ),
        (
            "rollout",
            set_strategy(
                build_cluster(build_web(), &all_nodes),
                json!({"type": "Recreate"}),
            ),
            "its strategy is Recreate",
            "RollingUpdate",
            build_cluster(build_web(), &all_nodes),
        ),
        (
            "zone",
            spread("Ignore"),
            "would exceed maxSkew 1",
            "nodeTaintsPolicy: Honor",
            spread("Honor"),
        ),
        (
            "drain",
            build_cluster(build_web(), &["n1", "n1"]),
            "no PodDisruptionBudget limits",
            "maxUnavailable: 1",
            with_budget(&["n1", "n1"], "maxUnavailable", 1),
        ),
        (
            "drain",
            with_budget(&all_nodes, "minAvailable", 3),
            "allows 0 disruptions",
            "maxUnavailable: 1",
            with_budget(&all_nodes, "maxUnavailable", 1),
        ),
        (
            "node",
            tolerant(json!({"operator": "Exists"})),
            "stays on a failed node",
            "tolerationSeconds",
            tolerant(json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60})),
        ),
    ];
    for (scenario, before, reason, fix, after) in cases {
        let cell = &get_scenarios(&before, "")[scenario];
        assert_contains_all(cell["reason"].as_str().unwrap(), &[reason]);
        assert_contains_all(cell["fix"].as_str().unwrap(), &[fix]);
        assert_eq!(
            get_scenarios(&after, "")[scenario],
            json!({"outcome": "Ok"}),
            "{fix}"
        );
    }
}

#[test]
fn csv_cells_stay_text_in_a_spreadsheet() {
    let names = ["+1", "-1", "007", "1e5", "=1+1,\"a\"", "@a"];
    let fixture = names
        .iter()
        .fold(Fixture::new(&["1", "2"]), |fixture, name| {
            fixture.add_deployment(build_sized_template(name, "100m"), &["n1"])
        });
    let output = fixture.run("resilience -o csv").expect_success();
    let records: Vec<_> = csv::Reader::from_reader(output.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .filter(|record| &record[6] == "zone")
        .collect();
    let cells: Vec<_> = records
        .iter()
        .map(|record| (record[2].to_owned(), &record[9]))
        .collect();
    assert_eq!(cells, names.map(|name| (format!("'{name}"), "'1")));
}

#[test]
fn yaml_holds_the_same_data_as_json() {
    let run = |format| run_on_file("examples/shop.yaml", &format!("resilience -o {format}"));
    assert_eq!(
        testbed::parse_yaml_documents(&run("yaml").stdout),
        [parse_report(&run("json"))]
    );
}
