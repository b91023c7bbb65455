//! The totals of a resilience report, and their wording.

use std::{cmp::Reverse, collections::BTreeMap};

use enumset::EnumSet;
use itertools::Itertools;
use serde::Serialize;

use super::explanation::{format_zone, get_domain_noun};
use crate::{
    index::Index,
    model::{Kind, Name, Outcome, Scenario, Scenarios},
    output::{
        phrases::{format_count, format_new_nodes},
        what_if::NewNodeRow,
    },
    simulation::resilience::{Options, Resilience, WorkloadResilience},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub workloads: usize,
    /// The workloads that certainly keep their minimum through any one node's failure.
    pub survive_node: usize,
    /// `None` if there are fewer than two zones.
    pub survive_zone: Option<usize>,
    pub below_minimum: usize,
    pub scaled_to_zero: usize,
    /// The workloads of one replica that some scenario interrupts.
    pub interrupted_single_replicas: usize,
    /// The outcomes other than `Ok` and `NotApplicable` that `misplaced/ignore` exempts.
    pub ignored: usize,
    pub nodes: usize,
    pub drainable_nodes: usize,
    pub topology_key: Name,
    pub zones: Vec<ZoneRow>,
    /// The number of workloads with each outcome, ignored ones included.
    pub outcomes: BTreeMap<Scenario, BTreeMap<Outcome, usize>>,
    #[serde(skip)]
    pub(super) is_scoped: bool,
    #[serde(skip)]
    has_no_budgets: bool,
    #[serde(skip)]
    unlabelled_node_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneRow {
    pub zone: Name,
    /// The nodes that it takes to place each pod of the cluster that a new node can help.
    pub new_nodes: Vec<NewNodeRow>,
}

impl Summary {
    pub(super) fn new(index: &Index, options: &Options, resilience: &Resilience) -> Self {
        let count_workloads = |matches: &dyn Fn(&WorkloadResilience) -> bool| {
            resilience
                .workloads
                .iter()
                .filter(|workload| matches(workload))
                .count()
        };
        let count_survivors = |scenario| {
            count_workloads(&|workload| {
                let result = workload.get_result(scenario);
                matches!(result.outcome, Outcome::Ok | Outcome::Degraded) && !result.is_uncertain
            })
        };
        let count_outcomes = |scenario| {
            let mut counts: BTreeMap<_, _> = EnumSet::<Outcome>::all()
                .iter()
                .map(|outcome| (outcome, 0))
                .collect();
            for workload in &resilience.workloads {
                *counts
                    .entry(workload.get_result(scenario).outcome)
                    .or_default() += 1;
            }
            (scenario, counts)
        };
        let zones = resilience.zones.iter().map(|zone| ZoneRow {
            zone: zone.zone.clone(),
            new_nodes: zone
                .needed_nodes
                .iter()
                .sorted()
                .dedup_with_count()
                .map(|(count, template)| NewNodeRow {
                    template: template.clone(),
                    count,
                })
                .collect(),
        });
        let ignored_outcomes = resilience.workloads.iter().flat_map(|workload| {
            workload
                .ignored
                .iter()
                .map(|scenario| workload.get_result(scenario).outcome)
        });
        let zone_values = || {
            index
                .get_nodes()
                .iter()
                .map(|node| node.labels.get(&options.topology_key))
        };
        let has_zones = !zone_values().flatten().all_equal();
        Self {
            workloads: resilience.workloads.len(),
            survive_node: count_survivors(Scenario::Node),
            survive_zone: has_zones.then(|| count_survivors(Scenario::Zone)),
            below_minimum: count_workloads(&|workload| {
                workload.replicas > 0 && workload.ready < workload.min_available
            }),
            scaled_to_zero: count_workloads(&|workload| workload.replicas == 0),
            interrupted_single_replicas: count_workloads(&|workload| {
                workload.replicas == 1
                    && (!workload.ignored).iter().any(|scenario| {
                        workload.get_result(scenario).outcome == Outcome::Interrupted
                    })
            }),
            ignored: ignored_outcomes
                .filter(|outcome| *outcome < Outcome::Ok)
                .count(),
            nodes: resilience.nodes.len(),
            drainable_nodes: resilience
                .nodes
                .iter()
                .filter(|node| node.drain == Outcome::Ok)
                .count(),
            topology_key: options.topology_key.clone(),
            zones: zones.collect(),
            outcomes: Scenarios::all().iter().map(count_outcomes).collect(),
            is_scoped: options.workloads.is_some(),
            has_no_budgets: index.is_available(Kind::PodDisruptionBudget)
                && index.count_objects(Kind::PodDisruptionBudget) == 0,
            unlabelled_node_count: zone_values().filter(Option::is_none).count(),
        }
    }

    /// `41 workloads: 36 survive any node, 33 any zone. 8 of 9 nodes can be drained now.`
    pub(super) fn describe_totals(&self) -> String {
        if self.workloads == 0 && self.is_scoped {
            return "No workload matches.".into();
        }
        let verb = if self.survive_node == 1 {
            "survives"
        } else {
            "survive"
        };
        let mut parts = vec![format!("{} {verb} any node", self.survive_node)];
        parts.extend(
            self.survive_zone
                .map(|count| format!("{count} any {}", get_domain_noun(&self.topology_key))),
        );
        let mut text = format!(
            "{}: {}",
            format_count(self.workloads, "workload"),
            parts.join(", ")
        );
        if self.scaled_to_zero > 0 {
            text += &format!("; {} scaled to zero", self.scaled_to_zero);
        }
        let owner = if self.is_scoped { "their " } else { "" };
        text += &format!(
            ". {} of {owner}{} can be drained now.",
            self.drainable_nodes,
            format_count(self.nodes, "node")
        );
        let costliest_zone = self
            .zones
            .iter()
            .min_by_key(|zone| Reverse(zone.new_nodes.iter().map(|row| row.count).sum::<usize>()));
        if let Some(need) = costliest_zone.and_then(|zone| self.describe_needed_nodes(zone)) {
            text += &format!(" {need}");
        }
        text
    }

    /// `Losing zone b needs 2 more nodes like n4.`
    pub(super) fn describe_needed_nodes(&self, zone: &ZoneRow) -> Option<String> {
        let templates = zone
            .new_nodes
            .iter()
            .flat_map(|row| std::iter::repeat_n(&row.template, row.count));
        (!zone.new_nodes.is_empty()).then(|| {
            format!(
                "Losing {} needs {}.",
                format_zone(&self.topology_key, &zone.zone),
                format_new_nodes(templates, "more")
            )
        })
    }

    /// What a reader must know about the input to read the outcomes correctly.
    pub(super) fn list_notes(&self) -> Vec<String> {
        let (key, noun, mut notes) = (
            &self.topology_key,
            get_domain_noun(&self.topology_key),
            Vec::new(),
        );
        if self.survive_zone.is_none() {
            notes.push(format!("The nodes have fewer than two values of {key}, so no {noun}'s failure is simulated."));
        } else if self.unlabelled_node_count > 0 {
            notes.push(format!(
                "No {noun}'s failure includes the {} without {key}.",
                format_count(self.unlabelled_node_count, "node")
            ));
        }
        if self.has_no_budgets {
            notes.push("There is no PodDisruptionBudget, so no eviction waits.".into());
        }
        if self.ignored > 0 {
            notes.push(format!(
                "misplaced/ignore exempts {}.",
                format_count(self.ignored, "outcome")
            ));
        }
        notes
    }
}
