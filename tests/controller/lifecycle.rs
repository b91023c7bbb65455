//! Starting, becoming ready and stopping.

use std::time::Duration;

use testbed::{
    Cluster, NO_EVENT_DELAY, Process, Signal, UNPRIVILEGED_USER, USED_RESOURCES, ViolationFixture,
    assert_consistently, assert_contains_all, wait_until_eq,
};

use crate::build_misplaced;

#[test]
fn no_result_is_published_until_all_three_caches_have_synced() {
    let cluster = Cluster::start();
    ViolationFixture::seed(&cluster.api, "web").violate();
    cluster
        .api
        .grant_permissions(UNPRIVILEGED_USER, &["pods", "nodes", "events"]);
    let mut controller =
        build_misplaced(cluster.write_unprivileged_kubeconfig()).spawn_controller(NO_EVENT_DELAY);

    wait_until_eq([Some(1.0), Some(1.0), Some(0.0)], || {
        let scrape = controller.scrape();
        ["pods", "nodes", "namespaces"]
            .map(|name| scrape.sum_values("misplaced_synced", &[("resource", name)]))
    });
    assert_consistently(Duration::from_secs(3), || {
        assert_eq!(cluster.api.list_event_reasons(), [""; 0])
    });
    assert_eq!(
        (controller.get("/healthz").0, controller.get("/readyz").0),
        (200, 503)
    );
    for metric in [
        "misplaced_pods",
        "misplaced_pod_info",
        "misplaced_findings",
        "misplaced_unaudited_pods",
    ] {
        assert_eq!(controller.get_metric(metric), None, "{metric}");
    }
    assert_contains_all(
        &controller.get_warning_logs().concat(),
        &["forbidden", "list and watch on namespaces"],
    );

    cluster
        .api
        .grant_permissions(UNPRIVILEGED_USER, &USED_RESOURCES);
    controller.wait_until_ready();
    assert_eq!(
        controller.scrape().list_findings(),
        ["default/web NodeSelector"]
    );
    cluster
        .api
        .wait_for_events(&["default/web NodeSelectorViolated"]);
}

#[test]
fn a_signal_causes_a_clean_exit_with_the_api_server_up_or_down() {
    let mut cluster = Cluster::start();
    let misplaced = build_misplaced(cluster.write_kubeconfig());

    let mut controller = misplaced.start_controller(&[]);
    assert_eq!(controller.terminate().code(), Some(0));
    assert_eq!(controller.get_warning_logs(), [""; 0]);
    assert_eq!(
        controller.get_logs().len(),
        controller.process.read_log().lines().count(),
        "every line is JSON"
    );

    let mut with_text_logs =
        Process::spawn(&mut misplaced.build_command(&["run", "--listen", "127.0.0.1:0"]));
    with_text_logs.wait_until("the controller listens", |process| {
        process.read_log().contains("listening")
    });
    assert_eq!(with_text_logs.stop(Signal::INT).code(), Some(0));

    let mut disconnected = misplaced.start_controller(&["--leader-elect"]);
    wait_until_eq(Some(1.0), || disconnected.get_metric("misplaced_leader"));
    cluster.kill_api_server();
    assert_eq!(disconnected.terminate().code(), Some(0));
    assert_eq!(misplaced.spawn_controller(&[]).terminate().code(), Some(0));
}
