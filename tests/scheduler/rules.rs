//! The hard rules on random clusters. `RULES_SEEDS=0..250` runs more.
//!
//! `audit` must equal the reference, and the scheduler must equal the reference with the three
//! documented differences enabled. So the two differ in no other way.

use std::collections::BTreeMap;

use serde_json::Value;
use testbed::random::{InputMode, read_seed_range};
use testbed::reference::{self, Check, Differences, Options};
use testbed::{Build, Inspect, prepare_for_creation};

use crate::oracle::{
    NO_PREEMPTION_PROFILE, SchedulerOracle, build_copy, get_rule_profile, locate_rule, retry_query,
};
use crate::{build_reference, connect_misplaced, find_pod, wait_for_matching_audit};

#[derive(Debug, Default)]
struct DecisionCounts {
    accepted: usize,
    refused: usize,
    /// The decisions that one of the three differences changes.
    differed: usize,
}

impl DecisionCounts {
    fn record(&mut self, scheduler_accepts: bool, audit_accepts: bool) {
        self.accepted += usize::from(scheduler_accepts);
        self.refused += usize::from(!scheduler_accepts);
        self.differed += usize::from(scheduler_accepts != audit_accepts);
    }
}

fn has_rule(pod: &Value, check: Check) -> bool {
    match pod.pointer(locate_rule(check).1) {
        Some(Value::Array(constraints)) if check == Check::TopologySpread => constraints
            .iter()
            .any(|constraint| constraint["whenUnsatisfiable"] == "DoNotSchedule"),
        rule => rule.is_some_and(|rule| !rule.is_null()),
    }
}

/// Scoring fails on `Gt` with a limit that is not a number, though filtering does not.
fn build_unscored_copy(pod: &Value) -> Value {
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    build_copy(pod).with(
        &["spec", "affinity", "nodeAffinity", preferred],
        Value::Null,
    )
}

/// Whether the plugin of `check` accepts the deleted `pod` on its former node.
fn accepts_rule(oracle: &SchedulerOracle, pod: &Value, check: Check) -> bool {
    let mut copy = build_unscored_copy(pod).pinned_to(pod.node_name().unwrap());
    for other in Check::HARD {
        let (plugin, pointer) = locate_rule(other);
        if other != check && plugin == locate_rule(check).0 {
            copy.pointer_mut(pointer).map(Value::take);
        }
    }
    // The plugin evaluates other pods' terms last, so that refusal means the pod's own terms hold.
    let refusal = oracle.probe_pod(&copy, &get_rule_profile(check)).err();
    refusal.is_none_or(|message| message.contains("existing pods anti-affinity"))
}

fn compare_cluster(
    oracle: &SchedulerOracle,
    seed: u64,
    counts: &mut BTreeMap<String, DecisionCounts>,
) {
    let objects = oracle.seed_random_cluster(seed, InputMode::Schedulable);
    wait_for_matching_audit(&connect_misplaced(&oracle.cluster), &objects);
    let documented = build_reference(&objects);
    let options = Options {
        differences: Differences::ALL,
        ..Options::default()
    };
    let upstream = reference::Cluster::new(&objects, options);

    for name in documented.list_audited_pods() {
        let pod = find_pod(&objects, &name);
        // The API server refuses an unbound mirror pod.
        if pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string() {
            continue;
        }
        oracle.cluster.api.delete(pod);
        for check in Check::HARD.into_iter().filter(|&it| has_rule(pod, it)) {
            let holds = upstream.rule_holds(check, &name);
            let result = retry_query(|| accepts_rule(oracle, pod, check), |&it| it == holds);
            assert_eq!(
                result,
                Ok(()),
                "seed {seed}: expected {check:?} to be {holds} for {pod}"
            );
            let check_counts = counts.entry(check.name()).or_default();
            check_counts.record(holds, documented.rule_holds(check, &name));
        }

        let feasible = upstream.list_feasible_nodes(&name);
        let result = retry_query(
            || oracle.probe_pod(&build_unscored_copy(pod), NO_PREEMPTION_PROFILE),
            |node| {
                node.as_ref()
                    .map_or(feasible.is_empty(), |it| feasible.contains(it))
            },
        );
        assert_eq!(
            result,
            Ok(()),
            "seed {seed}: expected {feasible:?} to be feasible for {pod}"
        );
        let is_schedulable = !documented.list_feasible_nodes(&name).is_empty();
        let restart_counts = counts.entry("Restart".into()).or_default();
        restart_counts.record(!feasible.is_empty(), is_schedulable);
        oracle.cluster.api.seed_object(&prepare_for_creation(pod));
    }
}

#[test]
fn the_scheduler_differs_from_audit_only_in_the_three_documented_ways() {
    let oracle = SchedulerOracle::start();
    let mut counts = BTreeMap::new();
    for seed in read_seed_range("RULES_SEEDS", 0..22) {
        compare_cluster(&oracle, seed, &mut counts);
    }
    let total: usize = counts.values().map(|it| it.accepted + it.refused).sum();
    println!("{total} decisions: {counts:#?}");
    assert!(total >= 400, "only {total} decisions");
    assert_eq!(counts.len(), Check::HARD.len() + 1, "{counts:#?}");
    assert!(
        counts.values().all(|it| it.accepted > 0 && it.refused > 0),
        "{counts:#?}"
    );
}
