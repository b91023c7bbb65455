//! The repairs that `explain` advises, and those that it must not.

use serde_json::json;
use testbed::{
    Build, CommandOutput, UNREACHABLE_TAINT, ZONE, assert_contains_all, bind_claim, build_budget,
    build_claim, build_stateful_set, build_storage_class, build_template, build_term, find_program,
};

use crate::fixture::{
    Dump, NAMESPACE, add_ssd_label, build_anti_affine_template, build_pair, build_ssd_cluster,
    build_ssd_job, build_ssd_template, get_only_explanation, join_advice, list_commands,
    list_steps, list_unrepaired,
};

const RELABEL: &str = "kubectl label --overwrite node/n1 disk=ssd";

#[test]
fn a_pod_whose_job_would_fail_is_not_evicted() {
    let dump = build_ssd_cluster().add_workload(build_ssd_job(0), "n1");
    let explanation = dump.explain_subject("report-0");
    assert_eq!(list_commands(&explanation), [RELABEL]);
    assert_contains_all(&join_advice(&explanation), &["the Job fails"]);
}

#[test]
fn a_sole_replica_whose_budget_allows_no_disruption_is_restarted_with_a_surge() {
    let dump = build_ssd_cluster()
        .add_deployment(build_ssd_template("pay"), "n1")
        .add_object(build_budget(NAMESPACE, "pay", "minAvailable", 1));
    let explanation = dump.explain_subject("pay-0");
    assert_eq!(
        list_commands(&explanation),
        [
            RELABEL,
            "kubectl rollout restart --namespace=shop deployment/pay"
        ]
    );
    assert_contains_all(&join_advice(&explanation), &["pay allows 0 disruptions"]);

    let recreated = dump.edit_object("pay", |it| {
        it.with(&["spec", "strategy", "type"], "Recreate")
    });
    assert_eq!(
        list_commands(&recreated.explain_subject("pay-0")),
        [RELABEL]
    );
}

#[test]
fn both_pods_of_a_pair_are_told_to_evict_the_same_one() {
    let avoid = |own, other| build_template(own).anti_affinity(build_term(&[("app", other)], ZONE));
    let two_workloads = Dump::new("n1:a n2:b n3:c n4:d")
        .add_deployment(avoid("api", "web"), "n1 n2")
        .add_deployment(avoid("web", "api"), "n3 n1");
    for (dump, pods) in [
        (build_pair(), ["web-0", "web-1"]),
        (two_workloads, ["api-0", "web-1"]),
    ] {
        for pod in pods {
            let explanation = dump.explain_subject(pod);
            let [command] = list_commands(&explanation)[..] else {
                panic!("expected one command: {explanation:#}");
            };
            assert_contains_all(command, &["/pods/web-1/eviction", r#""uid":"uid-web-1""#]);
        }
    }
}

#[test]
fn a_label_that_other_pods_need_is_not_changed() {
    let needs_hdd = build_template("log").node_selector(&[("disk", "hdd")]);
    let explanation = Dump::new("n1:a n2:a")
        .edit_object("n1", |node| node.labels(&[("disk", "hdd")]))
        .add_deployment(build_ssd_template("web"), "n1")
        .add_deployment(needs_hdd, "n1 n1 n1")
        .explain_subject("web-0");
    assert_eq!(list_commands(&explanation), [""; 0]);
    assert_contains_all(
        &join_advice(&explanation),
        &[
            "not safe to label n1 with disk=ssd",
            "NodeSelector violation to shop/log-0",
        ],
    );
}

#[test]
fn a_label_that_a_volume_needs_is_not_changed() {
    let [volume, claim] = bind_claim(build_claim(NAMESPACE, "data", "zonal"), Some((ZONE, "a")));
    let explanation = Dump::new("n1:a")
        .add_deployment(build_template("web").node_selector(&[(ZONE, "b")]), "n1")
        .add_deployment(build_template("db").claim("data"), "n1")
        .add_object(build_storage_class("zonal"))
        .add_object(volume)
        .add_object(claim)
        .explain_subject("web-0");
    assert_eq!(list_commands(&explanation), [""; 0]);
    assert_contains_all(&join_advice(&explanation), &["it would strand shop/db-0"]);
}

#[test]
fn every_command_carries_the_connection_flags_as_single_words() {
    let dump = build_ssd_cluster()
        .edit_object("n1", |node| node.taint("dedicated", "NoSchedule"))
        .add_deployment(build_ssd_template("web"), "n1 n1 n2");
    let flags = [
        "--context",
        "prod; it's",
        "--kubeconfig",
        "/a b",
        "--as",
        "dev",
    ];
    let args = [&["explain", "deploy/web", "-o", "json"][..], &flags].concat();
    let explanation = get_only_explanation(&dump.run_args(&args));
    let commands = list_commands(&explanation);
    let stubs = "kubectl() { printf '%s|' \"${@:1:4}\"; }; misplaced() { kubectl \"$@\"; }";
    let run_command = |command: &&str| {
        let program = format!("{stubs}; {command}");
        let words = CommandOutput::capture(find_program("bash").args(["-c", &program]));
        let words = words.expect_success();
        let verb = words.strip_prefix("--kubeconfig=/a b|--context=prod; it's|--as=dev|");
        verb.unwrap_or_else(|| panic!("{command} ran with {words}"))
            .to_owned()
    };
    assert_eq!(
        commands.iter().map(run_command).collect::<Vec<_>>(),
        ["label|", "taint|", "create|", "plan|", "create|"]
    );
}

#[test]
fn during_a_zone_outage_every_command_says_that_the_replacement_stays_pending() {
    let template = build_template("api").spread(build_term(&[("app", "api")], ZONE), 1);
    let fail = |node: serde_json::Value| {
        node.taint(UNREACHABLE_TAINT, "NoSchedule")
            .taint(UNREACHABLE_TAINT, "NoExecute")
    };
    let dump = Dump::new("n1:a n2:b n3:c")
        .edit_object("n3", fail)
        .add_deployment(template, "n1 n1 n2");

    // The outage is transient, so the pod is not stranded. No node is feasible while it lasts.
    let audit = dump.run_command("audit -o json").parse_json();
    assert_eq!(audit["findings"][0]["pod"], "api-0");
    assert_eq!(audit["findings"][0]["stranded"], false);
    let explanation = dump.explain_subject("api-0");
    assert_eq!(explanation["stranded"], false);
    assert_eq!(explanation["fits"]["nodes"], json!([]));
    assert_eq!(list_commands(&explanation), [""; 0]);
    let what_if = dump
        .run_command("what-if delete pod/api-0 -o json")
        .parse_json();
    let reason = what_if["stranded"][0]["reason"].as_str().unwrap();
    assert_contains_all(&join_advice(&explanation), &["would stay Pending", reason]);
    assert_eq!(
        list_unrepaired(&dump.build_plan()),
        [
            "api-0 TopologySpread Stranded",
            "api-1 TopologySpread Stranded"
        ]
    );
}

#[test]
fn only_the_first_of_several_steps_has_an_eviction_command() {
    let dump =
        Dump::new("n1:a n2:a n3:a").add_deployment(build_anti_affine_template("web"), "n1 n1 n1");
    let explanation = dump.explain_subject("deploy/web");
    assert_eq!(
        list_steps(&explanation["plan"]),
        list_steps(&dump.build_plan())
    );
    let commands = list_commands(&explanation);
    assert_eq!(
        commands
            .iter()
            .filter(|it| it.contains("/eviction"))
            .count(),
        1
    );
    assert_eq!(commands[1], "misplaced plan --namespace=shop -o shell");
}

#[test]
fn a_workload_without_a_rule_gets_a_constraint_with_the_outcomes_after_it() {
    let stateful_set = build_stateful_set(NAMESPACE, "db", 2, build_template("db"));
    let dump = Dump::new("n1:a n2:b")
        .add_workload(stateful_set, "n1 n1")
        .add_object(build_budget(NAMESPACE, "db", "maxUnavailable", 1));
    let explanation = dump.explain_subject("sts/db");
    assert_eq!(
        explanation["resilience"]["scenarios"]["zone"]["outcome"],
        "Interrupted"
    );
    let patch = &explanation["repair"][1];
    assert_contains_all(
        patch["command"].as_str().unwrap(),
        &["patch", ZONE, "statefulset/db"],
    );
    assert_eq!(
        patch["outcomes"],
        json!({"node": "Ok", "zone": "Ok", "drain": "Ok", "rollout": "Ok"})
    );
}

#[test]
fn a_patch_that_would_not_help_is_not_advised() {
    let explanation = Dump::new("n1:a n2:b")
        .edit_object("n1", add_ssd_label)
        .add_deployment(build_ssd_template("web"), "n1 n1")
        .add_object(build_budget(NAMESPACE, "web", "maxUnavailable", 1))
        .explain_subject("deploy/web");
    assert_eq!(list_commands(&explanation), [""; 0]);
}

#[test]
fn a_strategy_that_takes_a_sole_replica_down_is_not_advised() {
    let explanation = Dump::new("n1:a")
        .add_deployment(build_template("edge").host_port(80), "n1")
        .explain_subject("deploy/edge");
    assert_eq!(
        explanation["resilience"]["scenarios"]["rollout"]["outcome"],
        "Blocked"
    );
    assert_eq!(list_commands(&explanation), [""; 0]);
    assert_contains_all(
        &join_advice(&explanation),
        &["maxUnavailable: 1", "below its minimum of 1"],
    );
}

#[test]
fn a_budget_selects_no_pod_of_another_workload() {
    let build_tier = |tier| build_template("shop").labels(&[("tier", tier)]);
    let add_tier = |dump: Dump, tier| {
        let deployment = testbed::build_deployment(NAMESPACE, tier, 2, build_tier(tier));
        dump.add_workload(deployment, "n1 n2")
    };
    let dump = ["api", "web"]
        .into_iter()
        .fold(Dump::new("n1:a n2:b"), add_tier);
    assert_eq!(
        list_commands(&dump.explain_subject("deploy/web")),
        [
            "kubectl create poddisruptionbudget --namespace=shop --selector=app=shop,tier=web --max-unavailable=1 web"
        ]
    );
}
