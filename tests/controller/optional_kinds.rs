//! The kinds that the audit can run without.

use std::time::Duration;

use testbed::{
    Cluster, NO_EVENT_DELAY, Scrape, UNPRIVILEGED_USER, USED_RESOURCES, ViolationFixture,
    assert_consistently, assert_contains_all, wait_until,
};

use crate::build_misplaced;

const OPTIONAL_RESOURCES: [&str; 11] = [
    "csidrivers",
    "csinodes",
    "daemonsets",
    "deployments",
    "jobs",
    "persistentvolumeclaims",
    "persistentvolumes",
    "poddisruptionbudgets",
    "priorityclasses",
    "statefulsets",
    "storageclasses",
];

/// The sorted resources whose series of `metric` has `value`.
fn list_resources<'a>(scrape: &'a Scrape, metric: &str, value: f64) -> Vec<&'a str> {
    let samples = scrape
        .get_samples(metric)
        .filter(|sample| sample.value == value);
    let mut resources: Vec<_> = samples.map(|sample| &*sample.labels["resource"]).collect();
    resources.sort_unstable();
    resources
}

#[test]
fn every_optional_kind_is_listed_before_the_first_results() {
    let cluster = Cluster::start();
    let controller = build_misplaced(cluster.write_kubeconfig()).spawn_controller(&[]);
    let mut scrape = controller.scrape();
    wait_until("the first results are published", || {
        scrape = controller.scrape();
        scrape.sum_values("misplaced_findings", &[]).is_some()
    });
    assert_eq!(
        list_resources(&scrape, "misplaced_optional_synced", 1.0),
        OPTIONAL_RESOURCES
    );
    assert_eq!(
        list_resources(&scrape, "misplaced_synced", 1.0),
        ["namespaces", "nodes", "pods"]
    );
}

#[test]
fn without_the_optional_permissions_it_audits_and_logs_them_once() {
    let cluster = Cluster::start();
    cluster
        .api
        .grant_permissions(UNPRIVILEGED_USER, &USED_RESOURCES);
    let fixture = ViolationFixture::seed(&cluster.api, "web");
    let controller =
        build_misplaced(cluster.write_unprivileged_kubeconfig()).start_controller(NO_EVENT_DELAY);

    fixture.violate();
    controller.wait_for_findings(&["default/web NodeSelector"]);
    cluster
        .api
        .wait_for_events(&["default/web NodeSelectorViolated"]);
    wait_until("a warning is logged", || {
        !controller.get_warning_logs().is_empty()
    });
    assert_consistently(Duration::from_secs(3), || {
        let warnings = controller.get_warning_logs();
        assert_eq!(warnings.len(), 1, "{warnings:#?}");
        assert_contains_all(&warnings[0], &OPTIONAL_RESOURCES);
    });
    let scrape = controller.scrape();
    assert_eq!(
        list_resources(&scrape, "misplaced_optional_synced", 0.0),
        OPTIONAL_RESOURCES
    );
    assert_eq!(
        list_resources(&scrape, "misplaced_synced", 1.0),
        ["namespaces", "nodes", "pods"]
    );
    for (metric, expected) in [
        ("misplaced_stranded_pods", Some(1.0)),
        ("misplaced_watch_errors_total", Some(0.0)),
        ("misplaced_workloads", None),
    ] {
        assert_eq!(scrape.sum_values(metric, &[]), expected, "{metric}");
    }
}
