//! The chart, and the files and pages that must agree with it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{CommandOutput, find_program, parse_yaml_documents};

use crate::chart::{EVERY_OBJECT, Manifests, build_helm_command, get_array, get_string};
use crate::repository::{list_table_keys, read_file, resolve_path};

#[test]
fn the_plain_files_are_what_the_chart_renders() {
    let directory = tempfile::tempdir().unwrap();
    CommandOutput::capture(
        Command::new(resolve_path("scripts/render-manifests")).arg(directory.path()),
    )
    .expect_success();
    for name in ["install.yaml", "prometheus-rules.yaml", "dashboard.json"] {
        let rendered = fs::read_to_string(directory.path().join(name)).unwrap();
        assert!(
            rendered == read_file(&format!("manifests/{name}")),
            "{name} is stale: run scripts/render-manifests"
        );
    }
}

#[test]
fn the_chart_and_its_image_have_the_version_of_the_crate() {
    let version = env!("CARGO_PKG_VERSION");
    let chart = &parse_yaml_documents(&read_file("manifests/chart/Chart.yaml"))[0];
    assert_eq!(
        [&chart["version"], &chart["appVersion"]],
        [version; 2],
        "run scripts/render-manifests"
    );
    assert_eq!(
        Manifests::load_plain().get_container()["image"],
        format!("misplaced:{version}")
    );
}

#[test]
fn helm_lint_accepts_the_chart() {
    let mut lint = find_program("helm");
    CommandOutput::capture(
        lint.args(["lint", "--strict", "--set", EVERY_OBJECT])
            .arg(resolve_path("manifests/chart")),
    )
    .expect_success();
}

#[test]
fn an_invalid_value_is_refused_by_name() {
    for (value, name) in [
        ("replicaCount=2", "replicaCount"),
        ("disableChecks={Taints}", "disableChecks"),
        ("eventDelay=soon", "eventDelay"),
        ("listen.address=::", "address"),
        ("clusterLabel=k8s.cluster", "clusterLabel"),
        ("prometheusRule.alerts.skew.enabled=true", "skew"),
        ("prometheusRule.alerts.blind.for=5", "blind"),
    ] {
        let output = CommandOutput::capture(&mut build_helm_command("template", &["--set", value]));
        assert_eq!(output.code, Some(1), "{value}");
        assert!(
            output.stderr.contains("schema") && output.stderr.contains(name),
            "{output:?}"
        );
    }
}

#[test]
fn the_values_schema_lists_exactly_the_checks_of_the_binary() {
    let schema: Value =
        serde_json::from_str(&read_file("manifests/chart/values.schema.json")).unwrap();
    let listed: BTreeSet<_> = get_array(&schema["properties"]["disableChecks"]["items"]["enum"])
        .iter()
        .map(get_string)
        .collect();
    let stderr =
        CommandOutput::capture(Command::new(crate::BINARY).args(["audit", "--check=?", "-f", "-"]))
            .stderr;
    let (_, values) = stderr.split_once("possible values: ").expect(&stderr);
    assert_eq!(
        listed,
        values
            .split(']')
            .next()
            .unwrap()
            .split(',')
            .map(str::trim)
            .collect()
    );
}

#[test]
fn the_scheduling_values_reach_the_pod() {
    let fields = json!({
        "imagePullSecrets": [{"name": "registry"}],
        "priorityClassName": "platform",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
    });
    let rendered = CommandOutput::capture(&mut build_helm_command(
        "template",
        &["--set-json", &fields.to_string()],
    ))
    .expect_success();
    let manifests = Manifests(parse_yaml_documents(&rendered));
    for (field, value) in fields.as_object().unwrap() {
        assert_eq!(
            &manifests.get_pod_template()["spec"][field],
            value,
            "{field}"
        );
    }
}

#[test]
fn every_selector_and_port_name_matches_the_pod() {
    let manifests = Manifests::render(&format!(
        "{EVERY_OBJECT},listen.port=9090,podLabels.team=platform"
    ));
    let spec = |kind| &manifests.get_object(kind)["spec"];
    let (pod, service) = (
        manifests.get_pod_template(),
        manifests.get_object("Service"),
    );
    for (selector, target) in [
        (&spec("Service")["selector"], pod),
        (&spec("PodDisruptionBudget")["selector"]["matchLabels"], pod),
        (&spec("NetworkPolicy")["podSelector"]["matchLabels"], pod),
        (&spec("ServiceMonitor")["selector"]["matchLabels"], service),
    ] {
        let pairs = selector.as_object().unwrap();
        let matches = pairs
            .iter()
            .all(|(key, value)| &target["metadata"]["labels"][key] == value);
        assert!(
            matches && !pairs.is_empty(),
            "{selector} does not select {target}"
        );
    }

    let container = manifests.get_container();
    assert_eq!(
        container["env"][0],
        json!({"name": "MISPLACED_LISTEN", "value": "0.0.0.0:9090"})
    );
    assert_eq!(
        container["ports"],
        json!([{"name": "metrics", "containerPort": 9090}])
    );
    assert_eq!(
        spec("NetworkPolicy")["ingress"][0]["ports"],
        json!([{"port": 9090}])
    );
    assert_eq!(
        spec("ServiceMonitor")["endpoints"][0]["port"],
        spec("Service")["ports"][0]["name"]
    );
    assert_eq!(spec("Service")["ports"][0]["targetPort"], "metrics");
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(container[probe]["httpGet"]["port"], "metrics");
    }
}

#[test]
fn the_install_page_describes_every_value_and_no_other() {
    let page = read_file("docs/install.md");
    let (_, section) = page.split_once("\n## Values\n").unwrap();
    let described = list_table_keys(section.split("\n## ").next().unwrap());
    let mut values = parse_yaml_documents(&read_file("manifests/chart/values.yaml")).remove(0);
    for key in described {
        let value = values.pointer_mut(&format!("/{}", key.replace('.', "/")));
        value
            .unwrap_or_else(|| panic!("the chart has no value {key}"))
            .take();
    }
    fn is_described(value: &Value) -> bool {
        value.is_null()
            || value
                .as_object()
                .is_some_and(|map| !map.is_empty() && map.values().all(is_described))
    }
    assert!(
        is_described(&values),
        "all that is not null lacks a row: {values:#}"
    );
}

#[test]
fn every_alert_links_to_a_section_of_the_runbook() {
    let rules = Manifests::render(&format!(
        "{EVERY_OBJECT},prometheusRule.runbookUrl=runbook.md"
    ))
    .get_rules();
    let alerts = get_array(&rules["groups"][0]["rules"])
        .iter()
        .filter(|rule| rule["alert"].is_string());
    let links: Vec<_> = alerts
        .map(|rule| get_string(&rule["annotations"]["runbook_url"]))
        .collect();
    let runbook = read_file("docs/runbook.md");
    let headings = runbook
        .lines()
        .filter_map(|line| line.strip_prefix("## Misplaced"));
    let sections: Vec<_> = headings
        .map(|name| format!("runbook.md#misplaced{}", name.to_lowercase()))
        .collect();
    assert_eq!(
        BTreeSet::from_iter(links),
        sections.iter().map(String::as_str).collect()
    );
}

#[test]
fn a_user_label_replaces_one_of_the_charts_unless_a_selector_needs_it() {
    let labels = json!({"app.kubernetes.io/instance": "stack", "team": "platform"});
    let object = json!({"enabled": true, "labels": labels});
    let values = json!({"podLabels": labels, "serviceMonitor": object, "prometheusRule": object, "dashboard": object});
    let mut helm = build_helm_command("template", &["--set-json", &values.to_string()]);
    // The parser refuses duplicate keys.
    let manifests = Manifests(parse_yaml_documents(
        &CommandOutput::capture(&mut helm).expect_success(),
    ));
    for (object, instance) in [
        (manifests.get_object("ServiceMonitor"), "stack"),
        (manifests.get_object("PrometheusRule"), "stack"),
        (manifests.get_object("ConfigMap"), "stack"),
        (manifests.get_pod_template(), "misplaced"),
    ] {
        let labels = &object["metadata"]["labels"];
        let keys = [
            "app.kubernetes.io/instance",
            "app.kubernetes.io/name",
            "team",
        ];
        assert_eq!(
            keys.map(|key| &labels[key]),
            [instance, "misplaced", "platform"]
        );
    }
}

#[test]
fn a_parent_chart_can_enable_and_disable_it() {
    let parent = tempfile::tempdir().unwrap();
    let chart = json!({
        "apiVersion": "v2", "name": "platform", "version": "1.0.0",
        "dependencies": [{"name": "misplaced", "version": "*", "condition": "misplaced.enabled"}],
    });
    fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    fs::create_dir(parent.path().join("charts")).unwrap();
    let mut copy = find_program("cp");
    copy.arg("-R")
        .arg(resolve_path("manifests/chart"))
        .arg(parent.path().join("charts/misplaced"));
    CommandOutput::capture(&mut copy).expect_success();

    for is_enabled in [true, false] {
        let mut helm = find_program("helm");
        helm.arg("template")
            .arg(parent.path())
            .arg(format!("--set=misplaced.enabled={is_enabled}"));
        let rendered = CommandOutput::capture(&mut helm).expect_success();
        assert_eq!(rendered.contains("kind: Deployment"), is_enabled);
    }
}
