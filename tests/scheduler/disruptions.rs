//! The exit status of `what-if drain` and `what-if fail`, against real drains and outages of random
//! clusters that are 60 to 95% full. `DISRUPTION_SEEDS=0..250` runs more.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;
use testbed::random::read_seed_range;
use testbed::reference::Severity;
use testbed::{DrainResult, Inspect, ScheduledCluster, ZONE};

use crate::trial::{
    Comparison, assert_agreement, compute_utilization, count_by_app, seed_workload_cluster,
};
use crate::{build_reference, find_pod, list_kind, run_on_dump};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Pass,
    Fail,
}

fn is_expendable(pod: &Value) -> bool {
    pod["spec"]["priority"].as_i64().unwrap() < 0
}

/// The violations and the stranded running pods, each by workload.
fn list_problems(objects: &[Value]) -> BTreeSet<String> {
    let mut problems = BTreeSet::new();
    for finding in build_reference(objects).compute_report().findings {
        let workload = &finding.workload.name;
        if finding.severity == Severity::Violation {
            problems.insert(format!("{workload} violates {:?}", finding.check));
        }
        if finding.stranded && !is_expendable(find_pod(objects, &finding.name)) {
            problems.insert(format!("{workload} is stranded"));
        }
    }
    problems
}

/// The reasons for exit status 1 that the two states show.
fn list_regressions(before: &[Value], after: &[Value]) -> Vec<String> {
    let count_bound = |objects| {
        let pods = list_kind(objects, "Pod").filter(|pod| pod.node_name().is_some());
        count_by_app(pods.filter(|pod| !is_expendable(pod) || pod.controller().is_none()))
    };
    let counts_after = count_bound(after);
    let mut regressions = Vec::from_iter(&list_problems(after) - &list_problems(before));
    for (app, count) in count_bound(before) {
        let remaining = counts_after.get(&app).copied().unwrap_or(0);
        if remaining < count {
            regressions.push(format!("{app} has {remaining} of {count} pods"));
        }
    }
    // A StatefulSet's pod keeps its name, and the count misses it if a Pending sibling starts to run.
    let is_bound_in = |objects, pod: &Value| {
        list_kind(objects, "Pod").any(|it| it.name() == pod.name() && it.node_name().is_some())
    };
    let pending =
        list_kind(after, "Pod").filter(|pod| pod.node_name().is_none() && !is_expendable(pod));
    let displaced = pending.filter(|pod| is_bound_in(before, pod));
    regressions.extend(displaced.map(|pod| format!("{} is Pending", pod.name())));
    regressions
}

fn compare_disruption(
    scheduled: &ScheduledCluster,
    seed: u64,
    objects: &[Value],
) -> Comparison<Status> {
    let mut rng = Rng::with_seed(!seed);
    let all_nodes: Vec<_> = list_kind(objects, "Node").collect();
    let node = *rng.choice(&all_nodes).unwrap();
    let get_zone = |node: &Value| node["metadata"]["labels"][ZONE].clone();
    let zone_nodes = all_nodes.iter().filter(|it| get_zone(it) == get_zone(node));
    let (verb, nodes) = match rng.u32(..10) {
        0..6 => ("drain", vec![node.name()]),
        6..9 => ("fail", vec![node.name()]),
        _ => ("fail", zone_nodes.map(|node| node.name()).collect()),
    };
    let command_line = format!("what-if {verb} node {}", nodes.join(" "));
    println!(
        "seed {seed}, {:.0}% full: {command_line}",
        compute_utilization(objects)
    );

    let output = run_on_dump(objects, &command_line);
    let predicted = match output.code {
        Some(0) => Status::Pass,
        Some(1) => Status::Fail,
        _ => panic!("{output:#?}"),
    };
    Comparison::run(
        scheduled,
        objects,
        &format!("disruption-{seed}"),
        predicted,
        || {
            let mut failures = Vec::new();
            if verb == "fail" {
                scheduled.fail_nodes(&nodes);
            } else {
                let result = scheduled.drain_nodes(&nodes, &[]);
                failures.extend((result != DrainResult::Completed).then(|| format!("{result:?}")));
            }
            scheduled.retry_pod_affinity_refusals();
            failures.extend(list_regressions(
                objects,
                &scheduled.cluster.api.list_all_objects(),
            ));
            println!("  failures: {failures:?}");
            if failures.is_empty() {
                Status::Pass
            } else {
                Status::Fail
            }
        },
    )
}

#[test]
fn what_if_predicts_whether_a_real_drain_or_outage_succeeds() {
    let scheduled = ScheduledCluster::start();
    let mut comparisons = BTreeMap::new();
    for seed in read_seed_range("DISRUPTION_SEEDS", 4..9) {
        let objects = seed_workload_cluster(&scheduled, seed, seed % 5 == 4);
        if (60.0..=95.0).contains(&compute_utilization(&objects)) {
            comparisons.insert(seed, compare_disruption(&scheduled, seed, &objects));
        }
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for comparison in comparisons.values() {
        *counts
            .entry((comparison.predicted, comparison.actual[0]))
            .or_default() += 1;
    }
    println!("clusters by (predicted, actual): {counts:?}");
    assert_agreement(&comparisons);
    for status in [Status::Pass, Status::Fail] {
        assert!(
            counts.contains_key(&(status, status)),
            "no case of {status:?}"
        );
    }
}
