//! What a user of kubectl expects: flags anywhere, names, completion and a watch.

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::Value;
use testbed::{
    Build, Cluster, CommandOutput, Misplaced, Process, build_deployment, build_namespace,
    build_node, build_pod, build_template, find_program, parse_yaml_documents, wait_until,
    wait_until_eq,
};

use crate::{BINARY, SHOP, run_command, run_on_shop};

#[test]
fn flags_before_the_command_mean_the_same_as_after_it() {
    let before = run_command(&["-n", "ml", "-f", SHOP, "-o", "json", "audit"]);
    assert_eq!(
        before.parse_json(),
        run_on_shop("audit -n ml -o json").parse_json()
    );
}

#[test]
fn names_and_rows_without_headers_suit_a_pipe() {
    assert_eq!(
        run_on_shop("audit -n ml -o name").stdout,
        "pod/ranker-84d5f6c7b-w9hg5\n"
    );
    let rows = run_on_shop("audit -n ml -o wide --no-headers").stdout;
    let pods: Vec<_> = rows
        .lines()
        .map(|row| row.split_whitespace().nth(3))
        .collect();
    assert_eq!(pods, [Some("ranker-84d5f6c7b-w9hg5")]);
    assert_eq!(
        run_on_shop("what-if delete pod ranker-84d5f6c7b-w9hg5 -o name").stdout,
        "pod/ranker-84d5f6c7b-w9hg5\n"
    );
}

/// `program` with the binary under each of its names on `PATH`, and with the cluster's kubeconfig.
fn build_shell_command(cluster: &Cluster, program: &str) -> Command {
    let directory = cluster.get_temp_directory().join("bin");
    if fs::create_dir(&directory).is_ok() {
        for name in [
            "misplaced",
            "kubectl-misplaced",
            "kubectl_complete-misplaced",
        ] {
            symlink(BINARY, directory.join(name)).unwrap();
        }
        symlink("/bin/cat", directory.join("less")).unwrap();
    }
    let mut command = find_program(program);
    let path = [directory]
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    command
        .env("PATH", env::join_paths(path).unwrap())
        .env("KUBECONFIG", cluster.write_kubeconfig());
    command
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("KUBERNETES_SERVICE_PORT");
    command
}

fn get_context_name(kubeconfig: &Path) -> String {
    let config = &parse_yaml_documents(&fs::read_to_string(kubeconfig).unwrap())[0];
    config["current-context"].as_str().unwrap().into()
}

fn assert_completions(cluster: &Cluster) {
    let context = get_context_name(&cluster.write_kubeconfig());
    for (words, expected) in [
        ("wh", "what-if"),
        ("audit --check Sing", "SingleDomain"),
        (&format!("audit --context {}", &context[..1]), &context),
        ("audit -n sh", "shop"),
        ("what-if drain n", "n1 n2"),
        ("what-if restart -n shop deploy/", "deploy/web"),
        ("what-if delete -n shop pod t", "train"),
        ("explain -n shop tr", "train"),
        ("explain -n default tr", ""),
    ] {
        let script = format!(
            "source <(misplaced completion bash); COMP_WORDS=(misplaced {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p misplaced | grep -o '_[a-z_]*') misplaced \"${{COMP_WORDS[-1]}}\"; echo ${{COMPREPLY[@]}}"
        );
        let in_bash =
            CommandOutput::capture(build_shell_command(cluster, "bash").args(["-c", &script]))
                .expect_success();
        assert_eq!(in_bash.trim(), expected, "{words}");

        let mut kubectl = build_shell_command(cluster, "kubectl");
        let as_plugin = CommandOutput::capture(
            kubectl
                .args(["__complete", "misplaced"])
                .args(words.split(' ')),
        )
        .expect_success();
        let candidates: Vec<_> = as_plugin
            .lines()
            .filter(|line| !line.starts_with(':'))
            .collect();
        assert_eq!(candidates.join(" "), expected, "kubectl misplaced {words}");
    }
}

/// Substitutes the variables as k9s does, and runs each plugin.
fn assert_k9s_plugins(cluster: &Cluster) {
    let plugins = &parse_yaml_documents(&fs::read_to_string("contrib/k9s-plugins.yaml").unwrap())
        [0]["plugins"];
    let context = get_context_name(&cluster.write_kubeconfig());
    let cases = [
        ("misplaced-explain", "pods", "train", "shop/train"),
        (
            "misplaced-what-if-restart",
            "deployments",
            "web",
            "Restarting Deployment/web",
        ),
        ("misplaced-what-if-drain", "nodes", "n2", "Draining n2"),
    ];
    assert_eq!(plugins.as_object().unwrap().len(), cases.len());
    for (plugin, resource, name, expected) in cases {
        let variables = [
            ("$CONTEXT", &*context),
            ("$NAMESPACE", "shop"),
            ("$RESOURCE_NAME", resource),
            ("$NAME", name),
        ];
        let substitute = |arg: &Value| {
            variables.iter().fold(
                arg.as_str().unwrap().to_owned(),
                |arg, (variable, value)| arg.replace(variable, value),
            )
        };
        let mut command =
            build_shell_command(cluster, plugins[plugin]["command"].as_str().unwrap());
        let output = CommandOutput::capture(
            command.args(
                plugins[plugin]["args"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(substitute),
            ),
        );
        testbed::assert_contains_all(&output.expect_success(), &[expected]);
    }
}

fn assert_watch(cluster: &mut Cluster, gpu_node: &Value) {
    let misplaced = Misplaced::new(BINARY, cluster.write_kubeconfig());
    let table = Process::spawn(&mut misplaced.build_command(&["audit", "--watch"]));
    wait_until("the watch has started", || {
        table.read_log().contains("No findings")
    });
    let json = Process::spawn(&mut misplaced.build_command(&["audit", "-w", "-o", "json"]));
    let list_events = || {
        let changes = json
            .read_log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .collect::<Vec<_>>();
        changes
            .iter()
            .map(|change| {
                format!(
                    "{} {}",
                    change["type"].as_str().unwrap(),
                    change["finding"]["pod"].as_str().unwrap()
                )
            })
            .collect::<Vec<_>>()
    };
    cluster.api.set_label(gpu_node, "pool", Some("general"));
    wait_until_eq(["ADDED train"], list_events);
    wait_until("the table shows the finding", || {
        table.read_log().contains("stranded: n1 has pool=general")
    });
    cluster.api.set_label(gpu_node, "pool", Some("gpu"));
    wait_until_eq(["ADDED train", "RESOLVED train"], list_events);
    cluster.kill_api_server();
    wait_until("the watch says that it is stale", || {
        table.read_log().contains("warning: cannot watch")
    });
}

#[test]
fn completion_k9s_and_a_watch_work_on_a_real_cluster() {
    let mut cluster = Cluster::start();
    let gpu_node = build_node("n1").labels(&[("pool", "gpu")]);
    cluster.api.seed_objects(&[
        build_namespace("shop"),
        gpu_node.clone(),
        build_node("n2"),
        build_deployment("shop", "web", 0, build_template("web")),
        build_pod("shop", "train", "n1").node_selector(&[("pool", "gpu")]),
    ]);
    assert_completions(&cluster);
    assert_k9s_plugins(&cluster);
    assert_watch(&mut cluster, &gpu_node);
}
