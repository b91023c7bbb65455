//! `lint`: each check, beside the healthy manifests that look like it.

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, HOSTNAME, ZONE, assert_contains_all, assert_fails_with, build_budget,
    build_claim, build_daemon_set, build_deployment, build_job, build_namespace, build_pod,
    build_stateful_set, build_template, build_term,
};

use crate::{format_stream, list_rows, run_with_files};

const STRATEGY: [&str; 3] = ["spec", "strategy", "rollingUpdate"];

const CHART: &str = "\
---
# Source: queue/templates/statefulset.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  replicas: 3
  template:
    metadata:
      labels: {app: queue, release: a}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: queue-store, release: a}}
            topologyKey: kubernetes.io/hostname
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec:
  minAvailable: 100%
  selector: {matchLabels: {app: queue}}
";

fn run_lint(manifests: &[Value], flags: &str) -> CommandOutput {
    run_with_files(
        format!("lint app.yaml {flags}").trim(),
        &[("app.yaml", &format_stream(manifests))],
    )
}

/// Each of `expected` is the start of `level check name: message`.
#[track_caller]
fn assert_results(manifests: &[Value], expected: &[&str]) {
    let output = run_lint(manifests, "-o json");
    let results = list_rows(
        &output.parse_json(),
        "results",
        &["/level", "/check", "/name", "/message"],
    );
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        let (start, fragment) = expected.split_once(": ").unwrap_or((expected, ""));
        assert!(
            result.starts_with(start) && result.contains(fragment),
            "{result:?} is not {expected:?}"
        );
    }
    let has_error = expected.iter().any(|result| result.starts_with("error"));
    assert_eq!(output.code, Some(has_error.into()), "{output:?}");
}

fn build_web(replicas: impl Into<Value>) -> Value {
    build_deployment("shop", "web", 1, build_template("web")).with(&["spec", "replicas"], replicas)
}

fn build_anti_affine(term: Value) -> Value {
    build_stateful_set("shop", "web", 3, build_template("web").anti_affinity(term))
}

fn remove_namespace(object: Value) -> Value {
    object.with(&["metadata", "namespace"], Value::Null)
}

#[test]
fn the_table_has_each_result_with_its_line_and_correction() {
    for text in [CHART.into(), CHART.replace('\n', "\r\n")] {
        let output = run_with_files("lint -", &[("stdin", &text)]);
        let expected = "\
LEVEL    LOCATION  OBJECT                     CHECK
warning  stdin:13  StatefulSet/queue          IneffectiveAntiAffinity
  the anti-affinity term on kubernetes.io/hostname matches no pod; this pod has app=queue, not app=queue-store
error    stdin:18  StatefulSet/queue          IneffectiveTopologySpread
  the spread constraint on topology.kubernetes.io/zone has no labelSelector, so it spreads nothing; select this pod's labels, such as app=queue
error    stdin:21  PodDisruptionBudget/queue  BudgetAllowsNoDisruption
  minAvailable 100% allows no eviction of StatefulSet/queue, so a drain of its node never finishes; use maxUnavailable: 1

2 objects: 2 errors, 1 warning
";
        assert_eq!((output.code, &*output.stdout), (Some(1), expected));
    }
}

#[test]
fn a_selector_that_may_be_for_other_pods_is_no_error() {
    let for_web = build_anti_affine(build_term(&[("name", "web")], HOSTNAME));
    assert_results(
        std::slice::from_ref(&for_web),
        &["warning IneffectiveAntiAffinity web: app=web, not name=web"],
    );
    let other = build_deployment(
        "shop",
        "other",
        0,
        build_template("other").labels(&[("name", "web")]),
    );
    assert_results(&[for_web.clone(), other.clone()], &[]);
    assert_results(&[for_web, remove_namespace(other)], &[]);
    assert_results(
        &[build_anti_affine(build_term(
            &[("app", "database")],
            HOSTNAME,
        ))],
        &[],
    );
    let for_ordinal = build_term(
        &[("app", "web"), ("apps.kubernetes.io/pod-index", "2")],
        HOSTNAME,
    );
    assert_results(&[build_anti_affine(for_ordinal)], &[]);
    assert_results(
        &[build_anti_affine(json!({"topologyKey": HOSTNAME}))],
        &["error IneffectiveAntiAffinity web"],
    );
}

#[test]
fn a_manifest_without_a_namespace_may_be_installed_in_the_listed_one() {
    let web = build_anti_affine(
        build_term(&[("app", "web")], HOSTNAME).with(&["namespaces"], json!(["prod"])),
    );
    assert_results(
        std::slice::from_ref(&web),
        &["warning IneffectiveAntiAffinity web: is in namespace shop"],
    );
    let manifests = [remove_namespace(web)];
    assert_results(&manifests, &[]);
    for (namespace, expected_code) in [("prod", 0), ("shop", 1)] {
        assert_eq!(
            run_lint(&manifests, &format!("-n {namespace} --fail-on warning")).code,
            Some(expected_code)
        );
    }
}

#[test]
fn a_budget_must_allow_a_disruption_at_the_known_count() {
    const BLOCKED: &[&str] = &["error BudgetAllowsNoDisruption web"];
    for (replicas, field, amount, expected) in [
        (json!(1), "minAvailable", json!(1), BLOCKED),
        (json!(3), "minAvailable", json!("75%"), BLOCKED),
        (json!(4), "minAvailable", json!("75%"), &[]),
        (json!(2), "minAvailable", json!("1"), &[]),
        (json!(1), "minAvailable", json!(0), &[]),
        (json!(0), "maxUnavailable", json!(0), &[]),
        (json!(1), "maxUnavailable", json!("1%"), &[]),
        (Value::Null, "minAvailable", json!(1), &[]),
        (Value::Null, "minAvailable", json!("100%"), BLOCKED),
        (Value::Null, "maxUnavailable", json!("0%"), BLOCKED),
        (json!(3), "maxUnavailable", Value::Null, BLOCKED),
    ] {
        assert_results(
            &[
                build_web(replicas),
                build_budget("shop", "web", field, amount),
            ],
            expected,
        );
    }

    let budget = build_budget("shop", "web", "minAvailable", 1);
    let with_other = |other: Value| [build_web(1), budget.clone(), other];
    assert_results(
        &with_other(build_deployment("shop", "canary", 1, build_template("web"))),
        &[],
    );
    assert_results(
        &with_other(build_job("shop", "hook", build_template("web"))),
        BLOCKED,
    );
    assert_results(
        &with_other(build_pod("shop", "test", "").labels(&[("app", "web")])),
        BLOCKED,
    );
    let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "any"},
        "spec": {"minReplicas": 2, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}});
    assert_results(&with_other(autoscaler.clone()), &[]);
    assert_results(
        &with_other(autoscaler.with(&["spec", "scaleTargetRef", "name"], "api")),
        BLOCKED,
    );
    assert_results(
        &[remove_namespace(build_web(1)), budget],
        &["warning BudgetAllowsNoDisruption web"],
    );
}

#[test]
fn a_budget_that_selects_nothing_may_be_for_an_operator() {
    let budget = build_budget("shop", "metrics", "maxUnavailable", 1);
    let custom = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "main"}});
    assert_results(
        &[build_web(2), budget.clone()],
        &["warning BudgetSelectsNoPod metrics: app=metrics matches no pod"],
    );
    assert_results(&[build_web(2), budget.clone(), custom.clone()], &[]);
    let namesake = budget.clone().with(&["metadata", "name"], "web-pdb");
    assert_results(
        &[build_web(2), namesake, custom],
        &["warning BudgetSelectsNoPod web-pdb: have app=web, not app=metrics"],
    );
    let elsewhere = build_budget("prod", "web", "maxUnavailable", 1);
    assert_results(
        &[build_web(2), elsewhere],
        &["warning BudgetSelectsNoPod web: is in namespace shop, not prod"],
    );
    assert_results(
        &[
            build_web(2),
            budget.with(&["spec", "selector"], Value::Null),
        ],
        &["error BudgetSelectsNoPod metrics"],
    );
}

#[test]
fn two_budgets_on_one_workload_are_an_error() {
    let first = build_budget("shop", "web", "maxUnavailable", 1);
    let second = first
        .clone()
        .with(&["metadata", "name"], "all")
        .with(&["spec", "selector"], json!({}));
    assert_results(
        &[build_web(2), first.clone(), second.clone()],
        &["error MultipleBudgets web: (all, web)"],
    );
    assert_results(
        &[
            build_web(2),
            first.clone(),
            remove_namespace(second.clone()),
        ],
        &["warning MultipleBudgets web"],
    );
    assert_results(&[build_web(2), first.clone(), first.clone()], &[]);
    assert_results(
        &[
            remove_namespace(build_web(2)),
            first,
            second.with(&["metadata", "namespace"], "prod"),
        ],
        &[],
    );
}

#[test]
fn a_rollout_without_unavailability_needs_a_spare_domain() {
    let term = build_term(&[("app", "web")], HOSTNAME);
    let build = |replicas, term: &Value| {
        build_deployment(
            "shop",
            "web",
            replicas,
            build_template("web").anti_affinity(term.clone()),
        )
    };
    assert_results(
        &[build(3, &term)],
        &[
            "warning RolloutNeedsSpareDomain web: 25% rounds down to 0, so a rollout needs 4 nodes for 3 replicas",
        ],
    );
    assert_results(
        &[build(2, &build_term(&[("app", "web")], ZONE))],
        &["warning RolloutNeedsSpareDomain web: 3 topology.kubernetes.io/zone domains"],
    );
    let unknown_count = build(3, &term).with(&["spec", "replicas"], Value::Null);
    for healthy in [
        build(4, &term),
        build(0, &term),
        unknown_count.clone(),
        build(3, &term).with(&STRATEGY, json!({"maxUnavailable": 1})),
        build(3, &term).with(&STRATEGY, json!({"maxSurge": 0})),
        build(3, &term).with(&["spec", "strategy", "type"], "Recreate"),
        build(
            3,
            &term
                .clone()
                .with(&["matchLabelKeys"], json!(["pod-template-hash"])),
        ),
        build(3, &build_term(&[("app", "database")], HOSTNAME)),
    ] {
        assert_results(&[healthy], &[]);
    }
    assert_results(
        &[unknown_count.with(&STRATEGY, json!({"maxUnavailable": 0}))],
        &["warning RolloutNeedsSpareDomain web: one node more"],
    );
    let host_port = build_deployment("shop", "web", 2, build_template("web").host_port(80));
    assert_results(
        &[host_port],
        &["warning RolloutNeedsSpareDomain web: host port 80/TCP"],
    );
}

#[test]
fn a_rollout_that_no_spare_node_helps_is_an_error() {
    let agent = build_daemon_set("shop", "agent", build_template("agent").host_port(9100));
    assert_results(std::slice::from_ref(&agent), &[]);
    let surging = agent.with(
        &["spec", "updateStrategy", "rollingUpdate"],
        json!({"maxSurge": 1, "maxUnavailable": 0}),
    );
    assert_results(
        &[surging],
        &["error RolloutNeedsSpareDomain agent: every rollout deadlocks"],
    );

    let (web, claim) = (
        build_deployment("shop", "web", 1, build_template("web").claim("data")),
        build_claim("shop", "data", "disk"),
    );
    assert_results(&[web.clone(), claim.clone()], &[]);
    let exclusive = claim.with(&["spec", "accessModes"], json!(["ReadWriteOncePod"]));
    assert_results(
        &[web, exclusive],
        &["error RolloutNeedsSpareDomain web: claim data is ReadWriteOncePod"],
    );
}

#[test]
fn annotations_and_flags_exempt_results() {
    let budget = build_budget("shop", "web", "maxUnavailable", 0);
    let ignore = |object: Value, value| object.annotation("misplaced/ignore", value);
    for manifests in [
        vec![
            build_web(1),
            ignore(budget.clone(), "BudgetAllowsNoDisruption"),
        ],
        vec![ignore(build_web(1), "drain"), budget.clone()],
        vec![
            build_web(1),
            budget.clone(),
            ignore(build_namespace("shop"), "all"),
        ],
        vec![ignore(
            build_anti_affine(json!({"topologyKey": HOSTNAME})),
            "IneffectiveAntiAffinity",
        )],
    ] {
        assert_contains_all(
            &run_lint(&manifests, "").expect_success(),
            &["0 errors, 0 warnings, 1 ignored"],
        );
    }
    assert_results(
        &[ignore(build_web(1), "rollout"), budget],
        &["error BudgetAllowsNoDisruption"],
    );
    let command =
        "lint -f - -o json --disable-check BudgetAllowsNoDisruption,ineffectivetopologyspread";
    let output = run_with_files(command, &[("stdin", CHART)]);
    assert_eq!(
        list_rows(&output.parse_json(), "results", &["/check"]),
        ["IneffectiveAntiAffinity"]
    );
    assert_eq!(output.code, Some(0));
}

#[test]
fn a_malformed_object_is_unknown() {
    let manifests = [
        build_web("many"),
        build_budget("shop", "web", "minAvailable", 1),
        build_budget("shop", "api", "minAvailable", "half"),
    ];
    let output = run_lint(&manifests, "-o json");
    let report = output.parse_json();
    assert_eq!(
        list_rows(&report, "unknown", &["/file", "/line", "/name"]),
        ["app.yaml 2 web", "app.yaml 6 api"]
    );
    assert_eq!((output.code, &report["results"]), (Some(2), &json!([])));
    assert_fails_with(&run_lint(&manifests[1..], ""), &["no workload in app.yaml"]);
    assert_fails_with(&run_with_files("lint -", &[]), &["no workload in stdin"]);
}

#[test]
fn names_stay_text_in_sarif_and_in_the_table() {
    let web = build_anti_affine(json!({"topologyKey": HOSTNAME}))
        .with(&["metadata", "name"], "[a](b){0}\u{1b}[2J");
    let files = [("a#\u{1b}é.yaml", &*format_stream(&[web]))];
    assert!(!run_with_files("lint .", &files).stdout.contains('\u{1b}'));
    let sarif = run_with_files("lint . -o sarif", &files).parse_json();
    let run = &sarif["runs"][0];
    let location = "/locations/0/physicalLocation";
    let pointers = [
        "/ruleId",
        "/level",
        &format!("{location}/artifactLocation/uri"),
        &format!("{location}/region/startLine"),
    ];
    assert_eq!(
        list_rows(run, "results", &pointers),
        ["IneffectiveAntiAffinity error a%23%1B%C3%A9.yaml 2"]
    );
    assert_contains_all(
        &list_rows(run, "results", &["/message/text"])[0],
        &[r"StatefulSet/\[a\](b){{0}}"],
    );
    assert!(
        list_rows(&run["tool"]["driver"], "rules", &["/id"])
            .contains(&"IneffectiveAntiAffinity".into())
    );
}
