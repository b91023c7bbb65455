//! The Pending counts of `what-if restart`, `scale` and `apply`, against the real controllers on
//! random workloads and strategies. `ROLLOUT_SEEDS=0..250` runs more.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::Value;
use testbed::random::{generate_workload_cluster, read_seed_range};
use testbed::{Build, Inspect, ScheduledCluster, write_list};

use crate::trial::{Comparison, assert_agreement, count_by_app, seed_workload_cluster};
use crate::{list_kind, run_kubectl, run_on_dump};

type PendingCounts = BTreeMap<String, usize>;

/// Which other workloads lose pods to preemption differs between real runs, so only whether any does is compared.
#[derive(Debug, Default, PartialEq)]
struct PendingSummary {
    own_count: usize,
    has_others: bool,
}

fn summarize_pending(mut counts: PendingCounts, workload: &Value) -> PendingSummary {
    PendingSummary {
        own_count: counts.remove(workload.name()).unwrap_or(0),
        has_others: !counts.is_empty(),
    }
}

/// The replicas of an `OrderedReady` StatefulSet that wait to be created count too.
fn count_pending(objects: &[Value]) -> PendingCounts {
    let (bound, unbound): (Vec<_>, Vec<_>) =
        list_kind(objects, "Pod").partition(|pod| pod.node_name().is_some());
    let (bound_counts, mut counts) = (count_by_app(bound), count_by_app(unbound));
    for stateful_set in list_kind(objects, "StatefulSet") {
        let replicas = stateful_set["spec"]["replicas"].as_u64().unwrap() as usize;
        let bound_count = bound_counts.get(stateful_set.name()).unwrap_or(&0);
        counts.insert(
            stateful_set.name().into(),
            replicas.saturating_sub(*bound_count),
        );
    }
    counts.retain(|_, count| *count > 0);
    counts
}

/// Writes the original manifest of `workload` with another CPU request, and returns its path.
fn write_changed_manifest(seed: u64, workload: &Value, rng: &mut Rng) -> String {
    let is_same = |it: &Value| it["kind"] == workload["kind"] && it.name() == workload.name();
    let mut manifest = generate_workload_cluster(seed)
        .into_iter()
        .find(is_same)
        .unwrap();
    let cpu = rng.choice(["150m", "750m", "1250m", "2500m"]).unwrap();
    let template = &mut manifest["spec"]["template"];
    *template = template.take().requests(&[("cpu", cpu)]);
    let path = format!(
        "{}/rollout-{seed}-manifest.json",
        env!("CARGO_TARGET_TMPDIR")
    );
    write_list(path.as_ref(), [&manifest]);
    path
}

fn compare_rollout(scheduled: &ScheduledCluster, seed: u64) -> Comparison<PendingSummary> {
    let objects = seed_workload_cluster(scheduled, seed, false);
    let mut rng = Rng::with_seed(!seed);
    let kind = ["Deployment", "StatefulSet", "Deployment", "DaemonSet"][seed as usize % 4];
    let action = ["scale", "apply", "restart"][seed as usize % 3];
    // `what-if restart` refuses an `OnDelete` StatefulSet.
    let accepts_change =
        |it: &&Value| action != "restart" || it["spec"]["updateStrategy"]["type"] != "OnDelete";
    let candidates: Vec<_> = list_kind(&objects, kind).filter(accepts_change).collect();
    let workload = rng
        .choice(candidates)
        .or(list_kind(&objects, "DaemonSet").next())
        .unwrap();
    let kind = workload["kind"].as_str().unwrap().to_lowercase();
    let target = format!("{kind}/{} -n {}", workload.name(), workload.namespace());
    let (arguments, kubectl_arguments) = match action {
        "scale" if kind != "daemonset" => {
            // 40 replicas exceed the free capacity of nearly every cluster.
            let replicas = if seed.is_multiple_of(12) {
                40
            } else {
                rng.u32(..10)
            };
            let arguments = format!("scale {target} --replicas={replicas}");
            (arguments.clone(), arguments)
        }
        "apply" => {
            let path = write_changed_manifest(seed, workload, &mut rng);
            (
                format!("apply {path}"),
                format!("apply --server-side --force-conflicts -f {path}"),
            )
        }
        _ => (
            format!("restart {target}"),
            format!("rollout restart {target}"),
        ),
    };
    println!("seed {seed}, {kind}: what-if {arguments}");

    let result = run_on_dump(&objects, &format!("what-if {arguments}")).parse_json();
    let get_workload = |entry: &Value| entry["workload"]["name"].as_str().unwrap().to_owned();
    let stranded = result["stranded"].items().iter();
    let predicted = stranded.map(get_workload).counts().into_iter().collect();
    Comparison::run(
        scheduled,
        &objects,
        &format!("rollout-{seed}"),
        summarize_pending(predicted, workload),
        || {
            run_kubectl(&scheduled.cluster, &kubectl_arguments);
            scheduled.wait_until_quiescent();
            summarize_pending(
                count_pending(&scheduled.cluster.api.list_all_objects()),
                workload,
            )
        },
    )
}

#[test]
fn what_if_predicts_the_pending_pods_of_a_real_restart_scale_or_apply() {
    let scheduled = ScheduledCluster::start();
    let seeds = read_seed_range("ROLLOUT_SEEDS", 0..8);
    let comparisons: BTreeMap<_, _> = seeds
        .map(|seed| (seed, compare_rollout(&scheduled, seed)))
        .collect();
    let stuck_count = comparisons
        .values()
        .filter(|it| it.actual[0] != PendingSummary::default())
        .count();
    println!("{stuck_count} changes leave a pod Pending");
    assert_agreement(&comparisons);
    assert!((1..comparisons.len()).contains(&stuck_count));
}
