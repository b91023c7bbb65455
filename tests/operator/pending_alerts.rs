//! When `MisplacedUnschedulable` fires, by `promtool test rules`. Times are in minutes.

use serde_json::json;

use crate::chart::{load_plain_rules, render_rules};
use crate::timeline::{Replica, TRAIN, Timeline, build_replica};

const FIXABLE: &str = "Unschedulable ml/train fixed_by_new_node=true";
const UNFIXABLE: &str = "Unschedulable ml/train fixed_by_new_node=false";

fn build_idle_replica(minutes: usize) -> Replica {
    build_replica("a").add_current_phase(minutes, &[])
}

#[test]
fn pods_that_an_autoscaler_places_fire_nothing_however_often_they_appear() {
    let replica = (0..6).fold(build_idle_replica(90), |replica, index| {
        replica.with_pending_pod(index * 15..index * 15 + 14, "ml/train", true)
    });
    Timeline::new(&[replica])
        .expect_firing(0..=89, &[])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_pod_that_stays_pending_fires_and_the_alert_says_whether_a_new_node_fixes_it() {
    let replica = build_idle_replica(45)
        .with_pending_pod(5..30, "ml/train", true)
        .with_pending_pod(30..40, "ml/train", false);
    let mut timeline = Timeline::new(&[replica])
        .expect_firing(0..=19, &[])
        .expect_firing(20..=29, &[FIXABLE])
        .expect_firing(30..=39, &[UNFIXABLE])
        .expect_firing(40..=44, &[]);
    for (minute, is_fixed, advice) in [
        (25, "true", "A new node would fix it: check the autoscaler."),
        (35, "false", "No new node is known to fix it."),
    ] {
        let description = format!(
            "Deployment ml/train has 1 unschedulable pod(s). {advice} Run: misplaced audit -n ml"
        );
        timeline = timeline.expect_notification(
            minute,
            "MisplacedUnschedulable",
            json!({"namespace": "ml", "workload_kind": "Deployment", "workload": "train",
                   "fixed_by_new_node": is_fixed, "severity": "warning"}),
            json!({"summary": "Pods are Pending because no node is feasible.", "description": description}),
        );
    }
    timeline.run_promtool(&load_plain_rules());
}

#[test]
fn the_delay_is_configurable() {
    Timeline::new(&[build_idle_replica(10).with_pending_pod(1..10, "ml/train", true)])
        .expect_firing(0..=3, &[])
        .expect_firing(4..=9, &[FIXABLE])
        .run_promtool(&render_rules("prometheusRule.alerts.unschedulable.for=3m"));
}

#[test]
fn a_stranded_pod_that_goes_pending_fires_as_soon_as_its_replacement_is_unschedulable() {
    for termination_minutes in [0, 3] {
        let pending_at = 20 + termination_minutes;
        let replica = build_replica("a")
            .add_current_phase(20, &[TRAIN])
            .add_current_phase(40, &[])
            .with_pending_pod(pending_at..55, "ml/train", false);
        Timeline::new(&[replica])
            .expect_firing(15..=19, &["Stranded ml/train"])
            .expect_firing(pending_at..=54, &[UNFIXABLE])
            .expect_firing(55..=59, &[])
            .run_promtool(&load_plain_rules());
    }
}

#[test]
fn a_risk_alert_is_replaced_when_the_failure_happens_but_not_by_a_scale_up() {
    let replica = build_idle_replica(90)
        .with_resilience(0..90)
        .with_risk(0..80, "ml/train node Down true")
        .with_pending_pod(65..70, "ml/train", true)
        .with_pending_pod(80..90, "ml/train", true);
    Timeline::new(&[replica])
        .expect_firing(60..=79, &["SinglePointOfFailure ml/train"])
        .expect_firing(80..=89, &[FIXABLE])
        .run_promtool(&load_plain_rules());
}

#[test]
fn another_workloads_alert_does_not_shorten_the_delay() {
    let replica = build_replica("a")
        .add_current_phase(20, &[TRAIN])
        .add_current_phase(15, &[])
        .with_pending_pod(20..30, "shop/web", true);
    Timeline::new(&[replica])
        .expect_firing(20..=34, &[])
        .run_promtool(&load_plain_rules());
}

#[test]
fn a_restart_neither_delays_nor_interrupts_it() {
    let before = build_idle_replica(8).with_pending_pod(0..8, "ml/train", true);
    let after = build_replica("b")
        .add_absent_phase(10)
        .add_listing_phase(1)
        .add_current_phase(19, &[])
        .with_pending_pod(11..30, "ml/train", true);
    Timeline::new(&[before, after])
        .expect_firing(0..=14, &[])
        .expect_firing(15..=29, &[FIXABLE])
        .run_promtool(&load_plain_rules());
}
