//! What `explain` says of pods, workloads and nodes, in the shape of `explain -o json`.

mod advisor;
mod node;
mod pending;
mod pod;
mod rule_rows;
mod text;
mod workload;

use serde::Serialize;

use self::{
    advisor::Advisor, node::NodeExplanation, pod::PodExplanation, workload::WorkloadExplanation,
};
use super::ConnectionFlags;
use crate::{
    engine::Engine,
    index::{Index, PodId},
    model::{Name, PodKey, VIOLATIONS, WorkloadKey},
};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Pod(PodKey),
    Workload(WorkloadKey),
    Node(Name),
}

#[derive(Default, Serialize)]
pub struct Explanations {
    pods: Vec<PodExplanation>,
    workloads: Vec<WorkloadExplanation>,
    nodes: Vec<NodeExplanation>,
    /// These two are about the pods of the subjects.
    #[serde(skip)]
    pub has_violation: bool,
    #[serde(skip)]
    pub has_unaudited_pod: bool,
}

impl Explanations {
    /// Each subject is explained on the present state. `engine` is left unchanged.
    pub fn build(engine: &mut Engine, subjects: &[Subject], flags: &ConnectionFlags) -> Self {
        let (mut all, advisor) = (Self::default(), &mut Advisor { engine, flags });
        for subject in subjects {
            for pod in subject.list_pods(advisor.engine.get_index()) {
                let result = advisor.engine.get_result(pod);
                all.has_violation |= !result.findings.is_disjoint(VIOLATIONS);
                all.has_unaudited_pod |= result.unaudited.is_some();
            }
            match subject {
                Subject::Pod(key) => all.pods.extend(PodExplanation::build(advisor, key)),
                Subject::Workload(key) => {
                    all.workloads
                        .extend(WorkloadExplanation::build(advisor, key));
                }
                Subject::Node(name) => all.nodes.extend(NodeExplanation::build(advisor, name)),
            }
        }
        all
    }
}

impl Subject {
    /// By namespace and name.
    fn list_pods(&self, index: &Index) -> Vec<PodId> {
        let mut pods: Vec<_> = match self {
            Self::Pod(key) => index.find_pod(key).into_iter().collect(),
            Self::Workload(key) => (index.find_workload(key).into_iter())
                .flat_map(|workload| index.list_workload_pods(workload))
                .collect(),
            Self::Node(name) => index.list_pods_bound_to(name).collect(),
        };
        pods.sort_unstable_by_key(|pod| &index.get_pod(*pod).key);
        pods
    }
}
