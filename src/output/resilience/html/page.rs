//! The data of the page. The typedefs in `report.js` mirror these types.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::{
    index::{Index, NodeId},
    model::{Name, Outcome, Resources, Scenario},
    output::resilience::{
        NodeRow, ResilienceReport, Summary, WorkloadRow,
        explanation::{format_zone, get_domain_noun},
    },
};

/// A position in [`Page::workloads`], and that workload's outcome.
type Impact = (usize, Outcome);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page<'a> {
    provenance: String,
    zone_noun: &'static str,
    summary: &'a Summary,
    notes: Vec<String>,
    zones: Vec<Zone>,
    nodes: Vec<MapNode<'a>>,
    workloads: Vec<Workload<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Zone {
    label: String,
    /// False for the only zone, and for the nodes that are in none.
    can_fail: bool,
    fullness: Option<Fullness>,
    needed_nodes: Option<String>,
    failure_impacts: Vec<Impact>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MapNode<'a> {
    name: &'a Name,
    /// The position in [`Page::zones`].
    zone: usize,
    fullness: Option<Fullness>,
    pod_count: usize,
    state: Option<&'static str>,
    drain: Option<&'a NodeRow>,
    failure_impacts: Vec<Impact>,
    drain_impacts: Vec<Impact>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Workload<'a> {
    #[serde(flatten)]
    row: &'a WorkloadRow,
    /// Each pod's position in [`Page::nodes`], sorted. `None` for a pod on no known node.
    pod_nodes: Vec<Option<usize>>,
}

/// Requests as percentages of the allocatable amounts.
#[derive(Serialize)]
struct Fullness {
    cpu: u32,
    memory: u32,
}

impl<'a> Page<'a> {
    /// `report` must have recorded its impacts. `provenance` says what was read, and when.
    pub fn new(index: &'a Index, report: &'a ResilienceReport, provenance: String) -> Self {
        let (nodes, summary, key) = (
            index.get_nodes(),
            &report.summary,
            &report.summary.topology_key,
        );
        let mut impacts = HashMap::<(Scenario, &Name), Vec<Impact>>::default();
        for impact in &report.impacts {
            impacts
                .entry((impact.scenario, &impact.domain))
                .or_default()
                .push((impact.workload, impact.outcome));
        }
        let mut take_impacts =
            |scenario, domain| impacts.remove(&(scenario, domain)).unwrap_or_default();
        let drains: HashMap<_, _> = report.nodes.iter().map(|row| (&row.node, row)).collect();
        let zone_rows: HashMap<_, _> = summary.zones.iter().map(|row| (&row.zone, row)).collect();
        let members_by_zone = nodes
            .list_by_name(nodes.get_all())
            .into_group_map_by(|id| nodes[*id].labels.get(key));

        let (mut zones, mut map_nodes, mut node_positions) =
            (Vec::new(), Vec::new(), HashMap::default());
        for (value, members) in members_by_zone
            .into_iter()
            .sorted_by_key(|(value, _)| (value.is_none(), *value))
        {
            for id in members.iter().copied() {
                let node = &nodes[id];
                node_positions.insert(id, map_nodes.len());
                map_nodes.push(MapNode {
                    name: &node.name,
                    zone: zones.len(),
                    fullness: compute_fullness(index, &[id]),
                    pod_count: nodes.list_pods(id).count(),
                    state: if node.has_failed() {
                        Some("not Ready")
                    } else {
                        node.cordoned.then_some("cordoned")
                    },
                    drain: drains.get(&node.name).copied(),
                    failure_impacts: take_impacts(Scenario::Node, &node.name),
                    drain_impacts: take_impacts(Scenario::Drain, &node.name),
                });
            }
            zones.push(Zone {
                label: value.map_or_else(
                    || format!("no {}", get_domain_noun(key)),
                    |value| format_zone(key, value),
                ),
                can_fail: value.is_some() && summary.survive_zone.is_some(),
                fullness: compute_fullness(index, &members),
                needed_nodes: value
                    .and_then(|value| summary.describe_needed_nodes(zone_rows.get(value)?)),
                failure_impacts: value
                    .map(|value| take_impacts(Scenario::Zone, value))
                    .unwrap_or_default(),
            });
        }
        let build_workload = |row: &'a WorkloadRow| {
            let id = index.find_workload(&(row.namespace.clone(), row.workload.clone()));
            let pods = id.into_iter().flat_map(|id| index.list_workload_pods(id));
            let pod_nodes =
                pods.map(|pod| index.get_state(pod).node.map(|node| node_positions[&node]));
            Workload {
                row,
                pod_nodes: pod_nodes.sorted_unstable().collect(),
            }
        };
        Self {
            provenance,
            zone_noun: get_domain_noun(key),
            summary,
            notes: summary.list_notes(),
            zones,
            nodes: map_nodes,
            workloads: report.workloads.iter().map(build_workload).collect(),
        }
    }
}

/// `None` if one of `nodes` has no `status.allocatable`.
fn compute_fullness(index: &Index, nodes: &[NodeId]) -> Option<Fullness> {
    let usages = || nodes.iter().map(|node| index.get_nodes().get_usage(*node));
    let compute_percentage = |get_amount: fn(&Resources) -> i64| {
        let requested: f64 = usages()
            .map(|usage| get_amount(&usage.requested) as f64)
            .sum();
        let allocatable: f64 = usages()
            .map(|usage| get_amount(&usage.allocatable) as f64)
            .sum();
        (100.0 * requested / allocatable.max(1.0)).round() as u32
    };
    usages().all(|usage| !usage.is_unlimited).then(|| Fullness {
        cpu: compute_percentage(|resources| resources.milli_cpu),
        memory: compute_percentage(|resources| resources.memory),
    })
}
