//! A typical cluster: many workloads with a mix of rules, and a finding on 0.5% of the pods.

use fastrand::Rng;
use serde_json::json;

use super::{
    BATCH_COUNT, POOL, POOLS, SyntheticCluster, Workload, WorkloadKind, ZONES,
    build_preferred_anti_affinity, build_rules, get_pool, get_zone_index,
};
use crate::reference::Check;
use crate::{Build, HOSTNAME, ZONE, build_term};

const PODS_PER_NODE: usize = 30;
const PODS_PER_NAMESPACE: usize = 300;
const PODS_PER_FINDING: usize = 200;
const PODS_PER_PENDING_POD: usize = 500;
const NODE_MILLI_CPU: u32 = 16_000;
/// With 30 pods to a node, these requests fill about 80% of the CPU.
const MILLI_CPU_REQUESTS: [u32; 8] = [100, 100, 250, 250, 500, 500, 1000, 1000];
const SMALL_MILLI_CPU: u32 = 100;

/// A mixed cluster that is changed so as to make simulations slow.
pub struct SimulationCase {
    pub name: &'static str,
    /// It changes which findings the cluster has.
    pub apply: fn(&mut SyntheticCluster),
}

pub const SIMULATION_CASES: [SimulationCase; 3] = [
    SimulationCase {
        name: "99% full",
        apply: |cluster| cluster.fit_nodes_to_requests(99),
    },
    SimulationCase {
        name: "each workload with requests of its own",
        apply: |cluster| {
            for (index, workload) in cluster.workloads.iter_mut().enumerate() {
                workload.milli_cpu = workload.milli_cpu * 3 / 4 + (index % 211) as u32;
            }
        },
    },
    SimulationCase {
        name: "95% full, with 100 priorities",
        apply: |cluster| {
            cluster.fit_nodes_to_requests(95);
            for (index, workload) in cluster.workloads.iter_mut().enumerate() {
                workload.priority = (index * 37 % 100) as i32;
            }
        },
    },
];

impl SyntheticCluster {
    /// About `pods` pods, 30 to a node.
    pub fn generate_mixed(seed: u64, pods: usize) -> Self {
        Self::generate_mixed_with_nodes(seed, pods, pods / PODS_PER_NODE)
    }

    pub(super) fn generate_mixed_with_nodes(seed: u64, pods: usize, nodes: usize) -> Self {
        let nodes = nodes.max(ZONES.len() * POOLS.len());
        let cluster = Self {
            has_optional_kinds: true,
            ..Self::new(seed, nodes)
        };
        let mut generator = Generator {
            cluster,
            rng: Rng::with_seed(seed),
            load: vec![0; nodes],
            milli_cpu: SMALL_MILLI_CPU,
        };
        generator.add_fixed_workloads(pods / PODS_PER_PENDING_POD);
        let mut pod_count = generator.cluster.count_pods();
        while pod_count + 2 <= pods {
            // Log-uniform from 2 to 100: small workloads are the common ones.
            let replicas = (2.0 * 50.5_f64.powf(generator.rng.f64())) as usize;
            let violates = generator.cluster.expected_findings.len()
                < (pod_count + PODS_PER_FINDING / 2) / PODS_PER_FINDING;
            generator.milli_cpu = generator.rng.choice(MILLI_CPU_REQUESTS).unwrap();
            generator.add_workload(
                pod_count / PODS_PER_NAMESPACE,
                replicas.min(nodes / 2).min(pods - pod_count),
                violates,
            );
            pod_count += generator.complete_last_workload(violates);
        }
        // A node that the rules have overfilled is a larger one, with room for one more pod.
        let sizes = generator.load.iter().map(|load| {
            (load + 1000)
                .next_multiple_of(NODE_MILLI_CPU / 4)
                .max(NODE_MILLI_CPU)
        });
        Self {
            allocatable_milli_cpu: sizes.collect(),
            ..generator.cluster
        }
    }

    /// The share of the nodes' CPU that pods request.
    pub fn compute_fullness(&self) -> f64 {
        let sum = |amounts: &[u32]| amounts.iter().copied().map(f64::from).sum::<f64>();
        sum(&self.sum_requests_by_node()) / sum(&self.allocatable_milli_cpu)
    }

    fn sum_requests_by_node(&self) -> Vec<u32> {
        let mut sums = vec![0; self.nodes];
        for workload in &self.workloads {
            workload
                .nodes
                .iter()
                .for_each(|node| sums[*node] += workload.milli_cpu);
        }
        sums
    }

    fn fit_nodes_to_requests(&mut self, percent_full: u32) {
        self.allocatable_milli_cpu = self
            .sum_requests_by_node()
            .iter()
            .map(|sum| (sum * 100 / percent_full).next_multiple_of(50))
            .collect();
    }
}

struct Generator {
    cluster: SyntheticCluster,
    rng: Rng,
    /// The CPU requests on each node, in millicores.
    load: Vec<u32>,
    /// The request of the workload that is being added.
    milli_cpu: u32,
}

impl Generator {
    /// Adds the workload of [`SyntheticCluster::get_first_workload`], a DaemonSet, and pairs of
    /// Pending pods that ask for more than any node has free.
    fn add_fixed_workloads(&mut self, pending_count: usize) {
        let app = self.cluster.get_next_workload_name();
        let [by_hostname, by_zone] = [HOSTNAME, ZONE].map(|key| build_term(&[("app", &app)], key));
        let rules = json!({"spec": build_preferred_anti_affinity(by_hostname)}).spread(by_zone, 1)
            ["spec"]
            .take();
        let (nodes, _) = self.spread_over_zones(3, false);
        let daemon_set = Workload {
            kind: WorkloadKind::DaemonSet,
            priority: 1_000_000,
            ..Workload::new(0, json!({}), 0..self.load.len())
        };
        self.load
            .iter_mut()
            .for_each(|load| *load += SMALL_MILLI_CPU);
        let running = [Workload::new(0, rules, nodes), daemon_set].map(|workload| Workload {
            milli_cpu: SMALL_MILLI_CPU,
            ..workload
        });
        let pending = (0..pending_count.div_ceil(2)).map(|_| Workload {
            pending_count: 2,
            milli_cpu: NODE_MILLI_CPU - 1000,
            ..Workload::new(0, json!({}), [])
        });
        self.cluster
            .workloads
            .extend(running.into_iter().chain(pending));
    }

    /// Gives the workload added last its kind, requests, priority and budget. Returns its pod count.
    fn complete_last_workload(&mut self, violates: bool) -> usize {
        let (workload, rng) = (self.cluster.workloads.last_mut().unwrap(), &mut self.rng);
        let has_pod_affinity = workload.rules["affinity"]["podAffinity"].is_object();
        if !violates && !has_pod_affinity && workload.nodes.len() <= 20 && rng.u32(..100) < 30 {
            workload.kind = WorkloadKind::StatefulSet;
        }
        workload.milli_cpu = self.milli_cpu;
        workload.priority = match rng.u32(..100) {
            0..5 => 1000,
            5..7 => -10,
            _ => 0,
        };
        // No budget blocks the first batch of nodes, so that a rolling drain can finish it.
        let is_outside_first_batch = workload
            .nodes
            .iter()
            .all(|node| node * BATCH_COUNT >= self.load.len());
        workload.max_unavailable = match rng.u32(..100) {
            0..2 if is_outside_first_batch => Some(0),
            0..40 => Some(1),
            _ => None,
        };
        workload.nodes.len()
    }

    /// Adds a workload. If it `violates`, its first replica is on a node that breaks its rule.
    fn add_workload(&mut self, namespace: usize, replicas: usize, violates: bool) {
        let app = self.cluster.get_next_workload_name();
        let own = |key| build_term(&[("app", &app)], key);
        let if_violates = |replicas: &[usize]| if violates { replicas.to_vec() } else { vec![] };
        let (rules, nodes, check, violators) =
            match (self.rng.u32(..100), self.cluster.workloads.len()) {
                (0..30, _) => {
                    let rules = build_rules(|pod| pod.anti_affinity(own(HOSTNAME)));
                    (
                        rules,
                        self.select_distinct_nodes(replicas, violates),
                        Check::PodAntiAffinity,
                        if_violates(&[0, 1]),
                    )
                }
                (30..50, _) => {
                    let pool = POOLS[self.rng.usize(..POOLS.len())];
                    let is_in_pool = |replica| !(violates && replica == 0);
                    let nodes = (0..replicas).map(|each| {
                        self.select_node(|node| (get_pool(node) == pool) == is_in_pool(each))
                    });
                    let rules = build_rules(|pod| pod.node_affinity(POOL, "In", &[pool]));
                    (
                        rules,
                        nodes.collect(),
                        Check::NodeAffinity,
                        if_violates(&[0]),
                    )
                }
                (50..55, workload_count)
                    if self.cluster.workloads[workload_count - 1].pending_count == 0 =>
                {
                    let target = &self.cluster.workloads[workload_count - 1];
                    let mut affinity_term = build_term(
                        &[("app", &self.cluster.get_workload_name(workload_count - 1))],
                        HOSTNAME,
                    );
                    if target.namespace != namespace {
                        affinity_term["namespaces"] =
                            json!([self.cluster.get_namespace_name(target.namespace)]);
                    }
                    let target_nodes = target.nodes.clone();
                    let mut nodes: Vec<_> = target_nodes.iter().copied().take(replicas).collect();
                    self.milli_cpu = SMALL_MILLI_CPU;
                    nodes
                        .iter()
                        .for_each(|&node| self.load[node] += self.milli_cpu);
                    if violates {
                        nodes[0] = self.select_node(|node| !target_nodes.contains(&node));
                    }
                    (
                        build_rules(|pod| pod.affinity(affinity_term)),
                        nodes,
                        Check::PodAffinity,
                        if_violates(&[0]),
                    )
                }
                (55..65, _) => {
                    // A skew reports every pod of the fullest zone, so only small workloads get one.
                    let (nodes, violators) =
                        self.spread_over_zones(replicas, violates && (3..10).contains(&replicas));
                    (
                        build_rules(|pod| pod.spread(own(ZONE), 1)),
                        nodes,
                        Check::TopologySpread,
                        violators,
                    )
                }
                (65..80, _) => {
                    // Two replicas on one node would be SingleDomain as well.
                    let violates = violates && replicas > 2;
                    let violators = if violates { vec![0, 1] } else { vec![] };
                    let nodes = self.select_distinct_nodes(replicas, violates);
                    (
                        build_preferred_anti_affinity(own(HOSTNAME)),
                        nodes,
                        Check::PreferredPodAntiAffinity,
                        violators,
                    )
                }
                _ => {
                    let nodes = self.select_distinct_nodes(replicas, false);
                    return self
                        .cluster
                        .workloads
                        .push(Workload::new(namespace, json!({}), nodes));
                }
            };
        self.cluster.add_workload_with_findings(
            Workload::new(namespace, rules, nodes),
            check,
            &violators,
            false,
        );
    }

    /// The least loaded of four random nodes that are `allowed`.
    fn select_node(&mut self, allowed: impl Fn(usize) -> bool) -> usize {
        let candidates = std::iter::repeat_with(|| self.rng.usize(..self.load.len()));
        let node = candidates
            .filter(|&node| allowed(node))
            .take(4)
            .min_by_key(|&node| self.load[node])
            .unwrap();
        self.load[node] += self.milli_cpu;
        node
    }

    /// A node for each replica, except that the first two share one if `collide`.
    fn select_distinct_nodes(&mut self, replicas: usize, collide: bool) -> Vec<usize> {
        let mut nodes = vec![];
        for _ in 0..replicas {
            nodes.push(self.select_node(|node| !nodes.contains(&node)));
        }
        if collide {
            nodes[0] = nodes[1];
        }
        nodes
    }

    /// Assigns replicas to zones round-robin. Returns their nodes, and the replicas whose skew exceeds 1.
    fn spread_over_zones(&mut self, replicas: usize, skewed: bool) -> (Vec<usize>, Vec<usize>) {
        let first = self.rng.usize(..ZONES.len());
        let mut zones: Vec<_> = (first..first + replicas).map(get_zone_index).collect();
        if skewed {
            zones[2] = zones[0];
        }
        let count = |zone| zones.iter().filter(|&&each| each == zone).count();
        let min_count = (0..ZONES.len()).map(count).min().unwrap_or(0);
        let violators = (0..replicas)
            .filter(|&replica| count(zones[replica]) > min_count + 1)
            .collect();
        (
            zones
                .iter()
                .map(|&zone| self.select_node(|node| get_zone_index(node) == zone))
                .collect(),
            violators,
        )
    }
}
