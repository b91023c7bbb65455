//! Replays `what-if` on kube-scheduler, in random clusters with input for every filter. The scheduler
//! must accept each placement in order, and then refuse each stranded pod.
//! `REPLAY_SEEDS=0..1500` runs more.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use testbed::random::{InputMode, read_seed_range};
use testbed::reference::{Filter, PodName};
use testbed::{Api, Build, FakeKubelet, Inspect, UNREACHABLE_TAINT, prepare_for_creation};

use crate::oracle::{
    DEFAULT_PROFILE, NO_PREEMPTION_PROFILE, SchedulerOracle, build_replacement, retry_query,
};
use crate::{find_pod, get_pod_name, list_active_pods, list_kind, run_on_dump, save_dump};

#[derive(Debug, Default)]
struct ReplayCounts {
    placements: usize,
    preempted_pods: usize,
    refusals: usize,
    refusing_filters: BTreeSet<String>,
}

/// A change that has been made in the real cluster.
struct AppliedChange {
    command_line: String,
    removed_pods: BTreeSet<PodName>,
}

fn is_daemon_pod(pod: &Value) -> bool {
    pod.controller().is_some_and(|it| it["kind"] == "DaemonSet")
}

/// As in the taint eviction controller, the first matching toleration decides.
fn survives_outage(pod: &Value) -> bool {
    let matches_taint = |toleration: &&Value| {
        let (key, effect) = (&toleration["key"], &toleration["effect"]);
        (key.is_null() || key == UNREACHABLE_TAINT) && (effect.is_null() || effect == "NoExecute")
    };
    let mut tolerations = pod["spec"]["tolerations"].items().iter();
    tolerations
        .find(matches_taint)
        .is_some_and(|it| it["tolerationSeconds"].is_null())
}

fn add_taints(api: &Api, node: &Value, key: &str, effects: &[&str]) {
    let mut taints = node["spec"]["taints"].items().to_vec();
    taints.retain(|taint| taint["key"] != key);
    taints.extend(
        effects
            .iter()
            .map(|effect| json!({"key": key, "effect": effect})),
    );
    api.patch(node, &json!({"spec": {"taints": taints}}));
}

/// Makes a random change, and deletes the pods that it displaces.
fn apply_random_change(api: &Api, objects: &[Value], rng: &mut Rng) -> AppliedChange {
    let bound_pods = list_active_pods(objects).filter(|pod| pod.node_name().is_some());
    let verb = rng
        .choice(["drain", "fail", "delete node", "delete pod"])
        .unwrap();
    let node_count = if verb == "drain" { 1 } else { rng.usize(1..=2) };
    let nodes = rng.choose_multiple(list_kind(objects, "Node"), node_count);
    let node_names = nodes.iter().map(|node| node.name()).join(" ");
    let mut removed: Vec<_> = bound_pods.clone().collect();
    removed.retain(|pod| nodes.iter().any(|it| Some(it.name()) == pod.node_name()));
    let shop_pods = bound_pods.filter(|pod| pod.namespace() == "shop" && !is_daemon_pod(pod));
    let shop_pods = rng.choose_multiple(shop_pods, 10);

    let command_line = match verb {
        "drain" => {
            api.patch(nodes[0], &json!({"spec": {"unschedulable": true}}));
            add_taints(
                api,
                nodes[0],
                "node.kubernetes.io/unschedulable",
                &["NoSchedule"],
            );
            removed.retain(|pod| !is_daemon_pod(pod));
            format!("what-if drain node {node_names} --force")
        }
        "fail" => {
            for node in nodes {
                add_taints(api, node, UNREACHABLE_TAINT, &["NoSchedule", "NoExecute"]);
            }
            removed.retain(|pod| !survives_outage(pod));
            format!("what-if fail node {node_names}")
        }
        "delete pod" if !shop_pods.is_empty() => {
            removed = shop_pods;
            let pod_names = removed.iter().map(|pod| pod.name()).join(" ");
            format!("what-if delete pod {pod_names} -n shop")
        }
        _ => {
            nodes.iter().for_each(|node| api.delete(node));
            format!("what-if delete node {node_names}")
        }
    };
    removed.iter().for_each(|pod| api.delete(pod));
    AppliedChange {
        command_line,
        removed_pods: removed.into_iter().map(get_pod_name).collect(),
    }
}

struct Replay<'a> {
    oracle: &'a SchedulerOracle,
    /// The state before the change.
    objects: &'a [Value],
    /// The pods that are deleted and not yet replaced.
    removed_pods: BTreeSet<PodName>,
    counts: &'a mut ReplayCounts,
}

impl Replay<'_> {
    fn replay_result(&mut self, result: &Value) -> Result<(), String> {
        for placement in result["placements"].items() {
            self.replay_placement(placement)?;
        }
        for entry in result["stranded"].items() {
            self.replay_refusal(entry)?;
        }
        let lost = BTreeSet::<PodName>::deserialize(&result["lost"]).unwrap();
        let mut unreplaced = self
            .removed_pods
            .iter()
            .map(|it| find_pod(self.objects, it));
        let is_unreported = |pod: &&Value| match pod.controller() {
            Some(_) => !is_daemon_pod(pod),
            None => !lost.contains(&get_pod_name(pod)),
        };
        match unreplaced.find(is_unreported) {
            Some(pod) => Err(format!(
                "{} is not placed, stranded or lost",
                get_pod_name(pod)
            )),
            None if result["unknown"] != json!([]) => {
                Err(format!("unknown: {}", result["unknown"]))
            }
            None => Ok(()),
        }
    }

    fn replay_placement(&mut self, placement: &Value) -> Result<(), String> {
        let api = &self.oracle.cluster.api;
        for victim in placement["preempted"].items() {
            let (namespace, pod) = victim.as_str().unwrap().split_once('/').unwrap();
            let victim = PodName {
                namespace: namespace.into(),
                pod: pod.into(),
            };
            api.delete(find_pod(self.objects, &victim));
            self.removed_pods.insert(victim);
            self.counts.preempted_pods += 1;
        }
        let name = PodName::deserialize(placement).unwrap();
        let pod = find_pod(self.objects, &name);
        if !self.removed_pods.remove(&name) {
            if pod.node_name().is_some() {
                return Err(format!("{name} is placed, but still runs"));
            }
            api.delete(pod);
        }
        let pinned =
            build_replacement(self.objects, pod).pinned_to(placement["to"].as_str().unwrap());
        self.counts.placements += 1;
        retry_query(
            || self.oracle.schedule_pod(&pinned, NO_PREEMPTION_PROFILE),
            Result::is_ok,
        )
        .map_err(|refusal| format!("the scheduler refuses {placement}: {refusal:?}"))
    }

    fn replay_refusal(&mut self, entry: &Value) -> Result<(), String> {
        let api = &self.oracle.cluster.api;
        let name = PodName::deserialize(entry).unwrap();
        let pod = find_pod(self.objects, &name);
        let replacement = build_replacement(self.objects, pod);
        let refusal = if self.removed_pods.remove(&name) {
            // Not retried, because a preemption changes the cluster.
            self.oracle.probe_pod(&replacement, DEFAULT_PROFILE)
        } else {
            // A running pod that the change strands. That is defined without preemption.
            let running = api.get(&testbed::get_object_path(pod));
            api.delete(pod);
            let refusal = self.oracle.probe_pod(&replacement, NO_PREEMPTION_PROFILE);
            api.seed_object(&prepare_for_creation(&running));
            refusal
        };
        self.counts.refusals += 1;
        let filters = entry["filters"].as_object().into_iter().flatten();
        self.counts
            .refusing_filters
            .extend(filters.map(|(name, _)| name.clone()));
        match refusal {
            Ok(node) => Err(format!("the scheduler binds to {node}: {entry}")),
            Err(_) => Ok(()),
        }
    }
}

#[test]
fn the_scheduler_accepts_each_placement_in_order_and_then_refuses_each_stranded_pod() {
    let oracle = SchedulerOracle::start();
    let _kubelet = FakeKubelet::start(&oracle.cluster.api);
    let (mut counts, mut failures) = (ReplayCounts::default(), Vec::new());
    for seed in read_seed_range("REPLAY_SEEDS", 0..70) {
        let objects = oracle.seed_random_cluster(seed, InputMode::AllFilters);
        let change = apply_random_change(&oracle.cluster.api, &objects, &mut Rng::with_seed(seed));
        let mut replay = Replay {
            oracle: &oracle,
            objects: &objects,
            removed_pods: change.removed_pods,
            counts: &mut counts,
        };
        let result = run_on_dump(&objects, &change.command_line).parse_json();
        if let Err(error) = replay.replay_result(&result) {
            let dump = save_dump(&format!("replay-{seed}"), &objects);
            println!("seed {seed}: {} -f {dump}\n  {error}", change.command_line);
            failures.push(seed);
        }
        println!("after seed {seed}: {counts:?}");
    }
    assert_eq!(failures, [0; 0], "the seeds with a difference");
    let filter_names = Filter::ALL.map(|filter| format!("{filter:?}"));
    assert_eq!(counts.refusing_filters, filter_names.into());
    assert!(
        counts.placements >= 100 && counts.preempted_pods > 0,
        "{counts:?}"
    );
}
