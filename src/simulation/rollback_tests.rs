//! Property tests on random clusters: a rollback restores the state exactly, a simulated state equals
//! the same state loaded afresh, and the set form of each filter equals its form for one node.

use fastrand::Rng;
use itertools::Itertools;
use testbed::random::{InputMode, RandomCluster};

use super::{Baseline, Operation, Options, Rollout, simulate};
use crate::{
    engine::{Engine, Policy},
    files,
    index::{CountMode, Index, Location},
    model::{Change, Effect, Taint},
    plugins::{Cycle, FilterMode},
};

const SEEDS: std::ops::Range<u64> = 0..40;

fn generate_changes(seed: u64) -> Vec<Change> {
    let cluster = RandomCluster::new(seed, InputMode::Unrestricted);
    cluster
        .objects()
        .flat_map(|object| files::parse(object.to_string().as_bytes()).unwrap())
        .collect()
}

fn load_engine(changes: &[Change]) -> Engine {
    let mut engine = Engine::new(Policy::default());
    changes
        .iter()
        .for_each(|change| drop(engine.stage(change.clone())));
    engine.evaluate_all();
    engine
}

fn generate_operation(index: &Index, rng: &mut Rng) -> Operation {
    let nodes = rng.choose_multiple(index.get_nodes().list_ids(), 2);
    let pods = index
        .list_pods()
        .sorted_by_key(|(_, pod)| &pod.key)
        .map(|(id, _)| id);
    match rng.u32(..6) {
        0 => Operation::Drain {
            nodes,
            force: rng.bool(),
        },
        1 => Operation::RollingDrain {
            nodes,
            force: true,
            surge: rng.usize(..2),
        },
        2 => Operation::Fail(nodes),
        3 => Operation::Delete {
            nodes: nodes.into_iter().take(1).collect(),
            pods: rng.choose_multiple(pods, 3),
        },
        4 => {
            let taint = Taint {
                key: "evict".into(),
                value: "".into(),
                effect: Effect::NoExecute,
                transient: false,
            };
            Operation::UpdateNodes(
                nodes
                    .iter()
                    .map(|node| {
                        index.get_nodes()[*node]
                            .with_taints(std::slice::from_ref(&taint))
                            .into()
                    })
                    .collect(),
            )
        }
        _ => {
            let workloads = index
                .list_workloads()
                .sorted_by_key(|workload| index.get_workload_key(*workload));
            Operation::RollOut(
                workloads
                    .map(|workload| Rollout::new_restart(index, workload))
                    .collect(),
            )
        }
    }
}

fn describe_nodes(index: &Index) -> Vec<String> {
    let nodes = index.get_nodes();
    let describe_node = |id| {
        let pods = nodes
            .list_pods(id)
            // A StatefulSet's new pod takes the name of a terminating one, which a reload then omits.
            .filter(|pod| !index.get_pod(*pod).terminating)
            .map(|pod| (&index.get_pod(pod).key, index.get_state(pod).is_ready))
            .sorted()
            .collect_vec();
        format!("{:?} {:?} {pods:?}", nodes[id], nodes.get_usage(id))
    };
    nodes.list_ids().map(describe_node).collect()
}

/// Everything that the index answers, by name and not by id.
fn describe_state(index: &mut Index) -> Vec<String> {
    index.refresh_node_order();
    let (index, nodes) = (&*index, index.get_nodes());
    let mut lines = describe_nodes(index);
    lines.push(
        nodes
            .list_emptiest_first(nodes.get_all())
            .map(|node| &nodes[node].name)
            .join(" "),
    );
    for (id, pod) in index
        .list_pods()
        .filter(|(_, pod)| !pod.terminating)
        .sorted_by_key(|(_, pod)| &pod.key)
    {
        let context = index.get_context(id);
        let cycle = Cycle::new(context.get_replacement(), FilterMode::Current);
        let budgets = index
            .list_pod_budgets(id)
            .map(|budget| index.count_healthy_pods(budget))
            .sorted()
            .collect_vec();
        let workload = index.find_pod_workload(id);
        lines.push(format!(
            "{} {:?} {budgets:?}",
            pod.key,
            workload.map(|workload| index.count_ready_pods(workload))
        ));
        for node in nodes.list_ids() {
            let peers = context
                .list_spread()
                .map(|(_, peers)| peers)
                .chain(context.list_anti_affinity().map(|(_, peers)| peers));
            let counts = peers.map(|peers| {
                (
                    context.count_peers_in_node_domain(peers, node, CountMode::IncludeTerminating),
                    context.get_min_match_count(peers),
                )
            });
            let siblings = workload
                .zip(pod.controller.as_ref())
                .map(|(workload, controller)| {
                    index
                        .get_owner_counts(workload)
                        .get(&controller.owner.name, Location::Node(node))
                });
            let (failure, terms) = (cycle.run_filters(node), context.sum_existing_terms(node));
            lines.push(format!(
                "  {} {failure:?} {terms:?} {siblings:?} {:?}",
                nodes[node].name,
                counts.collect_vec()
            ));
        }
    }
    lines
}

#[test]
fn a_rollback_restores_the_state_exactly_and_leaks_nothing() {
    let mut placement_count = 0;
    for seed in SEEDS {
        let (changes, mut rng) = (generate_changes(seed), Rng::with_seed(seed));
        let mut engine = load_engine(&changes);
        let before = engine.try_out(describe_state);
        for _ in 0..6 {
            engine.try_out(|index| {
                let (operation, options) = (
                    generate_operation(index, &mut rng),
                    Options {
                        max_new_nodes: rng.u32(..2),
                        ..Options::default()
                    },
                );
                placement_count += simulate(
                    index,
                    &mut Baseline::default(),
                    &operation,
                    options,
                    |_, result, _| result.placements.len(),
                );
                assert_eq!(describe_state(index), before, "seed {seed}");
            });
        }
        changes
            .iter()
            .for_each(|change| drop(engine.stage(change.to_deletion())));
        engine.evaluate_all();
        assert!(engine.is_empty(), "seed {seed}");
    }
    assert!(
        placement_count > 100,
        "only {placement_count} pods were placed"
    );
}

#[test]
fn a_simulated_state_equals_the_same_state_loaded_afresh() {
    for seed in SEEDS {
        let (mut changes, mut rng) = (generate_changes(seed), Rng::with_seed(!seed));
        let (simulated, simulated_changes) = load_engine(&changes).try_out(|index| {
            let (operation, options) = (
                generate_operation(index, &mut rng),
                Options {
                    max_new_nodes: 1,
                    ..Options::default()
                },
            );
            simulate(
                index,
                &mut Baseline::default(),
                &operation,
                options,
                |index, _, checkpoint| {
                    (describe_nodes(index), index.list_changes_since(checkpoint))
                },
            )
        });
        changes.extend(simulated_changes);
        assert_eq!(
            simulated,
            describe_nodes(load_engine(&changes).get_index()),
            "seed {seed}"
        );
    }
}

#[test]
fn filtering_a_set_of_nodes_equals_filtering_each_node() {
    for seed in SEEDS {
        let engine = load_engine(&generate_changes(seed));
        let (index, nodes) = (engine.get_index(), engine.get_index().get_nodes());
        let pods = index.list_pods().filter(|(_, pod)| !pod.terminating);
        for ((id, pod), mode) in
            pods.cartesian_product([FilterMode::Current, FilterMode::Permanent])
        {
            let cycle = Cycle::new(index.get_context(id).get_replacement(), mode);
            let ((rejections, _), narrowed) = (
                cycle.diagnose(nodes.get_all().clone()),
                cycle.narrow(nodes.get_all().clone()),
            );
            for node in nodes.list_ids() {
                let expected = cycle.run_filters(node).err();
                let rejection = rejections
                    .iter()
                    .find(|rejection| rejection.nodes.contains(node));
                let context = format!("seed {seed}, {} on {}", pod.key, nodes[node].name);
                assert_eq!(
                    rejection.map(|rejection| &rejection.failure),
                    expected.as_ref(),
                    "{context}"
                );
                assert_eq!(
                    narrowed.nodes.contains(node) && narrowed.is_feasible(node),
                    expected.is_none(),
                    "{context}"
                );
            }
        }
    }
}
