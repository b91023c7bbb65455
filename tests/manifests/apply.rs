//! `what-if apply` against a dump.

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, HOSTNAME, assert_contains_all, assert_fails_with, bind_claim,
    build_claim, build_daemon_set, build_deployment, build_job, build_node, build_pod,
    build_priority_class, build_stateful_set, build_storage_class, build_template, build_term,
};

use crate::{format_stream, list_rows, run_with_files};

const NODES: [&str; 3] = ["n1", "n2", "n3"];
const IMAGE: [&str; 6] = ["spec", "template", "spec", "containers", "0", "image"];

/// Three nodes of 4 CPUs, with `objects`.
fn build_cluster(objects: &[&[Value]]) -> Vec<Value> {
    let nodes = NODES.map(|name| {
        build_node(name)
            .schedulable("4", "8Gi")
            .labels(&[("pool", "general")])
    });
    [
        &nodes[..],
        &[build_pod("other", "idle", "n1")],
        &objects.concat(),
    ]
    .concat()
}

/// `workload`, and a Ready pod of it on each of `nodes`.
fn build_running(workload: &Value, nodes: &[&str]) -> Vec<Value> {
    let (kind, name) = (
        workload["kind"].as_str().unwrap(),
        workload["metadata"]["name"].as_str().unwrap(),
    );
    let build = |(ordinal, node): (usize, &&str)| {
        let pod = (workload["spec"]["template"].clone())
            .with(&["kind"], "Pod")
            .with(&["metadata", "namespace"], "shop")
            .with(&["metadata", "name"], format!("{name}-{ordinal}"))
            .with(&["spec", "nodeName"], *node);
        if kind == "Deployment" {
            return pod.owned_by_deployment(name);
        }
        let pod = pod.labels(&[("controller-revision-hash", "old")]).with(
            &["metadata", "ownerReferences"],
            json!([{"kind": kind, "name": name, "controller": true}]),
        );
        if kind != "DaemonSet" {
            return pod;
        }
        let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
        let required =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        pod.with(&["spec", "affinity", "nodeAffinity"], required)
    };
    nodes
        .iter()
        .enumerate()
        .map(build)
        .chain([workload.clone()])
        .collect()
}

fn run_apply(cluster: &[Value], manifests: &[Value], flags: &str) -> CommandOutput {
    let files = [
        ("dump.yaml", &*format_stream(cluster)),
        ("app.yaml", &*format_stream(manifests)),
    ];
    run_with_files(
        format!("what-if apply app.yaml -f dump.yaml {flags}").trim(),
        &files,
    )
}

#[track_caller]
fn assert_table(
    cluster: &[Value],
    manifests: &[Value],
    expected_code: i32,
    expected_lines: &[&str],
) {
    let output = run_apply(cluster, manifests, "");
    assert_contains_all(&output.stdout, expected_lines);
    assert_eq!(output.code, Some(expected_code), "{output:?}");
}

fn list_placements(cluster: &[Value], manifests: &[Value]) -> Vec<String> {
    list_rows(
        &run_apply(cluster, manifests, "-o json").parse_json(),
        "placements",
        &["/pod", "/to"],
    )
}

fn build_anti_affine(replicas: u32) -> Value {
    let template = build_template("web").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    build_deployment("shop", "web", replicas, template)
}

fn build_sized(name: &str, replicas: u32, cpu: &str) -> Value {
    build_deployment(
        "shop",
        name,
        replicas,
        build_template(name).requests(&[("cpu", cpu)]),
    )
}

#[test]
fn a_typo_in_a_node_selector_is_named() {
    for (label, expected) in [
        (
            ("pool", "genral"),
            "no node has pool=genral (did you mean general?)",
        ),
        (
            ("pol", "general"),
            "no node has pol=general (did you mean pool=general?)",
        ),
        (
            ("hostname", "n1"),
            "no node has hostname=n1 (did you mean kubernetes.io/hostname=n1?)",
        ),
        (
            ("pool", "gpu"),
            "3 nodes do not match its node selector pool=gpu\n",
        ),
    ] {
        let demo = build_deployment(
            "shop",
            "demo",
            12,
            build_template("demo").node_selector(&[label]),
        );
        assert_table(
            &build_cluster(&[]),
            &[demo],
            1,
            &[&format!("Deployment/demo: 0 of 12 pods fit; {expected}")],
        );
    }
}

#[test]
fn only_a_changed_template_rolls_out() {
    let web = build_sized("web", 2, "1");
    let restarted_at = [
        "spec",
        "template",
        "metadata",
        "annotations",
        "kubectl.kubernetes.io/restartedAt",
    ];
    let cluster = build_cluster(&[&build_running(
        &web.clone().with(&restarted_at, "earlier"),
        &NODES[..2],
    )]);
    for (manifest, expected) in [
        (web.clone(), "none"),
        (web.clone().with(&["spec", "replicas"], Value::Null), "none"),
        (web.clone().with(&restarted_at, "earlier"), "none"),
        (build_sized("web", 2, "1000m"), "none"),
        (
            web.clone().with(&["spec", "strategy", "type"], "Recreate"),
            "update",
        ),
        (
            web.clone()
                .with(&IMAGE, "app:2")
                .with(&["spec", "paused"], true),
            "update",
        ),
        (build_sized("web", 3, "1"), "scale 3 3"),
        (web.clone().with(&IMAGE, "app:2"), "rollout 2 2"),
        (web.clone().with(&restarted_at, "later"), "rollout 2 2"),
        (build_sized("web", 5, "500m"), "rollout 5 5"),
        (
            build_sized("api", 1, "1").with(&["spec", "replicas"], Value::Null),
            "create 1 1",
        ),
        (
            build_sized("api", 1, "9").with(&["spec", "paused"], true),
            "create",
        ),
    ] {
        let output = run_apply(&cluster, std::slice::from_ref(&manifest), "-o json");
        let report = output.parse_json();
        assert_eq!(
            list_rows(&report, "applied", &["/action", "/placed", "/desired"]),
            [expected],
            "{manifest}"
        );
        assert_eq!(
            report["placements"] == json!([]),
            !expected.contains(' '),
            "{manifest}"
        );
        assert_eq!(output.code, Some(0), "{manifest}");
    }
}

#[test]
fn a_deadlock_gets_the_fix_that_the_simulation_confirms() {
    let web = build_anti_affine(3);
    let cluster = build_cluster(&[&build_running(&web, &NODES)]);
    let changed = web.with(&IMAGE, "app:2");
    let fix = "With maxUnavailable: 1 in its strategy, the rollout of Deployment/web would complete, and at least 2 pods would stay Ready.";
    assert_table(
        &cluster,
        std::slice::from_ref(&changed),
        1,
        &["0 of 3 new pods fit, so the rollout stalls", fix],
    );
    let restart = run_with_files(
        "what-if restart deploy/web -f -",
        &[("stdin", &format_stream(&cluster))],
    );
    assert_contains_all(&restart.stdout, &[fix]);

    let fixed = changed
        .clone()
        .with(&["spec", "strategy", "rollingUpdate", "maxUnavailable"], 1);
    assert_table(&cluster, &[fixed], 0, &["rolled out; 3 of 3 new pods fit"]);

    let unfixable = changed.with(&["spec", "template", "spec", "nodeSelector", "pool"], "gpu");
    let report = run_apply(&cluster, &[unfixable], "-o json").parse_json();
    assert_eq!(list_rows(&report, "stranded", &["/pod"]), ["web-new-1"]);
    assert_eq!(report["rolloutFixes"], Value::Null);
}

#[test]
fn a_new_strategy_resumes_a_stalled_rollout() {
    let web = build_anti_affine(3);
    let stalled = web
        .clone()
        .with(&["status"], json!({"replicas": 4, "updatedReplicas": 1}));
    let cluster = build_cluster(&[&build_running(&stalled, &["n1", "n2", "n3", ""])]);
    assert_table(
        &cluster,
        std::slice::from_ref(&web),
        0,
        &["would change nothing"],
    );
    let fixed = web.with(&["spec", "strategy", "rollingUpdate", "maxUnavailable"], 1);
    assert_table(&cluster, &[fixed], 0, &["rolled out; 3 of 3 new pods fit"]);
}

#[test]
fn a_rollout_waits_for_the_capacity_that_a_later_one_frees() {
    let large = build_sized("large", 3, "3").with(&["spec", "strategy", "type"], "Recreate");
    let cluster = build_cluster(&[
        &build_running(&build_sized("web", 3, "1"), &NODES),
        &build_running(&large, &NODES),
    ]);
    let web = build_sized("web", 3, "1").with(&IMAGE, "app:2");
    assert_table(
        &cluster,
        std::slice::from_ref(&web),
        1,
        &["0 of 3 new pods fit"],
    );
    let smaller = build_sized("large", 3, "1").with(&["spec", "strategy", "type"], "Recreate");
    assert_table(
        &cluster,
        &[web, smaller],
        0,
        &["Deployment/web: rolled out; 3 of 3 new pods fit"],
    );
}

#[test]
fn a_workload_at_zero_replicas_starts_with_its_new_template() {
    let cluster = build_cluster(&[&[build_anti_affine(0)]]);
    let placements = list_placements(&cluster, &[build_anti_affine(3).with(&IMAGE, "app:2")]);
    assert_eq!(
        placements,
        ["web-new-1 n2", "web-new-2 n3", "web-new-3 n1"]
            .map(String::from)
            .to_vec()
    );
}

#[test]
fn a_sidecar_is_kept_and_a_limit_range_default_is_replaced() {
    let requests = ["spec", "containers", "0", "resources", "requests", "cpu"];
    let web = build_deployment("shop", "web", 1, build_template("web"));
    let [pod, _] = build_running(&web, &["n1"]).try_into().unwrap();
    let sidecar =
        json!({"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "1"}}});
    for (pod, expected_code, expected) in [
        (
            pod.clone().with_item(&["spec", "containers"], sidecar),
            1,
            "it requests 5",
        ),
        (pod.with(&requests, "1"), 0, "1 of 1 new pod fits"),
    ] {
        assert_table(
            &build_cluster(&[&[web.clone(), pod]]),
            &[build_sized("web", 1, "4")],
            expected_code,
            &[expected],
        );
    }
}

#[test]
fn a_daemon_set_follows_its_template_and_new_nodes() {
    let agent = build_daemon_set(
        "shop",
        "agent",
        build_template("agent").requests(&[("cpu", "1")]),
    );
    let cluster = build_cluster(&[&build_running(&agent, &NODES)]);
    let changed = agent.clone().with(&IMAGE, "app:2");
    assert_eq!(
        list_placements(&cluster, &[changed]),
        ["agent-0-new n1", "agent-1-new n2", "agent-2-new n3"]
    );
    let narrowed = agent.with(
        &["spec", "template", "spec", "nodeSelector", HOSTNAME],
        "n2",
    );
    assert_eq!(list_placements(&cluster, &[narrowed]), ["agent-1-new n2"]);

    let node = build_node("n4").schedulable("8", "8Gi");
    assert_eq!(
        list_placements(&cluster, &[node.clone(), build_sized("web", 1, "7")]),
        ["agent-new-1 n4", "web-new-2 n4"]
    );
    assert_table(
        &cluster,
        &[node, build_sized("web", 1, "8")],
        1,
        &["0 of 1 pod fits"],
    );

    let large = build_daemon_set(
        "shop",
        "large",
        build_template("large").requests(&[("cpu", "4")]),
    );
    assert_table(
        &cluster,
        &[large],
        1,
        &["DaemonSet/large: 0 of 3 pods fit; n1 has 3 cpu free"],
    );
}

#[test]
fn a_stateful_set_updates_down_to_its_partition() {
    let db = build_stateful_set("shop", "db", 3, build_template("db"));
    let cluster = build_cluster(&[&build_running(
        &db.clone()
            .with(&["status", "updateRevision"], "old")
            .with(&["status", "currentRevision"], "old"),
        &NODES,
    )]);
    assert_table(
        &cluster,
        std::slice::from_ref(&db),
        0,
        &["would change nothing"],
    );
    let changed = db
        .clone()
        .with(&IMAGE, "app:2")
        .with(&["spec", "updateStrategy", "rollingUpdate", "partition"], 1);
    let report = run_apply(&cluster, &[changed], "-o json").parse_json();
    assert_eq!(
        list_rows(&report, "placements", &["/pod"]),
        ["db-2", "db-1"]
    );

    // No pod is replaced, but none could be.
    let on_delete = (db
        .clone()
        .with(&["spec", "updateStrategy", "type"], "OnDelete"))
    .with(&["spec", "template", "spec", "nodeSelector", "pool"], "gpu");
    let report = run_apply(&cluster, &[on_delete], "-o json").parse_json();
    assert_eq!(
        list_rows(&report, "stranded", &["/pod", "/node"]),
        ["db-0 n1", "db-1 n2", "db-2 n3"]
    );

    let parallel = db.with(&["spec", "podManagementPolicy"], "Parallel");
    assert_table(
        &cluster,
        &[parallel],
        2,
        &["app.yaml:2: the API server refuses to change the podManagementPolicy"],
    );
}

#[test]
fn jobs_create_their_parallel_pods() {
    let job = build_job(
        "shop",
        "load",
        build_template("load").requests(&[("cpu", "3")]),
    )
    .with(&["spec", "parallelism"], 4);
    let cluster = build_cluster(&[]);
    assert_table(
        &cluster,
        std::slice::from_ref(&job),
        1,
        &["Job/load: 3 of 4 pods fit"],
    );
    assert_table(
        &cluster,
        &[job.clone().with(&["spec", "completions"], 2)],
        0,
        &["2 of 2 pods fit"],
    );
    assert_eq!(
        list_placements(&cluster, &[job.clone().with(&["spec", "suspend"], true)]),
        [""; 0]
    );

    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly", "namespace": "shop"},
        "spec": {"jobTemplate": {"spec": job["spec"]}}});
    let manifests = [cron_job, build_sized("web", 1, "3")];
    assert_table(
        &cluster,
        &manifests,
        1,
        &[
            "CronJob/nightly: 2 of 4 pods fit",
            "Deployment/web: created; 1 of 1 pod fits",
        ],
    );

    let mut live = job.clone();
    live["spec"]["template"] = live["spec"]["template"]
        .take()
        .labels(&[("job-name", "load")]);
    let cluster = build_cluster(&[&build_running(&live, &NODES)]);
    assert_table(
        &cluster,
        std::slice::from_ref(&job),
        0,
        &["would change nothing"],
    );
    assert_table(
        &cluster,
        &[job.with(&IMAGE, "app:2")],
        2,
        &["refuses to change the template of an existing Job"],
    );
}

#[test]
fn pods_are_created_once() {
    let tainted = build_node("n4").taint("dedicated", "NoSchedule");
    let cluster = build_cluster(&[&[
        tainted,
        build_pod("shop", "debug", "n2").labels(&[("a", "b")]),
    ]]);
    assert_table(
        &cluster,
        &[build_pod("shop", "debug", "")],
        0,
        &["would change nothing"],
    );
    let moved = build_pod("shop", "debug", "").node_selector(&[(HOSTNAME, "n3")]);
    assert_table(
        &cluster,
        &[moved],
        2,
        &["refuses to change the placement rules and requests of an existing Pod"],
    );
    let selective = build_pod("shop", "first", "").node_selector(&[(HOSTNAME, "n3")]);
    assert_eq!(
        list_placements(&cluster, &[selective, build_pod("shop", "second", "n4")]),
        ["first n3", "second n4"]
    );
    assert_table(
        &cluster,
        &[build_pod("shop", "lost", "n9")],
        2,
        &["nodeName is n9, and there is no such node"],
    );
}

#[test]
fn a_claim_keeps_its_volume_and_new_classes_apply() {
    let claim = build_claim("shop", "data", "disk");
    let cluster = build_cluster(&[
        &bind_claim(claim.clone(), Some((HOSTNAME, "n3"))),
        &[build_storage_class("disk")],
    ]);
    let template = build_template("web")
        .claim("data")
        .claim("fresh")
        .priority_class("high");
    let manifests = [
        build_deployment("shop", "web", 1, template),
        claim,
        build_claim("shop", "fresh", "disk"),
        build_priority_class("high", 100),
    ];
    assert_eq!(list_placements(&cluster, &manifests), ["web-new-1 n3"]);
    assert_table(
        &cluster,
        &manifests,
        0,
        &["Applying 4 objects would complete."],
    );
    assert_table(
        &cluster,
        &manifests[..2],
        2,
        &["PersistentVolumeClaim fresh is not in the input"],
    );
}

#[test]
fn a_node_manifest_is_merged_into_the_live_node() {
    let web = build_deployment(
        "shop",
        "web",
        1,
        build_template("web").node_selector(&[("pool", "general")]),
    );
    let cluster = build_cluster(&[&build_running(&web, &["n2"])]);
    assert_table(&cluster, &[build_node("n2")], 0, &["would change nothing"]);
    let report = run_apply(
        &cluster,
        &[build_node("n2").labels(&[("pool", "gpu")])],
        "-o json",
    )
    .parse_json();
    assert_eq!(
        list_rows(&report, "added", &["/pod", "/check"]),
        ["web-0 NodeSelector"]
    );
}

#[test]
fn new_findings_are_reported() {
    let template =
        build_template("queue").anti_affinity(build_term(&[("name", "queue")], HOSTNAME));
    let report = run_apply(
        &build_cluster(&[]),
        &[build_deployment("shop", "queue", 1, template)],
        "-o json",
    )
    .parse_json();
    assert_eq!(
        list_rows(&report, "added", &["/pod", "/check"]),
        ["queue-new-1 IneffectiveAntiAffinity"]
    );
}

#[test]
fn a_malformed_object_is_unknown_and_the_others_are_simulated() {
    let manifests = [
        build_sized("bad", 1, "1 core"),
        build_sized("good", 1, "1"),
        build_pod("shop", "pod", "").with(&["spec", "containers"], "app"),
        build_sized("negative", 1, "1").with(&["spec", "replicas"], -1),
    ];
    let output = run_apply(&build_cluster(&[]), &manifests, "-o json");
    let report = output.parse_json();
    assert_eq!(list_rows(&report, "placements", &["/pod"]), ["good-new-1"]);
    assert_eq!(
        list_rows(&report, "unknown", &["/workload/name"]),
        ["bad", "pod", "negative"]
    );
    let reasons = list_rows(&report, "unknown", &["/reason"]).join("\n");
    assert_contains_all(
        &reasons,
        &[
            "app.yaml:2: ",
            "\"1 core\"",
            "app.yaml:6: the Pod does not decode",
            "app.yaml:8: the replica count -1",
        ],
    );
    assert_eq!(output.code, Some(2));
}

#[test]
fn a_workload_whose_live_object_is_missing_is_unknown() {
    let web = build_anti_affine(3);
    let cluster = build_cluster(&[&build_running(&web, &NODES)[..3]]);
    assert_table(
        &cluster,
        &[web],
        2,
        &[
            "the live Deployment was not read",
            "kubectl get deployments",
        ],
    );
}

#[test]
fn the_namespace_flag_applies_to_manifests_without_one() {
    let web = build_sized("web", 1, "1");
    let cluster = build_cluster(&[&build_running(&web, &["n1"])]);
    let manifests = [
        web.with(&["metadata", "namespace"], Value::Null),
        build_pod("other", "idle", ""),
    ];
    for (flags, expected) in [
        ("-o json", "default create"),
        ("-o json -n shop", "shop none"),
    ] {
        let report = run_apply(&cluster, &manifests, flags).parse_json();
        assert_eq!(
            list_rows(&report, "applied", &["/namespace", "/action"]),
            [expected, "other none"]
        );
    }
}

#[test]
fn unusable_input_is_refused() {
    let (cluster, web) = (build_cluster(&[]), build_sized("web", 1, "1"));
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});
    assert_fails_with(
        &run_apply(&cluster, &[service], ""),
        &["no workload in app.yaml"],
    );
    assert_fails_with(
        &run_apply(&cluster, &[build_sized("web", 2_000_000, "1")], ""),
        &["limit of 150000"],
    );
    assert_fails_with(
        &run_apply(&cluster, &[web], "-l app=web"),
        &["-l, --all and -A do not apply"],
    );
    assert_fails_with(
        &run_with_files("what-if apply - -f -", &[]),
        &["cannot both be stdin"],
    );
    assert_fails_with(
        &run_with_files("what-if apply -f app.yaml", &[]),
        &["-f is the cluster's dump"],
    );
}
