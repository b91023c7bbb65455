//! When the alerts on resilience fire, by `promtool test rules`. Times are in minutes.

use serde_json::json;

use crate::chart::{load_plain_rules, render_rules};
use crate::timeline::{CACHE, Replica, Timeline, build_replica, format_workload_labels};

fn build_simulating_replica(minutes: usize) -> Replica {
    build_replica("a")
        .add_current_phase(minutes, &[])
        .with_resilience(0..minutes)
}

#[test]
fn each_risk_fires_its_alert_after_an_hour_until_it_is_repaired() {
    let replica = build_simulating_replica(75)
        .with_risk(0..70, "shop/pay node Interrupted false")
        .with_risk(0..70, "shop/db zone Down false")
        .with_risk(0..70, "shop/queue drain Blocked false")
        .with_risk(0..70, "shop/proxy rollout Blocked false");
    let alerts = [
        "SinglePointOfFailure shop/pay",
        "ZoneRisk shop/db",
        "DrainBlocked shop/queue",
        "RolloutBlocked shop/proxy",
    ];
    Timeline::new(&[replica])
        .expect_firing(0..=59, &[])
        .expect_firing(60..=69, &alerts)
        .expect_firing(70..=74, &[])
        .expect_notification(
            65,
            "MisplacedZoneRisk",
            json!({"namespace": "shop", "workload_kind": "Deployment", "workload": "db", "severity": "info"}),
            json!({"summary": "The failure of one zone would take a replicated workload down.",
                   "description": "Deployment shop/db would fall below its minimum of Ready pods if one zone \
                                   failed. Run: misplaced resilience -n shop"}),
        )
        .run_promtool(&load_plain_rules());
}

#[test]
fn spare_capacity_neither_delays_nor_interrupts_an_alert() {
    let replica = build_simulating_replica(80)
        .with_risk(0..30, "shop/pay node Interrupted false")
        .with_risk(30..70, "shop/pay node Down true")
        .with_risk(70..80, "shop/pay node Interrupted false");
    Timeline::new(&[replica])
        .expect_firing(60..=79, &["SinglePointOfFailure shop/pay"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_full_cluster_and_its_single_replicas_fire_nothing() {
    let risks = [
        "shop/web node Degraded true",
        "shop/web zone Degraded true",
        "shop/web drain Blocked true",
        "shop/web rollout Blocked true",
        "shop/api node Unknown false",
        "shop/api drain Interrupted false",
        "shop/admin node Down true",
        "shop/admin zone Down false",
    ];
    let single_replica = format_workload_labels("shop/admin");
    let replica = risks
        .iter()
        .fold(build_simulating_replica(70), |replica, risk| {
            replica.with_risk(0..70, risk)
        })
        .with_series(
            0..70,
            "misplaced_workload_single_replica",
            &single_replica,
            1,
        );
    Timeline::new(&[replica])
        .expect_firing(0..=69, &[])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_workload_in_one_domain_has_only_the_single_domain_alert_unless_that_is_disabled() {
    let build_timeline = || {
        let replica = build_replica("a")
            .add_current_phase(70, &[CACHE])
            .with_resilience(0..70)
            .with_risk(0..70, "shop/cache node Interrupted false")
            .with_risk(0..70, "shop/cache zone Interrupted false");
        Timeline::new(&[replica])
    };
    build_timeline()
        .expect_firing(60..=69, &["SingleDomain shop/cache"])
        .run_promtool(&load_plain_rules());
    build_timeline()
        .expect_firing(
            60..=69,
            &["SinglePointOfFailure shop/cache", "ZoneRisk shop/cache"],
        )
        .run_promtool(&render_rules(
            "prometheusRule.alerts.singleDomain.enabled=false",
        ));
}

#[test]
fn a_risk_alert_lasts_until_the_single_domain_alert_replaces_it() {
    let replica = build_replica("a")
        .add_current_phase(65, &[])
        .add_current_phase(65, &[CACHE])
        .with_resilience(0..130)
        .with_risk(0..130, "shop/cache zone Down false");
    Timeline::new(&[replica])
        .expect_firing(60..=124, &["ZoneRisk shop/cache"])
        .expect_firing(125..=129, &["SingleDomain shop/cache"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn the_time_from_a_restart_to_the_first_simulation_does_not_reset_an_alert() {
    let risk = "shop/db zone Down false";
    let before = build_simulating_replica(30).with_risk(0..30, risk);
    let after = build_replica("b")
        .add_absent_phase(31)
        .add_current_phase(39, &[])
        .with_series(31..34, "misplaced_resilience_enabled", "", 1)
        .with_resilience(34..70)
        .with_risk(34..70, risk);
    Timeline::new(&[before, after])
        .expect_firing(0..=59, &[])
        .expect_firing(60..=69, &["ZoneRisk shop/db"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn missing_results_are_reported_before_the_last_risks_expire() {
    let replica = build_replica("a")
        .add_current_phase(90, &[])
        .with_resilience(0..65)
        .with_risk(0..65, "shop/db zone Down false")
        .with_series(65..85, "misplaced_resilience_enabled", "", 1)
        .with_resilience(85..90);
    Timeline::new(&[replica])
        .expect_firing(60..=69, &["ZoneRisk shop/db"])
        .expect_firing(70..=73, &["ZoneRisk shop/db", "ResilienceStale"])
        .expect_firing(75..=84, &["ResilienceStale"])
        .expect_firing(85..=89, &[])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_timestamp_that_stops_advancing_is_reported() {
    let replica = build_replica("a")
        .add_current_phase(20, &[])
        .with_series(
            0..20,
            "misplaced_workloads",
            r#"scenario="node", outcome="Ok", "#,
            1,
        )
        .with_series(0..20, "misplaced_resilience_timestamp_seconds", "", 0);
    Timeline::new(&[replica])
        .expect_firing(0..=10, &[])
        .expect_firing(11..=19, &["ResilienceStale"])
        .run_promtool(&load_plain_rules());
}

#[test]
fn neither_disabled_resilience_nor_a_stale_audit_is_reported_as_stale_resilience() {
    let disabled = Replica::new("east", "a")
        .add_current_phase(20, &[])
        .with_series(0..20, "misplaced_resilience_enabled", "", 0);
    let stale = Replica::new("west", "a")
        .add_stale_phase(20, &[])
        .with_series(0..20, "misplaced_resilience_enabled", "", 1);
    Timeline::new(&[disabled, stale])
        .expect_firing(5..=19, &["Blind cluster=west"])
        .run_promtool(&load_plain_rules());
}
