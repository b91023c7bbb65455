//! The watch expires, and the next list is truncated.

use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{
    Build, NO_EVENT_DELAY, ViolationFixture, build_node, build_pod, wait_until, wait_until_eq,
};

use crate::fixture::{ProxyFixture, get_sync_flags};
use crate::proxy::{Fault, Request};

#[test]
fn objects_deleted_during_an_expired_watch_are_removed_even_if_the_relist_is_truncated() {
    let fixture = ProxyFixture::start();
    let api = &fixture.api;
    // Enough for a second page, and ahead of the others in a list.
    api.create(&build_node("big"));
    api.create_all(
        &(0..1100)
            .map(|n| build_pod("default", &format!("a-{n}"), "big"))
            .collect::<Vec<_>>(),
    );
    let names = [
        "deleted",
        "lasts",
        "orphaned",
        "recreated-broken",
        "recreated-valid",
    ];
    let violations = names.map(|name| ViolationFixture::seed(api, name));
    violations.iter().for_each(ViolationFixture::violate);
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let mut events = names
        .map(|name| format!("default/{name} NodeSelectorViolated"))
        .to_vec();
    api.wait_for_events(&events);
    let last_findings = controller.scrape().list_findings();

    fixture
        .proxy
        .inject_faults(|request| request.get_resource().map(|_| Fault::Status(500)));
    fixture.proxy.close_watches();
    wait_until_eq([false; 3], || get_sync_flags(&controller));
    let [
        deleted,
        _,
        orphaned,
        recreated_violating,
        recreated_compliant,
    ] = &violations;
    for gone in [
        &deleted.pod,
        &orphaned.node,
        &recreated_violating.pod,
        &recreated_compliant.pod,
    ] {
        api.delete(gone);
    }
    api.create(
        &recreated_compliant
            .pod
            .clone()
            .node_selector(&[("pool", "general")]),
    );
    let recreated = api.create(&recreated_violating.pod);

    let version = |text: &str| text.parse::<u64>().unwrap();
    let oldest_valid_version = version(recreated["metadata"]["resourceVersion"].as_str().unwrap());
    let expired = move |request: &Request| {
        (request.is_watch()
            && version(&request.get_parameter("resourceVersion")?) < oldest_valid_version)
            .then_some(Fault::Expired)
    };
    // The first relist of pods is truncated in its first page, and each further one in its second.
    let pages = AtomicUsize::new(0);
    fixture.proxy.inject_faults(move |request| {
        let is_truncated = request.is_list_of("pods")
            && (pages.fetch_add(1, Ordering::SeqCst) == 0
                || request.get_parameter("continue").is_some());
        if is_truncated {
            Some(Fault::CloseHalfway)
        } else {
            expired(request)
        }
    });
    wait_until("three relists were truncated", || {
        let current_findings = controller.scrape().list_findings();
        assert!(
            last_findings
                .iter()
                .all(|line| current_findings.contains(line) || line.contains("orphaned"))
        );
        assert!(!get_sync_flags(&controller)[0]);
        fixture
            .proxy
            .get_requests(|request| request.fault == Some(Fault::CloseHalfway))
            .len()
            >= 3
    });
    assert_eq!(api.list_event_reasons(), events);

    fixture.proxy.inject_faults(expired);
    events.insert(3, "default/recreated-broken NodeSelectorViolated".into());
    let findings = [
        "default/lasts NodeSelector",
        "default/recreated-broken NodeSelector",
    ]
    .map(String::from);
    fixture.assert_recovered(&controller, &findings, &events);
    assert_eq!(
        api.list_events()[4].object["regarding"]["uid"],
        recreated["metadata"]["uid"]
    );
    assert_eq!(
        controller
            .scrape()
            .sum_values("misplaced_objects", &[("resource", "pods")]),
        Some(1104.0)
    );

    // A list from the watch cache could be older than what the controller has seen.
    let lists = fixture
        .proxy
        .get_requests(|request| request.is_list_of("pods"));
    assert!(
        lists[1..]
            .iter()
            .all(|list| list.get_parameter("resourceVersion").as_deref() != Some("0"))
    );
}
