//! `what-if fail`, `delete` and `taint`, and the outcomes of workloads.

use serde_json::json;
use testbed::{
    Build, HOSTNAME, ZONE, assert_contains_all, bind_claim, build_budget, build_claim,
    build_template, build_term,
};

use crate::fixture::{Fixture, build_sized_template};

/// `db` on `nodes`, with each pod's volume in the zone of the same position.
fn build_database(zones: &[&str], nodes: &[&str], volume_zones: &[&str]) -> Fixture {
    let mut cluster = Fixture::new(zones).add_stateful_set(build_template("db"), nodes);
    for (ordinal, zone) in volume_zones.iter().enumerate() {
        let claim = format!("data-db-{ordinal}");
        cluster = cluster
            .add(bind_claim(
                build_claim("shop", &claim, ""),
                Some((ZONE, zone)),
            ))
            .edit("Pod", &format!("db-{ordinal}"), |pod| pod.claim(&claim));
    }
    cluster
}

#[test]
fn an_ordered_stateful_set_waits_for_a_lower_ordinal_that_stays_pending() {
    let cluster = build_database(&["a", "b", "b"], &["n1", "n2"], &["a", "b"]);
    let prediction = cluster.predict("fail n1 n2");
    assert_eq!(prediction.summarize(), "exit 1 stranded:db-0 stranded:db-1");
    assert_contains_all(
        prediction.report["stranded"][1]["reason"].as_str().unwrap(),
        &["waits for db-0"],
    );
    let parallel = cluster.edit("StatefulSet", "db", |set| {
        set.with(&["spec", "podManagementPolicy"], "Parallel")
    });
    assert_eq!(
        parallel.predict("fail n1 n2").summarize(),
        "exit 1 db-1>n3 stranded:db-0"
    );
}

#[test]
fn the_minimum_is_one_or_a_budgets_majority_unless_the_annotation_overrides_it() {
    let cluster = build_database(&["a", "a", "b"], &["n1", "n2", "n3"], &["a", "a", "b"]);
    assert_eq!(
        cluster.predict("fail n1 n2").get_outcome("db"),
        "Degraded 3/1/1"
    );
    let cluster = cluster.add([build_budget("shop", "db", "minAvailable", 3)]);
    assert_eq!(
        cluster.predict("fail n1 n2").get_outcome("db"),
        "Down 3/1/1"
    );
    assert_eq!(
        cluster.predict("fail n3").get_outcome("db"),
        "Degraded 3/2/2"
    );
    let cluster = cluster.edit("StatefulSet", "db", |set| {
        set.annotation("misplaced/min-available", "100%")
    });
    assert_eq!(
        cluster.predict("fail n1").get_outcome("db"),
        "Interrupted 3/2/3"
    );
}

#[test]
fn a_pod_that_tolerates_an_unreachable_node_without_a_limit_is_not_replaced() {
    let cluster = Fixture::new(&["a", "a"]).add_deployment(
        build_template("web").toleration("node.kubernetes.io/unreachable"),
        &["n1"],
    );
    let prediction = cluster.predict("fail n1");
    assert_eq!(
        (prediction.summarize(), prediction.get_outcome("web")),
        ("exit 0 unreplaced:web-0".into(), "Down 1/0/0".into())
    );
    assert_contains_all(
        &cluster.run("what-if fail n1").stdout,
        &["would take 1 workload down"],
    );
}

#[test]
fn a_no_execute_taint_evicts_and_a_no_schedule_taint_does_not() {
    let cluster = Fixture::new(&["a", "a"]).add_deployment(build_template("web"), &["n1"]);
    assert_eq!(
        cluster
            .predict("taint node n1 node.kubernetes.io/unreachable:NoExecute")
            .summarize(),
        "exit 0 web-0>n2"
    );
    assert_eq!(
        cluster
            .predict("taint node n1 dedicated:NoSchedule")
            .summarize(),
        "exit 0"
    );
}

#[test]
fn deleting_a_pod_fails_when_the_only_node_that_fits_is_cordoned() {
    let cluster = Fixture::new(&["a"])
        .add_deployment(build_template("web"), &["n1"])
        .edit("Node", "n1", |node| {
            node.with(&["spec", "unschedulable"], true)
        });
    assert_eq!(
        cluster.predict("delete pod web-0").summarize(),
        "exit 1 stranded:web-0"
    );
}

#[test]
fn replicas_that_are_left_pending_resolve_no_finding() {
    let template =
        build_sized_template("web", "1").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    let alone = Fixture::new(&["a"]).add_deployment(template.clone(), &["n1", "n1"]);
    for words in ["delete node n1", "delete pod web-0"] {
        assert_eq!(
            alone.predict(words).report["resolved"],
            json!([]),
            "{words}"
        );
    }
    let with_room = Fixture::new(&["a", "a"])
        .add_deployment(template, &["n1", "n1"])
        .predict("delete pod web-0");
    assert_eq!(
        testbed::list_findings(&json!({"findings": with_room.report["resolved"]})),
        ["shop/web-0 PodAntiAffinity", "shop/web-1 PodAntiAffinity"]
    );
}

#[test]
fn a_stateful_set_whose_template_was_corrected_is_not_stranded() {
    let cluster = Fixture::new(&["a"]).add_stateful_set(
        build_template("db").node_selector(&[("disk", "ssd")]),
        &["n1"],
    );
    assert_eq!(
        cluster.run("audit -o json").parse_json()["findings"][0]["stranded"],
        true
    );
    let corrected = cluster.edit("StatefulSet", "db", |set| {
        set.with(&["spec", "template"], build_template("db"))
            .with(&["spec", "updateStrategy", "type"], "OnDelete")
            .with(&["status", "updateRevision"], "def")
    });
    assert_eq!(
        corrected.run("audit -o json").parse_json()["findings"][0]["stranded"],
        false
    );
    assert_eq!(
        corrected.predict("delete pod db-0").summarize(),
        "exit 0 db-0>n1"
    );
}

#[test]
fn a_pending_pod_that_starts_to_run_is_not_newly_stranded() {
    let ineffective = build_template("db").anti_affinity(json!({"topologyKey": HOSTNAME}));
    let cluster = Fixture::new(&["a", "a"])
        .add_stateful_set(ineffective, &[""])
        .edit("StatefulSet", "db", |set| {
            let unschedulable = build_template("db").node_selector(&[("disk", "ssd")]);
            set.with(&["spec", "template"], unschedulable)
                .with(&["status", "updateRevision"], "def")
        });
    assert_eq!(cluster.predict("drain n1").summarize(), "exit 0 db-0>n2");
}

#[test]
fn preemption_takes_the_pod_and_the_node_whose_start_is_the_latest() {
    for (latest, node) in [
        ("batch-0", "n2"),
        ("batch-1", "n2"),
        ("batch-2", "n3"),
        ("batch-3", "n3"),
    ] {
        let critical = build_sized_template("pay", "2").with(&["spec", "priority"], 10);
        let mut cluster = Fixture::new(&["a", "a", "a"])
            .add_deployment(critical, &["n1"])
            .add_deployment(
                build_sized_template("batch", "2"),
                &["n2", "n2", "n3", "n3"],
            );
        for name in ["batch-0", "batch-1", "batch-2", "batch-3"] {
            let time = format!("2026-01-0{}T00:00:00Z", if name == latest { 2 } else { 1 });
            cluster = cluster.edit("Pod", name, |pod| pod.with(&["status", "startTime"], time));
        }
        assert_eq!(
            cluster.predict("fail node/n1").summarize(),
            format!("exit 1 pay-0>{node} stranded:{latest}")
        );
    }
}

#[test]
fn the_readable_rules_of_a_newer_template_can_strand_a_pod() {
    let unreadable = json!({"labelSelector": {"matchExpressions": [{"key": "app", "operator": "Near"}]}, "topologyKey": HOSTNAME});
    let template = build_template("db").affinity(build_term(&[("app", "gone")], HOSTNAME));
    let cluster = Fixture::new(&["a"])
        .add_stateful_set(template.clone(), &["n1"])
        .edit("StatefulSet", "db", |set| {
            set.with(&["spec", "template"], template.anti_affinity(unreadable))
                .with(&["status", "updateRevision"], "def")
        });
    assert_eq!(
        cluster.run("audit -o json").parse_json()["findings"][0]["stranded"],
        true
    );
}
