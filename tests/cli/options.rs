//! What the flags select, and kubectl's grammar.

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, ZONE, assert_fails_with, build_namespace, build_node, build_pod,
    build_term, list_findings,
};

use crate::{edit_object, load_shop, run_on_objects, run_on_shop};

fn parse_findings(output: CommandOutput) -> Vec<String> {
    list_findings(&output.parse_json())
}

const WEB: [&str; 2] = [
    "shop/web-7d9c6b5f4-9tq4d PodAntiAffinity",
    "shop/web-7d9c6b5f4-x2k8q PodAntiAffinity",
];
const RANKER: &str = "ml/ranker-84d5f6c7b-w9hg5 NodeSelector";

#[test]
fn namespace_labels_and_checks_narrow_the_report() {
    assert_eq!(parse_findings(run_on_shop("audit -o json -n ml")), [RANKER]);
    assert_eq!(parse_findings(run_on_shop("audit -o json -l app=web")), WEB);
    assert_eq!(
        parse_findings(run_on_shop(
            "audit -o json -A --check PodAntiAffinity,nodeselector"
        )),
        [RANKER, WEB[0], WEB[1]]
    );
    assert_eq!(
        parse_findings(run_on_shop(
            "audit -o json -n ml --disable-check NodeSelector"
        )),
        [""; 0]
    );
    assert_fails_with(
        &run_on_shop("audit -n shopp"),
        &["namespace \"shopp\" not found"],
    );
    assert_fails_with(&run_on_shop("audit --check Affinity"), &["PodAffinity"]);
}

#[test]
fn narrowing_the_report_leaves_the_peers() {
    let output = crate::run_command(&[
        "audit",
        "-o",
        "json",
        "-n",
        "shop",
        "-f",
        "tests/cases/namespaces-same-pod-name.yaml",
    ]);
    assert_eq!(
        output.parse_json()["findings"][0]["related"],
        json!(["bank/db-0"])
    );
}

#[test]
fn the_exit_status_follows_fail_on() {
    for (line, code) in [
        ("audit --fail-on never", 0),
        ("audit -l app=cart", 0),
        ("audit -l app=cart --fail-on advisory", 1),
        ("audit -l app=db --fail-on advisory", 0),
    ] {
        assert_eq!(run_on_shop(line).code, Some(code), "{line}");
    }
}

#[test]
fn an_exemption_on_the_pod_its_node_or_its_namespace_hides_the_finding_and_is_counted() {
    for (name, checks, ignored) in [
        ("ranker-84d5f6c7b-w9hg5", "Taint, NodeSelector", 1),
        ("node-4", "all", 1),
        ("ml", "all", 1),
        ("ml", "NodeSelectr", 0),
    ] {
        let mut objects = load_shop();
        edit_object(&mut objects, name, |object| {
            object["metadata"]["annotations"] = json!({"misplaced/ignore": checks})
        });
        let output = run_on_objects(&objects, "audit -n ml -o json");
        assert_eq!(
            (output.code, &output.parse_json()["summary"]["ignored"]),
            (Some(1 - ignored), &json!(ignored)),
            "{name}"
        );
    }
}

#[test]
fn an_ignored_taint_is_neither_reported_nor_an_obstacle() {
    let output = run_on_shop(
        "what-if taint nodes --all example.com/patching:NoSchedule --ignore-taint example.com/* -o json",
    );
    assert_eq!(
        (output.code, &output.parse_json()["added"]),
        (Some(0), &json!([]))
    );
    assert_eq!(
        run_on_shop("what-if taint nodes --all example.com/patching:NoSchedule").code,
        Some(1)
    );
}

#[test]
fn what_if_reads_each_of_kubectls_spellings_alike() {
    let expected = run_on_shop("what-if label node/node-4 pool=gpu -o json").parse_json();
    assert_eq!(
        list_findings(&json!({"findings": expected["resolved"]})),
        [RANKER]
    );
    for words in [
        "node node-4 pool=gpu",
        "no node-4 node-3 pool=gpu spare- --overwrite",
        "nodes -l pool=general,kubernetes.io/hostname!=node-1 pool=gpu",
        "nodes --all pool=gpu",
    ] {
        assert_eq!(
            run_on_shop(&format!("what-if label {words} -o json")).parse_json(),
            expected,
            "{words}"
        );
    }
}

#[test]
fn what_if_refuses_what_it_cannot_mean() {
    for (words, cause) in [
        ("label node node-9 a=b", "node \"node-9\" not found"),
        ("label nodes -l pool=none a=b", "nothing matches"),
        (
            "label pods -l app=web a=b",
            "nothing in namespace default matches",
        ),
        ("label node node-1", "at least one KEY=VALUE"),
        ("label node a=b", "name the objects"),
        ("label node node-1 a=b/c", "not a valid value"),
        ("label deployment/web a=b", "not namespace, node or pod"),
        ("taint node node-1 a=b", "has no effect"),
        ("taint node node-1 a=b:NoSchedul", "NoSchedule"),
        ("taint pod db-0 a:NoSchedule", "\"pod\" is not node"),
        ("delete namespace shop", "\"namespace\" is not node or pod"),
        ("delete pod -n ml db-0", "but in shop"),
    ] {
        assert_fails_with(&run_on_shop(&format!("what-if {words}")), &[cause]);
    }
}

#[test]
fn a_pod_displaced_with_its_peer_is_not_stranded_by_its_affinity() {
    let controlled = |name: &str| {
        let mut pod = build_pod("shop", name, "n1").labels(&[("app", name)]);
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": "StatefulSet", "name": name, "controller": true}]);
        pod
    };
    let mut objects = vec![
        build_namespace("shop"),
        build_node("n1").labels(&[(ZONE, "a")]),
        build_node("n2").labels(&[(ZONE, "b")]),
        controlled("web").affinity(build_term(&[("app", "cache")], ZONE)),
        controlled("cache"),
    ];
    assert_eq!(
        run_on_objects(&objects, "what-if delete node n1 -o json").parse_json()["stranded"],
        json!([])
    );
    objects.pop();
    assert_eq!(
        run_on_objects(&objects, "what-if delete node n1 -o json").parse_json()["stranded"][0]["pod"],
        "web"
    );
}

#[test]
fn what_if_counts_a_pod_once_however_often_it_is_named() {
    let forecast = |objects| run_on_shop(&format!("what-if delete {objects} -n ml -o json")).stdout;
    let once = forecast("node/node-4");
    assert_eq!(
        serde_json::from_str::<Value>(&once).unwrap()["stranded"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(forecast("node/node-4 node/node-4"), once);
    assert_eq!(forecast("node/node-4 pod/ranker-84d5f6c7b-w9hg5"), once);
}
