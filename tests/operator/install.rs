//! The manifests on a real API server, and the binary as they would run it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testbed::{
    Api, Build, Cluster, CommandOutput, Controller, Misplaced, build_namespace, build_node,
    build_pod, get_object_path, wait_until_eq,
};

use crate::chart::{EVERY_OBJECT, Manifests, build_helm_command, get_array, get_string};
use crate::{BINARY, repository};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/misplaced/leases";

/// The standard error of an install is where the API server's warnings appear.
#[track_caller]
fn assert_succeeds_without_a_warning(output: CommandOutput) {
    assert_eq!((output.code, &*output.stderr), (Some(0), ""));
}

fn apply_plain_manifests(cluster: &Cluster) {
    let mut apply = cluster.build_kubectl_command(&["apply", "--validate=strict", "-f"]);
    assert_succeeds_without_a_warning(CommandOutput::capture(
        apply.arg(repository::resolve_path("manifests/install.yaml")),
    ));
}

/// Has the real controllers create the Deployment's pods, which is when Pod Security is enforced.
fn create_admitted_pods(cluster: &mut Cluster, replicas: usize) -> Vec<Value> {
    let labels = &cluster.api.get("/api/v1/namespaces/misplaced")["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "restricted");
    assert_eq!(labels["pod-security.kubernetes.io/warn"], "restricted");
    cluster.start_controller_manager(&["deployment", "replicaset"]);
    let pods = || cluster.api.list("/api/v1/namespaces/misplaced/pods");
    wait_until_eq(replicas, || pods().len());
    pods()
}

fn create_pod_token(cluster: &Cluster, pod: &Value) -> String {
    cluster
        .api
        .create_service_account_token("misplaced", get_string(&pod["spec"]["serviceAccountName"]))
}

/// Runs the binary as the kubelet would, with the pod's arguments, variables, token and probes. Only the address differs.
fn run_as_pod(cluster: &Cluster, pod: &Value) -> Controller {
    let container = &pod["spec"]["containers"][0];
    let arguments: Vec<_> = get_array(&container["args"])
        .iter()
        .map(get_string)
        .collect();
    let kubeconfig = cluster.write_kubeconfig_with_token(&create_pod_token(cluster, pod));
    let mut command = Misplaced::new(BINARY, kubeconfig).build_command(&arguments);
    for variable in get_array(&container["env"]) {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some(field) => field.split('.').fold(pod, |parent, key| &parent[key]),
            None => &variable["value"],
        };
        command.env(get_string(&variable["name"]), get_string(value));
    }
    let controller = Controller::spawn(&mut command);
    for probe in ["livenessProbe", "readinessProbe"] {
        wait_until_eq(200, || {
            controller
                .get(get_string(&container[probe]["httpGet"]["path"]))
                .0
        });
    }
    controller
}

/// A stub of one of the Prometheus Operator's CRDs, which accepts any spec.
fn create_stub_crd(api: &Api, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    api.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }));
    let served = format!("/apis/monitoring.coreos.com/v1/{plural}");
    wait_until_eq(200, || api.send("GET", &served, None).unwrap().status);
}

#[test]
fn the_plain_install_warns_about_a_relabelled_node_with_only_its_own_token() {
    let mut cluster = Cluster::start();
    apply_plain_manifests(&cluster);
    let replica = create_admitted_pods(&mut cluster, 1).remove(0);
    assert_eq!(
        replica["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"],
        true
    );
    let gpu = build_node("n1").labels(&[("pool", "gpu")]);
    let train = build_pod("ml", "train", "n1").node_selector(&[("pool", "gpu")]);
    cluster
        .api
        .seed_objects(&[build_namespace("ml"), gpu.clone(), train]);

    let mut controller = run_as_pod(&cluster, &replica);
    cluster.api.set_label(&gpu, "pool", Some("general"));
    wait_until_eq(["ml/train NodeSelector"], || {
        controller.scrape().list_findings()
    });
    wait_until_eq(["ml/train NodeSelectorViolated"], || {
        cluster.api.list_event_reasons()
    });
    cluster.api.set_label(&gpu, "pool", Some("gpu"));
    wait_until_eq(
        [
            "ml/train NodeSelectorViolated",
            "ml/train PlacementRestored",
        ],
        || cluster.api.list_event_reasons(),
    );

    let lease = cluster.api.get(&format!("{LEASES}/misplaced"));
    assert!(
        get_string(&lease["spec"]["holderIdentity"])
            .starts_with(get_string(&replica["metadata"]["name"])),
        "{lease}"
    );
    assert_eq!(controller.terminate().code(), Some(0));
    assert!(
        !controller.process.read_log().contains("orbidden"),
        "{}",
        controller.process.read_log()
    );
}

#[test]
fn the_token_may_do_what_the_auditor_needs_and_nothing_else() {
    let cluster = Cluster::start();
    apply_plain_manifests(&cluster);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "misplaced", "name": "key"}});
    let web = build_pod("shop", "web", "n1");
    cluster.api.seed_objects(&[
        build_namespace("shop"),
        build_node("n1"),
        secret.clone(),
        web.clone(),
    ]);
    let auditor = cluster.api.with_token(&create_pod_token(
        &cluster,
        Manifests::load_plain().get_pod_template(),
    ));

    // RBAC has caught up once this is complete, so the refusals below are not caused by its delay.
    wait_until_eq(
        BTreeSet::from(
            [
                r#"["create","get","update"] ["leases"] ["misplaced"]"#,
                r#"["create","list","patch"] ["events"] null"#,
                r#"["list","watch"] ["namespaces","nodes","pods"] null"#,
                r#"["list","watch"] ["persistentvolumeclaims","persistentvolumes"] null"#,
                r#"["list","watch"] ["daemonsets","deployments","statefulsets"] null"#,
                r#"["list","watch"] ["jobs"] null"#,
                r#"["list","watch"] ["poddisruptionbudgets"] null"#,
                r#"["list","watch"] ["priorityclasses"] null"#,
                r#"["list","watch"] ["csidrivers","csinodes","storageclasses"] null"#,
            ]
            .map(String::from),
        ),
        || list_granted_rules(&auditor),
    );

    let relabel = json!({"metadata": {"labels": {"a": "b"}}});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "other"}});
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}});
    for (method, path, body) in [
        ("GET", get_object_path(&secret), None),
        ("GET", "/api/v1/secrets".into(), None),
        ("GET", "/api/v1/configmaps".into(), None),
        ("PATCH", get_object_path(&web), Some(&relabel)),
        ("DELETE", get_object_path(&web), None),
        ("POST", get_object_path(&web) + "/eviction", Some(&eviction)),
        ("PATCH", get_object_path(&build_node("n1")), Some(&relabel)),
        ("POST", LEASES.into(), Some(&lease)),
        ("PUT", format!("{LEASES}/other"), Some(&lease)),
    ] {
        assert_eq!(
            auditor.send(method, &path, body).unwrap().status,
            403,
            "{method} {path}"
        );
    }
}

#[test]
fn the_developer_role_grants_only_the_kinds_that_name_no_other_tenant() {
    let cluster = Cluster::start();
    let values = "developerRole.enabled=true,developerRole.subjects[0].kind=Group,\
        developerRole.subjects[0].name=system:serviceaccounts:shop";
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "shop", "name": "ci"}});
    cluster
        .api
        .seed_objects(&[build_namespace("shop"), account]);
    for object in Manifests::render(values).0 {
        if object["metadata"]["name"] == "misplaced-developer" {
            cluster.api.create(&object);
        }
    }
    let token = cluster.api.create_service_account_token("shop", "ci");
    let expected = [
        r#"["list","watch"] ["nodes"] null"#,
        r#"["list","watch"] ["priorityclasses"] null"#,
        r#"["list","watch"] ["csidrivers","csinodes","storageclasses"] null"#,
    ];
    wait_until_eq(BTreeSet::from(expected.map(String::from)), || {
        list_granted_rules(&cluster.api.with_token(&token))
    });
}

/// The user's RBAC rules according to the API server, without the self-reviews that every user has.
fn list_granted_rules(user: &Api) -> BTreeSet<String> {
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "metadata": {},
        "spec": {"namespace": "misplaced"},
    });
    let line = |rule: &Value| {
        let sorted = |key| {
            json!(
                get_array(&rule[key])
                    .iter()
                    .map(get_string)
                    .collect::<BTreeSet<_>>()
            )
        };
        format!(
            "{} {} {}",
            sorted("verbs"),
            sorted("resources"),
            rule["resourceNames"]
        )
    };
    let review = user.create(&review);
    let lines = get_array(&review["status"]["resourceRules"])
        .iter()
        .map(line);
    lines.filter(|line| !line.contains("selfsubject")).collect()
}

#[test]
fn helm_installs_every_option_and_both_replicas_honour_the_exemptions() {
    let mut cluster = Cluster::start();
    cluster
        .api
        .create(Manifests::load_plain().get_object("Namespace"));
    create_stub_crd(&cluster.api, "ServiceMonitor");
    create_stub_crd(&cluster.api, "PrometheusRule");
    let values = format!(
        "{EVERY_OBJECT},replicas=2,eventDelay=0s,ignoreTaints={{example.com/*}},disableChecks={{NodeAffinity}}"
    );
    let mut install = build_helm_command("install", &["--set", &values]);
    install.env("KUBECONFIG", cluster.write_kubeconfig()).env(
        "KUBECACHEDIR",
        cluster.get_temp_directory().join("helm-cache"),
    );
    assert_succeeds_without_a_warning(CommandOutput::capture(&mut install));
    for object in &Manifests::render(&values).0 {
        cluster.api.get(&get_object_path(object));
    }

    cluster.api.seed_objects(&[
        build_namespace("shop"),
        build_node("transient").taint("example.com/maintenance", "NoSchedule"),
        build_node("reserved").taint("dedicated", "NoSchedule"),
        build_node("plain"),
        build_pod("shop", "on-transient", "transient"),
        build_pod("shop", "on-reserved", "reserved"),
        build_pod("shop", "by-affinity", "plain").node_affinity("pool", "In", &["gpu"]),
        build_pod("shop", "by-selector", "plain").node_selector(&[("pool", "gpu")]),
    ]);
    let pods = create_admitted_pods(&mut cluster, 2);
    let replicas: Vec<_> = pods.iter().map(|pod| run_as_pod(&cluster, pod)).collect();
    for replica in &replicas {
        wait_until_eq(
            ["shop/by-selector NodeSelector", "shop/on-reserved Taint"],
            || replica.scrape().list_findings(),
        );
    }
    wait_until_eq(["shop/by-selector NodeSelectorViolated"], || {
        cluster.api.list_event_reasons()
    });
    let leaders = replicas
        .iter()
        .filter_map(|replica| replica.scrape().sum_values("misplaced_leader", &[]));
    assert_eq!(leaders.sum::<f64>(), 1.0);
}
