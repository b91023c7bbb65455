//! `what-if restart` and `what-if scale`.

use serde_json::json;
use testbed::{Build, HOSTNAME, assert_fails_with, build_daemon_set, build_template, build_term};

use crate::fixture::{Fixture, build_sized_template};

#[test]
fn match_label_keys_let_a_new_revision_share_nodes_with_the_old_one() {
    let term = build_term(&[("app", "web")], HOSTNAME)
        .with(&["matchLabelKeys"], json!(["pod-template-hash"]));
    let merged = json!([{"key": "pod-template-hash", "operator": "In", "values": ["abc"]}]);
    let running = build_template("web").anti_affinity(
        term.clone()
            .with(&["labelSelector", "matchExpressions"], merged),
    );
    let cluster = Fixture::new(&["a", "a"]).add_deployment(running, &["n1", "n2"]);
    let cluster = cluster.edit("Deployment", "web", |deployment| {
        deployment.with(
            &["spec", "template"],
            build_template("web").anti_affinity(term),
        )
    });
    let prediction = cluster.predict("restart deploy/web");
    assert_eq!(
        (prediction.summarize(), prediction.get_outcome("web")),
        ("exit 0 web-new-1>n1 web-new-2>n2".into(), "Ok 2/2/2".into())
    );
}

#[test]
fn recreate_interrupts_and_needs_no_spare_room() {
    let cluster = Fixture::new(&["a"]).add_deployment(build_sized_template("web", "3"), &["n1"]);
    assert_eq!(
        cluster.predict("restart deploy/web").get_outcome("web"),
        "Blocked 1/1/1"
    );
    let cluster = cluster.edit("Deployment", "web", |deployment| {
        deployment.with(&["spec", "strategy", "type"], "Recreate")
    });
    assert_eq!(
        cluster.predict("restart deploy/web").get_outcome("web"),
        "Interrupted 1/0/1"
    );
}

#[test]
fn a_stateful_set_rolls_from_the_highest_ordinal_to_its_partition_and_waits_for_an_unready_pod() {
    let cluster = Fixture::new(&["a"]).add_stateful_set(build_template("db"), &["n1", "n1", "n1"]);
    let cluster = cluster.edit("StatefulSet", "db", |set| {
        set.with(&["spec", "updateStrategy", "rollingUpdate", "partition"], 1)
    });
    assert_eq!(
        cluster.predict("restart sts db").summarize(),
        "exit 0 db-2>n1 db-1>n1"
    );
    let cluster = cluster.edit("Pod", "db-0", |pod| {
        pod.with(
            &["status", "conditions"],
            json!([{"type": "Ready", "status": "False"}]),
        )
    });
    assert_eq!(
        cluster.predict("restart sts db").summarize(),
        "exit 1 blocked:db-2"
    );
}

#[test]
fn a_daemon_set_with_a_host_port_cannot_surge() {
    let agent = build_template("agent").host_port(9100);
    let cluster = Fixture::new(&["a", "a"])
        .add_pods(&agent, ("DaemonSet", "agent"), ("a", "b"), &["n1", "n2"])
        .add([build_daemon_set("shop", "agent", agent)]);
    assert_eq!(
        cluster.predict("restart ds/agent").summarize(),
        "exit 0 agent-0-new>n1 agent-1-new>n2"
    );
    let surge = json!({"maxSurge": 1, "maxUnavailable": 0});
    let cluster = cluster.edit("DaemonSet", "agent", |set| {
        set.with(&["spec", "updateStrategy", "rollingUpdate"], surge)
    });
    let prediction = cluster.predict("restart ds/agent");
    assert_eq!(
        (&*prediction.summarize(), prediction.get_reason("stranded")),
        (
            "exit 1 stranded:agent-0-new",
            "n1 has host port 9100/TCP in use"
        )
    );
    assert_fails_with(
        &cluster.run("what-if scale ds/agent --replicas=3"),
        &["is not deployment or statefulset"],
    );
}

#[test]
fn scaling_down_removes_the_replica_that_shares_a_node() {
    let template = build_template("web").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    let prediction = Fixture::new(&["a", "a"])
        .add_deployment(template, &["n2", "n1", "n1"])
        .predict("scale deploy/web --replicas=2");
    assert_eq!(
        testbed::list_findings(&json!({"findings": prediction.report["resolved"]})),
        ["shop/web-1 PodAntiAffinity", "shop/web-2 PodAntiAffinity"]
    );
}
