//! A list gives the same report in protobuf as in JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testbed::{Case, list_findings, parse_yaml_documents, wait_until_eq};

use crate::fixture::ProxyFixture;
use crate::proxy::Fault;

/// The report from protobuf lists, and the one from JSON lists.
fn audit_in_both_encodings(fixture: &ProxyFixture) -> [Value; 2] {
    [
        (None, "application/vnd.kubernetes.protobuf"),
        (Some(Fault::JsonOnly), "application/json"),
    ]
    .map(|(fault, encoding)| {
        fixture.proxy.inject_faults(move |_| fault);
        let earlier = fixture.proxy.get_requests(|_| true).len();
        let report = fixture.connect_through_proxy().audit();
        let lists = fixture.proxy.get_requests(|_| true).split_off(earlier);
        let content_types: BTreeSet<_> = lists
            .iter()
            .filter_map(|list| list.response_content_type.as_ref()?.split(';').next())
            .collect();
        assert_eq!(content_types, [encoding].into());
        assert!(
            lists
                .iter()
                .all(|list| !list.headers.contains_key("accept-encoding")),
            "no gzip on loopback"
        );
        report
    })
}

/// Compares until the watch cache has caught up with the last write, and returns the report.
fn wait_for_equal_reports(fixture: &ProxyFixture) -> Value {
    let mut report = Value::Null;
    wait_until_eq(None, || {
        let [protobuf, json] = audit_in_both_encodings(fixture);
        report = json.clone();
        (protobuf != json).then_some((protobuf, json))
    });
    report
}

#[test]
fn protobuf_and_json_lists_give_the_same_report() {
    let fixture = ProxyFixture::start();
    for case in Case::load_all() {
        println!("{}", case.name);
        fixture.api.seed_objects(&case.objects);
        wait_until_eq(true, || {
            let found = list_findings(&wait_for_equal_reports(&fixture));
            case.get_expected_findings()
                .iter()
                .all(|finding| found.contains(finding))
        });
        fixture.api.delete_all_objects();
    }

    // A CronJob's name is recognised by the pod's creation time.
    let minutes = (k8s_openapi::jiff::Timestamp::now().as_second() / 60).to_string();
    fixture.api.seed_objects(&parse_yaml_documents(
        &include_str!("other-fields.yaml").replace("MINUTES", &minutes),
    ));
    let expected = [
        "shop/db-0 PreferredNodeAffinity",
        "shop/intolerant Taint",
        "shop/near-db PreferredPodAffinity",
        "shop/report-x NodeSelector",
        "shop/static NodeSelector",
        "shop/web-abc-0 PreferredPodAntiAffinity",
        "shop/web-abc-0 SingleDomain",
        "shop/web-abc-1 PreferredTopologySpread",
        "shop/web-abc-1 SingleDomain",
    ];
    wait_until_eq(expected, || {
        list_findings(&wait_for_equal_reports(&fixture))
    });
    let report = wait_for_equal_reports(&fixture);
    assert_eq!(report["summary"]["ignored"], 3);
    assert_eq!(
        report["findings"][3]["workload"],
        json!({"kind": "CronJob", "name": "report"})
    );
}
