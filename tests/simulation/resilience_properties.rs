//! `resilience` on random clusters. `RESILIENCE_SEEDS=0..500` runs more of them.

use std::{collections::BTreeSet, env, ops::Range};

use fastrand::Rng;
use misplaced::{
    engine::{Engine, Policy},
    files,
    output::resilience::{Detail, ResilienceReport},
    simulation::resilience::Options,
};
use serde_json::{Value, json};
use testbed::{
    Build, HOSTNAME, Inspect, ZONE, bind_claim, build_budget, build_claim, build_pod,
    build_template, build_term, write_list,
};

use crate::{fixture::Fixture, parse_report, run_on_file};

const OUTCOMES: [&str; 7] = [
    "Down",
    "Blocked",
    "Interrupted",
    "Degraded",
    "Unknown",
    "Ok",
    "NotApplicable",
];
const ZONES: [&str; 3] = ["a", "b", "c"];
const DEFAULT_SEEDS: Range<u64> = 0..12;

fn list_seeds() -> Range<u64> {
    env::var("RESILIENCE_SEEDS").map_or(DEFAULT_SEEDS, |text| {
        let (start, end) = text
            .split_once("..")
            .expect("RESILIENCE_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Every sixth seed adds 130 small nodes. Above 100 nodes, the scheduler scores only a sample.
fn generate_cluster(seed: u64) -> Vec<Value> {
    let rng = &mut Rng::with_seed(seed);
    let (used_count, small_count) = (rng.usize(3..7), if seed % 6 == 5 { 130 } else { 0 });
    let zones: Vec<_> = ZONES[..rng.usize(2..=3)]
        .iter()
        .copied()
        .cycle()
        .take(used_count + small_count)
        .collect();
    let mut fixture = Fixture::new(&zones);
    for number in 1..=zones.len() {
        let (cpu, pool) = if number <= used_count {
            (rng.choice(["2", "3", "4"]), rng.choice(["x", "y"]))
        } else {
            (rng.choice(["500m", "750m", "1"]), Some("small"))
        };
        fixture = fixture.edit("Node", &format!("n{number}"), |node| {
            node.allocatable(&[("cpu", cpu.unwrap())])
                .labels(&[("pool", pool.unwrap())])
        });
    }
    for number in 0..rng.usize(4..8) {
        fixture = add_workload(rng, fixture, &format!("app{number}"), &zones[..used_count]);
    }
    fixture
        .add((rng.u8(..5) == 0).then(|| build_pod("shop", "bare", "n1")))
        .0
}

fn generate_template(rng: &mut Rng, app: &str) -> Value {
    let cpu = rng.choice(["100m", "250m", "500m", "1"]).unwrap();
    let template = build_template(app).requests(&[("cpu", cpu)]).with(
        &["spec", "priority"],
        rng.choice([-1, 0, 0, 0, 10, 100]).unwrap(),
    );
    let key = rng.choice([HOSTNAME, ZONE]).unwrap();
    match rng.u8(..10) {
        0 | 1 => template.anti_affinity(build_term(&[("app", app)], key)),
        2 | 3 => template.spread(build_term(&[("app", app)], key), 1),
        4 => template.affinity(build_term(&[("app", "app0")], key)),
        5 => template.node_selector(&[("pool", "x")]),
        6 => template.host_port(80),
        _ => template,
    }
}

/// `zones` has the zone of each node that may get a pod.
fn add_workload(rng: &mut Rng, mut fixture: Fixture, app: &str, zones: &[&str]) -> Fixture {
    let template = generate_template(rng, app);
    // `None` is a Pending pod.
    let positions: Vec<_> = (0..rng.usize(1..5))
        .map(|_| (rng.u8(..8) > 0).then(|| rng.usize(..zones.len())))
        .collect();
    let names: Vec<_> = positions
        .iter()
        .map(|position| {
            position
                .map(|position| format!("n{}", position + 1))
                .unwrap_or_default()
        })
        .collect();
    let nodes: Vec<_> = names.iter().map(String::as_str).collect();
    if rng.u8(..3) > 0 {
        let strategies = [
            json!({}),
            json!({}),
            json!({"type": "Recreate"}),
            json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
        ];
        let strategy = rng.choice(strategies).unwrap();
        fixture = fixture
            .add_deployment(template, &nodes)
            .edit("Deployment", app, |deployment| {
                deployment.with(&["spec", "strategy"], strategy)
            });
    } else {
        fixture = fixture.add_stateful_set(template, &nodes);
        for (ordinal, position) in positions.iter().enumerate() {
            let claim = format!("data-{app}-{ordinal}");
            let storage = bind_claim(
                build_claim("shop", &claim, "zonal"),
                Some((ZONE, zones[position.unwrap_or(0)])),
            );
            let is_in_input = rng.u8(..10) > 0;
            fixture = fixture
                .edit("Pod", &format!("{app}-{ordinal}"), |pod| pod.claim(&claim))
                .add(storage.into_iter().filter(|_| is_in_input));
        }
    }
    let (field, amount) = rng
        .choice([
            ("maxUnavailable", json!(1)),
            ("minAvailable", json!(2)),
            ("minAvailable", json!("50%")),
        ])
        .unwrap();
    fixture.add(rng.bool().then(|| build_budget("shop", app, field, amount)))
}

fn get_rank(outcome: &Value) -> usize {
    OUTCOMES.iter().position(|name| outcome == name).unwrap()
}

fn get_rows<'a>(report: &'a Value, key: &str) -> &'a [Value] {
    report[key].as_array().unwrap()
}

/// Asserts that the cell of `row` is the worst of `runs`, which pairs each domain with its what-if report.
fn assert_cell_is_worst(row: &Value, scenario: &str, runs: &[(Value, Value)], seed: u64) {
    let (cell, context) = (
        &row["scenarios"][scenario],
        format!("seed {seed}, {scenario} of {row}"),
    );
    let impacts: Vec<_> = runs
        .iter()
        .filter_map(|(domain, report)| {
            Some((
                domain,
                get_rows(report, "workloads")
                    .iter()
                    .find(|impact| impact["workload"] == row["workload"])?,
            ))
        })
        .collect();
    let is_available = row["ready"].as_u64() >= row["minAvailable"].as_u64();
    let unaffected = json!(if is_available { "Ok" } else { "NotApplicable" });
    let worst = impacts
        .iter()
        .map(|(_, impact)| &impact["outcome"])
        .chain([&unaffected])
        .min_by_key(|outcome| get_rank(outcome));
    assert_eq!(Some(&cell["outcome"]), worst, "{context}");
    if get_rank(&cell["outcome"]) < get_rank(&json!("Ok")) {
        let (_, impact) = impacts
            .iter()
            .find(|(domain, _)| **domain == cell["domain"])
            .expect(&context);
        // A sweep places the pods that were Pending before only where the minimum does not hold.
        let is_recovery_exact = row["ready"] == row["replicas"]
            || cell["surviving"].as_u64() < row["minAvailable"].as_u64();
        for key in ["outcome", "surviving"]
            .into_iter()
            .chain(is_recovery_exact.then_some("recovered"))
        {
            assert_eq!(cell[key], impact[key], "{key}: {context}");
        }
        assert!(cell["reason"].is_string(), "{context}");
    }
}

#[test]
fn each_cell_is_the_worst_of_the_matching_what_if_runs() {
    let mut seen_outcomes = BTreeSet::new();
    for seed in list_seeds() {
        let (objects, file) = (
            generate_cluster(seed),
            tempfile::NamedTempFile::new().unwrap(),
        );
        write_list(file.path(), &objects);
        let max_new_nodes = u8::from(seed % 4 == 3);
        let run = |command: &str| {
            parse_report(&run_on_file(
                file.path().to_str().unwrap(),
                &format!("{command} --max-new-nodes {max_new_nodes} -o json"),
            ))
        };
        let run_each = |prefix: &str, domains: &BTreeSet<&str>| {
            domains
                .iter()
                .map(|domain| (json!(domain), run(&format!("what-if {prefix}{domain}"))))
                .collect::<Vec<_>>()
        };
        // The failure or the drain of a node without pods displaces nothing.
        let nodes = objects.iter().filter_map(Inspect::node_name).collect();
        let zones = objects
            .iter()
            .filter_map(|object| object["metadata"]["labels"][ZONE].as_str())
            .collect();
        let (failures, drains) = (run_each("fail node/", &nodes), run_each("drain ", &nodes));
        let outages = run_each(&format!("fail nodes -l {ZONE}="), &zones);

        let report = run("resilience");
        for row in get_rows(&report, "workloads") {
            let [kind, name] = ["kind", "name"].map(|key| row["workload"][key].as_str().unwrap());
            let restart = [(
                Value::Null,
                run(&format!(
                    "what-if restart -n shop {}/{name}",
                    kind.to_lowercase()
                )),
            )];
            for (scenario, runs) in [
                ("node", &failures[..]),
                ("zone", &outages),
                ("drain", &drains),
                ("rollout", &restart),
            ] {
                assert_cell_is_worst(row, scenario, runs, seed);
                seen_outcomes.insert(get_rank(&row["scenarios"][scenario]["outcome"]));
            }
            let selected = run(&format!("resilience -l app={name}"));
            assert_eq!(
                selected["workloads"],
                json!([row]),
                "seed {seed}, with a selector"
            );
        }
        for (node, drain) in &drains {
            let row = get_rows(&report, "nodes")
                .iter()
                .find(|row| row["node"] == *node)
                .unwrap();
            let is_counted = |pod: &Value| {
                objects.iter().any(|object| {
                    object["metadata"]["name"] == pod["pod"] && object["spec"]["priority"] != -1
                })
            };
            let is_left_pending =
                |pod: &Value| is_counted(pod) && (pod["node"] == *node || is_preempted(drain, pod));
            let expected = if !get_rows(drain, "blocked").is_empty()
                || get_rows(drain, "stranded").iter().any(is_left_pending)
            {
                "Blocked"
            } else if get_rows(drain, "unknown").is_empty() {
                "Ok"
            } else {
                "Unknown"
            };
            assert_eq!(row["drain"], expected, "seed {seed}, {row}");
        }
    }
    assert_eq!(
        seen_outcomes,
        (0..OUTCOMES.len()).collect(),
        "the clusters must give each outcome"
    );
}

fn is_preempted(report: &Value, pod: &Value) -> bool {
    let name = json!(format!("shop/{}", pod["pod"].as_str().unwrap()));
    get_rows(report, "placements")
        .iter()
        .any(|placement| get_rows(placement, "preempted").contains(&name))
}

fn build_report(objects: &[Value], thread_count: usize) -> Value {
    let mut engine = Engine::new(Policy::default());
    for change in files::parse(
        json!({"kind": "List", "items": objects})
            .to_string()
            .as_bytes(),
    )
    .unwrap()
    {
        engine.stage(change);
    }
    engine.evaluate_all();
    let options = Options {
        thread_count,
        ..Options::default()
    };
    json!(ResilienceReport::build(
        &mut engine,
        &options,
        Detail::Everything,
        &|_, _| {}
    ))
}

#[test]
fn the_report_does_not_depend_on_the_thread_count_or_the_input_order() {
    let seeds = list_seeds();
    for seed in seeds.start * 2..seeds.end * 2 {
        let mut objects = generate_cluster(seed);
        let expected = build_report(&objects, 1);
        for thread_count in [2, 5] {
            assert_eq!(
                build_report(&objects, thread_count),
                expected,
                "seed {seed}, {thread_count} threads"
            );
        }
        Rng::with_seed(seed).shuffle(&mut objects);
        assert_eq!(build_report(&objects, 1), expected, "seed {seed}, shuffled");
    }
}
