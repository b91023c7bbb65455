//! The reference's filters against the scheduler's, node by node. `FILTERS_SEEDS=0..200` runs more.

use std::collections::BTreeMap;

use testbed::random::{InputMode, read_seed_range};
use testbed::reference::{Feasibility, Filter};
use testbed::{Build, FakeKubelet, Inspect, prepare_for_creation};

use crate::oracle::{NO_PREEMPTION_PROFILE, SchedulerOracle, build_replacement, retry_query};
use crate::{build_reference, get_pod_name, list_active_pods, save_dump};

const PODS_PER_CLUSTER: usize = 4;

/// Fragments of the scheduler's messages for a filter.
fn get_messages(filter: Filter) -> &'static [&'static str] {
    match filter {
        Filter::NodeUnschedulable => &["were unschedulable"],
        Filter::TaintToleration => &["untolerated taint"],
        Filter::NodeAffinity => &["Pod's node affinity"],
        Filter::NodePorts => &["free ports"],
        Filter::NodeResourcesFit => &["Insufficient", "Too many pods"],
        Filter::VolumeRestrictions => &["ReadWriteOncePod"],
        Filter::NodeVolumeLimits => &["max volume count"],
        Filter::VolumeBinding => &[
            "PersistentVolume's node affinity",
            "persistent volumes to bind",
        ],
        Filter::VolumeZone => &["volume zone"],
        Filter::PodTopologySpread => &["topology spread"],
        Filter::InterPodAffinity => &["affinity rules"],
    }
}

fn matches_result(expected: Feasibility, actual: &Result<String, String>) -> bool {
    match (expected, actual) {
        (Feasibility::Feasible, Ok(_)) => true,
        (Feasibility::Refused(filter), Err(message)) => {
            // PreFilter can exclude a node by name before any filter runs.
            let is_prefiltered = message.contains("didn't satisfy plugin(s)");
            is_prefiltered || get_messages(filter).iter().any(|it| message.contains(it))
        }
        _ => false,
    }
}

fn compare_cluster(oracle: &SchedulerOracle, seed: u64, counts: &mut BTreeMap<Feasibility, usize>) {
    let api = &oracle.cluster.api;
    let objects = oracle.seed_random_cluster(seed, InputMode::AllFilters);
    let reference = build_reference(&objects);
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut pods = rng.choose_multiple(list_active_pods(&objects), PODS_PER_CLUSTER);
    // Scheduling a Pending pod can bind its claim, which changes only the pod's own results.
    pods.sort_by_key(|pod| pod.node_name().is_none());
    for pod in pods {
        let replacement = build_replacement(&objects, pod);
        let mut results = Vec::from_iter(reference.filter_nodes(&get_pod_name(pod)));
        results.sort_by_key(|(_, result)| *result == Feasibility::Feasible);
        api.delete(pod);
        for (node, expected) in results {
            let pinned = replacement.clone().pinned_to(&node);
            let query = || oracle.probe_pod(&pinned, NO_PREEMPTION_PROFILE);
            if let Err(actual) = retry_query(query, |it| matches_result(expected, it)) {
                let (name, dump) = (get_pod_name(pod), save_dump("filters", &objects));
                panic!(
                    "seed {seed}, {dump}: {name} on {node}: expected {expected:?}, got {actual:?}"
                );
            }
            *counts.entry(expected).or_default() += 1;
            if expected == Feasibility::Feasible && pod.node_name().is_none() {
                break;
            }
        }
        api.seed_object(&prepare_for_creation(pod));
    }
}

#[test]
fn the_reference_and_the_scheduler_refuse_each_node_with_the_same_filter() {
    let oracle = SchedulerOracle::start();
    let _kubelet = FakeKubelet::start(&oracle.cluster.api);
    let mut counts = BTreeMap::new();
    for seed in read_seed_range("FILTERS_SEEDS", 0..25) {
        compare_cluster(&oracle, seed, &mut counts);
    }
    println!("{} decisions: {counts:?}", counts.values().sum::<usize>());
    // A `ReadWriteOncePod` conflict is too rare for the default seeds. `replay.rs` requires one.
    let filters = Filter::ALL
        .into_iter()
        .filter(|it| *it != Filter::VolumeRestrictions);
    for result in filters
        .map(Feasibility::Refused)
        .chain([Feasibility::Feasible])
    {
        assert!(counts.contains_key(&result), "no case of {result:?}");
    }
}
