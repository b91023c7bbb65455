//! A plan, in the shape of `plan -o json`.

mod script;
mod table;

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{
    Scope,
    phrases::format_truncated_list,
    remediation::{describe_failure, describe_obstacle, get_problem_name},
};
use crate::{
    engine::Engine,
    index::Index,
    model::{Labels, Name, Pod, Workload},
    simulation::plan::{self, Plan, Problem, Step},
};

/// A step with more possible nodes than this does not list them.
const MAX_LISTED_NODES: usize = 20;

#[derive(Serialize)]
pub struct PlanReport {
    pub steps: Vec<StepRow>,
    pub unrepaired: Vec<UnrepairedRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRow {
    pub namespace: Name,
    pub pod: Arc<str>,
    pub uid: Arc<str>,
    pub workload: Workload,
    pub from: Name,
    pub to: Name,
    /// `None` if there are too many to list.
    pub possible_nodes: Option<Vec<Name>>,
    pub target: ProblemRow,
    pub resolves: Vec<ProblemRow>,
    pub adds: Vec<ProblemRow>,
    #[serde(skip)]
    sibling_labels: Labels,
    #[serde(skip)]
    ready_count: usize,
}

#[derive(Serialize)]
pub struct ProblemRow {
    pub namespace: Name,
    /// `None` for a single point of failure.
    pub pod: Option<Arc<str>>,
    pub workload: Workload,
    pub check: &'static str,
    pub severity: ProblemSeverity,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProblemSeverity {
    Violation,
    /// A single point of failure.
    Risk,
    Advisory,
}

#[derive(Serialize)]
pub struct UnrepairedRow {
    #[serde(flatten)]
    pub problem: ProblemRow,
    pub cause: &'static str,
    pub reason: String,
}

impl PlanReport {
    /// The plan for the pods in `scope`. It evicts no other pod.
    pub fn build(engine: &mut Engine, scope: &Scope) -> Self {
        let covers_pod = |pod: &Pod| scope.covers(pod);
        let scope = plan::Scope {
            covers_pod: &covers_pod,
            covers_workloads: true,
            may_evict: &covers_pod,
        };
        let plan = plan::build_plan(engine, scope, &describe_failure);
        Self::from_plan(engine.get_index(), &plan)
    }

    pub(super) fn from_plan(index: &Index, plan: &Plan) -> Self {
        let unrepaired = plan.unrepaired.iter().filter_map(|(problem, obstacle)| {
            let (cause, reason) = describe_obstacle(obstacle);
            Some(UnrepairedRow {
                problem: ProblemRow::new(index, problem)?,
                cause,
                reason,
            })
        });
        let steps = plan.steps.iter();
        Self {
            steps: steps.filter_map(|step| StepRow::new(index, step)).collect(),
            unrepaired: unrepaired.collect(),
        }
    }

    pub fn leaves_violation(&self) -> bool {
        let mut severities = self.unrepaired.iter().map(|row| row.problem.severity);
        severities.contains(&ProblemSeverity::Violation)
    }
}

impl StepRow {
    fn new(index: &Index, step: &Step) -> Option<Self> {
        let build_rows = |problems: &[Problem]| {
            let rows = problems.iter().filter_map(|it| ProblemRow::new(index, it));
            rows.collect()
        };
        Some(Self {
            namespace: step.pod.key.namespace.clone(),
            pod: step.pod.key.name.clone(),
            uid: step.pod.uid.clone(),
            workload: step.pod.get_reported_workload(),
            from: step.pod.node.clone()?,
            to: step.to.clone(),
            possible_nodes: (step.possible_nodes.len() <= MAX_LISTED_NODES)
                .then(|| step.possible_nodes.clone()),
            target: ProblemRow::new(index, &step.target)?,
            resolves: build_rows(&step.resolved),
            adds: build_rows(&step.added),
            sibling_labels: step.siblings.labels.clone(),
            ready_count: step.siblings.ready_count,
        })
    }

    /// `n3`, `n3 or n4`, `n3 or 5 others`
    pub(super) fn describe_destination(&self) -> String {
        let Some(nodes) = &self.possible_nodes else {
            return format!("{} or another", self.to);
        };
        match nodes.iter().filter(|it| **it != self.to).collect_vec()[..] {
            [] => self.to.to_string(),
            [other] => format!("{} or {other}", self.to),
            ref others => format!("{} or {} others", self.to, others.len()),
        }
    }

    /// `resolves PodAntiAffinity (2 pods), SingleNode; adds SingleZone`
    pub(super) fn describe_effect(&self) -> String {
        let resolves = if self.resolves.is_empty() {
            format!("works towards resolving {}", self.target.check)
        } else {
            format!("resolves {}", self.summarize_problems(&self.resolves))
        };
        if self.adds.is_empty() {
            return resolves;
        }
        format!("{resolves}; adds {}", self.summarize_problems(&self.adds))
    }

    fn summarize_problems(&self, problems: &[ProblemRow]) -> String {
        let groups = super::layout::group_by_key(problems, |it| (it.severity, it.check));
        let describe_group = |rows: Vec<&ProblemRow>| match (&rows[..], &rows[0].pod) {
            ([only], Some(pod)) if *pod != self.pod => format!("{} of {pod}", only.check),
            ([only], _) => only.check.into(),
            _ => format!("{} ({} pods)", rows[0].check, rows.len()),
        };
        let parts = groups.map(describe_group).collect_vec();
        format_truncated_list(parts.iter(), parts.len(), ", ")
    }
}

impl ProblemRow {
    fn new(index: &Index, problem: &Problem) -> Option<Self> {
        let (namespace, workload) = match problem {
            Problem::SinglePoint(_, key) => key.clone(),
            Problem::Violation(key, _) | Problem::Advisory(key, _) => {
                let pod = index.get_pod(index.find_pod(key)?);
                (key.namespace.clone(), pod.get_reported_workload())
            }
        };
        Some(Self {
            namespace,
            pod: problem.get_pod().map(|key| key.name.clone()),
            workload,
            check: get_problem_name(problem),
            severity: match problem {
                Problem::Violation(..) => ProblemSeverity::Violation,
                Problem::SinglePoint(..) => ProblemSeverity::Risk,
                Problem::Advisory(..) => ProblemSeverity::Advisory,
            },
        })
    }
}
