//! The steps that `plan` chooses.

use serde_json::json;
use testbed::{
    Build, CommandOutput, HOSTNAME, Inspect, ZONE, assert_contains_all, assert_fails_with,
    build_budget, build_stateful_set, build_template, build_term, find_program,
};

use crate::fixture::{
    Dump, NAMESPACE, add_ssd_label, build_anti_affine_template, build_pair, build_ssd_template,
    format_problem, list_steps, list_unrepaired,
};

#[test]
fn one_eviction_repairs_both_pods_of_a_pair() {
    let plan = build_pair().build_plan();
    assert_eq!(list_steps(&plan), ["web-1 n1>n2"]);
    let step = &plan["steps"][0];
    assert_eq!(step["possibleNodes"], json!(["n2", "n3"]));
    let resolved: Vec<_> = step["resolves"]
        .items()
        .iter()
        .map(format_problem)
        .collect();
    assert_eq!(
        resolved,
        [
            "web-0 PodAntiAffinity",
            "web-1 PodAntiAffinity",
            "web SingleNode"
        ]
    );
    assert_eq!(plan["unrepaired"], json!([]));
}

#[test]
fn a_healthy_cluster_has_nothing_to_repair() {
    let dump = Dump::new("n1:a n2:b").add_deployment(build_anti_affine_template("web"), "n1 n2");
    assert_eq!(
        dump.run_command("plan").expect_success(),
        "Nothing to repair.\n"
    );
}

#[test]
fn violations_come_first_and_each_step_sees_the_earlier_ones() {
    let plan = Dump::new("n1:a n2:a n3:a")
        .add_deployment(build_template("api"), "n2 n2")
        .add_deployment(build_anti_affine_template("web"), "n1 n1 n1")
        .build_plan();
    assert_eq!(
        list_steps(&plan),
        ["web-0 n1>n3", "web-2 n1>n2", "api-1 n2>n1"]
    );
    assert_eq!(plan["steps"][1]["possibleNodes"], json!(["n2", "n3"]));
}

#[test]
fn the_pod_that_conflicts_with_several_others_moves() {
    let avoids_batch =
        build_template("web").anti_affinity(build_term(&[("app", "batch")], HOSTNAME));
    let plan = Dump::new("n1:a n2:a n3:a")
        .add_deployment(avoids_batch, "n1 n1 n1 n2")
        .add_deployment(build_template("batch"), "n1 n3")
        .edit_object("batch", |it| it.annotation("misplaced/ignore", "node"))
        .build_plan();
    assert_eq!(list_steps(&plan), ["batch-0 n1>n3"]);
}

#[test]
fn a_spread_is_repaired_from_its_fullest_domain() {
    let template = build_template("api").spread(build_term(&[("app", "api")], ZONE), 1);
    let plan = Dump::new("n1:a n2:b n3:c")
        .add_deployment(template, "n2 n2 n1 n1 n1")
        .build_plan();
    assert_eq!(list_steps(&plan), ["api-4 n1>n3"]);
    assert_eq!(plan["unrepaired"], json!([]));
}

fn build_quorum(nodes: &str) -> Dump {
    Dump::new(nodes)
        .add_workload(
            build_stateful_set(NAMESPACE, "zk", 3, build_template("zk")),
            "n1 n2 n3",
        )
        .add_object(build_budget(NAMESPACE, "zk", "maxUnavailable", 1))
}

#[test]
fn a_quorum_leaves_its_zone_in_several_steps_or_not_at_all() {
    let plan = build_quorum("n1:a n2:a n3:a n4:b n5:c").build_plan();
    assert_eq!(list_steps(&plan), ["zk-2 n3>n4", "zk-1 n2>n5"]);
    assert_eq!(plan["steps"][0]["resolves"], json!([]));
    assert_eq!(
        format_problem(&plan["steps"][1]["resolves"][0]),
        "zk SingleZone"
    );

    let two_zones = build_quorum("n1:a n2:a n3:a n4:b n5:b").build_plan();
    assert_eq!(two_zones["steps"], json!([]));
    assert_eq!(list_unrepaired(&two_zones), ["zk SingleZone TooFewDomains"]);

    let cordoned = build_quorum("n1:a n2:a n3:a n4:b n5:c")
        .edit_object("n5", |node| node.with(&["spec", "unschedulable"], true))
        .build_plan();
    assert_eq!(cordoned["steps"], json!([]));
    assert_eq!(list_unrepaired(&cordoned), ["zk SingleZone NotRepaired"]);
}

#[test]
fn a_step_that_frees_room_enables_an_earlier_problem() {
    let needs_hdd = build_template("web").node_selector(&[("disk", "hdd")]);
    let plan = Dump::new("n1:a n2:a n3:a n4:a n5:a")
        .edit_object("n2", add_ssd_label)
        .edit_object("n3", add_ssd_label)
        .edit_object("n4", |node| node.labels(&[("disk", "hdd")]))
        .edit_object("n5", |node| node.labels(&[("disk", "hdd")]))
        .add_deployment(build_ssd_template("api").requests(&[("cpu", "3")]), "n1 n3")
        .add_deployment(needs_hdd.requests(&[("cpu", "3")]), "n2 n5")
        .build_plan();
    assert_eq!(list_steps(&plan), ["web-0 n2>n4", "api-0 n1>n2"]);
}

#[test]
fn a_replica_on_a_node_that_no_longer_matches_does_not_repel_the_replacement() {
    let plan = Dump::new("n1:a n2:a n3:b")
        .edit_object("n2", add_ssd_label)
        .edit_object("n3", add_ssd_label)
        .add_deployment(build_ssd_template("web"), "n1 n1")
        .build_plan();
    assert_eq!(plan["steps"][0]["possibleNodes"], json!(["n2", "n3"]));
}

#[test]
fn the_selection_limits_what_is_repaired() {
    let dump = build_pair().add_deployment(build_anti_affine_template("api"), "n2 n2");
    let plan = dump
        .run_command("plan -n shop -l app=api -o json")
        .parse_json();
    assert_eq!(list_steps(&plan), ["api-1 n2>n3"]);
    assert_fails_with(
        &dump.run_command("plan -n shpo"),
        &["namespace \"shpo\" not found"],
    );
}

#[test]
fn a_large_cluster_does_not_promise_a_node_that_the_sample_can_miss() {
    let nodes: Vec<_> = (0..400).map(|number| format!("n{number}:a")).collect();
    let requirement = json!({"key": "disk", "operator": "Exists"});
    let preference = json!([{"weight": 100, "preference": {"matchExpressions": [requirement]}}]);
    let keys = [
        "spec",
        "affinity",
        "nodeAffinity",
        "preferredDuringSchedulingIgnoredDuringExecution",
    ];
    let build_plan = |ssd_count| {
        let dump = Dump::new(&nodes.join(" ")).add_deployment(
            build_template("web").with(&keys, preference.clone()),
            "n0 n399",
        );
        (0..ssd_count)
            .fold(dump, |dump, number| {
                dump.edit_object(&format!("n{number}"), add_ssd_label)
            })
            .build_plan()
    };
    assert_eq!(
        list_unrepaired(&build_plan(2)),
        ["web-1 PreferredNodeAffinity NotRepaired"]
    );
    let plan = build_plan(50);
    assert_eq!(list_steps(&plan), ["web-1 n399>n1"]);
    assert_eq!(plan["steps"][0]["possibleNodes"], json!(null));
}

#[test]
fn the_table_gives_each_step_and_each_reason() {
    let output = build_pair()
        .add_deployment(build_ssd_template("api"), "n3")
        .run_command("plan");
    assert_eq!(output.code, Some(1));
    insta::assert_snapshot!(output.stdout);
}

#[test]
fn the_script_passes_shellcheck_and_keeps_every_name_one_word() {
    let name = "x'; touch injected; \"\n*";
    let script = build_pair()
        .edit_object("web-1", |pod| pod.with(&["metadata", "name"], name))
        .run_args(&["plan", "-o", "shell", "--context", "prod eu"])
        .expect_success();
    assert_contains_all(&script, &["kubectl '--context=prod eu' \"$@\""]);
    let directory = tempfile::TempDir::new().unwrap();
    let path = directory.path().join("repair.sh");
    std::fs::write(&path, &script).unwrap();
    CommandOutput::capture(find_program("shellcheck").arg(&path)).expect_success();

    let step = script.lines().find(|line| line.starts_with("move_pod "));
    let program = format!("move_pod() {{ printf '%s|' \"$@\"; }}; {}", step.unwrap());
    let mut bash = find_program("bash");
    let words = CommandOutput::capture(bash.current_dir(&directory).args(["-c", &program]));
    assert_eq!(
        words.expect_success(),
        r#"shop|x'; touch injected; "\n*|uid-web-1|app=web|2|n2|n3|"#
    );
}
