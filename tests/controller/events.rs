//! When an Event is written, what it holds, and who can see it.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testbed::{
    Api, Build, Cluster, CommandOutput, Event, HOSTNAME, NO_EVENT_DELAY, ViolationFixture,
    assert_consistently, assert_contains_all, build_namespace, build_node, build_pod, wait_until,
    wait_until_eq,
};

use crate::build_misplaced;

#[test]
fn kubectl_shows_the_event_on_a_pod_and_on_a_mirror_pod() {
    let cluster = Cluster::start();
    let gpu = build_node("node-1").labels(&[("pool", "gpu")]);
    let build_gpu_pod =
        |name| build_pod("default", name, "node-1").node_affinity("pool", "In", &["gpu"]);
    let mirror = build_gpu_pod("mirror").annotation(
        "kubernetes.io/config.mirror",
        "3f1c5e0b9a7d42e8b6c0d1f2a3b4c5d6",
    );
    cluster
        .api
        .seed_objects(&[gpu.clone(), build_gpu_pod("plain"), mirror]);
    let _controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);

    cluster.api.set_label(&gpu, "pool", Some("general"));
    cluster.api.wait_for_events(&[
        "default/mirror NodeAffinityViolated",
        "default/plain NodeAffinityViolated",
    ]);

    for pod in ["pod/plain", "pod/mirror"] {
        for args in [&["describe", pod][..], &["events", "--for", pod]] {
            let output =
                CommandOutput::capture(&mut cluster.build_kubectl_command(args)).expect_success();
            let note = "node-1 has pool=general, but the pod needs pool in (gpu).";
            let cause = "Cause: label pool on node-1 changed from gpu to general at ";
            assert_contains_all(&output, &["Warning", "NodeAffinityViolated", note, cause]);
        }
    }
}

#[test]
fn status_updates_write_nothing() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let [violating, last, compliant] =
        ["failing", "last", "compliant"].map(|name| ViolationFixture::seed(api, name));
    let _controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);
    violating.violate();
    api.wait_for_events(&["default/failing NodeSelectorViolated"]);
    let before = api.list_events().remove(0).object;

    for ready in ["True", "False", "True"] {
        let conditions = json!({"conditions": [{"type": "Ready", "status": ready}]});
        for fixture in [&violating, &compliant] {
            api.patch_status(
                &fixture.pod,
                &conditions.clone().with(&["phase"], "Running"),
            );
            api.patch_status(&fixture.node, &conditions);
        }
    }

    // Once a later change has its Event, the earlier ones have been processed.
    last.violate();
    api.wait_for_events(&[
        "default/failing NodeSelectorViolated",
        "default/last NodeSelectorViolated",
    ]);
    assert_eq!(api.list_events()[0].object, before);
}

#[test]
fn a_violation_shorter_than_the_delay_writes_nothing() {
    let cluster = Cluster::start();
    let [brief, lasting] =
        ["brief", "lasting"].map(|name| ViolationFixture::seed(&cluster.api, name));
    let controller =
        build_misplaced(cluster.write_kubeconfig()).start_controller(&["--event-delay", "10s"]);

    brief.violate();
    controller.wait_for_findings(&["default/brief NodeSelector"]);
    brief.repair();
    let violated_at = Timestamp::now();
    lasting.violate();

    cluster
        .api
        .wait_for_events(&["default/lasting NodeSelectorViolated"]);
    let written: Timestamp = cluster.api.list_events()[0].object["eventTime"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        written.duration_since(violated_at) >= SignedDuration::from_secs(10),
        "{violated_at} to {written}"
    );
}

#[test]
fn a_pod_that_is_removed_or_exempted_gets_no_recovery_event() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let names = [
        "deleted",
        "exempted",
        "finished",
        "orphaned",
        "terminating",
        "truly-repaired",
    ];
    let fixtures = names.map(|name| ViolationFixture::seed(api, name));
    let controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);
    fixtures.iter().for_each(ViolationFixture::violate);
    let mut events = names
        .map(|name| format!("default/{name} NodeSelectorViolated"))
        .to_vec();
    api.wait_for_events(&events);

    let [deleted, exempted, finished, orphaned, terminating, repaired] = &fixtures;
    api.delete(&deleted.pod);
    api.patch(
        &exempted.pod,
        &json!({}).annotation("misplaced/ignore", "all"),
    );
    api.patch_status(&finished.pod, &json!({"phase": "Failed"}));
    api.delete(&orphaned.node);
    api.terminate(&terminating.pod);
    controller.wait_for_findings(&["default/truly-repaired NodeSelector"]);
    assert_eq!(
        controller.get_metric("misplaced_ignored_findings"),
        Some(1.0)
    );
    assert_eq!(controller.get_metric("misplaced_unaudited_pods"), Some(1.0));

    repaired.repair();
    events.push("default/truly-repaired PlacementRestored".into());
    api.wait_for_events(&events);
}

#[test]
fn an_event_never_names_a_pod_of_another_namespace_or_its_labels() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let any_project = json!({
        "labelSelector": {"matchExpressions": [{"key": "project", "operator": "Exists"}]},
        "namespaceSelector": {},
        "topologyKey": HOSTNAME,
    });
    let build_foreign_pod = |node: &str| {
        build_pod("vault", &format!("secret-{node}"), node).labels(&[("project", "secret-plan")])
    };
    let build_tenant_pod = |name| build_pod("tenant", name, name);
    let nodes = ["arrived", "left", "present", "relabelled"];
    api.seed_objects(&nodes.map(build_node));
    api.seed_objects(&[
        build_namespace("tenant"),
        build_namespace("vault"),
        build_tenant_pod("arrived").anti_affinity(any_project.clone()),
        build_tenant_pod("left").affinity(any_project.clone()),
        build_foreign_pod("left"),
        build_tenant_pod("present").anti_affinity(any_project.clone()),
        build_foreign_pod("present"),
        build_tenant_pod("relabelled").anti_affinity(any_project.clone()),
        build_pod("vault", "secret-relabelled", "relabelled").labels(&[("secret-key", "secret-value")]),
        // Stranded, because the only node that it selects has a foreign pod that excludes it.
        build_pod("tenant", "stranded", "present").labels(&[("guest", "yes")]).node_selector(&[(HOSTNAME, "spare")]),
        build_node("spare"),
        build_foreign_pod("spare").anti_affinity(any_project.with(
            &["labelSelector", "matchExpressions"],
            json!([{"key": "guest", "operator": "Exists"}, {"key": "secret-key", "operator": "DoesNotExist"}]),
        )),
    ]);
    let _controller = build_misplaced(cluster.write_kubeconfig()).start_controller(NO_EVENT_DELAY);

    api.seed_object(&build_foreign_pod("arrived"));
    api.delete(&build_foreign_pod("left"));
    api.set_label(
        &build_foreign_pod("relabelled"),
        "project",
        Some("secret-plan"),
    );

    api.wait_for_events(&[
        "tenant/arrived PodAntiAffinityViolated",
        "tenant/left PodAffinityViolated",
        "tenant/present PodAntiAffinityViolated",
        "tenant/relabelled PodAntiAffinityViolated",
        "tenant/stranded NodeSelectorViolated",
    ]);
    let events = api.list_events();
    for Event { object, .. } in &events {
        let text = object.to_string();
        assert!(
            !text.contains("secret") && !text.contains("vault"),
            "{text}"
        );
    }
    events[..4]
        .iter()
        .for_each(|event| assert_contains_all(&event.note, &["another namespace"]));
    assert_contains_all(&events[4].note, &["Stranded: "]);
}

/// Replaces an Event by a copy that was written `seconds` ago. Its time cannot be patched.
fn backdate_event(api: &Api, event: &Event, seconds: i64) {
    api.delete(&event.object);
    let event_time = Timestamp::now() - SignedDuration::from_secs(seconds);
    let copy = event
        .object
        .clone()
        .with(&["eventTime"], format!("{event_time:.6}"));
    api.create(&copy.with(&["metadata", "resourceVersion"], Value::Null));
}

#[test]
fn a_persistent_violation_is_refreshed_after_thirty_minutes() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let names = ["due-soon", "expired", "overdue", "recent"];
    names
        .iter()
        .for_each(|name| ViolationFixture::seed(api, name).violate());
    let warnings = names.map(|name| format!("default/{name} NodeSelectorViolated"));
    let misplaced = build_misplaced(cluster.write_kubeconfig());
    let first = misplaced.start_controller(NO_EVENT_DELAY);
    api.wait_for_events(&warnings);
    drop(first);

    let events = api.list_events();
    for (event, age) in events
        .iter()
        .zip([30 * 60 - 15, 30 * 60 - 15, 40 * 60, 20 * 60])
    {
        backdate_event(api, event, age);
    }
    let _second = misplaced.start_controller(NO_EVENT_DELAY);
    let list_series_counts = || {
        api.list_events()
            .iter()
            .map(|event| event.object["series"]["count"].as_u64())
            .collect::<Vec<_>>()
    };
    wait_until("the overdue one is refreshed", || {
        list_series_counts()[2] == Some(2)
    });

    // The server drops this one before its refresh, so it has to be recreated.
    api.delete(&events[1].object);
    api.wait_for_events(&warnings);
    wait_until_eq(Some(2), || list_series_counts()[0]);
    assert_consistently(Duration::from_secs(2), || {
        assert_eq!(list_series_counts()[2..], [Some(2), None])
    });
    assert_eq!(api.list_events()[2].note, events[2].note);
}
