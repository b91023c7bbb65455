//! `what-if` against what kubectl then does with the same arguments.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use testbed::random::{InputMode, RandomCluster};
use testbed::reference::{PodName, Report};
use testbed::{
    Build, Cluster, CommandOutput, HOSTNAME, Inspect, build_namespace, build_node, build_pod,
    build_term, prepare_for_creation,
};

use crate::oracle::build_copy;
use crate::{
    build_reference, connect_misplaced, find_pod, get_pod_name, list_active_pods, list_kind,
    wait_for_matching_audit,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    LabelNode,
    LabelNodes,
    LabelPod,
    LabelNamespace,
    Taint,
    Untaint,
    DeletePod,
    DeleteNode,
}

const ACTIONS: [Action; 8] = [
    Action::LabelNamespace,
    Action::LabelNode,
    Action::LabelPod,
    Action::Taint,
    Action::LabelNodes,
    Action::Untaint,
    Action::DeletePod,
    Action::DeleteNode,
];

/// The arguments for one action on a random object, if there is such an object.
fn generate_arguments(
    action: Action,
    objects: &[Value],
    random: &mut RandomCluster,
    rng: &mut Rng,
) -> Option<String> {
    let mut choose_object = |kind: &str, predicate: fn(&Value) -> bool| {
        let objects: Vec<_> = objects
            .iter()
            .filter(|object| object["kind"] == kind && predicate(object))
            .collect();
        rng.choice(objects)
    };
    let get_text = |value: &Value| value.as_str().unwrap().to_owned();
    let name = |object: &Value| get_text(&object["metadata"]["name"]);
    let namespace = |pod: &Value| get_text(&pod["metadata"]["namespace"]);
    // kubectl would wait forever for a pod that is already terminating.
    let pod = choose_object("Pod", |pod| {
        let has_finished =
            pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed";
        pod["metadata"]["deletionTimestamp"].is_null()
            && pod["spec"]["nodeName"].is_string()
            && !has_finished
    })?;
    let node = name(choose_object("Node", |_| true)?);
    let mut label = |kind| format!("{} --overwrite", random.generate_label_argument(kind));
    Some(match action {
        Action::LabelNode => format!("label node/{node} {}", label("Node")),
        Action::LabelNodes => {
            let pool = get_text(
                &choose_object("Node", |node| {
                    node["metadata"]["labels"]["pool"].is_string()
                })?["metadata"]["labels"]["pool"],
            );
            format!("label nodes -l pool={pool} {}", label("Node"))
        }
        Action::LabelPod => format!(
            "label pod {} -n {} {}",
            name(pod),
            namespace(pod),
            label("Pod")
        ),
        Action::LabelNamespace => {
            format!("label namespace {} {}", namespace(pod), label("Namespace"))
        }
        Action::Taint => format!("taint node {node} dedicated=x:NoSchedule --overwrite"),
        Action::Untaint => {
            let node = choose_object("Node", |node| node["spec"]["taints"].is_array())?;
            format!(
                "taint nodes {} {}-",
                name(node),
                get_text(&node["spec"]["taints"][0]["key"])
            )
        }
        Action::DeletePod => format!("delete pod/{} -n {}", name(pod), namespace(pod)),
        Action::DeleteNode => format!("delete node {node}"),
    })
}

/// The findings of `report` whose pod and check are not in `other`.
fn subtract_findings(report: &Value, other: &Value) -> Vec<Value> {
    let findings = |report: &Value| report["findings"].as_array().unwrap().clone();
    let is_same = |a: &Value, b: &Value| {
        ["namespace", "pod", "check"]
            .iter()
            .all(|key| a[key] == b[key])
    };
    let others = findings(other);
    findings(report)
        .into_iter()
        .filter(|it| !others.iter().any(|other| is_same(it, other)))
        .collect()
}

fn list_stranded(report: &Value) -> BTreeSet<PodName> {
    Report::deserialize(report).unwrap().list_stranded_pods()
}

/// Does what the controllers and the scheduler would do after a deletion, with the nodes that
/// `predicted` chose. The reference must find each of those feasible, and no node for the other
/// pods, which it returns.
fn replace_deleted_pods(
    cluster: &Cluster,
    before: &[Value],
    predicted: &Value,
) -> BTreeSet<PodName> {
    let api = &cluster.api;
    let after = api.list_all_objects();
    let has_node = |objects: &[Value], pod: &Value| {
        list_kind(objects, "Node").any(|node| pod.node_name() == Some(node.name()))
    };
    let mut unplaced = BTreeSet::new();
    for pod in list_active_pods(before) {
        let is_tied_to_node = pod["metadata"]["annotations"]["kubernetes.io/config.mirror"]
            .is_string()
            || pod.controller().is_some_and(|it| it["kind"] == "DaemonSet");
        let is_node_deleted = has_node(before, pod) && !has_node(&after, pod);
        let is_deleted = !list_active_pods(&after).any(|it| get_pod_name(it) == get_pod_name(pod));
        if is_node_deleted {
            api.delete(pod);
        } else if is_deleted && is_tied_to_node {
            api.seed_object(&prepare_for_creation(pod));
        }
        if (is_deleted || is_node_deleted) && !is_tied_to_node && !pod.is_terminating() {
            unplaced.insert(get_pod_name(pod));
        }
    }

    let list_feasible_nodes = |name: &PodName| {
        let mut objects = api.list_all_objects();
        objects.retain(|object| !object.is_terminating());
        objects.push(build_copy(find_pod(before, name)));
        build_reference(&objects).list_feasible_nodes(name)
    };
    for placement in predicted["placements"].items() {
        let name = PodName::deserialize(placement).unwrap();
        let node = placement["to"].as_str().unwrap();
        assert!(unplaced.remove(&name), "{placement}");
        assert!(list_feasible_nodes(&name).contains(node), "{placement}");
        api.seed_object(
            &build_copy(find_pod(before, &name))
                .with(&["spec", "nodeName"], node)
                .ready(),
        );
    }
    for name in &unplaced {
        let is_replaced = find_pod(before, name).controller().is_some();
        assert!(
            !is_replaced || list_feasible_nodes(name).is_empty(),
            "{name}"
        );
    }
    unplaced
}

/// Runs `what-if`, then kubectl, and compares. Returns how many findings changed, and whether
/// `what-if` failed.
fn compare_with_kubectl(cluster: &Cluster, command_line: &str) -> (usize, bool) {
    let (misplaced, arguments) = (
        connect_misplaced(cluster),
        Vec::from_iter(command_line.split(' ')),
    );
    let objects = cluster.api.list_all_objects();
    let before = wait_for_matching_audit(&misplaced, &objects);
    let output = CommandOutput::capture(
        misplaced
            .build_command(&["what-if", "-o", "json"])
            .args(&arguments),
    );
    let predicted = output.parse_json();
    assert_eq!(
        cluster.api.list_all_objects(),
        objects,
        "what-if only reads"
    );

    CommandOutput::capture(&mut cluster.build_kubectl_command(&arguments)).expect_success();
    let unplaced = replace_deleted_pods(cluster, &objects, &predicted);
    let after = wait_for_matching_audit(&misplaced, &cluster.api.list_all_objects());

    let (added, mut resolved) = (
        subtract_findings(&after, &before),
        subtract_findings(&before, &after),
    );
    resolved.retain(|finding| {
        let name = PodName::deserialize(finding).unwrap();
        let is_related =
            |pod: &PodName| finding["related"].items().contains(&json!(pod.to_string()));
        !unplaced.contains(&name) && !unplaced.iter().any(is_related)
    });
    let (pending, lost): (BTreeSet<_>, BTreeSet<_>) = unplaced
        .into_iter()
        .partition(|name| find_pod(&objects, name).controller().is_some());
    let mut newly_stranded = &list_stranded(&after) - &list_stranded(&before);
    newly_stranded.extend(pending);
    let loses_unnamed_pod = arguments[1] == "node" && !lost.is_empty();
    let fails = added.iter().any(|it| it["severity"] == "violation")
        || !newly_stranded.is_empty()
        || loses_unnamed_pod;
    assert_eq!(
        BTreeSet::deserialize(&predicted["lost"]).ok(),
        Some(lost),
        "{command_line}"
    );
    assert_eq!(
        predicted["added"].as_array(),
        Some(&added),
        "{command_line}"
    );
    assert_eq!(
        predicted["resolved"].as_array(),
        Some(&resolved),
        "{command_line}"
    );
    assert_eq!(
        BTreeSet::deserialize(&predicted["stranded"]).ok(),
        Some(newly_stranded),
        "{command_line}"
    );
    assert_eq!(output.code, Some(fails.into()), "{command_line}");
    (added.len() + resolved.len(), fails)
}

#[test]
fn what_if_predicts_exactly_what_kubectl_then_does() {
    let cluster = Cluster::start();
    let mut effective_actions = BTreeSet::new();
    for seed in 0..12 {
        println!("seed {seed}");
        let (mut random, mut rng) = (
            RandomCluster::new(seed, InputMode::Schedulable),
            Rng::with_seed(seed),
        );
        // With no kubelet, a deletion finishes only if the pod has no grace period.
        let remove_grace_period =
            |pod: Value| pod.with(&["spec", "terminationGracePeriodSeconds"], 0);
        let objects = random.objects().cloned().map(|it| {
            if it["kind"] == "Pod" {
                remove_grace_period(it)
            } else {
                it
            }
        });
        cluster.api.seed_objects(&objects.collect::<Vec<_>>());
        for action in ACTIONS {
            let Some(command_line) = generate_arguments(
                action,
                &cluster.api.list_all_objects(),
                &mut random,
                &mut rng,
            ) else {
                continue;
            };
            effective_actions
                .extend((compare_with_kubectl(&cluster, &command_line).0 > 0).then_some(action));
        }
        cluster.api.delete_all_objects();
    }
    // The other actions seldom matter on a random object. The next test has cases that do.
    for action in [
        Action::LabelNode,
        Action::LabelPod,
        Action::Taint,
        Action::Untaint,
        Action::DeleteNode,
    ] {
        assert!(effective_actions.contains(&action), "{effective_actions:?}");
    }
}

#[test]
fn what_if_predicts_what_the_label_of_another_namespace_or_its_pod_does() {
    let cluster = Cluster::start();
    let red = json!({"matchLabels": {"team": "red"}});
    cluster.api.seed_objects(&[
        build_node("n1"),
        build_namespace("bank").labels(&[("team", "red")]),
        build_pod("bank", "db", "n1")
            .labels(&[("app", "db")])
            .with(&["spec", "terminationGracePeriodSeconds"], 0),
        build_pod("default", "web", "n1")
            .affinity(build_term(&[("app", "db")], HOSTNAME).with(&["namespaceSelector"], red)),
    ]);
    for (command_line, fails) in [
        ("label namespace bank team-", true),
        ("label ns/bank team=red", false),
        ("label pods -n bank -l app=db app=old --overwrite", true),
        ("label pod/db -n bank app=db --overwrite", false),
        (
            "label nodes -l kubernetes.io/hostname=n1 kubernetes.io/hostname-",
            true,
        ),
        ("label node/n1 kubernetes.io/hostname=n1", false),
        ("delete pod/db -n bank", true),
    ] {
        assert_eq!(
            compare_with_kubectl(&cluster, command_line),
            (1, fails),
            "{command_line}"
        );
    }
}
