//! The evictions that `plan` leaves out, and its reasons.

use serde_json::{Value, json};
use testbed::{
    Build, HOSTNAME, UNREACHABLE_TAINT, ZONE, assert_contains_all, build_budget, build_daemon_set,
    build_stateful_set, build_template, build_term,
};

use crate::fixture::{
    Dump, NAMESPACE, add_ssd_label, build_pod_from, build_ssd_cluster, build_ssd_job,
    build_ssd_template, get_text, list_steps, list_unrepaired,
};

/// web-0 has a violation that one eviction repairs.
fn build_repairable() -> Dump {
    build_ssd_cluster().add_deployment(build_ssd_template("web"), "n1 n2")
}

#[track_caller]
fn assert_unrepaired(dump: &Dump, expected: &str, reason: &str) {
    let plan = dump.build_plan();
    assert_eq!(plan["steps"], json!([]), "{plan:#}");
    assert_eq!(list_unrepaired(&plan), [expected], "{plan:#}");
    assert_contains_all(get_text(&plan["unrepaired"][0], "reason"), &[reason]);
}

#[test]
fn a_pod_that_would_be_lost_stays() {
    let bare = build_pod_from(&build_ssd_template("debug"), "debug", "n1");
    assert_unrepaired(
        &build_ssd_cluster().add_object(bare),
        "debug NodeSelector Lost",
        "no controller",
    );
    let job = build_ssd_cluster().add_workload(build_ssd_job(0), "n1");
    assert_unrepaired(&job, "report-0 NodeSelector Lost", "the Job fails");
}

#[test]
fn each_eviction_uses_up_one_failure_of_a_job() {
    let mut dump = build_ssd_cluster().add_workload(build_ssd_job(1), "n1 n1");
    let plan = dump.build_plan();
    assert_eq!(list_steps(&plan), ["report-0 n1>n2"]);
    assert_eq!(list_unrepaired(&plan), ["report-1 NodeSelector Lost"]);

    dump.objects.retain(|object| object["kind"] != "Job");
    assert_eq!(dump.build_plan()["steps"], json!([]));
}

#[test]
fn budgets_and_minimums_hold() {
    assert_eq!(
        list_steps(&build_repairable().build_plan()),
        ["web-0 n1>n3"]
    );
    let budget = build_budget(NAMESPACE, "web", "minAvailable", 2);
    assert_unrepaired(
        &build_repairable().add_object(budget),
        "web-0 NodeSelector Blocked",
        "allows 0 disruptions",
    );
    let sole = build_ssd_cluster().add_deployment(build_ssd_template("web"), "n1");
    assert_unrepaired(&sole, "web-0 NodeSelector BelowMinimum", "0 Ready pods");
}

#[test]
fn an_unknown_result_is_not_called_safe() {
    let mut dump = build_repairable();
    dump.objects
        .retain(|it| ["Node", "Pod", "Namespace"].contains(&get_text(it, "kind")));
    assert_unrepaired(
        &dump,
        "web-0 NodeSelector Unknown",
        "poddisruptionbudgets were not read",
    );
    let claim = build_repairable().edit_object("web-0", |pod| pod.claim("data"));
    assert_unrepaired(
        &claim,
        "web-0 NodeSelector Unknown",
        "data is not in the input",
    );
}

#[test]
fn pods_that_an_eviction_does_not_move_stay() {
    let daemon = build_daemon_set(NAMESPACE, "agent", build_ssd_template("agent"));
    assert_unrepaired(
        &build_ssd_cluster().add_workload(daemon, "n1"),
        "agent-0 NodeSelector NotMovable",
        "belongs to its node",
    );
    let failed =
        build_repairable().edit_object("n1", |it| it.taint(UNREACHABLE_TAINT, "NoExecute"));
    assert_unrepaired(&failed, "web-0 NodeSelector NodeFailed", "n1 has failed");
    let status = json!({"replicas": 2, "updatedReplicas": 1});
    let rolling = build_repairable().edit_object("web", |it| it.with(&["status"], status));
    assert_unrepaired(
        &rolling,
        "web-0 NodeSelector RolloutInProgress",
        "rolling out",
    );
}

/// Adds a pod without a controller that takes all CPUs of `node`.
fn fill_node(dump: Dump, node: &str, priority: i32) -> Dump {
    let template = build_template("filler").requests(&[("cpu", "4")]);
    let pod = build_pod_from(&template, &format!("filler-{node}"), node);
    dump.add_object(pod.with(&["spec", "priority"], priority))
}

#[test]
fn no_replacement_stays_pending_or_preempts() {
    let template = build_ssd_template("web").requests(&[("cpu", "3")]);
    let build_dump = || build_ssd_cluster().add_deployment(template.clone(), "n1 n2");
    assert_unrepaired(
        &fill_node(build_dump(), "n3", 0),
        "web-0 NodeSelector Stranded",
        "would stay Pending",
    );
    let preempting = fill_node(build_dump(), "n3", -1)
        .edit_object("filler-n3", |pod| pod.owned_by_deployment("filler"));
    assert_unrepaired(&preempting, "web-0 NodeSelector Preempts", "shop/filler-n3");
    let competitor = build_pod_from(
        &build_ssd_template("late").requests(&[("cpu", "3")]),
        "late",
        "-",
    );
    assert_unrepaired(
        &build_dump().add_object(competitor),
        "web-0 NodeSelector Contested",
        "shop/late",
    );
}

#[test]
fn no_violation_is_added() {
    let near_web = build_template("proxy").affinity(build_term(&[("app", "web")], HOSTNAME));
    let dump = build_repairable().add_deployment(near_web, "n1");
    assert_unrepaired(
        &dump,
        "web-0 NodeSelector AddsProblem",
        "PodAffinity violation to shop/proxy-0",
    );
}

#[test]
fn a_repair_must_hold_on_every_node_that_ties() {
    // With its own constraint, the workload has no default spreading over zones.
    let template = build_template("web").spread(build_term(&[("app", "web")], HOSTNAME), 1);
    let dump = Dump::new("n1:b n2:a n3:a").add_deployment(template, "n2 n3");
    assert_unrepaired(
        &dump,
        "web SingleZone NotRepaired",
        "may put the replacement on n3",
    );
}

#[test]
fn a_terminating_pod_still_attracts_its_replacement() {
    let template = build_template("db").affinity(build_term(&[("app", "db")], ZONE));
    let build_cluster = || {
        Dump::new("n1:a n2:b n3:b")
            .edit_object(NAMESPACE, |it| it.annotation("misplaced/ignore", "zone"))
    };
    let plan = build_cluster()
        .add_deployment(template.clone(), "n1 n2")
        .build_plan();
    assert_eq!(
        list_unrepaired(&plan),
        [
            "db-0 PodAffinity NotRepaired",
            "db-1 PodAffinity NotRepaired"
        ]
    );
    assert_contains_all(
        get_text(&plan["unrepaired"][0], "reason"),
        &["may put the replacement on n1"],
    );
    // A StatefulSet creates the replacement only once the pod is gone.
    let stateful_set = build_stateful_set(NAMESPACE, "db", 2, template);
    let plan = build_cluster()
        .add_workload(stateful_set, "n1 n2")
        .build_plan();
    assert_eq!(list_steps(&plan), ["db-0 n1>n3"]);
}

#[test]
fn a_step_that_needs_luck_in_an_earlier_one_is_left_for_the_next_plan() {
    let large = |template: Value| template.requests(&[("cpu", "3")]);
    let needs_gpu = build_template("web").node_selector(&[("gpu", "yes")]);
    let add_gpu_label = |node: Value| node.labels(&[("gpu", "yes")]);
    let plan = Dump::new("n1:a n2:a n3:a n4:a n5:a n6:a")
        .edit_object("n2", add_ssd_label)
        .edit_object("n3", |node| add_gpu_label(add_ssd_label(node)))
        .edit_object("n4", add_ssd_label)
        .edit_object("n5", add_gpu_label)
        .add_deployment(large(build_ssd_template("api")), "n1 n4")
        .add_deployment(large(needs_gpu), "n6 n5")
        .build_plan();
    assert_eq!(list_steps(&plan), ["api-0 n1>n2"]);
    assert_eq!(
        list_unrepaired(&plan),
        ["web-0 NodeSelector DependsOnSteps"]
    );
}

#[test]
fn one_advisory_is_not_traded_for_another() {
    let tainted = |node: Value| node.taint("dedicated", "NoSchedule");
    let dump = Dump::new("n1:a n2:a")
        .edit_object("n1", tainted)
        .add_deployment(build_template("web"), "n1 n2");
    assert_unrepaired(
        &dump,
        "web-0 Taint AddsProblem",
        "a node whose failure takes Deployment/web",
    );
}
