//! The API server or the controller is killed. Only without the proxy is a connection refused.

use std::time::Duration;

use testbed::{
    NO_EVENT_DELAY, RecoveryFixture, ViolationFixture, assert_consistently, wait_until,
    wait_until_with_timeout,
};

use crate::fixture::{ProxyFixture, get_sync_flags};

#[test]
fn the_api_server_is_killed_and_restarted() {
    let mut fixture = ProxyFixture::start();
    let controller = fixture.connect_directly().start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    fixture.cluster.kill_api_server();
    wait_until_with_timeout(Duration::from_secs(5), "every cache is stale", || {
        get_sync_flags(&controller) == [false; 3]
    });
    assert_consistently(Duration::from_secs(3), || {
        assert_eq!(get_sync_flags(&controller), [false; 3]);
        assert_eq!(
            controller.scrape().list_findings(),
            RecoveryFixture::FINDINGS_BEFORE
        );
        assert_eq!(controller.get("/healthz").0, 200);
    });

    fixture.cluster.start_api_server();
    pods.apply_changes();
    fixture.assert_state_after_recovery(&controller);
}

#[test]
fn the_api_server_is_down_when_the_controller_starts() {
    let mut fixture = ProxyFixture::start();
    ViolationFixture::seed(&fixture.api, "web").violate();
    fixture.cluster.kill_api_server();

    let controller = fixture.connect_directly().spawn_controller(NO_EVENT_DELAY);
    wait_until("the log names the cause", || {
        controller.get_warning_logs().concat().contains("refused")
    });
    assert_consistently(Duration::from_secs(3), || {
        assert_eq!(get_sync_flags(&controller), [false; 3]);
        assert_eq!(
            (controller.get("/healthz").0, controller.get("/readyz").0),
            (200, 503)
        );
        assert_eq!(controller.get_metric("misplaced_findings"), None);
    });

    fixture.cluster.start_api_server();
    fixture.assert_recovered(
        &controller,
        &["default/web NodeSelector"],
        &["default/web NodeSelectorViolated"],
    );
    assert_eq!(controller.get("/readyz").0, 200);
}

#[test]
fn the_controller_is_killed_and_restarted() {
    let fixture = ProxyFixture::start();
    let mut first = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    first.kill();
    pods.apply_changes();
    let mut second = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    fixture.assert_state_after_recovery(&second);

    // Without a change, a restart sends no write request.
    second.kill();
    let writes = || {
        fixture
            .proxy
            .get_requests(|request| request.is_event_write())
            .len()
    };
    let before = writes();
    fixture.assert_state_after_recovery(
        &fixture
            .connect_through_proxy()
            .start_controller(NO_EVENT_DELAY),
    );
    assert_eq!(writes(), before);
}
