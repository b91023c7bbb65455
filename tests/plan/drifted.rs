//! Random clusters that the real scheduler fills, and that then drift.

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{
    Build, HOSTNAME, SLOW_TERMINATION_ANNOTATION, ScheduledCluster, ZONE, build_budget,
    build_claim_template, build_deployment, build_job, build_namespace, build_node,
    build_priority_class, build_stateful_set, build_storage_class, build_template, build_term,
};

use crate::fixture::NAMESPACE;

const ZONES: [&str; 3] = ["a", "b", "c"];
const POOLS: [&str; 2] = ["general", "fast"];
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Schedules random workloads on some nodes, then adds the others and changes labels and taints.
pub fn create_drifted_cluster(scheduled: &ScheduledCluster, seed: u64) {
    let (rng, api) = (&mut Rng::with_seed(seed), &scheduled.cluster.api);
    let nodes: Vec<_> = (0..rng.usize(6..11))
        .map(|it| generate_node(rng, it))
        .collect();
    let (first_nodes, later_nodes) = nodes.split_at(rng.usize(2..nodes.len() - 1));
    let mut objects = first_nodes.to_vec();
    objects.extend([
        build_namespace(NAMESPACE),
        build_storage_class("zonal"),
        build_priority_class("high", 100),
    ]);
    for number in 0..rng.usize(4..8) {
        objects.extend(generate_workload(rng, number));
    }
    // Pods of high priority come first. A preemptor can stay nominated for minutes.
    let (later, first): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| {
        let pod_spec = &object["spec"]["template"]["spec"];
        pod_spec.is_object() && pod_spec["priorityClassName"].is_null()
    });
    for objects in [first, later] {
        api.seed_objects(&objects);
        scheduled.wait_until_quiescent();
    }

    for _ in 0..rng.usize(3..6) {
        let node = rng.choice(first_nodes).unwrap();
        match rng.usize(..5) {
            0 | 1 => api.set_label(node, "pool", None),
            2 | 3 => api.set_label(node, ZONE, rng.choice(ZONES)),
            _ => {
                let taints = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
                api.patch(node, &json!({"spec": {"taints": taints}}));
            }
        }
    }
    api.seed_objects(later_nodes);
    scheduled.retry_pod_affinity_refusals();
}

fn generate_node(rng: &mut Rng, number: usize) -> Value {
    let (zone, pool) = (rng.choice(ZONES).unwrap(), rng.choice(POOLS).unwrap());
    build_node(&format!("n{number}"))
        .labels(&[(ZONE, zone), ("pool", pool)])
        .schedulable(rng.choice(["2", "4", "4"]).unwrap(), "16Gi")
}

/// A workload, and perhaps its budget.
fn generate_workload(rng: &mut Rng, number: usize) -> Vec<Value> {
    let name = format!("w{number}");
    let cpu = rng.choice(["100m", "250m", "500m", "1"]).unwrap();
    let mut template = build_template(&name).requests(&[("cpu", cpu)]);
    let rule_count = rng.usize(0..4).min(2);
    for rule in rng.choose_multiple(0..9, rule_count) {
        template = add_rule(rng, template, rule, number);
    }
    if rng.usize(..5) < 2 {
        template = template.node_selector(&[("pool", rng.choice(POOLS).unwrap())]);
    }
    if rng.bool() {
        template = template.annotation(SLOW_TERMINATION_ANNOTATION, "true");
    }
    if rng.usize(..6) == 0 {
        template = template.priority_class("high");
    }
    let replicas = rng.u32(1..5);
    let workload = match rng.usize(..10) {
        0 => return vec![build_job(NAMESPACE, &name, template).with(&["spec", "backoffLimit"], 0)],
        1 | 2 => build_stateful_set(NAMESPACE, &name, replicas, template),
        3 => build_stateful_set(NAMESPACE, &name, replicas, template).with_item(
            &["spec", "volumeClaimTemplates"],
            build_claim_template("data", "zonal"),
        ),
        _ => build_deployment(NAMESPACE, &name, replicas, template),
    };
    let budget = match rng.usize(..6) {
        0 | 1 => Some(build_budget(NAMESPACE, &name, "maxUnavailable", 1)),
        2 => Some(build_budget(
            NAMESPACE,
            &name,
            "minAvailable",
            rng.u32(1..=replicas),
        )),
        _ => None,
    };
    [workload].into_iter().chain(budget).collect()
}

fn add_rule(rng: &mut Rng, template: Value, rule: usize, number: usize) -> Value {
    let (key, pool) = (
        rng.choice([HOSTNAME, ZONE]).unwrap(),
        rng.choice(POOLS).unwrap(),
    );
    let [own, other] = [number, rng.usize(..=number)]
        .map(|number| build_term(&[("app", &format!("w{number}"))], key));
    match rule {
        0 => template.node_selector(&[("pool", pool)]),
        1 => template.anti_affinity(own),
        2 => template.anti_affinity(other.with(&["topologyKey"], ZONE)),
        3 => template.affinity(other.with(&["topologyKey"], ZONE)),
        4 => template.spread(own, 1),
        5 => template.preferred_spread(own, 1),
        6 => template.preferred_anti_affinity(own, rng.u32(1..=100)),
        7 => {
            let term = json!({"weight": rng.u32(1..=100), "podAffinityTerm": other});
            template.with_item(&["spec", "affinity", "podAffinity", PREFERRED], term)
        }
        _ => {
            let requirement = json!({"key": "pool", "operator": "In", "values": [pool]});
            let term = json!({"weight": 50, "preference": {"matchExpressions": [requirement]}});
            template.with_item(&["spec", "affinity", "nodeAffinity", PREFERRED], term)
        }
    }
}
