//! A connection stalls without closing.

use std::time::{Duration, Instant};

use testbed::{
    NO_EVENT_DELAY, RecoveryFixture, ViolationFixture, assert_consistently, assert_fails_with,
    wait_until, wait_until_with_timeout,
};

use crate::fixture::{ProxyFixture, get_sync_flags};
use crate::proxy::Fault;

const DETECTION_TIMEOUT: Duration = Duration::from_secs(90);

/// Stalls the open watch of nodes, and every further request for them.
fn stall_nodes(fixture: &ProxyFixture) {
    wait_until("a watch of nodes is open", || {
        fixture.proxy.stall_watch("nodes")
    });
    fixture
        .proxy
        .inject_faults(|request| (request.get_resource() == Some("nodes")).then_some(Fault::Hang));
}

#[test]
fn a_stalled_watch_is_detected_and_replaced() {
    let fixture = ProxyFixture::start();
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    stall_nodes(&fixture);
    pods.apply_changes();
    wait_until_with_timeout(DETECTION_TIMEOUT, "the cache of nodes is stale", || {
        get_sync_flags(&controller) == [true, false, true]
    });
    wait_until("a new request hangs too", || {
        !fixture
            .proxy
            .get_requests(|request| request.fault.is_some())
            .is_empty()
    });
    fixture.assert_state_before_fault(&controller);

    fixture.proxy.clear_faults();
    fixture.assert_state_after_recovery(&controller);
}

#[test]
fn no_event_is_written_from_a_stale_cache() {
    let fixture = ProxyFixture::start();
    let violation = ViolationFixture::seed(&fixture.api, "web");
    // Longer than the stale timeout.
    let controller = fixture
        .connect_through_proxy()
        .start_controller(&["--event-delay", "35s"]);
    violation.violate();
    controller.wait_for_findings(&["default/web NodeSelector"]);
    let past_event_delay = Instant::now() + Duration::from_secs(38);

    stall_nodes(&fixture);
    violation.repair();
    assert_consistently(past_event_delay - Instant::now(), || {
        assert_eq!(
            controller.scrape().list_findings(),
            ["default/web NodeSelector"]
        )
    });

    fixture.proxy.clear_faults();
    fixture.assert_recovered::<&str>(&controller, &[], &[]);
}

#[test]
fn an_idle_cluster_is_not_reported_as_stale() {
    let fixture = ProxyFixture::start();
    let controller = fixture.connect_through_proxy().start_controller(&[]);

    assert_consistently(Duration::from_secs(35), || {
        assert_eq!(get_sync_flags(&controller), [true; 3])
    });
    assert_eq!(controller.get_warning_logs(), [""; 0]);
    assert_eq!(
        fixture
            .proxy
            .get_requests(|request| request.is_list_of("pods"))
            .len(),
        1
    );
}

#[test]
fn a_stalled_list_times_out_and_is_retried() {
    let fixture = ProxyFixture::start();
    ViolationFixture::seed(&fixture.api, "web").violate();
    fixture
        .proxy
        .inject_faults(|request| match request.get_resource()? {
            "pods" => Some(Fault::StallHalfway),
            "nodes" => Some(Fault::Hang),
            _ => None,
        });
    let controller = fixture
        .connect_through_proxy()
        .spawn_controller(NO_EVENT_DELAY);
    let attempts = |resource| {
        fixture
            .proxy
            .get_requests(|request| request.is_list_of(resource))
            .len()
    };
    wait_until("both lists have begun", || {
        attempts("pods") > 0 && attempts("nodes") > 0
    });

    fixture.proxy.clear_faults();
    assert_consistently(Duration::from_secs(5), || {
        assert_eq!(get_sync_flags(&controller)[..2], [false; 2]);
        assert_eq!(controller.get("/readyz").0, 503);
    });
    wait_until_with_timeout(DETECTION_TIMEOUT, "both lists are retried", || {
        attempts("pods") > 1 && attempts("nodes") > 1
    });
    fixture.assert_recovered(
        &controller,
        &["default/web NodeSelector"],
        &["default/web NodeSelectorViolated"],
    );
}

#[test]
fn request_timeout_limits_a_list_that_hangs_or_stalls() {
    let fixture = ProxyFixture::start();
    let misplaced = fixture.connect_through_proxy();
    for (fault, args, limit) in [
        (Fault::Hang, ["--request-timeout", "1", "audit"], "1s"),
        (
            Fault::StallHalfway,
            ["audit", "--request-timeout", "1500ms"],
            "1.5s",
        ),
    ] {
        fixture
            .proxy
            .inject_faults(move |request| request.is_list_of("pods").then_some(fault));
        assert_fails_with(
            &misplaced.run_command(&args),
            &[&format!("--request-timeout of {limit}")],
        );
    }

    fixture.proxy.clear_faults();
    misplaced
        .run_command(&["audit", "--request-timeout=0"])
        .expect_success();
    for invalid in ["--request-timeout=soon", "--request-timeout=-1"] {
        assert_fails_with(
            &misplaced.run_command(&["audit", invalid]),
            &["expected a number of seconds"],
        );
    }
}
