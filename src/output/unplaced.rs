//! Words the pods that a simulation leaves Pending, blocked, lost or unknown.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use super::{
    diagnosis::{Diagnosis, describe_unknown_cause, diagnose, diagnose_nodes},
    phrases::{format_count, format_truncated_list},
};
use crate::{
    index::{BudgetId, Index, PodId},
    model::{BudgetLimit, Name, PodStatus, Workload},
    plugins::{Cycle, FilterMode},
    simulation::{
        BlockCause, BlockedPod, LossCause, LostPod, StrandedCause, StrandedPod, UnknownPod,
        budgets::BudgetTarget,
    },
};

#[derive(Clone, Debug, Serialize)]
pub struct PodRow {
    pub namespace: Name,
    pub pod: Arc<str>,
    /// Where it runs now. `None` for a pod that does not.
    pub node: Option<Name>,
    pub workload: Workload,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StrandedRow {
    #[serde(flatten)]
    pub row: PodRow,
    pub filters: BTreeMap<&'static str, usize>,
    pub fixed_by_new_node: bool,
    /// It is still running, and would stay Pending once restarted.
    #[serde(skip)]
    pub is_running: bool,
    /// Its priority is negative.
    #[serde(skip)]
    pub is_placeholder: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockedRow {
    #[serde(flatten)]
    pub row: PodRow,
    pub fixed_by_new_node: bool,
}

/// Builds rows for one state of the index.
pub(super) struct RowBuilder<'a> {
    index: &'a Index,
    /// The pod that was diagnosed last. Its replicas usually follow, and have the same diagnosis.
    last_diagnosis: Option<(PodId, Diagnosis)>,
}

impl<'a> RowBuilder<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self {
            index,
            last_diagnosis: None,
        }
    }

    pub fn build_row(&self, id: PodId, node: Option<Name>, reason: String) -> PodRow {
        let pod = self.index.get_pod(id);
        PodRow {
            namespace: pod.key.namespace.clone(),
            pod: pod.key.name.clone(),
            node,
            workload: pod.get_reported_workload(),
            reason,
        }
    }

    pub fn build_stranded_row(&mut self, stranded: &StrandedPod) -> StrandedRow {
        let (node, template) = (stranded.from.clone(), stranded.new_node_template.as_ref());
        let diagnosis = match stranded.cause {
            StrandedCause::NoFeasibleNode => {
                return self.build_refused_row(stranded.pod, node, template);
            }
            StrandedCause::RefusedBy(only_node) => diagnose_nodes(
                &Cycle::new(self.index.get_context(stranded.pod), FilterMode::Current),
                [only_node].into_iter().collect(),
            ),
            StrandedCause::WaitsFor(other) => Diagnosis {
                reason: format!(
                    "its StatefulSet is OrderedReady, and waits for {} to be Ready",
                    self.index.get_pod(other).key.name
                ),
                filters: BTreeMap::new(),
            },
        };
        self.complete_stranded_row(stranded.pod, node, diagnosis, template)
    }

    /// For a pod that every node refuses: an unbound one now, or a running one's replacement permanently.
    pub fn build_refused_row(
        &mut self,
        id: PodId,
        node: Option<Name>,
        template: Option<&Name>,
    ) -> StrandedRow {
        let (index, pod) = (self.index, self.index.get_context(id));
        let diagnosis = match &self.last_diagnosis {
            _ if pod.get_current_node().is_some() => {
                diagnose(&Cycle::new(pod.get_replacement(), FilterMode::Permanent))
            }
            Some((last, diagnosis)) if index.are_interchangeable(*last, id) => diagnosis.clone(),
            _ => self
                .last_diagnosis
                .insert((id, diagnose(&Cycle::new(pod, FilterMode::Current))))
                .1
                .clone(),
        };
        self.complete_stranded_row(id, node, diagnosis, template)
    }

    fn complete_stranded_row(
        &self,
        id: PodId,
        node: Option<Name>,
        diagnosis: Diagnosis,
        template: Option<&Name>,
    ) -> StrandedRow {
        let remedy = template
            .map(|template| format!("; a new node like {template} would fix it"))
            .unwrap_or_default();
        StrandedRow {
            row: self.build_row(id, node, diagnosis.reason + &remedy),
            filters: diagnosis.filters,
            fixed_by_new_node: template.is_some(),
            is_running: self.index.get_state(id).node.is_some(),
            is_placeholder: self.index.get_priority(id) < 0,
        }
    }

    pub fn build_blocked_row(&self, blocked: &BlockedPod) -> BlockedRow {
        let index = self.index;
        let reason = match blocked.cause {
            BlockCause::Budget { budget, target } => describe_budget(index, budget, target),
            BlockCause::MultipleBudgets => {
                let names = index.list_pod_budgets(blocked.pod).map(|budget| &index.get_budget(budget).name).sorted().collect_vec();
                let names = format_truncated_list(names.iter(), names.len(), ", ");
                format!("several PodDisruptionBudgets select it ({names}), so the Eviction API refuses it; keep one")
            }
            BlockCause::NoController => "it has no controller, so kubectl drain evicts nothing from its node without --force".into(),
            BlockCause::WaitsFor(other) => {
                let other = index.get_pod(other);
                let state = if other.status == PodStatus::CrashLooping { "is crash-looping" } else { "is not Ready" };
                format!("the rollout waits for {}, which {state}", other.key.name)
            }
        };
        let remedy = if blocked.fixed_by_new_node {
            "; new nodes would fix it"
        } else {
            ""
        };
        let node = index
            .get_state(blocked.pod)
            .node
            .map(|node| index.get_nodes()[node].name.clone());
        BlockedRow {
            row: self.build_row(blocked.pod, node, reason + remedy),
            fixed_by_new_node: blocked.fixed_by_new_node,
        }
    }

    pub fn build_lost_row(&self, lost: &LostPod) -> PodRow {
        let reason = match lost.cause {
            LossCause::NoController => "it has no controller, so nothing replaces it",
            LossCause::JobFails => "its Job allows no further failure, so the Job fails",
        };
        self.build_row(lost.pod, lost.from.clone(), reason.into())
    }

    pub fn build_unknown_row(&self, unknown: &UnknownPod) -> PodRow {
        self.build_row(
            unknown.pod,
            unknown.from.clone(),
            describe_unknown_cause(&unknown.cause),
        )
    }
}

/// `PodDisruptionBudget pay allows 0 disruptions (minAvailable 1 of 1)`
fn describe_budget(index: &Index, id: BudgetId, target: Option<BudgetTarget>) -> String {
    let budget = index.get_budget(id);
    let limit = match &budget.limit {
        BudgetLimit::MinAvailable(amount) => format!("minAvailable {amount}"),
        BudgetLimit::MaxUnavailable(amount) => format!("maxUnavailable {amount}"),
        BudgetLimit::Unset | BudgetLimit::Unreadable(_) => {
            return format!(
                "PodDisruptionBudget {} has no limit, so it allows 0 disruptions",
                budget.name
            );
        }
    };
    let healthy_count = index.count_healthy_pods(id);
    let detail = match target {
        None
        | Some(BudgetTarget {
            expected_pods: 0, ..
        }) => {
            format!("{limit} needs a controller with a scale, and a pod that it selects has none")
        }
        Some(target) if healthy_count >= target.expected_pods => {
            format!("{limit} of {}", target.expected_pods)
        }
        Some(target) => format!(
            "{limit} of {}, with {} Ready",
            target.expected_pods,
            format_count(healthy_count as usize, "pod")
        ),
    };
    format!(
        "PodDisruptionBudget {} allows 0 disruptions ({detail})",
        budget.name
    )
}
