//! Files that were written or edited by hand, and files that must be refused.

use std::fs::{self, File};

use serde_json::json;
use testbed::{Build, assert_fails_with, build_node, build_pod, list_findings};

use crate::{
    SHOP, TestDirectory, format_list, load_shop, run_command, run_on_objects, run_on_shop,
};

const NODE: &str = "kind: Node\nmetadata: {name: n1}\n---\n";

#[test]
fn a_bad_file_is_refused_with_its_name_the_position_and_the_cause() {
    let directory = TestDirectory::new();
    let keyless = "kind: Pod\nmetadata: {name: a}\nspec: {nodeName: n1, affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}}";
    let laughs = (1..12).fold("a0: &a0 [x, x]\n".to_string(), |text, n| {
        text + &format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))
    });
    for (content, causes) in [
        (String::new(), &["no pods"][..]),
        (NODE.into(), &["no pods"]),
        (format_list(&[build_pod("a", "b", "n1")]), &["no nodes"]),
        (
            "{\"kind\": \"Pod\",\n \"spec\": {\"nodeName\": 7}}".into(),
            &["line 2", "expected a string"],
        ),
        (
            "{\"items\": [\n{\"kind\": \"Pod\"".into(),
            &["truncated", "line 2"],
        ),
        (
            format!("{NODE}kind: Pod\nmetadata:\n\tname: a"),
            &["line 6", "tab"],
        ),
        (
            format!("{NODE}kind: Pod\nspec: {{nodeName: n1}}"),
            &["document 2", "no metadata.name"],
        ),
        (
            "kind: List\nitems: [{kind: Secret}, {kind: Node}]".into(),
            &["item 2", "no metadata.name"],
        ),
        (
            format!("{NODE}metadata: {{name: a}}"),
            &["document 2", "no kind"],
        ),
        (
            format!("{NODE}kind: pod\nmetadata: {{name: a}}"),
            &["document 2", r#"no kind "pod"; write "Pod""#],
        ),
        (
            format_list(&[build_pod("a", "b", "n1"), json!({"kind": "Nodes "})]),
            &["item 2", r#"write "Node""#],
        ),
        (
            format!("{NODE}{keyless}"),
            &["default/a", "topologyKey is empty"],
        ),
        (
            "error: You must be logged in to the server".into(),
            &["kubectl get"],
        ),
        (format!("a: {}", "[".repeat(100_000)), &["line 1"]),
        ("- ".repeat(100_000), &["line 1"]),
        ("{\"items\":".repeat(100_000), &["recursion limit"]),
        (laughs, &["limit"]),
        (
            format!("{NODE}kind: \u{ff30}od"),
            &["document 2", "not ASCII"],
        ),
        (format!("items:\n- {}", "[".repeat(100_000)), &["line 2"]),
        (
            format!("{NODE}kind: Node\nmetadata: {{name: a}}\nkind: Pod"),
            &["document 2", "duplicate"],
        ),
        (
            format!("{NODE}==== START logs for container a of pod b/c ====\n"),
            &["truncated"],
        ),
        (
            format!(
                "{NODE}kind: Deployment\nmetadata: {{name: a}}\n---\nkind: Pod\nmetadata: {{name: test-hook}}"
            ),
            &["no pods", "only manifests", "misplaced lint"],
        ),
    ] {
        assert_fails_with(
            &run_command(&["audit", "-f", &directory.write("bad.txt", &content)]),
            &[&["bad.txt"], causes].concat(),
        );
    }
    File::create(directory.get_path("huge.json"))
        .unwrap()
        .set_len(17 << 30)
        .unwrap();
    assert_fails_with(
        &run_command(&[
            "audit",
            "-f",
            &directory.get_path("huge.json").display().to_string(),
        ]),
        &["huge.json", "16 GiB"],
    );
    assert_fails_with(
        &run_command(&["audit", "-f", "no-such.yaml"]),
        &["no-such.yaml", "No such file"],
    );
}

/// Only kubectl 1.34 and later can write it.
#[test]
fn kyaml_is_read_as_yaml_though_it_looks_like_json() {
    let kyaml = r#"{
  apiVersion: "v1",
  items: [{
    kind: "Node",
    metadata: {name: "n1",},
  }, {
    kind: "Pod",
    metadata: {name: "web", namespace: "shop",},
    spec: {nodeName: "n1", nodeSelector: {pool: "gpu",},},
  }],
  kind: "List",
}"#;
    let directory = TestDirectory::new();
    for start in ["---\n", ""] {
        let file = directory.write("dump", format!("{start}{kyaml}"));
        assert_eq!(
            list_findings(&run_command(&["audit", "-o", "json", "-f", &file]).parse_json()),
            ["shop/web NodeSelector"]
        );
    }
}

#[test]
fn hand_written_yaml_may_use_anchors_nulls_bare_scalars_and_any_key_order() {
    let yaml = "\
---
kind: Node
metadata: {name: n1, labels: {cores: 16, ssd: true, spare: }, annotations: }
spec:
---
kind: Pod
metadata: {name: fits, labels: null}
spec: {nodeName: n1, nodeSelector: {cores: 16, ssd: true, spare: ''}, tolerations: null}
---
kind: List
items:
- spec: &spec {nodeName: n1, nodeSelector: {cores: 8}}
  metadata: {name: a}
  kind: Pod
- {kind: Pod, metadata: {name: b}, spec: {<<: *spec, affinity: null}}
---
";
    let output = run_command(&[
        "audit",
        "-o",
        "json",
        "-f",
        &TestDirectory::new().write("by-hand.yaml", yaml),
    ]);
    assert_eq!(
        list_findings(&output.parse_json()),
        ["default/a NodeSelector", "default/b NodeSelector"]
    );
}

#[test]
fn other_kinds_are_skipped_whatever_their_shape() {
    let mut objects = load_shop();
    objects.extend([
        json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "node-1"}, "spec": {"taints": 3}}),
        json!({"apiVersion": "example.com/v1", "kind": "AllowList", "items": ["a"], "spec": {"affinity": "x"}, "status": []}),
    ]);
    assert_eq!(
        run_on_objects(&objects, "audit -o json").parse_json(),
        run_on_shop("audit -o json").parse_json()
    );
}

#[test]
fn of_two_copies_of_an_object_the_newer_counts_in_either_order() {
    let version = |pool, version| {
        let mut node = build_node("n1").labels(&[("pool", pool)]);
        node["metadata"]["resourceVersion"] = json!(version);
        node
    };
    let mut objects = [
        version("gpu", "9"),
        build_pod("ml", "train", "n1").node_selector(&[("pool", "gpu")]),
        version("general", "10"),
    ];
    for _ in 0..2 {
        assert_eq!(
            list_findings(&run_on_objects(&objects, "audit -o json").parse_json()),
            ["ml/train NodeSelector"]
        );
        objects.reverse();
    }
}

#[test]
fn a_pod_whose_result_needs_missing_namespace_labels_is_unaudited() {
    let case = testbed::parse_yaml_documents(
        &fs::read_to_string("tests/cases/namespaces-list-and-selector-are-a-union.yaml").unwrap(),
    );
    let without_namespaces: Vec<_> = case
        .into_iter()
        .filter(|object| object["kind"] != "Namespace")
        .collect();
    let report = run_on_objects(&without_namespaces, "audit -o json").parse_json();
    let unaudited: Vec<_> = report["unaudited"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| &pod["pod"])
        .collect();
    assert_eq!(
        (list_findings(&report), unaudited),
        (
            vec![],
            vec![&json!("by-label"), &json!("by-name"), &json!("neither")]
        )
    );
}

#[test]
fn a_plain_array_reads_like_a_list() {
    let output = run_command(&[
        "audit",
        "-o",
        "json",
        "-f",
        &TestDirectory::new().write("items.json", json!(load_shop()).to_string()),
    ]);
    assert_eq!(
        output.parse_json(),
        run_command(&["audit", "-o", "json", "-f", SHOP]).parse_json()
    );
}

#[test]
fn watch_events_are_applied_in_order() {
    let build_event = |event_type, name, version: &str| {
        let pod = build_pod("ml", name, "n1").node_selector(&[("pool", "gpu")]);
        json!({"type": event_type, "object": pod.with(&["metadata", "resourceVersion"], version)})
    };
    let events = [
        json!({"type": "ADDED", "object": build_node("n1")}),
        build_event("ADDED", "deleted", "1"),
        build_event("ADDED", "recreated", "2"),
        build_event("DELETED", "recreated", "3"),
        build_event("DELETED", "deleted", "4"),
        build_event("ADDED", "recreated", "5"),
    ];
    let bookmark =
        r#"{"type": "BOOKMARK", "object": {"kind": "Pod", "metadata": {"resourceVersion": "6"}}}"#;
    let directory = TestDirectory::new();
    for separator in ["\n", "\n--- # YAML\n"] {
        let lines = events
            .iter()
            .map(|event| event.to_string())
            .chain([bookmark.into()]);
        let text: String = lines.flat_map(|line| [separator.into(), line]).collect();
        let report = run_command(&[
            "audit",
            "-o",
            "json",
            "-f",
            &directory.write("events", text),
        ])
        .parse_json();
        assert_eq!(list_findings(&report), ["ml/recreated NodeSelector"]);
    }
}

#[test]
fn a_malformed_object_of_an_optional_kind_does_not_stop_the_audit() {
    let mut objects = load_shop();
    objects.extend(["Deployment", "PodDisruptionBudget", "PersistentVolumeClaim"].map(|kind| {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "other"}, "spec": [3]})
    }));
    assert_eq!(
        list_findings(&run_on_objects(&objects, "audit -o json").parse_json()),
        list_findings(&run_on_shop("audit -o json").parse_json())
    );
}

#[test]
fn long_text_and_control_characters_are_bounded_in_every_output() {
    let text = format!("\u{1b}[2J{}", "x".repeat(66_000));
    let owner = json!([{"kind": text, "name": text, "controller": true}]);
    let objects = [
        build_node(&text)
            .labels(&[("pool", &text)])
            .taint(&text, "NoExecute"),
        build_node("n2").labels(&[("pool", "gpu")]),
        build_pod(&text, &text, &text).node_selector(&[(&text, &text)]),
        build_pod("ml", "train", "n2")
            .node_selector(&[("pool", "gpu")])
            .with(&["metadata", "ownerReferences"], owner)
            .with(&["metadata", "uid"], &*text),
        build_pod("ml", "unreadable", "n2").node_affinity("pool", &text, &[]),
    ];
    let malformed = [build_pod("ml", "a", "n2").with(&["spec", "tolerations"], &*text)];
    for (objects, command, status) in [
        (&objects[..], "audit", 1),
        (&objects, "audit -o wide", 1),
        (&objects, "audit -o json", 1),
        (&objects, "explain -n ml train", 0),
        (&objects, "what-if label node n2 pool=general", 1),
        (&objects, "what-if delete node n2 -o json", 1),
        (&malformed, "audit", 2),
    ] {
        let output = run_on_objects(objects, command);
        assert_eq!(output.code, Some(status), "{command}: {}", output.stderr);
        let printed = output.stdout + &output.stderr;
        assert!(printed.contains("xxx"), "{command}: {printed}");
        assert!(
            !printed.contains(&"x".repeat(318)) && !printed.contains('\u{1b}'),
            "{command}"
        );
    }
}
