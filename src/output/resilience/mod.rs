//! Each workload's four outcomes, in the shape of `resilience -o json`.

mod csv;
mod explanation;
mod html;
mod obstacle;
mod summary;
mod table;
mod workload_row;

use foldhash::HashSet;
use serde::Serialize;

use self::explanation::Explainer;
pub(crate) use self::html::Page;
pub use self::{
    csv::write_csv,
    summary::Summary,
    workload_row::{Cell, WorkloadRow},
};
use super::Scope;
use crate::{
    engine::Engine,
    index::{Index, WorkloadId},
    model::{Name, Outcome, WorkloadKey},
    simulation::resilience::{DomainImpact, NodeResilience, OnProgress, Options, sweep_index},
};

/// Which workloads get a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// An interrupted single replica is only counted, and so is not worded.
    Risks,
    Everything,
}

#[derive(Serialize)]
pub struct ResilienceReport {
    /// By namespace, kind and name.
    pub workloads: Vec<WorkloadRow>,
    /// By name. If only some workloads are selected, the nodes that run their pods.
    pub nodes: Vec<NodeRow>,
    pub summary: Summary,
    #[serde(skip)]
    detail: Detail,
    /// Empty unless [`Options::records_impacts`] is set.
    #[serde(skip)]
    impacts: Vec<DomainImpact>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    pub node: Name,
    pub drain: Outcome,
    /// Set if the drain is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_by_new_node: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
}

impl ResilienceReport {
    pub fn build(
        engine: &mut Engine,
        options: &Options,
        detail: Detail,
        on_progress: OnProgress,
    ) -> Self {
        let explainer = Explainer {
            topology_key: &options.topology_key,
            detail,
        };
        let mut resilience =
            engine.try_out(|index| sweep_index(index, options, Some(&explainer), on_progress));
        let index = engine.get_index();
        if let Some(keys) = &options.workloads {
            let pods = keys
                .iter()
                .filter_map(|key| index.find_workload(key))
                .flat_map(|id| index.list_workload_pods(id));
            let used_nodes: HashSet<_> = pods
                .filter_map(|pod| index.get_pod(pod).node.as_ref())
                .collect();
            resilience
                .nodes
                .retain(|node| used_nodes.contains(&node.node));
        }
        let summary = Summary::new(index, options, &resilience);
        Self {
            workloads: resilience
                .workloads
                .iter()
                .map(|workload| WorkloadRow::new(index, workload))
                .collect(),
            nodes: resilience.nodes.into_iter().map(NodeRow::from).collect(),
            summary,
            detail,
            impacts: resilience.impacts,
        }
    }

    /// The worded outcomes of one workload, from only the simulations that can affect it.
    /// `None` for a workload that has no outcome, such as a DaemonSet.
    pub fn build_workload_row(engine: &mut Engine, key: WorkloadKey) -> Option<WorkloadRow> {
        let options = Options {
            workloads: Some([key].into_iter().collect()),
            skips_unrelated_nodes: true,
            ..Options::default()
        };
        Self::build(engine, &options, Detail::Everything, &|_, _| {})
            .workloads
            .pop()
    }

    /// Ignored scenarios do not count. Nor do the nodes if only some workloads are selected,
    /// because other pods can block their drains.
    pub fn has_outcome_as_bad_as(&self, threshold: Outcome) -> bool {
        let drains = self
            .nodes
            .iter()
            .filter(|_| !self.summary.is_scoped)
            .map(|node| node.drain);
        self.list_counted_cells()
            .map(|cell| cell.outcome)
            .chain(drains)
            .any(|outcome| outcome <= threshold)
    }

    pub fn has_unknown_results(&self) -> bool {
        self.list_counted_cells().any(|cell| cell.unknown.is_some())
            || self.nodes.iter().any(|node| node.drain == Outcome::Unknown)
    }

    fn list_counted_cells(&self) -> impl Iterator<Item = &Cell> {
        self.workloads
            .iter()
            .flat_map(WorkloadRow::list_counted_cells)
            .map(|(_, cell)| cell)
    }
}

impl From<NodeResilience> for NodeRow {
    fn from(node: NodeResilience) -> Self {
        Self {
            node: node.node,
            drain: node.drain,
            fixed_by_new_node: (node.drain == Outcome::Blocked).then_some(node.fixed_by_new_node),
            reason: node.explanation.reason,
            fix: node.explanation.fix,
        }
    }
}

/// The workloads whose template or some pod is in `scope`. `None` if the scope selects everything.
pub(crate) fn list_workloads_in_scope(
    index: &Index,
    scope: &Scope,
) -> Option<HashSet<WorkloadKey>> {
    let is_in_scope = |id: &WorkloadId| {
        let (namespace, _) = index.get_workload_key(*id);
        let template_labels = index
            .get_workload_spec(*id)
            .map(|spec| &spec.template.labels);
        let mut labels = index
            .list_workload_pods(*id)
            .map(|pod| &index.get_pod(pod).labels)
            .chain(template_labels);
        scope
            .namespace
            .as_ref()
            .is_none_or(|selected| selected == namespace)
            && scope
                .selector
                .as_ref()
                .is_none_or(|selector| labels.any(|labels| selector.matches(labels)))
    };
    (scope.namespace.is_some() || scope.selector.is_some()).then(|| {
        index
            .list_workloads()
            .filter(is_in_scope)
            .map(|id| index.get_workload_key(id).clone())
            .collect()
    })
}
