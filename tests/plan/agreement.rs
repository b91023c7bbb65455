//! `audit`, `explain`, `what-if` and `plan` agree about each pod of a random cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testbed::{
    Build, Inspect, UNREACHABLE_TAINT, build_budget,
    random::{InputMode, RandomCluster, read_seed_range},
};

use crate::fixture::{Dump, get_text};

/// How many pods have reached each conditional assertion.
#[derive(Debug, Default)]
struct Coverage {
    stranded_count: usize,
    placed_count: usize,
    evicted_count: usize,
}

#[test]
fn the_commands_agree_about_each_pod() {
    let mut coverage = Coverage::default();
    for seed in read_seed_range("AGREEMENT_SEEDS", 0..14) {
        println!("seed {seed}");
        compare_commands(&generate_dump(seed), &mut coverage);
    }
    let counts = [
        coverage.stranded_count,
        coverage.placed_count,
        coverage.evicted_count,
    ];
    assert!(!counts.contains(&0), "{coverage:?}");
    println!("{coverage:?}");
}

/// In every third cluster, a node has failed.
fn generate_dump(seed: u64) -> Dump {
    let mode = [InputMode::Schedulable, InputMode::Unrestricted][seed as usize % 2];
    let objects = RandomCluster::new(seed, mode).objects().cloned().collect();
    let dump = Dump { objects }.add_object(build_budget("default", "absent", "maxUnavailable", 1));
    let node = dump.objects.iter().find(|it| it["kind"] == "Node");
    match node
        .map(|it| it.name().to_owned())
        .filter(|_| seed.is_multiple_of(3))
    {
        Some(name) => dump.edit_object(&name, |it| it.taint(UNREACHABLE_TAINT, "NoSchedule")),
        None => dump,
    }
}

fn is_about(row: &Value, pod: &Value) -> bool {
    (&row["namespace"], &row["pod"]) == (&pod["namespace"], &pod["pod"])
}

fn list_checks<'a>(rows: impl IntoIterator<Item = &'a Value>, pod: &Value) -> BTreeSet<&'a str> {
    let own = rows.into_iter().filter(|row| is_about(row, pod));
    own.map(|row| get_text(row, "check")).collect()
}

fn compare_commands(dump: &Dump, coverage: &mut Coverage) {
    let audit = dump.run_command("audit -o json").parse_json();
    let plan = dump.build_plan();
    let explanations = dump
        .run_command("explain pods -l !absent -o json")
        .parse_json();
    let resolved = plan["steps"]
        .items()
        .iter()
        .flat_map(|it| it["resolves"].items());
    let planned: Vec<_> = resolved.chain(plan["unrepaired"].items()).collect();
    let mut first_steps = vec![&plan["steps"][0]];
    for pod in explanations["pods"].items() {
        let checks = list_checks(audit["findings"].items(), pod);
        let explained = pod["findings"]
            .items()
            .iter()
            .map(|it| it.as_str().unwrap());
        assert_eq!(explained.collect::<BTreeSet<_>>(), checks, "{pod:#}");
        assert!(
            checks.is_subset(&list_checks(planned.iter().copied(), pod)),
            "{pod:#}{plan:#}"
        );
        if let Some(finding) = audit["findings"]
            .items()
            .iter()
            .find(|it| is_about(it, pod))
        {
            assert_eq!(finding["stranded"], pod["stranded"], "{pod:#}");
            compare_feasibility(dump, pod, coverage);
        }
        first_steps.push(&pod["plan"]["steps"][0]);
    }
    first_steps.retain(|step| !step.is_null());
    first_steps.dedup();
    for step in first_steps {
        compare_step(dump, step);
        coverage.evicted_count += 1;
    }
}

fn simulate_deletion(dump: &Dump, pod: &Value) -> Value {
    let [namespace, name] = ["namespace", "pod"].map(|key| get_text(pod, key));
    let line = format!("what-if delete pod {name} -n {namespace} -o json");
    dump.run_command(&line).parse_json()
}

/// `what-if` places the pod's replacement on a node that `explain` lists, or on none if it lists none.
fn compare_feasibility(dump: &Dump, pod: &Value, coverage: &mut Coverage) {
    let what_if = simulate_deletion(dump, pod);
    let placement = what_if["placements"]
        .items()
        .iter()
        .find(|it| is_about(it, pod));
    let feasible = pod["fits"]["nodes"].items();
    if pod["stranded"] == true {
        assert!(feasible.is_empty(), "{pod:#}");
        assert!(!is_about(&pod["plan"]["steps"][0], pod), "{pod:#}");
        coverage.stranded_count += 1;
    }
    match placement {
        _ if get_text(&pod["fits"], "description").contains("Fargate") => {}
        // Preempted or Pending pods that are placed first change which nodes are feasible.
        Some(_) if what_if["placements"].items().len() > 1 => {}
        Some(placement) if placement["preempted"] != json!([]) => assert!(feasible.is_empty()),
        Some(placement) => {
            assert!(feasible.contains(&placement["to"]), "{pod:#}{what_if:#}");
            coverage.placed_count += 1;
        }
        None => {
            let stranded = what_if["stranded"]
                .items()
                .iter()
                .find(|it| is_about(it, pod));
            let is_refused = stranded.is_some_and(|it| it["filters"] != json!({}));
            assert!(!is_refused || feasible.is_empty(), "{pod:#}{what_if:#}");
        }
    }
}

/// `what-if` gives an advised eviction the same node, the same findings, and no harm.
fn compare_step(dump: &Dump, step: &Value) {
    let what_if = simulate_deletion(dump, step);
    let context = format!("{step:#}{what_if:#}");
    let placement = what_if["placements"]
        .items()
        .iter()
        .find(|it| is_about(it, step));
    assert_eq!(
        placement.map(|it| &it["to"]),
        Some(&step["to"]),
        "{context}"
    );
    for key in ["blocked", "lost", "unknown"] {
        assert_eq!(what_if[key], json!([]), "{context}");
    }
    assert!(
        !what_if["stranded"]
            .items()
            .iter()
            .any(|it| is_about(it, step)),
        "{context}"
    );
    assert!(
        what_if["added"]
            .items()
            .iter()
            .all(|it| it["severity"] != "violation"),
        "{context}"
    );
    for promise in step["resolves"]
        .items()
        .iter()
        .filter(|it| !it["pod"].is_null())
    {
        let checks = list_checks(what_if["resolved"].items(), promise);
        assert!(checks.contains(get_text(promise, "check")), "{context}");
    }
}
