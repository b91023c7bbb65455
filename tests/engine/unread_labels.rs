//! A label that no rule reads costs no evaluation, and no sweep.

use misplaced::{
    engine::{Engine, Policy},
    files,
};
use serde_json::{Value, json};
use testbed::{
    Build, HOSTNAME, build_budget, build_deployment, build_namespace, build_node, build_pod,
    build_template, build_term,
    synthetic::{BATCH, POOL, Size, SyntheticCluster},
};

fn count_evaluations(engine: &mut Engine, objects: impl Iterator<Item = Value>) -> u64 {
    let before = engine.count_evaluations();
    for change in objects.flat_map(|object| files::parse(object.to_string().as_bytes()).unwrap()) {
        assert!(engine.stage(change).is_some());
    }
    engine.evaluate_all();
    engine.count_evaluations() - before
}

#[test]
fn only_a_node_or_namespace_label_that_a_rule_reads_causes_evaluation() {
    let (cluster, engine) = (
        SyntheticCluster::generate_mixed(1, 600),
        &mut Engine::new(Policy::default()),
    );
    assert!(count_evaluations(engine, cluster.generate_objects(Size::Minimal)) >= 600);
    let relabel_nodes = |key| {
        cluster
            .generate_nodes(Size::Minimal)
            .map(move |node| node.labels(&[(key, "other")]))
    };
    let relabelled_namespaces = cluster
        .generate_namespaces()
        .map(|namespace| namespace.labels(&[("team", "other")]));
    assert_eq!(
        count_evaluations(engine, relabel_nodes(BATCH).chain(relabelled_namespaces)),
        0
    );
    assert!(count_evaluations(engine, relabel_nodes(POOL).take(1)) > 0);
}

/// Whether staging `object` changes the revision.
fn changes_revision(engine: &mut Engine, object: &Value) -> bool {
    let before = engine.get_revision();
    count_evaluations(engine, [object.clone()].into_iter());
    engine.get_revision() != before
}

#[test]
fn only_a_label_that_a_simulation_can_read_changes_the_revision() {
    let term = build_term(&[("peer", "a")], "row")
        .with(
            &["namespaceSelector"],
            json!({"matchLabels": {"team": "a"}}),
        )
        .with(&["matchLabelKeys"], ["release"])
        .with(&["mismatchLabelKeys"], ["tenant"]);
    let template = build_template("api")
        .node_selector(&[("disk", "ssd")])
        .anti_affinity(term);
    let pod = build_pod("shop", "web", "n1").spread(build_term(&[("shard", "a")], "cell"), 1);
    let (node, namespace) = (build_node("n1"), build_namespace("shop"));
    let budget = build_budget("shop", "web", "minAvailable", 1)
        .with(&["spec", "selector"], json!({"matchLabels": {"tier": "a"}}));
    let objects = [
        pod.clone(),
        node.clone(),
        namespace.clone(),
        budget,
        build_deployment("shop", "api", 1, template),
    ];
    let load_engine = || {
        let mut engine = Engine::new(Policy::default());
        count_evaluations(&mut engine, objects.iter().cloned());
        engine.ignore_unread_labels("rack".into());
        engine
    };
    let relabel = |object: &Value, key| object.clone().labels(&[(key, "other")]);
    let cases = [
        (
            &pod,
            &[
                "peer",
                "release",
                "tenant",
                "shard",
                "tier",
                "controller-revision-hash",
            ][..],
        ),
        (&node, &["disk", "row", "cell", "rack", HOSTNAME]),
        (&namespace, &["team"]),
    ];
    for (object, read_keys) in cases {
        assert!(!changes_revision(
            &mut load_engine(),
            &relabel(object, "unread")
        ));
        for key in read_keys {
            assert!(
                changes_revision(&mut load_engine(), &relabel(object, key)),
                "{key}"
            );
        }
    }

    let engine = &mut load_engine();
    let cordoned = relabel(&node, "unread").with(&["spec", "unschedulable"], true);
    assert!(changes_revision(engine, &cordoned));
    // The last change could have added a reader.
    assert!(changes_revision(engine, &relabel(&pod, "unread")));
}
