//! Clusters on which a simple engine takes quadratic time.

use serde_json::json;

use super::{
    POOL, SyntheticCluster, Workload, WorkloadKind, build_preferred_anti_affinity, build_rules,
    wide_cases,
};
use crate::reference::Check;
use crate::{Build, HOSTNAME, ZONE, build_term};

pub struct WorstCase {
    /// Follows the size: "5000 replicas that…".
    pub name: &'static str,
    pub size: usize,
    /// From a seed and a size.
    pub build: fn(u64, usize) -> SyntheticCluster,
    /// Whether the worst case is [`SyntheticCluster::generate_renamed_zone_nodes`] and not the initial state.
    pub renames_a_zone: bool,
}

const fn define_worst_case(
    size: usize,
    name: &'static str,
    build: fn(u64, usize) -> SyntheticCluster,
) -> WorstCase {
    WorstCase {
        name,
        size,
        build,
        renames_a_zone: false,
    }
}

pub const WORST_CASES: [WorstCase; 17] = [
    define_worst_case(
        5_000,
        "replicas break one zone anti-affinity",
        build_zone_anti_affinity,
    ),
    define_worst_case(5_000, "replicas spread by hostname", build_hostname_spread),
    define_worst_case(
        5_000,
        "replicas with preferred anti-affinity",
        build_preferred_anti_affinity_case,
    ),
    define_worst_case(5_000, "nodes with a DaemonSet", build_daemon_set),
    define_worst_case(
        5_000,
        "pods, each with its own selector",
        build_unique_selectors,
    ),
    define_worst_case(2_000, "tenants with mutual anti-affinity", build_tenants),
    define_worst_case(
        2_000,
        "namespaces under `namespaceSelector: {}`",
        build_cross_namespace,
    ),
    WorstCase {
        renames_a_zone: true,
        ..define_worst_case(1_000, "nodes change zone at once", |seed, size| {
            SyntheticCluster::generate_mixed_with_nodes(seed, size * 30, size * 3)
        })
    },
    define_worst_case(5_000, "violators, all stranded", |seed, size| {
        build_all_violators_stranded(seed, size, size)
    }),
    define_worst_case(
        3_000,
        "workloads spread by hostname, each with its own toleration",
        wide_cases::build_own_tolerations,
    ),
    define_worst_case(
        3_000,
        "workloads spread by hostname, each with its own node affinity",
        wide_cases::build_own_node_affinities,
    ),
    define_worst_case(
        1_500,
        "workloads avoid themselves and a batch",
        wide_cases::build_batch_avoiders,
    ),
    define_worst_case(
        10_000,
        "workloads spread by hostname, each skewed",
        wide_cases::build_skewed_workloads,
    ),
    define_worst_case(
        10_000,
        "workloads prefer spot nodes that do not exist",
        wide_cases::build_spot_preferences,
    ),
    define_worst_case(
        10_000,
        "workloads need a workload that is gone",
        wide_cases::build_missing_peers,
    ),
    define_worst_case(
        10_000,
        "single pods, stranded by `NotIn`",
        wide_cases::build_excluded_pools,
    ),
    define_worst_case(
        5_000,
        "tenants prefer to avoid each other",
        wide_cases::build_tenant_preferences,
    ),
];

/// One replica on each of the first nodes, except that replica 0 is on the node of replica 1.
fn assign_with_one_collision(replicas: usize) -> impl Iterator<Item = usize> {
    (0..replicas).map(|replica| replica.max(1))
}

fn build_zone_anti_affinity(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    let rules = build_rules(|pod| {
        pod.anti_affinity(build_term(
            &[("app", &cluster.get_next_workload_name())],
            ZONE,
        ))
    });
    cluster.add_workload_with_findings(
        Workload::new(0, rules, 0..size),
        Check::PodAntiAffinity,
        &Vec::from_iter(0..size),
        true,
    );
    cluster
}

fn build_hostname_spread(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    let rules = build_rules(|pod| {
        pod.spread(
            build_term(&[("app", &cluster.get_next_workload_name())], HOSTNAME),
            1,
        )
    });
    cluster.add_workload_with_findings(
        Workload::new(0, rules, assign_with_one_collision(size)),
        Check::TopologySpread,
        &[0, 1],
        false,
    );
    cluster
}

/// Two replicas to a node, so nearly every pod has an unmet term and no higher-scoring node ends the search early.
fn build_preferred_anti_affinity_case(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size / 2);
    let rules = build_preferred_anti_affinity(build_term(
        &[("app", &cluster.get_next_workload_name())],
        HOSTNAME,
    ));
    let nodes = (0..size / 2 * 2).map(|replica| if replica == 0 { 1 } else { replica / 2 });
    cluster.add_workload_with_findings(
        Workload::new(0, rules, nodes),
        Check::PreferredPodAntiAffinity,
        &[0, 2, 3],
        false,
    );
    cluster
}

/// Each pod is pinned to its node by name, so no two have the same rules.
fn build_daemon_set(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    let linux = build_rules(|pod| pod.node_selector(&[("kubernetes.io/os", "linux")]));
    cluster.workloads.push(Workload {
        kind: WorkloadKind::DaemonSet,
        ..Workload::new(0, linux, 0..size)
    });
    let gpu = build_rules(|pod| pod.node_selector(&[(POOL, "gpu")]));
    cluster.add_workload_with_findings(
        Workload {
            kind: WorkloadKind::DaemonSet,
            ..Workload::new(0, gpu, [0])
        },
        Check::NodeSelector,
        &[0],
        false,
    );
    cluster
}

/// Each pod avoids the next one, by a label that all have and by one that is unique.
fn build_unique_selectors(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    for (index, node) in assign_with_one_collision(size).enumerate() {
        let next = build_term(
            &[
                ("a-role", "shard"),
                ("app", &cluster.get_workload_name((index + 1) % size)),
            ],
            HOSTNAME,
        );
        let workload = Workload::new(0, build_rules(|pod| pod.anti_affinity(next)), [node]);
        let violators: &[_] = if index == 0 { &[0] } else { &[] };
        cluster.add_workload_with_findings(
            Workload {
                labels: json!({"a-role": "shard"}),
                ..workload
            },
            Check::PodAntiAffinity,
            violators,
            false,
        );
    }
    cluster
}

/// Each tenant has a namespace and a node. One pod of the first is on the node of the second.
fn build_tenants(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size);
    for index in 0..size {
        let tenant = cluster.get_namespace_name(index);
        let others = json!({
            "labelSelector": {"matchExpressions": [
                {"key": "tenant", "operator": "Exists"},
                {"key": "tenant", "operator": "NotIn", "values": [tenant]},
            ]},
            "mismatchLabelKeys": ["tenant"],
            "namespaceSelector": {},
            "topologyKey": HOSTNAME,
        });
        let workload = Workload::new(
            index,
            build_rules(|pod| pod.anti_affinity(others)),
            [index.max(1), index, index],
        );
        let violators = &[0, 1, 2][..[1, 3].get(index).copied().unwrap_or(0)];
        // Tenant 0's own node is feasible for its pod. No node is feasible for tenant 1's pods.
        let stranded = index == 1;
        cluster.add_workload_with_findings(
            Workload {
                labels: json!({"tenant": tenant}),
                ..workload
            },
            Check::PodAntiAffinity,
            violators,
            stranded,
        );
    }
    cluster
}

/// Each namespace has two gateways, and no two gateways of the cluster may share a node.
fn build_cross_namespace(seed: u64, size: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, size * 2);
    let any_gateway =
        build_term(&[("role", "gateway")], HOSTNAME).with(&["namespaceSelector"], json!({}));
    let rules = build_rules(|pod| pod.anti_affinity(any_gateway));
    for (index, node) in assign_with_one_collision(size).enumerate() {
        let workload = Workload::new(index, rules.clone(), [node, size + index]);
        let violators: &[_] = if index < 2 { &[0] } else { &[] };
        cluster.add_workload_with_findings(
            Workload {
                labels: json!({"role": "gateway"}),
                ..workload
            },
            Check::PodAntiAffinity,
            violators,
            false,
        );
    }
    cluster
}

/// Workloads of two replicas, each of which needs a pool of its own that no node is in.
pub fn build_all_violators_stranded(seed: u64, pods: usize, nodes: usize) -> SyntheticCluster {
    let mut cluster = SyntheticCluster::new(seed, nodes);
    for index in 0..pods / 2 {
        let rules =
            build_rules(|pod| pod.node_affinity(POOL, "In", &[&cluster.get_next_workload_name()]));
        let workload = Workload::new(
            index / 100,
            rules,
            [index * 2 % nodes, (index * 2 + 1) % nodes],
        );
        cluster.add_workload_with_findings(workload, Check::NodeAffinity, &[0, 1], true);
    }
    cluster
}
