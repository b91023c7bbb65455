//! Two replicas, of which only the holder of the Lease writes Events.

use std::time::Duration;

use testbed::{
    Cluster, Controller, RecoveryFixture, UNPRIVILEGED_USER, USED_RESOURCES, ViolationFixture,
    assert_consistently, assert_contains_all, wait_until, wait_until_eq,
};

use crate::build_misplaced;

fn start_replica(cluster: &Cluster, identity: &str) -> Controller {
    let flags = [
        "--leader-elect",
        "--identity",
        identity,
        "--event-delay",
        "0s",
    ];
    build_misplaced(cluster.write_unprivileged_kubeconfig()).start_controller(&flags)
}

fn is_leader(controller: &Controller) -> bool {
    controller.get_metric("misplaced_leader").unwrap() == 1.0
}

fn get_lease_holder(cluster: &Cluster) -> String {
    let lease = cluster
        .api
        .get("/apis/coordination.k8s.io/v1/namespaces/default/leases/misplaced");
    lease["spec"]["holderIdentity"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// A cluster, its leader `first` and its follower `second`.
fn start_replica_pair() -> (Cluster, Controller, Controller) {
    let cluster = Cluster::start();
    cluster
        .api
        .grant_permissions(UNPRIVILEGED_USER, &USED_RESOURCES);
    let leader = start_replica(&cluster, "first");
    wait_until("the first replica leads", || is_leader(&leader));
    let follower = start_replica(&cluster, "second");
    (cluster, leader, follower)
}

#[test]
fn a_violation_and_a_repair_during_a_failover_get_one_event_each() {
    let (cluster, mut leader, follower) = start_replica_pair();
    let api = &cluster.api;
    let fixture = RecoveryFixture::seed(api);
    for replica in [&leader, &follower] {
        replica.wait_for_findings(RecoveryFixture::FINDINGS_BEFORE);
    }
    let count_written = |replica: &Controller| {
        replica
            .scrape()
            .sum_values("misplaced_events_total", &[("result", "written")])
    };
    assert_eq!(
        (count_written(&leader), count_written(&follower)),
        (Some(2.0), Some(0.0))
    );

    leader.kill();
    fixture.apply_changes();
    follower.wait_for_findings(RecoveryFixture::FINDINGS_AFTER);
    assert!(!is_leader(&follower), "the Lease has not expired yet");

    api.wait_for_events(RecoveryFixture::EVENTS_AFTER);
    assert_eq!(count_written(&follower), Some(2.0));
    assert_contains_all(
        &api.list_events()[0].note,
        &["Cause: label pool on drifts changed from gpu to general"],
    );
}

#[test]
fn the_leader_keeps_the_lease_until_sigterm_and_then_releases_it() {
    let (cluster, mut leader, follower) = start_replica_pair();
    // Longer than the Lease lasts without a renewal.
    assert_consistently(Duration::from_secs(18), || {
        assert!(get_lease_holder(&cluster).starts_with("first") && !is_leader(&follower))
    });

    assert_eq!(leader.terminate().code(), Some(0));
    assert!(
        !get_lease_holder(&cluster).starts_with("first"),
        "the Lease is released before the exit"
    );

    wait_until("the second replica leads", || is_leader(&follower));
    assert!(get_lease_holder(&cluster).starts_with("second"));
}

#[test]
fn a_leader_that_cannot_renew_stops_writing() {
    let (cluster, leader, follower) = start_replica_pair();
    let fixture = ViolationFixture::seed(&cluster.api, "web");

    cluster.api.grant_permissions(
        UNPRIVILEGED_USER,
        &["pods", "nodes", "namespaces", "events"],
    );
    wait_until_eq(false, || is_leader(&leader));
    fixture.violate();
    leader.wait_for_findings(&["default/web NodeSelector"]);
    assert_consistently(Duration::from_secs(3), || {
        assert_eq!(cluster.api.list_event_reasons(), [""; 0])
    });
    assert_contains_all(&leader.get_warning_logs().concat(), &["Lease", "forbidden"]);

    cluster
        .api
        .grant_permissions(UNPRIVILEGED_USER, &USED_RESOURCES);
    cluster
        .api
        .wait_for_events(&["default/web NodeSelectorViolated"]);
    assert_ne!(is_leader(&leader), is_leader(&follower));
}
