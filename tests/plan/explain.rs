//! What `explain` takes, and what it says of workloads and nodes.

use serde_json::{Value, json};
use testbed::{
    Build, Inspect, ZONE, assert_contains_all, assert_fails_with, build_budget, build_pod,
    build_template, build_term,
};

use crate::fixture::{Dump, NAMESPACE, build_pair, get_text};

fn list_subjects(dump: &Dump, words: &str) -> Vec<String> {
    let all = dump
        .run_command(&format!("explain {words} -o json"))
        .parse_json();
    let pods = all["pods"].items().iter();
    let workloads = all["workloads"].items().iter();
    let nodes = all["nodes"].items().iter();
    (pods.map(|it| format!("pod {}/{}", get_text(it, "namespace"), get_text(it, "pod"))))
        .chain(workloads.map(|it| format!("workload {}", get_text(&it["workload"], "name"))))
        .chain(nodes.map(|it| format!("node {}", get_text(it, "node"))))
        .collect()
}

#[test]
fn each_form_names_its_subjects() {
    let owner = json!({"kind": "Cluster", "name": "pg", "controller": true});
    let dump = build_pair()
        .add_object(build_pod(NAMESPACE, "old-0", "n2").owned_by_deployment("old"))
        .add_object(
            build_pod(NAMESPACE, "pg-1", "n2").with_item(&["metadata", "ownerReferences"], owner),
        )
        .add_object(build_pod(NAMESPACE, "debug", "n2").labels(&[("app", "web")]))
        .add_object(build_pod("node", "n1", "n2"));
    for (words, expected) in [
        ("web-0", &["pod shop/web-0"][..]),
        ("pod/web-0", &["pod shop/web-0"]),
        ("pod web-0 web-1", &["pod shop/web-0", "pod shop/web-1"]),
        ("shop/web-0", &["pod shop/web-0"]),
        ("node/n1", &["pod node/n1"]),
        ("node n1", &["node n1"]),
        ("deploy/web node/n2", &["workload web", "node n2"]),
        ("-n shop Deployment/web", &["workload web"]),
        ("deployments.apps old", &["workload old"]),
        ("Cluster/pg", &["workload pg"]),
        ("-l app=web", &["pod shop/debug", "workload web"]),
        ("deploy -l app=web", &["workload web"]),
        ("nodes -l kubernetes.io/hostname=n3", &["node n3"]),
    ] {
        assert_eq!(list_subjects(&dump, words), expected, "{words}");
    }
}

#[test]
fn a_subject_that_is_not_found_is_named() {
    let dump = build_pair();
    for (words, cause) in [
        ("deploy/wbe", "deployment \"wbe\" not found"),
        (
            "deploy/web -n bank",
            "not found in namespace bank, but in shop",
        ),
        ("node/n9", "node \"n9\" not found"),
        ("-l app=none", "nothing matches the selector app=none"),
        ("web-0 -l app=web", "names or a selector, not both"),
        ("ns/shop", "audit -n shop"),
    ] {
        assert_fails_with(&dump.run_command(&format!("explain {words}")), &[cause]);
    }
}

#[test]
fn the_exit_status_follows_the_pods_of_the_subject() {
    let dump =
        build_pair().add_object(build_pod(NAMESPACE, "old-0", "n9").owned_by_deployment("old"));
    for (words, code) in [
        ("deploy/web", 1),
        ("node/n1", 1),
        ("node/n2", 0),
        ("deploy/old", 2),
    ] {
        assert_eq!(
            dump.run_command(&format!("explain {words}")).code,
            Some(code),
            "{words}"
        );
    }
}

#[test]
fn a_workload_has_the_outcomes_that_resilience_gives() {
    let dump = build_pair();
    let resilience = dump.run_command("resilience -o json").parse_json();
    assert_eq!(
        dump.explain_subject("deploy/web")["resilience"],
        resilience["workloads"][0]
    );
}

#[test]
fn an_empty_selector_is_not_called_null_and_an_unknown_key_is_named() {
    let empty = json!({"labelSelector": {}, "topologyKey": ZONE});
    let misspelled = build_term(&[("app", "web")], "topology.kubernetes.io/zoen")
        .with(&["matchLabelKeys"], json!(["revision"]));
    let template = build_template("web")
        .spread(empty, 1)
        .preferred_spread(misspelled, 1);
    let dump = Dump::new("n1:a n2:b").add_deployment(template, "n1 n2");
    for subject in ["web-0", "deploy/web"] {
        let text = dump
            .run_command(&format!("explain {subject}"))
            .expect_success();
        assert!(!text.contains("null"), "{text}");
        assert_contains_all(
            &text,
            &[
                "spread an empty selector",
                "no node has the topologyKey topology.kubernetes.io/zoen",
                "the pod has no revision label",
            ],
        );
    }
}

#[test]
fn a_node_shows_what_its_drain_and_its_failure_would_do() {
    let node = Dump::new("n1:a n2:a")
        .add_deployment(build_template("pay").requests(&[("cpu", "1500m")]), "n1")
        .add_object(build_budget(NAMESPACE, "pay", "minAvailable", 1))
        .explain_subject("node/n1");
    assert_eq!(
        node["resources"][0],
        json!({"resource": "cpu", "requested": "1500m", "allocatable": "4"})
    );
    let get_outcome = |it: &Value| {
        (
            it["completes"].clone(),
            it["workloads"][0]["outcome"].clone(),
        )
    };
    assert_eq!(
        get_outcome(&node["drain"]),
        (json!(false), json!("Blocked"))
    );
    assert_eq!(
        get_outcome(&node["failure"]),
        (json!(true), json!("Interrupted"))
    );
}
