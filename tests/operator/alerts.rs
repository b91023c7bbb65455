//! When each alert fires and when it does not, by `promtool test rules`. Times are in minutes.

use serde_json::json;
use testbed::{CommandOutput, find_program};

use crate::chart::{PLAIN_RULES, load_plain_rules, render_rules};
use crate::repository::resolve_path;
use crate::timeline::{CACHE, Finding, Replica, SKEWED, TRAIN, Timeline, WEB, build_replica};

#[test]
fn promtool_accepts_the_plain_rules() {
    CommandOutput::capture(
        find_program("promtool")
            .args(["check", "rules", "--lint-fatal"])
            .arg(resolve_path(PLAIN_RULES)),
    )
    .expect_success();
}

#[test]
fn a_healthy_cluster_fires_nothing() {
    Timeline::new(&[build_replica("a")
        .add_absent_phase(2)
        .add_listing_phase(2)
        .add_current_phase(90, &[])])
    .expect_firing(0..=90, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_persistent_violation_fires_once_per_workload_until_it_is_repaired() {
    let findings = [
        WEB,
        Finding {
            check: "NodeSelector",
            ..WEB
        },
        Finding {
            namespace: "blog",
            ..WEB
        },
    ];
    Timeline::new(&["a", "b"].map(|name| {
        build_replica(name)
            .add_current_phase(30, &findings)
            .add_current_phase(10, &[])
    }))
    .expect_firing(0..=14, &[])
    .expect_firing(15..=29, &["Violation shop/web", "Violation blog/web"])
    .expect_firing(30..=39, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn findings_that_resolve_within_minutes_fire_nothing_however_often_they_recur() {
    let findings = [WEB, TRAIN, CACHE, SKEWED];
    let rollouts = (0..8).fold(build_replica("a"), |replica, _| {
        replica
            .add_current_phase(10, &findings)
            .add_current_phase(1, &[])
    });
    Timeline::new(&[rollouts])
        .expect_firing(0..=87, &[])
        .run_promtool(&render_rules(
            "prometheusRule.alerts.skewedSpread.enabled=true",
        ));
}

#[test]
fn a_stranded_pod_fires_until_it_is_gone_even_if_its_finding_is_an_advisory() {
    let tainted = Finding {
        check: "Taint",
        severity: "advisory",
        stranded: true,
        ..WEB
    };
    Timeline::new(&[build_replica("a")
        .add_current_phase(20, &[TRAIN, tainted])
        .add_current_phase(5, &[])])
    .expect_firing(0..=14, &[])
    .expect_firing(15..=19, &["Stranded ml/train", "Stranded shop/web"])
    .expect_firing(20..=24, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn of_the_advisories_only_a_single_domain_fires_by_default() {
    let preference = Finding {
        check: "PreferredPodAntiAffinity",
        severity: "advisory",
        ..WEB
    };
    Timeline::new(&[build_replica("a")
        .add_current_phase(70, &[CACHE, SKEWED, preference])
        .add_current_phase(5, &[])])
    .expect_firing(0..=59, &[])
    .expect_firing(60..=69, &["SingleDomain shop/cache"])
    .expect_firing(70..=74, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn skewed_spread_fires_once_it_is_enabled() {
    Timeline::new(&[build_replica("a")
        .add_current_phase(70, &[SKEWED])
        .add_current_phase(5, &[])])
    .expect_firing(0..=59, &[])
    .expect_firing(60..=69, &["SkewedSpread shop/api"])
    .expect_firing(70..=74, &[])
    .run_promtool(&render_rules(
        "prometheusRule.alerts.skewedSpread.enabled=true",
    ));
}

#[test]
fn a_stale_replica_neither_prolongs_nor_hides_the_findings_of_the_other() {
    Timeline::new(&[
        build_replica("a")
            .add_current_phase(5, &[TRAIN])
            .add_stale_phase(35, &[TRAIN]),
        build_replica("b")
            .add_current_phase(8, &[TRAIN])
            .add_current_phase(32, &[WEB]),
    ])
    .expect_firing(0..=22, &[])
    .expect_firing(23..=39, &["Violation shop/web"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn two_half_synced_replicas_do_not_count_as_one_current_replica() {
    Timeline::new(&[
        build_replica("a").add_listing_phase(30),
        build_replica("b").add_stale_phase(30, &[WEB]),
    ])
    .expect_firing(0..=4, &[])
    .expect_firing(5..=29, &["Blind"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn restarts_and_new_pod_names_neither_delay_nor_interrupt_an_alert() {
    let pod =
        |name| Replica::with_target(&format!(r#"instance="{name}:8080", service_pod="{name}""#));
    Timeline::new(&[
        pod("a").add_current_phase(7, &[TRAIN]),
        pod("b")
            .add_absent_phase(8)
            .add_listing_phase(1)
            .add_evaluating_phase(1)
            .add_current_phase(10, &[TRAIN]),
        pod("c")
            .add_absent_phase(22)
            .add_listing_phase(1)
            .add_evaluating_phase(1)
            .add_current_phase(6, &[TRAIN]),
        pod("d")
            .add_absent_phase(28)
            .add_listing_phase(1)
            .add_current_phase(11, &[TRAIN]),
    ])
    .expect_firing(0..=14, &[])
    .expect_firing(15..=39, &["Stranded ml/train"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_restart_does_not_restore_a_resolved_alert() {
    Timeline::new(&[build_replica("a")
        .add_current_phase(5, &[WEB])
        .add_current_phase(1, &[])
        .add_absent_phase(2)
        .add_listing_phase(2)
        .add_current_phase(5, &[])])
    .expect_firing(1..=4, &["Violation shop/web"])
    .expect_firing(5..=14, &[])
    .run_promtool(&render_rules("prometheusRule.alerts.violation.for=1m"));
}

#[test]
fn a_stale_cache_is_reported_before_the_last_results_expire() {
    Timeline::new(&[build_replica("a")
        .add_current_phase(20, &[WEB])
        .add_stale_phase(20, &[WEB])
        .add_current_phase(5, &[])])
    .expect_firing(15..=24, &["Violation shop/web"])
    .expect_firing(25..=28, &["Violation shop/web", "Blind"])
    .expect_firing(30..=39, &["Blind"])
    .expect_firing(40..=44, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_transient_violation_does_not_fire_because_the_cache_became_stale_during_it() {
    Timeline::new(&[build_replica("a")
        .add_current_phase(3, &[WEB])
        .add_stale_phase(40, &[WEB])])
    .expect_firing(0..=7, &[])
    .expect_firing(8..=42, &["Blind"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_short_loss_of_the_api_server_fires_nothing() {
    Timeline::new(&[build_replica("a")
        .add_current_phase(5, &[])
        .add_stale_phase(4, &[])
        .add_current_phase(15, &[])])
    .expect_firing(0..=23, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_crash_loop_that_is_never_stale_or_absent_for_long_still_fires() {
    let crashing = (0..8).fold(build_replica("a"), |replica, _| {
        replica.add_listing_phase(1).add_absent_phase(3)
    });
    Timeline::new(&[crashing])
        .expect_firing(5..=31, &["Blind"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn an_auditor_that_was_never_scraped_is_absent() {
    Timeline::new(&[build_replica("a")
        .add_absent_phase(10)
        .add_current_phase(5, &[])])
    .expect_firing(0..=4, &[])
    .expect_firing(5..=9, &["Absent"])
    .expect_firing(10..=14, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn the_only_auditor_stays_absent_for_as_long_as_it_is_gone() {
    Timeline::new(&[build_replica("a").add_current_phase(10, &[])])
        .expect_firing(0..=14, &[])
        .expect_firing(15..=20, &["Absent"])
        .expect_firing(1440..=1460, &["Absent"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn clusters_are_evaluated_separately_even_where_their_pods_have_the_same_address() {
    Timeline::new(&[
        Replica::new("east", "a").add_current_phase(30, &[WEB]),
        Replica::new("west", "a").add_current_phase(30, &[WEB]),
        Replica::new("north", "a").add_current_phase(30, &[]),
        Replica::new("south", "a").add_stale_phase(30, &[WEB]),
    ])
    .expect_firing(
        15..=29,
        &[
            "Violation cluster=east shop/web",
            "Violation cluster=west shop/web",
            "Blind cluster=south",
        ],
    )
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_cluster_that_stops_reporting_among_others_is_absent_for_a_day() {
    Timeline::new(&[
        Replica::new("east", "a").add_current_phase(1470, &[]),
        Replica::new("west", "a").add_current_phase(10, &[]),
    ])
    .expect_firing(0..=14, &[])
    .expect_firing(15..=20, &["Absent cluster=west"])
    .expect_firing(1440..=1445, &["Absent cluster=west"])
    .expect_firing(1455..=1460, &[])
    .run_promtool(&load_plain_rules());
}

#[test]
fn when_every_cluster_stops_reporting_each_alert_has_a_cluster_label() {
    Timeline::new(
        &["east", "west"].map(|cluster| Replica::new(cluster, "a").add_current_phase(10, &[])),
    )
    .expect_firing(15..=30, &["Absent cluster=east", "Absent cluster=west"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn an_expected_cluster_is_absent_without_ever_having_been_scraped() {
    Timeline::new(&[
        Replica::new("east", "a").add_current_phase(30, &[]),
        Replica::new("west", "a").add_current_phase(10, &[]),
    ])
    .expect_firing(5..=14, &["Absent cluster=north"])
    .expect_firing(15..=29, &["Absent cluster=north", "Absent cluster=west"])
    .run_promtool(&render_rules(
        "prometheusRule.expectedClusters={east,west,north}",
    ));
}

#[test]
fn another_label_can_identify_the_clusters() {
    let site = |name| Replica::with_target(&format!(r#"site="{name}", instance="a""#));
    Timeline::new(&[
        site("east").add_current_phase(20, &[WEB]),
        site("west").add_stale_phase(20, &[WEB]),
        site("north").add_current_phase(2, &[]),
    ])
    .expect_firing(
        15..=19,
        &[
            "Violation site=east shop/web",
            "Blind site=west",
            "Absent site=north",
        ],
    )
    .run_promtool(&render_rules("clusterLabel=site"));
}

#[test]
fn a_scrape_that_renames_the_namespace_label_is_reported() {
    let renamed = Replica::with_target(r#"instance="a", exported_namespace="shop""#);
    Timeline::new(&[renamed.add_current_phase(
        10,
        &[Finding {
            namespace: "misplaced",
            ..WEB
        }],
    )])
    .expect_firing(0..=4, &[])
    .expect_firing(5..=9, &["LabelsRenamed"])
    .run_promtool(&load_plain_rules());
}

#[test]
fn a_notification_names_the_workload_its_checks_and_the_next_command() {
    let [affinity, taint] =
        [("NodeAffinity", "violation"), ("Taint", "advisory")].map(|(check, severity)| Finding {
            check,
            severity,
            ..WEB
        });
    let bare = Finding {
        workload: "",
        check: "Taint",
        severity: "advisory",
        ..TRAIN
    };
    Timeline::new(&[Replica::new("east", "a").add_current_phase(70, &[WEB, affinity, taint, CACHE, bare])])
        .expect_notification(
            65,
            "MisplacedViolation",
            json!({"cluster": "east", "namespace": "shop", "workload_kind": "Deployment", "workload": "web",
                   "severity": "warning", "team": "platform"}),
            json!({"summary": "Pods run where their own required rules forbid.",
                   "description": "Deployment shop/web in cluster east has at least 2 pod(s) in violation of \
                                   NodeAffinity, PodAntiAffinity. Run: misplaced audit -n shop"}),
        )
        .expect_notification(
            65,
            "MisplacedStranded",
            json!({"cluster": "east", "namespace": "ml", "workload_kind": "Pod",
                   "severity": "warning", "team": "platform"}),
            json!({"summary": "Pods would stay Pending if they were restarted.",
                   "description": "The set of bare pods in ml in cluster east fails Taint, and has 1 pod(s) \
                                   that no node fits. Do not delete them. Run: misplaced audit -n ml -o wide"}),
        )
        .expect_notification(
            65,
            "MisplacedSingleDomain",
            json!({"cluster": "east", "namespace": "shop", "workload_kind": "Deployment", "workload": "cache",
                   "severity": "info", "team": "platform"}),
            json!({"summary": "Every replica of a workload is on one node or in one zone.",
                   "description": "Deployment shop/cache in cluster east asks to be spread out, but all of its \
                                   pods share one domain. Run: misplaced audit -n shop --check SingleDomain"}),
        )
        .run_promtool(&render_rules("prometheusRule.alertLabels.team=platform"));
}

#[test]
fn a_violation_that_becomes_stranded_always_has_exactly_one_alert() {
    let movable = Finding {
        stranded: false,
        ..TRAIN
    };
    let replica = build_replica("a")
        .add_current_phase(20, &[movable])
        .add_current_phase(20, &[TRAIN]);
    Timeline::new(&[replica])
        .expect_firing(15..=34, &["Violation ml/train"])
        .expect_firing(35..=39, &["Stranded ml/train"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_stranded_violation_fires_as_a_violation_if_the_stranded_alert_is_disabled() {
    Timeline::new(&[build_replica("a").add_current_phase(20, &[TRAIN])])
        .expect_firing(15..=19, &["Violation ml/train"])
        .run_promtool(&render_rules(
            "prometheusRule.alerts.stranded.enabled=false",
        ));
}

#[test]
fn without_honor_labels_alerts_name_the_exported_namespace() {
    let mut rules = render_rules("serviceMonitor.honorLabels=false");
    // As the Prometheus Operator's enforcedNamespaceLabel does.
    for rule in rules["groups"][0]["rules"].as_array_mut().unwrap() {
        rule["labels"]["namespace"] = json!("misplaced");
    }
    let findings = [
        WEB,
        Finding {
            namespace: "blog",
            check: "NodeSelector",
            pods: 1,
            ..WEB
        },
    ];
    let replica = build_replica("a")
        .add_current_phase(20, &findings[..1])
        .add_current_phase(20, &findings);
    Timeline::new(&[replica.with_exported_labels()])
        .expect_notification(
            25,
            "MisplacedViolation",
            json!({"namespace": "misplaced", "exported_namespace": "shop", "workload_kind": "Deployment",
                   "workload": "web", "severity": "warning"}),
            json!({"summary": "Pods run where their own required rules forbid.",
                   "description": "Deployment shop/web has at least 2 pod(s) in violation of PodAntiAffinity. \
                                   Run: misplaced audit -n shop"}),
        )
        .expect_firing(
            35..=39,
            &[
                "Violation misplaced/web exported_namespace=shop",
                "Violation misplaced/web exported_namespace=blog",
            ],
        )
        .run_promtool(&rules);
}
