//! The dashboard's structure, and its values in states that take hours or many clusters to reach.

use std::collections::BTreeSet;

use serde_json::json;

use crate::chart::{Manifests, get_string};
use crate::grafana::Dashboard;
use crate::timeline::{CACHE, Finding, Replica, TRAIN, Timeline, WEB, build_replica};

const TOTALS: [&str; 8] = [
    "Unschedulable pods",
    "Violations",
    "Stranded pods",
    "Workloads in one domain",
    "Advisories",
    "Unaudited pods",
    "Ignored findings",
    "Findings not listed",
];

/// Asserts the values of `panels` in the twentieth minute. The dashboard needs no rules.
#[track_caller]
fn assert_panel_values(
    dashboard: &Dashboard,
    replicas: &[Replica],
    panels: &[(&str, &[(&str, i32)])],
) {
    let expect = |timeline: Timeline, &(title, samples)| {
        timeline.expect_samples(20..=20, &dashboard.get_query(title), samples)
    };
    panels
        .iter()
        .fold(Timeline::new(replicas), expect)
        .run_promtool(&json!({"groups": []}));
}

#[test]
fn the_dashboard_is_valid_against_grafanas_schema() {
    Dashboard::load_plain().validate().expect_success();
}

#[test]
fn grafanas_schema_refuses_a_dashboard_with_mistakes() {
    let mut dashboard = Dashboard::load_plain();
    dashboard.model["templating"]["list"][1]["includeEverything"] = json!(true);
    dashboard.model["panels"][1]["options"]["colorMode"] = json!("plaid");
    dashboard.model["panels"][2]["fieldConfig"]["defaults"]["thresholds"]["mode"] =
        json!("sideways");
    let errors = dashboard.validate().stdout;
    for mistake in ["includeEverything", "plaid", "sideways"] {
        assert!(errors.contains(mistake), "{mistake} is not in {errors}");
    }
}

#[test]
fn panels_do_not_overlap_and_all_read_the_chosen_data_source() {
    let dashboard = Dashboard::load_plain();
    let (mut ids, mut cells) = (BTreeSet::new(), BTreeSet::new());
    for panel in dashboard.list_panels() {
        assert!(
            ids.insert(panel["id"].as_u64()),
            "{} repeats an id",
            panel["title"]
        );
        let [x, y, w, h] = ["x", "y", "w", "h"].map(|key| panel["gridPos"][key].as_u64().unwrap());
        for cell in (x..x + w).flat_map(|x| (y..y + h).map(move |y| (x, y))) {
            assert!(
                cell.0 < 24 && cells.insert(cell),
                "{} overlaps another panel at {cell:?}",
                panel["title"]
            );
        }
        assert_eq!(panel["targets"][0]["datasource"]["uid"], "${datasource}");
        // Over a range, a stat or table would keep showing its last value.
        assert_eq!(
            panel["targets"][0]["instant"],
            panel["type"] != "timeseries"
        );
    }
}

#[test]
fn a_healthy_cluster_shows_zero_without_a_cluster_label_too() {
    let mut panels: Vec<(_, &[_])> = TOTALS.map(|title| (title, &[("", 0)][..])).into();
    panels.push(("Auditor", &[("", 1)]));
    panels.push((
        "Violations by check",
        &[
            (r#"check="NodeSelector""#, 0),
            (r#"check="PodAntiAffinity""#, 0),
        ],
    ));
    let replicas = [
        Replica::new("", "a").add_current_phase(30, &[]),
        Replica::new("", "b").add_stale_phase(30, &[WEB, TRAIN, CACHE]),
    ];
    assert_panel_values(&Dashboard::load_plain(), &replicas, &panels);
}

#[test]
fn no_total_is_zero_while_a_selected_cluster_is_not_audited() {
    let west = || Replica::new("west", "a");
    for (west, state) in [
        (west().add_stale_phase(30, &[]), 0),
        (west().add_stale_phase(30, &[WEB, TRAIN, CACHE]), 0),
        (west().add_listing_phase(30), 0),
        (west().add_evaluating_phase(30), 0),
        (west().add_current_phase(10, &[]), -1),
    ] {
        let replicas = [Replica::new("east", "a").add_current_phase(30, &[]), west];
        let states = [(r#"cluster="east""#, 1), (r#"cluster="west""#, state)];
        let mut panels: Vec<(_, &[_])> = TOTALS.map(|title| (title, &[][..])).into();
        panels.extend([("Violations by check", &[][..]), ("Auditor", &states)]);
        assert_panel_values(&Dashboard::load_plain(), &replicas, &panels);
        assert_panel_values(
            &Dashboard::load_plain().with_variable("cluster", "east"),
            &replicas,
            &[("Violations", &[("", 0)])],
        );
    }
}

#[test]
fn totals_add_up_clusters_and_not_replicas() {
    let replica = |cluster, instance, findings: &[Finding]| {
        Replica::new(cluster, instance)
            .add_current_phase(30, findings)
            .with_gauge("misplaced_pod_info_omitted", 7)
    };
    let replicas = [
        replica("east", "a", &[WEB, TRAIN, CACHE]),
        replica("east", "b", &[WEB, TRAIN, CACHE]),
        replica("west", "a", &[WEB, CACHE]),
        Replica::new("west", "b").add_stale_phase(30, &[Finding { pods: 9, ..WEB }]),
    ];
    let panels: [(_, &[_]); _] = [
        ("Violations", &[("", 5)]),
        ("Stranded pods", &[("", 1)]),
        ("Workloads in one domain", &[("", 2)]),
        ("Advisories", &[("", 4)]),
        ("Findings not listed", &[("", 14)]),
        ("Blind replicas", &[("", 1)]),
        (
            "Violations by check",
            &[
                (r#"check="NodeSelector""#, 1),
                (r#"check="PodAntiAffinity""#, 4),
            ],
        ),
    ];
    assert_panel_values(&Dashboard::load_plain(), &replicas, &panels);
}

#[test]
fn the_variables_filter_the_totals() {
    let replicas = ["east", "west"]
        .map(|cluster| Replica::new(cluster, "a").add_current_phase(30, &[WEB, TRAIN]));
    for (variable, value, violations) in [
        ("cluster", "east", 3),
        ("namespace", "ml", 2),
        ("check", "PodAntiAffinity", 4),
        ("namespace", "blog", 0),
    ] {
        let dashboard = Dashboard::load_plain().with_variable(variable, value);
        assert_panel_values(
            &dashboard,
            &replicas,
            &[("Violations", &[("", violations)])],
        );
    }
}

#[test]
fn the_config_map_holds_a_dashboard_for_the_chosen_cluster_label() {
    let manifests = Manifests::render("dashboard.enabled=true,clusterLabel=site");
    let config_map = manifests.get_object("ConfigMap");
    assert_eq!(config_map["metadata"]["labels"]["grafana_dashboard"], "1");
    let dashboard = Dashboard::parse(get_string(&config_map["data"]["misplaced.json"]));
    for panel in dashboard.list_panels() {
        assert!(
            !dashboard
                .get_query(get_string(&panel["title"]))
                .contains("cluster"),
            "{panel}"
        );
    }
    let site = |name| {
        Replica::with_target(&format!(r#"site="{name}", instance="a""#))
            .add_current_phase(30, &[WEB])
    };
    assert_panel_values(
        &dashboard,
        &[site("east"), site("west")],
        &[("Violations", &[("", 4)])],
    );
}

#[test]
fn the_dashboard_opens_with_the_share_of_workloads_that_survive() {
    let dashboard = Dashboard::load_plain();
    let titles: Vec<_> = dashboard
        .list_panels()
        .map(|panel| &panel["title"])
        .collect();
    assert_eq!(titles[..2], ["Survive any node", "Survive any zone"]);

    let build_simulating_replica = |instance| {
        build_replica(instance)
            .add_current_phase(30, &[])
            .with_resilience(0..30)
            .with_risk(0..30, "shop/web node Degraded true")
            .with_risk(0..30, "shop/db node Down false")
            .with_risk(0..30, "shop/pay node Unknown false")
            .with_series(
                0..30,
                "misplaced_workloads",
                r#"scenario="node", outcome="NotApplicable", "#,
                5,
            )
            .with_series(
                0..30,
                "misplaced_node_drain_blocked",
                r#"node="n1", fixed_by_new_node="true", "#,
                1,
            )
    };
    let percent = |title| format!("100 * ({})", dashboard.get_query(title));
    Timeline::new(&["a", "b"].map(build_simulating_replica))
        .expect_samples(
            20..=20,
            &percent("Survive any node"),
            &[(r#"scenario="node""#, 50)],
        )
        .expect_samples(
            20..=20,
            &percent("Survive any zone"),
            &[(r#"scenario="zone""#, 100)],
        )
        .expect_samples(
            20..=20,
            &dashboard.get_query("Undrainable nodes"),
            &[("", 1)],
        )
        .run_promtool(&json!({"groups": []}));
}

#[test]
fn no_share_is_shown_while_a_selected_cluster_has_no_resilience_results() {
    let replicas = [
        Replica::new("east", "a")
            .add_current_phase(30, &[])
            .with_resilience(0..30),
        Replica::new("west", "a").add_current_phase(30, &[]),
    ];
    let titles = [
        "Survive any node",
        "Survive any zone",
        "Survival by scenario",
        "Undrainable nodes",
        "Risks not listed",
    ];
    let panels = titles.map(|title| (title, &[][..]));
    assert_panel_values(&Dashboard::load_plain(), &replicas, &panels);
    assert_panel_values(
        &Dashboard::load_plain().with_variable("cluster", "east"),
        &replicas,
        &[
            ("Survive any node", &[(r#"scenario="node""#, 1)]),
            ("Undrainable nodes", &[("", 0)]),
        ],
    );
}

#[test]
fn without_honor_labels_the_panels_read_the_exported_labels() {
    let manifests = Manifests::render("dashboard.enabled=true,serviceMonitor.honorLabels=false");
    let json = get_string(&manifests.get_object("ConfigMap")["data"]["misplaced.json"]);
    let replica = build_replica("a").add_current_phase(30, &[WEB, TRAIN]);
    let pod = r#"exported_namespace="ml", exported_pod="train-0", node="n1", workload_kind="Deployment",
        workload="train", check="NodeSelector", severity="violation""#;
    assert_panel_values(
        &Dashboard::parse(json).with_variable("namespace", "ml"),
        &[replica.with_exported_labels()],
        &[
            ("Violations", &[("", 1)]),
            ("Pods with findings", &[(pod, 1)]),
        ],
    );
}
