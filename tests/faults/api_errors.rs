//! The API server responds with errors: 401, 403, 429 and 500.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use testbed::{
    ADMIN_TOKEN, Controller, NO_EVENT_DELAY, RecoveryFixture, USED_RESOURCES, ViolationFixture,
    assert_fails_with, wait_until, wait_until_eq,
};

use crate::fixture::{ProxyFixture, REQUIRED_RESOURCES, get_sync_flags};
use crate::proxy::{Fault, Request};

const USER: &str = "system:serviceaccount:default:misplaced";

/// Recreates the ServiceAccount of [`USER`], which invalidates its earlier tokens, and returns a token.
fn recreate_service_account(fixture: &ProxyFixture) -> String {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": "misplaced"}});
    fixture
        .api
        .send_checked("DELETE", &testbed::get_collection_path(&account), None);
    fixture.api.create(&account);
    fixture
        .api
        .create_service_account_token("default", "misplaced")
}

#[track_caller]
fn assert_logged_once_per_resource(controller: &Controller, cause: &str) {
    let warnings = controller.get_warning_logs();
    for resource in REQUIRED_RESOURCES {
        let matching = warnings
            .iter()
            .filter(|line| line.contains(cause) && line.contains(&format!(" {resource}:")));
        assert_eq!(
            matching.count(),
            1,
            "{cause:?} about {resource} in {warnings:#?}"
        );
    }
}

/// The delays between the first five failed requests for each resource.
fn measure_retry_delays(fixture: &ProxyFixture) -> [Vec<Duration>; 3] {
    REQUIRED_RESOURCES.map(|resource| {
        let attempts = || {
            fixture.proxy.get_requests(|request| {
                request.fault.is_some() && request.get_resource() == Some(resource)
            })
        };
        wait_until("five requests have failed", || attempts().len() >= 5);
        attempts()[..5]
            .array_windows()
            .map(|[earlier, later]| later.at - earlier.at)
            .collect()
    })
}

#[track_caller]
fn assert_backs_off_with_jitter(delays: &[Vec<Duration>; 3]) {
    for resource_delays in delays {
        assert!(
            resource_delays[0] >= Duration::from_millis(200)
                && resource_delays[3] > 2 * resource_delays[0],
            "{delays:#?}"
        );
    }
    let differs = |[one, other]: &[Vec<Duration>; 2]| {
        one.iter()
            .zip(other)
            .any(|(&a, &b)| a.abs_diff(b) > Duration::from_millis(100))
    };
    assert!(
        delays.array_windows().any(differs),
        "the retries have no jitter: {delays:#?}"
    );
}

fn assert_watches_recover_from(status: u16, cause: &str) {
    let fixture = ProxyFixture::start();
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    fixture
        .proxy
        .inject_faults(move |request| request.get_resource().map(|_| Fault::Status(status)));
    fixture.proxy.close_watches();
    wait_until_eq([false; 3], || get_sync_flags(&controller));
    pods.apply_changes();
    assert_backs_off_with_jitter(&measure_retry_delays(&fixture));
    assert_logged_once_per_resource(&controller, cause);
    assert!(controller.get_metric("misplaced_watch_errors_total") >= Some(12.0));
    fixture.assert_state_before_fault(&controller);

    fixture.proxy.clear_faults();
    fixture.assert_state_after_recovery(&controller);
}

#[test]
fn watches_that_get_429_back_off_and_are_logged_once() {
    assert_watches_recover_from(429, "too many requests");
}

#[test]
fn watches_that_get_500_back_off_and_are_logged_once() {
    assert_watches_recover_from(500, "etcdserver: request timed out");
}

#[test]
fn lists_that_always_fail_back_off_and_are_logged_once() {
    let fixture = ProxyFixture::start();
    fixture
        .proxy
        .inject_faults(|request| request.get_resource().map(|_| Fault::Status(500)));
    let controller = fixture
        .connect_through_proxy()
        .spawn_controller(NO_EVENT_DELAY);

    assert_backs_off_with_jitter(&measure_retry_delays(&fixture));
    assert_logged_once_per_resource(&controller, "etcdserver: request timed out");
    let audit = fixture.connect_through_proxy().run_command(&["audit"]);
    assert_eq!((audit.code, audit.stdout.as_str()), (Some(2), ""));

    fixture.proxy.clear_faults();
    fixture.assert_recovered::<&str>(&controller, &[], &[]);
}

#[test]
fn permissions_are_revoked_and_restored() {
    let fixture = ProxyFixture::start();
    fixture.api.grant_permissions(USER, &USED_RESOURCES);
    let controller = fixture
        .connect_through_proxy_as(&json!({"token": recreate_service_account(&fixture)}))
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    // An open watch is authorized only when it starts.
    fixture.api.grant_permissions(USER, &[]);
    wait_until_eq([false; 3], || get_sync_flags(&controller));
    pods.apply_changes();
    wait_until("the controller has retried", || {
        controller.get_metric("misplaced_watch_errors_total") >= Some(9.0)
    });
    assert_logged_once_per_resource(&controller, "forbidden");
    fixture.assert_state_before_fault(&controller);

    fixture.api.grant_permissions(USER, &USED_RESOURCES);
    fixture.assert_state_after_recovery(&controller);
}

#[test]
fn a_rotated_token_is_reloaded_from_its_file() {
    let fixture = ProxyFixture::start();
    fixture.api.grant_permissions(USER, &USED_RESOURCES);
    let file = fixture.cluster.get_temp_directory().join("token");
    fs::write(&file, recreate_service_account(&fixture)).unwrap();
    let controller = fixture
        .connect_through_proxy_as(&json!({"tokenFile": file}))
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);

    let token = recreate_service_account(&fixture);
    wait_until_eq([false; 3], || get_sync_flags(&controller));
    pods.apply_changes();
    assert!(
        controller
            .get_warning_logs()
            .concat()
            .contains("credentials")
    );
    fixture.assert_state_before_fault(&controller);

    fs::write(&file, token).unwrap();
    fixture.assert_state_after_recovery(&controller);
}

#[test]
fn a_401_renews_the_credentials_and_the_request_is_repeated_without_an_error() {
    let fixture = ProxyFixture::start();
    let token_file = fixture.cluster.get_temp_directory().join("token");
    // The credential has no expirationTimestamp, so only a 401 can renew it.
    let script = r#"printf '{"kind":"ExecCredential","status":{"token":"%s"}}' "$(cat "$0")""#;
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script, token_file]});
    let violation = ViolationFixture::seed(&fixture.api, "web");
    fs::write(&token_file, ADMIN_TOKEN).unwrap();
    let controllers = [json!({"tokenFile": token_file}), json!({"exec": exec})].map(|user| {
        fixture
            .connect_through_proxy_as(&user)
            .start_controller(&[])
    });

    fixture.api.grant_permissions(USER, &USED_RESOURCES);
    let token = recreate_service_account(&fixture);
    fs::write(&token_file, &token).unwrap();
    fixture.proxy.inject_faults(|request| {
        request.headers["authorization"]
            .ends_with(ADMIN_TOKEN)
            .then_some(Fault::Status(401))
    });
    wait_until("both controllers watch nodes with the new token", || {
        let watches = fixture.proxy.get_requests(|request| {
            request.get_resource() == Some("nodes")
                && request.headers["authorization"].ends_with(&token)
        });
        watches.len() >= 2
    });
    violation.violate();
    for controller in controllers {
        controller.wait_for_findings(&["default/web NodeSelector"]);
        let warnings = controller.get_warning_logs().concat();
        assert!(
            !warnings.contains("unauthorized") && !warnings.contains("may be out of date"),
            "{warnings}"
        );
    }
}

#[test]
fn retry_after_delays_lists_watches_and_event_writes() {
    const RETRY_AFTER: u64 = 3;
    let fixture = ProxyFixture::start();
    let violation = ViolationFixture::seed(&fixture.api, "web");
    let assert_retries_are_delayed = |predicate: fn(&Request) -> bool, trigger: &dyn Fn()| {
        let earlier_count = fixture.proxy.get_requests(predicate).len();
        let throttled_count = AtomicUsize::new(0);
        fixture.proxy.inject_faults(move |request| {
            (predicate(request) && throttled_count.fetch_add(1, Ordering::SeqCst) < 3)
                .then_some(Fault::Throttle(RETRY_AFTER))
        });
        trigger();
        let get_attempts = || {
            let requests = fixture
                .proxy
                .get_requests(predicate)
                .split_off(earlier_count);
            requests
                .into_iter()
                .skip_while(|request| request.fault.is_none())
                .collect::<Vec<_>>()
        };
        wait_until("the fourth attempt is sent", || get_attempts().len() >= 4);
        for [earlier, later] in get_attempts()[..4].array_windows() {
            assert!(
                later.at - earlier.at >= Duration::from_secs(RETRY_AFTER),
                "{later:?}"
            );
        }
    };

    let misplaced = fixture.connect_through_proxy();
    assert_retries_are_delayed(|request| request.is_list_of("pods"), &|| {
        misplaced.run_command(&["audit"]).expect_success();
    });
    let controller = misplaced.start_controller(NO_EVENT_DELAY);
    assert_retries_are_delayed(
        |request| request.is_watch() && request.get_resource() == Some("nodes"),
        &|| fixture.proxy.close_watches(),
    );
    assert_retries_are_delayed(Request::is_event_write, &|| violation.violate());
    fixture.assert_recovered(
        &controller,
        &["default/web NodeSelector"],
        &["default/web NodeSelectorViolated"],
    );

    // A command does not wait for minutes.
    fixture.proxy.inject_faults(|_| Some(Fault::Throttle(3600)));
    assert_fails_with(
        &misplaced.run_command(&["audit"]),
        &["429", "Too many requests"],
    );
}
