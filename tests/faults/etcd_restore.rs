//! The server's history is replaced, so a resumed watch would omit changes.

use std::time::Duration;

use serde_json::json;
use testbed::{Api, Controller, Signal, ViolationFixture, wait_until_with_timeout};

use crate::fixture::{ProxyFixture, get_sync_flags};
use crate::proxy::Fault;

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(90);
const LOST_WRITE_COUNT: usize = 1500;
const EXPECTED_FINDINGS: &[&str] = &[
    "default/relabelled NodeSelector",
    "default/restored NodeSelector",
];

/// Raises the revision by `count`, and returns it.
fn write_config_maps(api: &Api, count: usize) -> u64 {
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "generateName": "write-"}});
    api.create_all(&vec![config_map.clone(); count]);
    let last = api.create(&config_map);
    last["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// A controller that has seen writes which the saved snapshot lacks.
struct RestoreFixture {
    controller: Controller,
    relabelled: ViolationFixture,
    /// Above every revision that the controller has seen.
    lost_revision: u64,
    proxied: ProxyFixture,
}

impl RestoreFixture {
    fn start(connect: fn(&ProxyFixture) -> testbed::Misplaced) -> Self {
        let proxied = ProxyFixture::start();
        let api = &proxied.api;
        let [relabelled, restored, reverted] =
            ["relabelled", "restored", "reverted"].map(|name| ViolationFixture::seed(api, name));
        restored.violate();
        proxied.cluster.save_etcd_snapshot();

        let controller = connect(&proxied).start_controller(&[]);
        write_config_maps(api, LOST_WRITE_COUNT);
        restored.repair();
        reverted.violate();
        ViolationFixture::seed(api, "lost").violate();
        controller
            .wait_for_findings(&["default/lost NodeSelector", "default/reverted NodeSelector"]);
        let lost_revision = write_config_maps(api, 100);
        Self {
            controller,
            relabelled,
            lost_revision,
            proxied,
        }
    }

    fn restore_and_relabel(&mut self) {
        self.proxied.cluster.restore_etcd_snapshot();
        self.relabelled.violate();
    }

    fn pass_lost_revision(&self) {
        assert!(write_config_maps(&self.proxied.api, LOST_WRITE_COUNT + 200) > self.lost_revision);
    }

    #[track_caller]
    fn assert_recovered(&self) {
        wait_until_with_timeout(
            RECOVERY_TIMEOUT,
            "the findings are those of the restored cluster",
            || self.controller.scrape().list_findings() == EXPECTED_FINDINGS,
        );
        self.proxied
            .assert_metrics_match_audit(&self.controller, EXPECTED_FINDINGS);
    }
}

#[test]
fn a_restore_to_a_lower_revision_is_followed_by_a_relist() {
    let mut fixture = RestoreFixture::start(ProxyFixture::connect_directly);
    fixture.restore_and_relabel();
    fixture.assert_recovered();
}

#[test]
fn no_cache_is_synced_before_its_relist_when_the_revision_passes_ours_during_an_outage() {
    let mut fixture = RestoreFixture::start(ProxyFixture::connect_through_proxy);
    fixture
        .proxied
        .proxy
        .inject_faults(|_| Some(Fault::Status(503)));
    fixture.restore_and_relabel();
    fixture.pass_lost_revision();

    // Watches are accepted again, and lists still fail.
    let proxy = &fixture.proxied.proxy;
    proxy.inject_faults(|request| (!request.is_watch()).then_some(Fault::Status(503)));
    wait_until_with_timeout(RECOVERY_TIMEOUT, "pods and nodes are listed again", || {
        assert_eq!(get_sync_flags(&fixture.controller), [false; 3]);
        ["pods", "nodes"].iter().all(|resource| {
            !proxy
                .get_requests(|request| request.fault.is_some() && request.is_list_of(resource))
                .is_empty()
        })
    });
    proxy.clear_faults();
    fixture.assert_recovered();
}

#[test]
fn a_restore_is_detected_when_the_revision_has_passed_ours_and_no_request_has_failed() {
    let mut fixture = RestoreFixture::start(ProxyFixture::connect_directly);
    fixture.controller.process.signal(Signal::STOP);
    fixture.restore_and_relabel();
    fixture.pass_lost_revision();
    fixture.controller.process.signal(Signal::CONT);
    fixture.assert_recovered();
}

#[test]
fn a_switch_to_a_server_with_a_lower_revision_is_detected_when_no_watch_is_interrupted() {
    let standby = ProxyFixture::start();
    ViolationFixture::seed(&standby.api, "standby").violate();
    let fixture = RestoreFixture::start(ProxyFixture::connect_through_proxy);

    fixture.proxied.proxy.switch_server(&standby.api);
    let expected = ["default/standby NodeSelector"];
    wait_until_with_timeout(
        RECOVERY_TIMEOUT,
        "the findings are those of the standby",
        || fixture.controller.scrape().list_findings() == expected,
    );
    standby.assert_metrics_match_audit(&fixture.controller, &expected);
    assert!(
        fixture
            .controller
            .process
            .read_log()
            .contains("as after an etcd restore")
    );
}
