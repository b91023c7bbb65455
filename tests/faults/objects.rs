//! An object that is malformed, very large or undecodable affects only itself, and leaks nothing into the log.

use serde_json::{Value, json};
use testbed::{
    ADMIN_TOKEN, Build, HOSTNAME, NO_EVENT_DELAY, ViolationFixture, build_node, build_pod,
    build_term, list_findings, wait_until, wait_until_eq,
};

use crate::fixture::ProxyFixture;
use crate::proxy::Fault;

fn list_unaudited(report: &Value) -> Vec<&str> {
    report["unaudited"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["pod"].as_str().unwrap())
        .collect()
}

/// Creates one malformed pod before the controller starts and one after. Both are unaudited, and
/// another pod's violation is still reported.
fn assert_only_malformed_pods_are_unaudited(
    fixture: &ProxyFixture,
    build_malformed_pod: impl Fn(&str) -> Value,
) {
    let violation = ViolationFixture::seed(&fixture.api, "web");
    fixture.api.create(&build_malformed_pod("listed"));
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    fixture.api.create(&build_malformed_pod("watched"));
    wait_until_eq(Some(2.0), || {
        controller.get_metric("misplaced_unaudited_pods")
    });

    violation.violate();
    controller.wait_for_findings(&["default/web NodeSelector"]);
    fixture
        .api
        .wait_for_events(&["default/web NodeSelectorViolated"]);
    assert_eq!(
        controller
            .get_metric("misplaced_watch_errors_total")
            .unwrap_or_default(),
        0.0
    );
    let report = fixture.connect_through_proxy().audit();
    assert_eq!(list_findings(&report), ["default/web NodeSelector"]);
    assert_eq!(list_unaudited(&report), ["listed", "watched"]);
}

#[test]
fn an_unknown_operator_makes_only_its_pod_unaudited() {
    let fixture = ProxyFixture::start();
    fixture.proxy.add_rewrite("DoesNotExist", "SoundsAlmost");
    assert_only_malformed_pods_are_unaudited(&fixture, |name| {
        build_pod("default", name, "web").node_affinity("pool", "DoesNotExist", &[])
    });
}

#[test]
fn a_field_of_the_wrong_type_makes_only_its_pod_unaudited_and_an_unknown_field_is_skipped() {
    let fixture = ProxyFixture::start();
    fixture.proxy.inject_faults(|_| Some(Fault::JsonOnly));
    fixture
        .proxy
        .add_rewrite(r#""maxSkew":7"#, r#""maxSkew":{"percent":7}"#);
    fixture.proxy.add_rewrite(
        r#""spec":{"c"#,
        r#""novelty":[{"a":null}],"spec":{"novelty":1.5,"c"#,
    );
    assert_only_malformed_pods_are_unaudited(&fixture, |name| {
        build_pod("default", name, "web").spread(build_term(&[("a", "b")], HOSTNAME), 7)
    });
}

#[test]
fn the_longest_names_and_a_thousand_terms_still_get_their_events() {
    let fixture = ProxyFixture::start();
    let violation = ViolationFixture::seed(&fixture.api, "web");
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    // Two that differ only at the end, and have a dot wherever a shortened name may stop.
    let [long_a, long_b] = ["a", "b"].map(|last| "x.".repeat(126) + last);
    let build_pod_with_1000_terms = |name, add: fn(Value, &str) -> Value| {
        (0..1000).fold(build_pod("default", name, "web"), |pod, n| {
            add(pod, &format!("value-{n}"))
        })
    };
    fixture.api.seed_objects(&[
        build_node("").with(&["metadata"], json!({"name": long_a})),
        build_pod("default", &long_a, &long_a).node_selector(&[("pool", "tpu")]),
        build_pod("default", &long_b, &long_a).node_selector(&[("pool", "tpu")]),
        build_pod_with_1000_terms("affinity-terms", |pod, value| {
            pod.affinity(build_term(&[("app", value)], HOSTNAME))
        }),
        build_pod_with_1000_terms("node-terms", |pod, value| {
            pod.node_affinity("pool", "In", &[value])
        }),
        build_pod_with_1000_terms("anti-terms", |pod, value| {
            pod.anti_affinity(build_term(&[("app", value)], HOSTNAME))
        }),
    ]);
    violation.violate();

    let expected = [
        "default/affinity-terms PodAffinity".into(),
        "default/node-terms NodeAffinity".into(),
        "default/web NodeSelector".into(),
        format!("default/{long_a} NodeSelector"),
        format!("default/{long_b} NodeSelector"),
    ];
    fixture.assert_recovered(
        &controller,
        &expected,
        &expected.clone().map(|finding| finding + "Violated"),
    );
}

#[test]
fn no_log_line_holds_a_pods_environment_or_the_token() {
    const SECRET: &str = "correct-horse-battery";
    let fixture = ProxyFixture::start();
    let build_pod_with_secret = |name: &str| {
        let containers = json!([{"name": "app", "image": "app", "env": [{"name": "PASSWORD", "value": SECRET}]}]);
        build_pod("default", name, "n1")
            .node_selector(&[("pool", "gpu")])
            .with(&["spec", "containers"], containers)
    };
    let pods = ["a", "b", "c", "d"];
    fixture.api.create(&build_node("n1"));
    fixture.api.create_all(&pods.map(build_pod_with_secret));

    // A truncated list, then a complete one, then a watch and a list that hold invalid JSON.
    fixture
        .proxy
        .add_rewrite(r#""name":"invalid""#, r#""name":invalid"#);
    fixture
        .proxy
        .inject_faults(|request| request.is_list_of("pods").then_some(Fault::CloseHalfway));
    let mut controller = fixture.connect_through_proxy().spawn_controller(&[
        "--log-level",
        "trace",
        "--event-delay",
        "0s",
    ]);
    wait_until("the list has failed", || {
        !controller.get_warning_logs().is_empty()
    });
    fixture.proxy.inject_faults(|_| Some(Fault::JsonOnly));
    controller.wait_until_ready();
    fixture
        .api
        .wait_for_events(&pods.map(|name| format!("default/{name} NodeSelectorViolated")));
    let warnings = controller.get_warning_logs().len();
    fixture.api.create(&build_pod_with_secret("invalid"));
    wait_until("the watch has failed", || {
        controller.get_warning_logs().len() > warnings
    });
    let audit = fixture.connect_through_proxy().run_command(&["audit"]);
    assert_eq!(audit.code, Some(2));
    controller.terminate();

    for line in controller
        .process
        .read_log()
        .lines()
        .chain(audit.stderr.lines())
    {
        assert!(
            !line.contains(SECRET) && !line.contains(ADMIN_TOKEN),
            "{line}"
        );
    }
}
