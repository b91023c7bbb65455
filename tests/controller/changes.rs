//! Each kind of change raises the right series and Event, and its repair clears them.

use serde_json::{Value, json};
use testbed::{
    Api, Build, Cluster, NO_EVENT_DELAY, ViolationFixture, ZONE, assert_contains_all,
    build_namespace, build_node, build_pod, build_term, wait_until_eq,
};

use crate::build_misplaced;

/// A change that makes a rule fail for the pod `shop/web` on `n1`. `n1` and `n2` are in zone `a`, and `n3` is in zone `b`.
struct ViolationCase<'a> {
    web: Value,
    others: &'a [Value],
    change: &'a dyn Fn(&Api),
    check: &'a str,
    /// What the note gives as the cause.
    cause: &'a str,
    repair: &'a dyn Fn(&Api),
}

fn build_web() -> Value {
    build_pod("shop", "web", "n1").owned_by_deployment("web")
}

fn build_web_with_affinity() -> Value {
    build_web().affinity(build_term(&[("app", "db")], ZONE))
}

fn build_web_with_anti_affinity() -> Value {
    build_web().anti_affinity(build_term(&[("app", "db")], ZONE))
}

fn build_db(node: &str) -> Value {
    build_pod("shop", "db", node).labels(&[("app", "db")])
}

fn build_zonal_node(name: &str, zone: &str) -> Value {
    build_node(name).labels(&[(ZONE, zone), ("pool", "gpu")])
}

fn seed_nodes(api: &Api) {
    api.seed_objects(&[
        build_namespace("shop"),
        build_zonal_node("n1", "a"),
        build_zonal_node("n2", "a"),
        build_zonal_node("n3", "b"),
    ]);
}

impl ViolationCase<'_> {
    fn run_on(self, cluster: &Cluster) {
        println!("{}: {}", self.check, self.cause);
        let api = &cluster.api;
        seed_nodes(api);
        api.seed_objects(self.others);
        let stored = api.create(&self.web);
        let controller =
            build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);
        let series = [
            ("namespace", "shop"),
            ("workload_kind", "Deployment"),
            ("workload", "web"),
            ("check", self.check),
            ("severity", "violation"),
        ];
        let read_gauges = || {
            let scrape = controller.scrape();
            (
                scrape.sum_values("misplaced_pods", &series),
                scrape.sum_values("misplaced_findings", &series[3..]),
            )
        };
        assert_eq!(read_gauges(), (None, Some(0.0)));

        (self.change)(api);
        controller.wait_for_findings(&[&format!("shop/web {}", self.check)]);
        assert_eq!(read_gauges(), (Some(1.0), Some(1.0)));
        let warning = format!("shop/web {}Violated", self.check);
        api.wait_for_events(&[warning.as_str()]);

        (self.repair)(api);
        controller.wait_for_findings(&[]);
        assert_eq!(read_gauges(), (None, Some(0.0)));
        api.wait_for_events(&[warning.as_str(), "shop/web PlacementRestored"]);

        let events = api.list_events();
        assert_contains_all(&events[0].note, &[&format!(" Cause: {} at ", self.cause)]);
        for (event, kind) in events.iter().zip(["Warning", "Normal"]) {
            assert_eq!(event.object["type"], kind);
            assert_eq!(event.object["regarding"]["uid"], stored["metadata"]["uid"]);
        }
        drop(controller);
        api.delete_all_objects();
    }
}

#[test]
fn a_node_that_is_relabelled_added_or_removed_raises_and_clears_a_violation() {
    let cluster = Cluster::start();
    let cases = [
        ViolationCase {
            web: build_web().node_selector(&[("pool", "gpu")]),
            others: &[],
            change: &|api| api.set_label(&build_node("n1"), "pool", Some("general")),
            check: "NodeSelector",
            cause: "label pool on n1 changed from gpu to general",
            repair: &|api| api.set_label(&build_node("n1"), "pool", Some("gpu")),
        },
        ViolationCase {
            web: build_web().node_affinity("pool", "In", &["gpu", "tpu"]),
            others: &[],
            change: &|api| api.set_label(&build_node("n1"), "pool", None),
            check: "NodeAffinity",
            cause: "label pool=gpu was removed from n1",
            repair: &|api| api.set_label(&build_node("n1"), "pool", Some("tpu")),
        },
        ViolationCase {
            web: build_web_with_anti_affinity(),
            others: &[build_db("n3")],
            change: &|api| api.set_label(&build_node("n3"), ZONE, Some("a")),
            check: "PodAntiAffinity",
            cause: "label topology.kubernetes.io/zone on n3 changed from b to a",
            repair: &|api| api.set_label(&build_node("n1"), ZONE, Some("c")),
        },
        ViolationCase {
            web: build_web_with_affinity(),
            others: &[build_db("n2")],
            change: &|api| api.delete(&build_node("n2")),
            check: "PodAffinity",
            cause: "node n2 was removed",
            repair: &|api| api.seed_object(&build_zonal_node("n2", "a")),
        },
        ViolationCase {
            web: build_web_with_anti_affinity(),
            others: &[build_db("n4")],
            change: &|api| api.seed_object(&build_zonal_node("n4", "a")),
            check: "PodAntiAffinity",
            cause: "node n4 joined",
            repair: &|api| api.delete(&build_node("n4")),
        },
    ];
    cases.into_iter().for_each(|case| case.run_on(&cluster));
}

#[test]
fn a_pod_that_is_relabelled_added_removed_or_finished_raises_and_clears_a_violation() {
    let cluster = Cluster::start();
    let finish =
        |api: &Api| drop(api.patch_status(&build_db("n2"), &json!({"phase": "Succeeded"})));
    let cases = [
        ViolationCase {
            web: build_web_with_anti_affinity(),
            others: &[build_db("n2").labels(&[("app", "cache")])],
            change: &|api| api.set_label(&build_db("n2"), "app", Some("db")),
            check: "PodAntiAffinity",
            cause: "label app on pod db changed from cache to db",
            repair: &|api| api.terminate(&build_db("n2")),
        },
        ViolationCase {
            web: build_web_with_anti_affinity(),
            others: &[],
            change: &|api| api.seed_object(&build_db("n2")),
            check: "PodAntiAffinity",
            cause: "pod db was placed on n2",
            repair: &finish,
        },
        ViolationCase {
            web: build_web_with_affinity(),
            others: &[build_db("n2")],
            change: &|api| api.delete(&build_db("n2")),
            check: "PodAffinity",
            cause: "pod db finished or was deleted",
            repair: &|api| api.seed_object(&build_db("n1")),
        },
        ViolationCase {
            web: build_web_with_affinity(),
            others: &[build_db("n2"), build_pod("shop", "standby", "n2")],
            change: &finish,
            check: "PodAffinity",
            cause: "pod db finished or was deleted",
            repair: &|api| api.set_label(&build_pod("shop", "standby", "n2"), "app", Some("db")),
        },
    ];
    cases.into_iter().for_each(|case| case.run_on(&cluster));
}

#[test]
fn a_namespace_that_is_relabelled_added_or_removed_raises_and_clears_a_violation() {
    let cluster = Cluster::start();
    let web_avoiding_batch = build_web().anti_affinity(build_term(&[("app", "db")], ZONE).with(
        &["namespaceSelector"],
        json!({"matchLabels": {"tier": "batch"}}),
    ));
    let peer = build_db("n2").with(&["metadata", "namespace"], "reports");
    let cases = [
        ViolationCase {
            web: web_avoiding_batch.clone(),
            others: &[build_namespace("reports"), peer.clone()],
            change: &|api| api.set_label(&build_namespace("reports"), "tier", Some("batch")),
            check: "PodAntiAffinity",
            cause: "another namespace changed",
            repair: &|api| api.set_label(&build_namespace("reports"), "tier", None),
        },
        ViolationCase {
            web: web_avoiding_batch,
            others: &[],
            change: &|api| {
                api.seed_objects(&[
                    build_namespace("reports").labels(&[("tier", "batch")]),
                    peer.clone(),
                ])
            },
            check: "PodAntiAffinity",
            cause: "a pod of another namespace was placed",
            repair: &|api| api.remove_namespace("reports"),
        },
    ];
    cases.into_iter().for_each(|case| case.run_on(&cluster));
}

#[test]
fn a_new_zone_skews_a_spread_which_is_a_series_but_no_event() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    seed_nodes(api);
    let build_replica = |name, node| {
        let pod = build_pod("shop", name, node).labels(&[("app", "web")]);
        pod.spread(build_term(&[("app", "web")], ZONE), 1)
    };
    api.seed_objects(&[
        build_replica("web-0", "n1"),
        build_replica("web-1", "n2"),
        build_replica("web-2", "n3"),
    ]);
    let controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);
    controller.wait_for_findings(&[]);

    api.seed_object(&build_zonal_node("n4", "c"));
    controller.wait_for_findings(&["shop/web-0 TopologySpread", "shop/web-1 TopologySpread"]);
    assert_eq!(
        controller
            .scrape()
            .sum_values("misplaced_pods", &[("severity", "advisory")]),
        Some(2.0)
    );
    // Once a later violation has its Event, the advisory would have had one too.
    ViolationFixture::seed(api, "later").violate();
    api.wait_for_events(&["default/later NodeSelectorViolated"]);

    api.seed_object(&build_replica("web-3", "n4"));
    controller.wait_for_findings(&["default/later NodeSelector"]);
    api.wait_for_events(&["default/later NodeSelectorViolated"]);
}

#[test]
fn a_change_to_another_node_strands_a_pod_and_reverts_it() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let spare = build_zonal_node("n2", "a");
    api.seed_objects(&[
        build_namespace("shop"),
        build_node("n1"),
        spare.clone(),
        build_web().node_selector(&[("pool", "gpu")]),
    ]);
    let controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);
    let count_stranded = || {
        controller
            .scrape()
            .sum_values("misplaced_stranded_pods", &[("workload", "web")])
    };
    controller.wait_for_findings(&["shop/web NodeSelector"]);
    assert_eq!(count_stranded(), None);

    api.patch(&spare, &json!({}).taint("dedicated", "NoSchedule"));
    wait_until_eq(Some(1.0), count_stranded);

    api.seed_object(&build_zonal_node("n3", "b"));
    wait_until_eq(None, count_stranded);
}
