//! One node: its state, the findings of its pods, and what its drain or failure would do.

use itertools::Itertools;
use serde::Serialize;

use super::{Advisor, Subject, workload::list_pod_findings};
use crate::{
    engine::Engine,
    index::{Index, NodeId},
    model::{Name, Outcome, ResourceName, Workload, ZONE},
    output::{
        Finding, PlanReport,
        phrases::format_quantity,
        remediation::{Advice, describe_failure, describe_obstacle},
    },
    simulation::{Baseline, Operation, Options, SimulationResult, plan::Obstacle, simulate},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NodeExplanation {
    pub node: Name,
    pub zone: Option<Name>,
    pub cordoned: bool,
    pub taints: Vec<String>,
    pub pod_count: usize,
    /// Empty if the node has no `status.allocatable`.
    pub resources: Vec<ResourceRow>,
    pub findings: Vec<Finding>,
    pub drain: Disruption,
    pub failure: Disruption,
    plan: PlanReport,
    pub repair: Vec<Advice>,
}

#[derive(Serialize)]
pub(super) struct ResourceRow {
    pub resource: String,
    pub requested: String,
    pub allocatable: String,
}

#[derive(Serialize)]
pub(super) struct Disruption {
    /// Whether every pod is replaced. `None` if that is unknown.
    pub completes: Option<bool>,
    /// About the first pod that is not replaced, or is unknown.
    pub reason: Option<String>,
    /// Those whose outcome is not `Ok`, worst first.
    pub workloads: Vec<WorkloadOutcome>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct WorkloadOutcome {
    pub outcome: Outcome,
    pub namespace: Name,
    pub workload: Workload,
}

impl NodeExplanation {
    pub fn build(advisor: &mut Advisor, name: &Name) -> Option<Self> {
        let subject = Subject::Node(name.clone());
        let (plan, repair) = advisor.advise(&subject);
        let id = advisor.engine.get_index().get_nodes().find_id(name)?;
        let drain = Operation::Drain {
            nodes: vec![id],
            force: false,
        };
        let [drain, failure] = [drain, Operation::Fail(vec![id])]
            .map(|operation| Disruption::simulate(advisor.engine, &operation));
        let index = advisor.engine.get_index();
        let (node, pods) = (&index.get_nodes()[id], subject.list_pods(index));
        Some(Self {
            node: name.clone(),
            zone: node.labels.get(&ZONE).cloned(),
            cordoned: node.cordoned,
            taints: node.taints.iter().map(ToString::to_string).collect(),
            pod_count: pods.len(),
            resources: list_resources(index, id),
            findings: list_pod_findings(advisor.engine, &pods),
            drain,
            failure,
            plan,
            repair,
        })
    }
}

fn list_resources(index: &Index, node: NodeId) -> Vec<ResourceRow> {
    let nodes = index.get_nodes();
    // Without the other namespaces' pods, the sum of the requests is not known.
    let Some(allocatable) =
        (nodes[node].allocatable.as_ref()).filter(|_| index.has_all_namespaces())
    else {
        return Vec::new();
    };
    let build_row = |resource| ResourceRow {
        requested: format_quantity(&resource, nodes.get_usage(node).requested.get(&resource)),
        allocatable: format_quantity(&resource, allocatable.get(&resource)),
        resource: resource.to_string(),
    };
    [ResourceName::Cpu, ResourceName::Memory, ResourceName::Pods]
        .map(build_row)
        .into()
}

impl Disruption {
    fn simulate(engine: &mut Engine, operation: &Operation) -> Self {
        engine.try_out(|index| {
            let (baseline, options) = (&mut Baseline::default(), Options::default());
            simulate(index, baseline, operation, options, |index, result, _| {
                Self::new(index, &result)
            })
        })
    }

    fn new(index: &Index, result: &SimulationResult) -> Self {
        let (completes, reason) = if result.has_failures(index) {
            (Some(false), Some(describe_failure(index, result)))
        } else if !index.has_all_namespaces() {
            (None, Some(describe_obstacle(&Obstacle::OtherNamespaces).1))
        } else if !result.unknown.is_empty() {
            (None, Some(describe_failure(index, result)))
        } else {
            (Some(true), None)
        };
        let impacts = result
            .workloads
            .iter()
            .filter(|it| it.outcome < Outcome::Ok);
        let workloads = impacts.map(|impact| {
            let (namespace, workload) = index.get_workload_key(impact.workload).clone();
            WorkloadOutcome {
                outcome: impact.outcome,
                namespace,
                workload,
            }
        });
        Self {
            completes,
            reason,
            workloads: workloads.sorted().collect(),
        }
    }
}
