//! Event writes fail, or thousands are pending.

use std::time::Duration;

use serde_json::Value;
use testbed::{
    Build, Controller, NO_EVENT_DELAY, RecoveryFixture, ViolationFixture, build_namespace,
    build_node, build_pod, wait_until, wait_until_eq, wait_until_with_timeout,
};

use crate::fixture::ProxyFixture;
use crate::proxy::{Fault, Request};

fn count_events(controller: &Controller, result: &str) -> f64 {
    controller
        .scrape()
        .sum_values("misplaced_events_total", &[("result", result)])
        .unwrap()
}

#[test]
fn writes_that_fail_hang_or_lose_their_response_are_made_once_and_delay_no_metric() {
    let fixture = ProxyFixture::start();
    for fault in [
        Fault::Status(500),
        Fault::Status(429),
        Fault::Hang,
        Fault::DropResponse,
    ] {
        println!("{fault:?}");
        let controller = fixture
            .connect_through_proxy()
            .start_controller(NO_EVENT_DELAY);
        let pods = RecoveryFixture::seed(&fixture.api);

        fixture
            .proxy
            .inject_faults(move |request| request.is_event_write().then_some(fault));
        pods.recovering.repair();
        wait_until("a write has failed", || {
            count_events(&controller, "failed") > 0.0
        });
        pods.newly_violating.violate();
        controller.wait_for_findings(RecoveryFixture::FINDINGS_AFTER);
        wait_until("another has failed", || {
            count_events(&controller, "failed") > 1.0
        });
        assert!(controller.get_warning_logs().concat().contains("Event"));

        fixture.proxy.clear_faults();
        fixture.assert_state_after_recovery(&controller);
        drop(controller);
        fixture.api.delete_all_objects();
        fixture
            .api
            .send_checked("DELETE", "/api/v1/namespaces/default/events", None);
    }
}

#[test]
fn a_terminating_namespace_delays_no_other_event() {
    let fixture = ProxyFixture::start();
    let violation = ViolationFixture::seed(&fixture.api, "web");
    let terminating_pod = build_pod("closing", "web", "web").node_selector(&[("pool", "gpu")]);
    fixture
        .api
        .seed_objects(&[build_namespace("closing"), terminating_pod]);
    fixture.api.delete(&build_namespace("closing"));
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);

    violation.violate();
    let findings = ["closing/web NodeSelector", "default/web NodeSelector"];
    fixture.assert_recovered(
        &controller,
        &findings,
        &["default/web NodeSelectorViolated"],
    );
    assert_eq!(count_events(&controller, "dropped"), 1.0);

    violation.repair();
    fixture.assert_recovered(
        &controller,
        &[],
        &[
            "default/web NodeSelectorViolated",
            "default/web PlacementRestored",
        ],
    );
}

/// Pods that all drift when one node is relabelled.
struct BulkDriftFixture {
    node: Value,
    findings: Vec<String>,
    events: Vec<String>,
}

impl BulkDriftFixture {
    fn seed(fixture: &ProxyFixture, size: usize) -> Self {
        let node = build_node("n1").labels(&[("pool", "gpu")]);
        let names = (0..size).map(|n| format!("web-{n:04}"));
        let replica = |name: String| {
            build_pod("default", &name, "n1")
                .owned_by_deployment("web")
                .node_selector(&[("pool", "gpu")])
        };
        fixture.api.create(&node);
        fixture
            .api
            .create_all(&names.clone().map(replica).collect::<Vec<_>>());
        let findings: Vec<_> = names
            .map(|name| format!("default/{name} NodeSelector"))
            .collect();
        Self {
            node,
            events: findings
                .iter()
                .map(|finding| format!("{finding}Violated"))
                .collect(),
            findings,
        }
    }

    fn violate(&self, fixture: &ProxyFixture) {
        fixture.api.set_label(&self.node, "pool", Some("general"));
    }
}

#[test]
fn five_thousand_pods_that_drift_at_once_all_get_their_event_at_fifty_a_second() {
    const MIB: f64 = 1024.0 * 1024.0;
    let fixture = ProxyFixture::start();
    let bulk = BulkDriftFixture::seed(&fixture, 5000);
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let memory = || {
        controller
            .get_metric("process_resident_memory_bytes")
            .unwrap()
            / MIB
    };
    let writes = || fixture.proxy.get_requests(Request::is_event_write);
    let before = memory();

    bulk.violate(&fixture);
    wait_until_eq(Some(5000.0), || controller.get_metric("misplaced_pods"));
    assert!(
        writes().len() < 5000,
        "the metrics do not wait for the Events"
    );
    let mut peak = before;
    wait_until_with_timeout(Duration::from_secs(600), "every Event is written", || {
        // Scrapes of 5,000 series, ten times a second, would be most of the load.
        std::thread::sleep(Duration::from_secs(5));
        peak = peak.max(memory());
        writes().len() >= 5000
    });
    fixture.assert_recovered(&controller, &bulk.findings, &bulk.events);

    let writes = writes();
    let shortest_window = writes
        .windows(501)
        .map(|window| window[500].at - window[0].at)
        .min()
        .unwrap();
    println!(
        "500 writes took at least {shortest_window:?}; memory went from {before:.0} to at most {peak:.0} MiB"
    );
    // Ten seconds, minus a tolerance for the latency of the first write.
    assert!(shortest_window > Duration::from_millis(9500));
    assert!(peak - before < 64.0);
}

#[test]
fn a_controller_that_is_killed_during_its_writes_neither_loses_nor_duplicates_an_event() {
    let fixture = ProxyFixture::start();
    let bulk = BulkDriftFixture::seed(&fixture, 300);
    let mut first = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);

    bulk.violate(&fixture);
    wait_until("some Events are written", || {
        count_events(&first, "written") >= 20.0
    });
    first.kill();
    assert!(fixture.api.list_events().len() < 300);

    fixture.assert_recovered(
        &fixture
            .connect_through_proxy()
            .start_controller(NO_EVENT_DELAY),
        &bulk.findings,
        &bulk.events,
    );
}
