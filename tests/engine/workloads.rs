//! The workload under which a finding is reported.

use misplaced::engine::Policy;
use serde_json::json;
use testbed::reference::{self, Options};
use testbed::{Build, build_daemon_set, build_node, build_pod, build_template};

use crate::{build_report, load_engine, parse_change};

#[test]
fn a_job_belongs_to_a_cron_job_up_to_one_week_from_the_creation_of_its_pod() {
    const CREATION_MINUTE: i64 = 29_453_760;
    const WEEK_MINUTES: i64 = 7 * 24 * 60;
    for (offset, expected_kind) in [
        (-WEEK_MINUTES - 1, "Job"),
        (-WEEK_MINUTES, "CronJob"),
        (0, "CronJob"),
        (WEEK_MINUTES, "CronJob"),
        (WEEK_MINUTES + 1, "Job"),
    ] {
        let job_name = format!("backup-{}", CREATION_MINUTE + offset);
        let owner = json!({"kind": "Job", "name": job_name, "controller": true});
        let pod = build_pod("default", "backup", "n1")
            .with(&["metadata", "creationTimestamp"], "2026-01-01T00:00:59Z")
            .with_item(&["metadata", "ownerReferences"], owner)
            .node_selector(&[("pool", "gpu")]);
        let objects = [build_node("n1"), pod];

        let actual = build_report(&mut load_engine(
            Policy::default(),
            objects.iter().map(parse_change),
        ));
        let finding = actual.findings.first().unwrap();
        assert_eq!(finding.workload.kind, expected_kind, "offset {offset}");
        let expected = reference::Cluster::new(&objects, Options::default()).compute_report();
        actual.assert_equal(&expected, format_args!("offset {offset}"));
    }
}

#[test]
fn an_exemption_on_a_daemon_set_hides_its_pods_findings_until_it_is_removed() {
    let owner = json!({"kind": "DaemonSet", "name": "agent", "controller": true});
    let pod = build_pod("default", "agent-x2k8q", "n1")
        .with_item(&["metadata", "ownerReferences"], owner)
        .node_selector(&[("pool", "gpu")]);
    let mut engine = load_engine(
        Policy::default(),
        [&build_node("n1"), &pod].map(parse_change),
    );
    let daemon_set = build_daemon_set("default", "agent", build_template("agent"));
    let exempt = daemon_set
        .clone()
        .annotation("misplaced/ignore", "NodeSelector");
    for (object, expected) in [(exempt, (0, 1)), (daemon_set, (1, 0))] {
        engine.apply(parse_change(&object));
        engine.evaluate_all();
        let summary = build_report(&mut engine).summary;
        assert_eq!((summary.violations, summary.ignored), expected);
    }
}
