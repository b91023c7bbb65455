//! Worst cases of many small workloads, each with rules of its own, on many nodes.

use serde_json::{Value, json};

use super::{POOL, POOLS, SyntheticCluster, Workload, build_preferred_anti_affinity, build_rules};
use crate::{Build, HOSTNAME, build_term, reference::Check};

const REPLICAS: usize = 3;

/// Three different nodes for the workload at `index`, or with `collides`, two for the three replicas.
fn assign_nodes(cluster: &SyntheticCluster, index: usize, collides: bool) -> Vec<usize> {
    let offsets = (0..REPLICAS).map(|replica| replica.max(usize::from(collides)));
    offsets
        .map(|offset| (index * REPLICAS + offset) % cluster.nodes)
        .collect()
}

/// Workloads spread by hostname. `customize` adds rules, and the first `skewed_count` are skewed.
fn build_spread_workloads(
    seed: u64,
    size: usize,
    nodes: usize,
    skewed_count: usize,
    customize: fn(Value, &str) -> Value,
) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, nodes);
    for index in 0..size {
        let (app, is_skewed) = (cluster.get_next_workload_name(), index < skewed_count);
        let rules = build_rules(|pod| {
            customize(pod.spread(build_term(&[("app", &app)], HOSTNAME), 1), &app)
        });
        let workload = Workload::new(index / 100, rules, assign_nodes(&cluster, index, is_skewed));
        cluster.add_workload_with_findings(
            workload,
            Check::TopologySpread,
            if is_skewed { &[0, 1] } else { &[] },
            false,
        );
    }
    cluster
}

pub fn build_own_tolerations(seed: u64, size: usize) -> SyntheticCluster {
    build_spread_workloads(seed, size, size * 5 / 3, 1, |mut pod, app| {
        pod["spec"]["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = "Honor".into();
        pod.with_item(
            &["spec", "tolerations"],
            json!({"key": "dedicated", "value": app}),
        )
    })
}

pub fn build_own_node_affinities(seed: u64, size: usize) -> SyntheticCluster {
    build_spread_workloads(seed, size, size * 5 / 3, 1, |pod, app| {
        pod.node_affinity(POOL, "NotIn", &[app])
    })
}

pub fn build_skewed_workloads(seed: u64, size: usize) -> SyntheticCluster {
    build_spread_workloads(seed, size, size / 2, size, |pod, _| pod)
}

/// Each workload avoids `app in (itself, batch)`. The batch has three pods for each workload, on the
/// first 60% of the nodes.
pub fn build_batch_avoiders(seed: u64, size: usize) -> SyntheticCluster {
    let (mut cluster, batch_node_count) = (SyntheticCluster::new(seed, size * 10 / 3), size * 2);
    let batch = cluster.get_next_workload_name();
    cluster.workloads.push(Workload::new(
        0,
        json!({}),
        (0..size * REPLICAS).map(|replica| replica % batch_node_count),
    ));
    for index in 0..size {
        let requirement = json!({"key": "app", "operator": "In", "values": [cluster.get_next_workload_name(), batch]});
        let term =
            json!({"labelSelector": {"matchExpressions": [requirement]}, "topologyKey": HOSTNAME});
        let mut nodes: Vec<_> = (0..REPLICAS)
            .map(|replica| {
                batch_node_count + (index * REPLICAS + replica) % (cluster.nodes - batch_node_count)
            })
            .collect();
        // Every other workload has a replica beside the batch.
        let violators: &[_] = if index % 2 == 0 { &[0] } else { &[] };
        violators.iter().for_each(|replica| nodes[*replica] = index);
        let workload = Workload::new(0, build_rules(|pod| pod.anti_affinity(term)), nodes);
        cluster.add_workload_with_findings(workload, Check::PodAntiAffinity, violators, false);
    }
    cluster
}

/// Each workload has a selector of its own, so that no two share their rules.
pub fn build_spot_preferences(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size / 2);
    for index in 0..size {
        let own = build_term(&[("app", &cluster.get_next_workload_name())], HOSTNAME);
        let spot = json!({"weight": 50, "preference": {"matchExpressions": [{"key": POOL, "operator": "In", "values": ["spot"]}]}});
        let path = [
            "spec",
            "affinity",
            "nodeAffinity",
            "preferredDuringSchedulingIgnoredDuringExecution",
        ];
        let workload = Workload::new(
            index / 100,
            build_rules(|pod| pod.anti_affinity(own).with_item(&path, spot)),
            assign_nodes(&cluster, index, index == 0),
        );
        cluster.add_workload_with_findings(
            workload,
            Check::PodAntiAffinity,
            if index == 0 { &[0, 1] } else { &[] },
            false,
        );
    }
    cluster
}

pub fn build_missing_peers(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, (size * 3 / 10).max(REPLICAS));
    for index in 0..size {
        let rules = build_rules(|pod| {
            pod.affinity(build_term(&[("app", &format!("gone-{index}"))], HOSTNAME))
        });
        let workload = Workload::new(index / 100, rules, assign_nodes(&cluster, index, false));
        cluster.add_workload_with_findings(workload, Check::PodAffinity, &[0, 1, 2], true);
    }
    cluster
}

/// Each pod excludes every pool that exists, and one value of its own.
pub fn build_excluded_pools(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size / 2);
    for index in 0..size {
        let app = cluster.get_next_workload_name();
        let rules =
            build_rules(|pod| pod.node_affinity(POOL, "NotIn", &[&POOLS[..], &[&app]].concat()));
        cluster.add_workload_with_findings(
            Workload::new(index / 100, rules, [index / 2]),
            Check::NodeAffinity,
            &[0],
            true,
        );
    }
    cluster
}

/// Each node has pods of six tenants, so every pod has an unmet term and no node scores higher.
pub fn build_tenant_preferences(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    for index in 0..size {
        let tenant = cluster.get_namespace_name(index);
        let requirements = json!([{"key": "tenant", "operator": "Exists"}, {"key": "tenant", "operator": "NotIn", "values": [tenant]}]);
        let others = json!({"labelSelector": {"matchExpressions": requirements}, "namespaceSelector": {}, "topologyKey": HOSTNAME});
        let workload = Workload::new(
            index,
            build_preferred_anti_affinity(others),
            (0..6).map(|replica| (index + replica) % size),
        );
        cluster.workloads.push(Workload {
            labels: json!({"tenant": tenant}),
            ..workload
        });
    }
    let gpu = build_rules(|pod| pod.node_selector(&[(POOL, "gpu")]));
    cluster.add_workload_with_findings(Workload::new(0, gpu, [0]), Check::NodeSelector, &[0], true);
    cluster
}
