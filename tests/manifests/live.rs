//! Against a real API server: which manifests start a rollout, and the chart of `helm create`.

use std::{fs, path::Path};

use misplaced::{files::read_manifests, model::Object};
use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, Misplaced, ScheduledCluster, assert_contains_all, build_node,
    find_program,
};

use crate::{format_stream, list_rows, run_in_directory};

const TEMPLATE_PATH: &str = "tests/manifests/template.yaml";

#[test]
fn manifests_are_compared_with_what_the_api_server_stores() {
    let scheduled = ScheduledCluster::start();
    let nodes = ["n1", "n2"].map(|name| {
        build_node(name)
            .schedulable("4", "8Gi")
            .labels(&[("pool", "general")])
    });
    scheduled.cluster.api.seed_objects(&nodes);
    check_helm_chart(&scheduled);
    check_stored_template(&scheduled);
}

fn run_kubectl(scheduled: &ScheduledCluster, args: &[&str]) -> String {
    CommandOutput::capture(&mut scheduled.cluster.build_kubectl_command(args)).expect_success()
}

fn check_helm_chart(scheduled: &ScheduledCluster) {
    let directory = scheduled.cluster.get_temp_directory();
    let run_helm = |command: &str| {
        let mut helm = find_program("helm");
        CommandOutput::capture(helm.args(command.split(' ')).current_dir(directory))
            .expect_success()
    };
    run_helm("create demo");
    let render = |values: &str| {
        let rendered = run_helm(&format!("template demo ./demo --skip-tests --set {values}"));
        fs::write(directory.join("stdin"), rendered).unwrap();
    };
    render("replicaCount=3");
    let lint = run_in_directory(directory, "lint -");
    assert_eq!(lint.expect_success(), "1 object: 0 errors, 0 warnings\n");
    let rendered_path = directory.join("stdin");
    run_kubectl(scheduled, &["apply", "-f", rendered_path.to_str().unwrap()]);
    scheduled.wait_until_quiescent();
    scheduled
        .cluster
        .api
        .write_dump(&directory.join("dump.json"));

    for (values, expected_code, expected_line) in [
        (
            "replicaCount=3",
            0,
            "Applying Deployment/demo would change nothing.",
        ),
        ("autoscaling.enabled=true", 0, "would change nothing."),
        (
            "replicaCount=5",
            0,
            "Deployment/demo: scaled from 3 to 5; 5 of 5 pods fit",
        ),
        (
            "replicaCount=3,image.tag=2",
            0,
            "Deployment/demo: rolled out; 3 of 3 new pods fit",
        ),
        (
            "replicaCount=3,podAnnotations.a=b",
            0,
            "Deployment/demo: rolled out; 3 of 3 new pods fit",
        ),
        (
            "replicaCount=3,nodeSelector.pool=genral",
            1,
            "Deployment/demo: 0 of 3 new pods fit, so the rollout stalls; no node has pool=genral (did you mean general?)",
        ),
    ] {
        render(values);
        let output = run_in_directory(directory, "what-if apply - -f dump.json");
        assert_eq!(output.code, Some(expected_code), "{values}: {output:?}");
        assert_contains_all(&output.stdout, &[expected_line]);
    }
}

fn check_stored_template(scheduled: &ScheduledCluster) {
    let cluster = &scheduled.cluster;
    let (dump_path, changed_path) = ["dump.json", "changed.yaml"]
        .map(|name| cluster.get_temp_directory().join(name))
        .into();
    run_kubectl(scheduled, &["apply", "-f", TEMPLATE_PATH]);
    run_kubectl(scheduled, &["rollout", "restart", "deployment/full"]);
    cluster.api.write_dump(&dump_path);

    // The first reads protobuf, and the second JSON.
    let misplaced = Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), cluster.write_kubeconfig());
    for source in [&[][..], &["-f", dump_path.to_str().unwrap()]] {
        let args = [&["what-if", "apply", TEMPLATE_PATH, "-o", "json"], source].concat();
        let output = misplaced.run_command(&args);
        assert_eq!(
            list_rows(&output.parse_json(), "applied", &["/name", "/action"]),
            ["full none"],
            "{output:?}"
        );
        assert!(!output.stdout.contains("hunter2"));
    }

    let written = run_kubectl(
        scheduled,
        &[
            "create",
            "--dry-run=client",
            "-o",
            "json",
            "-f",
            TEMPLATE_PATH,
        ],
    );
    let written: Value = serde_json::from_str(&written).unwrap();
    let mut pointers = Vec::new();
    list_scalars(
        &written["spec"]["template"],
        "/spec/template".into(),
        &mut pointers,
    );
    assert!(pointers.len() > 90, "{pointers:?}");
    let change_scalar = |pointer: &String| {
        let mut changed = written.clone();
        let value = changed.pointer_mut(pointer).unwrap();
        *value = match &*value {
            Value::Bool(boolean) => json!(!boolean),
            Value::Number(number) => json!(number.as_f64().unwrap() as i64 + 1),
            other => json!(format!("1{}", other.as_str().unwrap())),
        };
        changed
    };
    let changed: Vec<_> = pointers.iter().map(change_scalar).collect();
    fs::write(&changed_path, format_stream(&changed)).unwrap();
    let original = read_templates(TEMPLATE_PATH.as_ref()).remove(0);
    let templates = read_templates(&changed_path);
    assert_eq!(templates.len(), pointers.len());
    for (pointer, template) in pointers.iter().zip(templates) {
        assert_ne!(
            template, original,
            "a change of {pointer} starts no rollout"
        );
    }
}

fn read_templates(path: &Path) -> Vec<misplaced::model::PodTemplate> {
    let manifests = read_manifests(&[path.into()], "default").unwrap();
    let get_template = |object| match object {
        Object::Workload(spec) => spec.template.clone(),
        other => panic!("{other:?} is not a workload"),
    };
    manifests
        .into_iter()
        .map(|manifest| get_template(manifest.object))
        .collect()
}

/// Appends the JSON pointer of each scalar under `value` to `pointers`.
fn list_scalars(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            list_scalars(
                field,
                format!("{pointer}/{}", key.replace('/', "~1")),
                pointers,
            );
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            list_scalars(item, format!("{pointer}/{index}"), pointers);
        }),
        _ => pointers.push(pointer),
    }
}
