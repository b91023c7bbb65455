//! Results that depend on something that is not modelled, or not in the input.

use serde_json::json;
use testbed::{Build, HOSTNAME, assert_contains_all, build_budget, build_template, build_term};

use crate::fixture::{Fixture, build_sized_template};

#[test]
fn an_unknown_result_names_what_is_missing_and_exits_2() {
    let build_cluster =
        |template| Fixture::new(&["a", "a"]).add_deployment(template, &["n1", "n2"]);
    let mut first_release = build_cluster(build_template("web"));
    first_release
        .0
        .retain(|object| object["kind"] != "Deployment");
    for (cluster, cause) in [
        (
            build_cluster(build_template("web").claim("data")),
            "PersistentVolumeClaim data is not in the input",
        ),
        (
            build_cluster(
                build_template("web").with(&["spec", "resourceClaims"], json!([{"name": "gpu"}])),
            ),
            "a ResourceClaim",
        ),
        (build_cluster(build_sized_template("web", "lots")), "lots"),
        (
            build_cluster(build_template("web"))
                .edit("Node", "n2", |node| node.allocatable(&[("cpu", "many")])),
            "Node n2",
        ),
        (
            build_cluster(build_template("web")).add([build_budget(
                "shop",
                "web",
                "minAvailable",
                "half",
            )]),
            "PodDisruptionBudget web",
        ),
        (first_release, "kubectl get poddisruptionbudgets"),
    ] {
        let prediction = cluster.predict("drain n1");
        assert_eq!(
            (&*prediction.summarize(), &*prediction.get_outcome("web")),
            ("exit 2 web-0>n2 unknown:web-0", "Unknown 2/1/2"),
            "{cause}"
        );
        assert_contains_all(prediction.get_reason("unknown"), &[cause]);
    }
}

#[test]
fn a_pod_that_the_known_filters_refuse_everywhere_is_still_stranded() {
    let cluster = Fixture::new(&["a", "a"]).add_deployment(
        build_sized_template("web", "3").claim("data"),
        &["n1", "n2"],
    );
    assert_eq!(
        cluster.predict("drain n1").summarize(),
        "exit 1 stranded:web-0"
    );
}

#[test]
fn a_malformed_budget_affects_only_its_own_pods() {
    let cluster = Fixture::new(&["a", "a"])
        .add_deployment(build_template("web"), &["n1"])
        .add_deployment(build_template("api"), &["n2"]);
    assert_eq!(
        cluster
            .add([build_budget("shop", "api", "minAvailable", "half")])
            .predict("drain n1")
            .summarize(),
        "exit 0 web-0>n2"
    );
}

#[test]
fn an_advisory_that_depends_on_a_missing_claim_is_listed_as_unknown() {
    let template = build_template("web")
        .claim("data")
        .preferred_spread(build_term(&[("app", "web")], HOSTNAME), 5);
    let report = Fixture::new(&["a", "a"])
        .add_deployment(template, &["n1", "n1"])
        .run("audit -o json")
        .parse_json();
    assert_eq!(report["findings"], json!([]));
    assert_contains_all(
        report["unknown"][0]["reason"].as_str().unwrap(),
        &["SingleDomain may apply, but PersistentVolumeClaim data"],
    );
}
