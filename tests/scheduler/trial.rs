//! Compares predictions with what the real controllers and scheduler do on random clusters.
//!
//! The scheduler breaks ties at random and takes pods in their order of arrival, so one state can
//! have several real results. After a mismatch the state is restored and the change is repeated.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde_json::{Value, json};
use testbed::random::generate_workload_cluster;
use testbed::{Inspect, ScheduledCluster, get_object_path};

use crate::{list_kind, save_dump};

const REPETITIONS: usize = 4;

pub fn get_app(pod: &Value) -> &str {
    pod["metadata"]["labels"]["app"].as_str().unwrap()
}

/// The number of `pods` of each workload.
pub fn count_by_app<'a>(pods: impl IntoIterator<Item = &'a Value>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for pod in pods {
        *counts.entry(get_app(pod).to_owned()).or_default() += 1;
    }
    counts
}

/// The share of the allocatable CPU that bound pods request, in percent.
pub fn compute_utilization(objects: &[Value]) -> f64 {
    let parse_cores = |quantity: &Value| {
        let text = quantity.as_str().unwrap();
        let (number, divisor) = text
            .strip_suffix('m')
            .map_or((text, 1.0), |it| (it, 1000.0));
        number.parse::<f64>().unwrap() / divisor
    };
    let requested: f64 = list_kind(objects, "Pod")
        .filter(|pod| pod.node_name().is_some())
        .map(|pod| parse_cores(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]))
        .sum();
    let allocatable: f64 = list_kind(objects, "Node")
        .map(|node| parse_cores(&node["status"]["allocatable"]["cpu"]))
        .sum();
    100.0 * requested / allocatable
}

/// Creates the cluster of `seed`, and returns its objects once it is quiescent. Unless `keeps_pending`,
/// workloads are scaled down until no pod is Pending.
pub fn seed_workload_cluster(
    scheduled: &ScheduledCluster,
    seed: u64,
    keeps_pending: bool,
) -> Vec<Value> {
    let api = &scheduled.cluster.api;
    scheduled.reset();
    api.seed_objects(&generate_workload_cluster(seed));
    loop {
        scheduled.wait_until_quiescent();
        let objects = api.list_all_objects();
        let (bound, pending): (Vec<_>, Vec<_>) =
            list_kind(&objects, "Pod").partition(|it| it.node_name().is_some());
        if keeps_pending || pending.is_empty() {
            return objects;
        }
        let (bound_counts, pending_counts) = (count_by_app(bound), count_by_app(pending.clone()));
        for object in objects
            .iter()
            .filter(|it| pending_counts.contains_key(it.name()))
        {
            // A StatefulSet can have a Pending pod below a bound one, so at least one replica goes.
            let current = object["spec"]["replicas"].as_u64().unwrap_or(1) as usize;
            let bound_count = bound_counts.get(object.name()).copied().unwrap_or(0);
            let replicas = bound_count.min(current.saturating_sub(1));
            match object["kind"].as_str() {
                // With `OrderedReady`, it does not delete a Pending pod above another one.
                Some("StatefulSet") if object["spec"]["replicas"] == 0 => {
                    let own = pending.iter().filter(|pod| get_app(pod) == object.name());
                    own.for_each(|pod| _ = api.send("DELETE", &get_object_path(pod), None));
                }
                Some("Deployment" | "StatefulSet") => {
                    _ = api.patch(object, &json!({"spec": {"replicas": replicas}}))
                }
                Some("Pod") => api.delete(object),
                _ => {}
            }
        }
    }
}

/// The real results of one change.
pub struct Comparison<T> {
    pub predicted: T,
    /// The first result, and those of the repetitions until one equals `predicted`.
    pub actual: Vec<T>,
}

impl<T: Debug + PartialEq> Comparison<T> {
    /// Calls `apply_change` on the cluster, which holds `objects`. Mismatches are saved under `name`.
    pub fn run(
        scheduled: &ScheduledCluster,
        objects: &[Value],
        name: &str,
        predicted: T,
        apply_change: impl Fn() -> T,
    ) -> Self {
        let mut actual = vec![apply_change()];
        if actual[0] != predicted {
            let before = save_dump(&format!("{name}-before"), objects);
            let after = save_dump(
                &format!("{name}-after"),
                &scheduled.cluster.api.list_all_objects(),
            );
            println!("  mismatch, see {before} and {after}");
        }
        while !actual.contains(&predicted) && actual.len() <= REPETITIONS {
            scheduled.restore_objects(objects);
            actual.push(apply_change());
        }
        println!("  predicted {predicted:?}, actual {actual:?}");
        Self { predicted, actual }
    }

    pub fn matches_first_result(&self) -> bool {
        self.actual[0] == self.predicted
    }

    pub fn matches_any_result(&self) -> bool {
        self.actual.contains(&self.predicted)
    }
}

/// Requires 98% of first results to match. In a sample of under 100, where one unlucky tie exceeds
/// that margin, every prediction must match some repetition.
#[track_caller]
pub fn assert_agreement<T: Debug + PartialEq>(comparisons: &BTreeMap<u64, Comparison<T>>) {
    let list_mismatches = |matches: fn(&Comparison<T>) -> bool| {
        let mismatches = comparisons.iter().filter(|(_, it)| !matches(it));
        Vec::from_iter(mismatches.map(|(seed, _)| *seed))
    };
    let first = list_mismatches(Comparison::matches_first_result);
    let repeated = list_mismatches(Comparison::matches_any_result);
    let count = comparisons.len();
    println!(
        "{count} clusters; seeds with a mismatch: {first:?}; in every repetition: {repeated:?}"
    );
    if count < 100 {
        assert_eq!(repeated, [0; 0]);
    } else {
        assert!(first.len() * 50 <= count, "over 2% mismatches: {first:?}");
    }
}
