//! Routine operations on a healthy cluster, run by the real scheduler and controller manager.

use serde_json::{Value, json};
use testbed::{
    Build, DrainResult, HOSTNAME, Inspect, ScheduledCluster, ZONE, build_deployment,
    build_template, build_term, wait_until_eq,
};

use crate::{connect_misplaced, list_kind, run_kubectl, wait_for_matching_audit};

const PODS: &str = "/api/v1/namespaces/shop/pods";

fn build_numbered_node(number: usize) -> Value {
    let labels = [
        (ZONE, ["a", "b", "c"][number % 3]),
        ("pool", ["general", "fast"][number % 2]),
    ];
    testbed::build_node(&format!("n{number}"))
        .labels(&labels)
        .schedulable("8", "32Gi")
}

fn build_deployments() -> Vec<Value> {
    let build = |name, add_rules: &dyn Fn(Value) -> Value| {
        build_deployment("shop", name, 3, add_rules(build_template(name)))
    };
    let select = |name, key| build_term(&[("app", name)], key);
    vec![
        build("selector", &|pod| pod.node_selector(&[("pool", "fast")])),
        build("pooled", &|pod| {
            pod.node_affinity("pool", "In", &["general"])
        }),
        build("anti-affine", &|pod| {
            pod.anti_affinity(select("anti-affine", HOSTNAME))
        }),
        build("affine", &|pod| pod.affinity(select("affine", ZONE))),
        build("spread", &|pod| pod.spread(select("spread", ZONE), 1)),
        build("preferred", &|pod| {
            pod.preferred_anti_affinity(select("preferred", HOSTNAME), 100)
        }),
        // One pod per zone and no surge, so each restart briefly breaks the affinity of `follower`.
        build("cache", &|pod| pod.anti_affinity(select("cache", ZONE))).with(
            &["spec", "strategy", "rollingUpdate"],
            json!({"maxSurge": 0, "maxUnavailable": 1}),
        ),
        build("follower", &|pod| pod.affinity(select("cache", ZONE))),
    ]
}

#[test]
fn rollouts_scaling_a_new_node_and_a_drain_raise_no_event_and_no_violation() {
    let scheduled = ScheduledCluster::start();
    let cluster = &scheduled.cluster;
    let (api, misplaced) = (&cluster.api, connect_misplaced(cluster));
    api.create(&testbed::build_namespace("shop"));
    api.create_all(&Vec::from_iter((0..6).map(build_numbered_node)));
    let _controller = misplaced.start_controller(&["--event-delay", "15s"]);

    let assert_healthy_after = |operation: &str| {
        scheduled.wait_until_quiescent();
        let objects = api.list_all_objects();
        for deployment in list_kind(&objects, "Deployment") {
            for field in ["replicas", "updatedReplicas", "readyReplicas"] {
                let expected = &deployment["spec"]["replicas"];
                assert_eq!(
                    deployment["status"][field], *expected,
                    "after {operation}: {deployment}"
                );
            }
        }
        wait_for_matching_audit(&misplaced, &objects);
        let audit = misplaced.run_command(&["audit"]);
        assert_eq!(audit.code, Some(0), "after {operation}: {}", audit.stdout);
    };
    let scale =
        "scale -n shop deployment selector pooled anti-affine affine spread preferred follower";

    api.create_all(&build_deployments());
    assert_healthy_after("the first placement");
    run_kubectl(cluster, "rollout restart -n shop deployment");
    assert_healthy_after("a rolling update");
    run_kubectl(cluster, &format!("{scale} --replicas=6"));
    assert_healthy_after("a scale-up");
    run_kubectl(cluster, &format!("{scale} --replicas=2"));
    assert_healthy_after("a scale-down");
    api.create(&build_numbered_node(6));
    assert_healthy_after("a new node");
    let cache = &api.list(&format!("{PODS}?labelSelector=app%3Dcache"))[0];
    let result = scheduled.drain_nodes(&[cache.node_name().unwrap()], &[]);
    assert_eq!(result, DrainResult::Completed);
    assert_healthy_after("a drain");

    // A real violation comes last: once its Event exists, so does any Event for an earlier step.
    api.create(&testbed::build_pod("shop", "violator", "n0").node_selector(&[("pool", "fast")]));
    wait_until_eq(["shop/violator NodeSelectorViolated"], || {
        api.list_event_reasons()
    });
}
