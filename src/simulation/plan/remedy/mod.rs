//! Changes other than evictions, and the simulation that each must pass before it is advised.

pub mod node;
pub mod pending;
pub mod workload;

use std::sync::Arc;

use itertools::Itertools;

use super::{DescribeFailure, Obstacle, Problem, eviction::Effect, obstacle::simulate_safely};
use crate::{
    checks::Search,
    engine::{Engine, Transaction},
    index::Index,
    model::{
        Budget, BudgetLimit, Change, IntOrPercent, Labels, Name, Node, Object, PodKey,
        RollingUpdate, Rules, Spread, Strategy, Taint, WorkloadKey, WorkloadSpec,
    },
    simulation::{Baseline, Operation, Rollout, Update},
};

#[derive(Clone, PartialEq)]
pub enum Remedy {
    /// Gives the node these labels in place of its own.
    Relabel(Arc<Node>, Labels),
    RemoveTaints(Arc<Node>, Vec<Taint>),
    Uncordon(Arc<Node>),
    Restart(Arc<WorkloadSpec>),
    /// Sets a Deployment's limits. The simulation then rolls it out.
    SetRollingUpdate(Arc<WorkloadSpec>, RollingUpdate),
    /// Adds a `ScheduleAnyway` constraint with a `maxSkew` of 1 for each key.
    AddSpread {
        spec: Arc<WorkloadSpec>,
        keys: Vec<Name>,
        selector: Labels,
    },
    /// Adds a budget with the workload's name and a `maxUnavailable` of 1.
    AddBudget {
        workload: WorkloadKey,
        selector: Labels,
    },
}

impl Remedy {
    /// Simulates the remedy. If it is safe, calls `inspect` with the state after it and the findings
    /// that it resolves. `engine` is left unchanged.
    pub(crate) fn simulate<T>(
        &self,
        engine: &mut Engine,
        describe_failure: DescribeFailure,
        inspect: impl FnOnce(&mut Engine, Vec<Problem>) -> Result<T, Obstacle>,
    ) -> Result<T, Obstacle> {
        if !engine.get_index().has_all_namespaces() {
            return Err(Obstacle::OtherNamespaces);
        }
        let stranded_before = self.list_stranded_pods_of_node(engine.get_index());
        let edit = engine.begin_transaction(self.build_edit().into_iter().collect());
        let changes = engine.try_out(|index| {
            let (operation, baseline) = (self.build_operation(index), &mut Baseline::default());
            simulate_safely(
                index,
                baseline,
                &operation,
                describe_failure,
                |index, _, start| Ok(index.list_changes_since(start)),
            )
        });
        let inspected = changes.and_then(|changes| {
            let transaction = engine.begin_transaction(changes);
            let inspected = self
                .check_findings(engine, &transaction, &stranded_before)
                .and_then(|resolved| inspect(engine, resolved));
            engine.roll_back(transaction);
            inspected
        });
        engine.roll_back(edit);
        inspected
    }

    /// The findings that `transaction` resolves. Fails if it adds a violation or strands a pod.
    fn check_findings(
        &self,
        engine: &Engine,
        transaction: &Transaction,
        stranded_before: &[PodKey],
    ) -> Result<Vec<Problem>, Obstacle> {
        let Effect { resolved, added } = Effect::compare_findings(engine, transaction);
        if let Some(violation) = added.into_iter().find(Problem::is_violation) {
            return Err(Obstacle::AddsViolation(violation));
        }
        let is_stranded = |key| engine.find_result(key).is_some_and(|(_, it)| it.stranded);
        let previous = transaction.previous_results.iter();
        let with_findings = previous
            .filter(|(key, before)| !before.stranded && is_stranded(key))
            .map(|(key, _)| key.clone());
        let on_node = self.list_stranded_pods_of_node(engine.get_index());
        let newly_stranded = with_findings
            .chain(on_node)
            .filter(|key| !stranded_before.contains(key));
        newly_stranded
            .min()
            .map_or(Ok(resolved), |key| Err(Obstacle::Strands(key)))
    }

    /// The engine marks only pods with a finding as stranded. A label can also cut a pod off its volume.
    fn list_stranded_pods_of_node(&self, index: &Index) -> Vec<PodKey> {
        let Self::Relabel(node, _) = self else {
            return Vec::new();
        };
        let mut search = Search::default();
        index
            .list_pods_bound_to(&node.name)
            .filter(|pod| search.is_stranded(&index.get_context(*pod)))
            .map(|pod| index.get_pod(pod).key.clone())
            .collect()
    }

    /// The object that the remedy changes or adds, unless that is a node.
    fn build_edit(&self) -> Option<Change> {
        let object = match self {
            Self::SetRollingUpdate(spec, limits) => {
                let mut spec = WorkloadSpec::clone(spec);
                if let Strategy::Deployment { rolling_update, .. } = &mut spec.strategy {
                    *rolling_update = Some(*limits);
                }
                Object::Workload(spec.into())
            }
            Self::AddSpread {
                spec,
                keys,
                selector,
            } => Object::Workload(add_spread(spec, keys, selector).into()),
            Self::AddBudget {
                workload: (namespace, workload),
                selector,
            } => Object::Budget(Arc::new(Budget {
                namespace: namespace.clone(),
                name: workload.name.clone(),
                selector: workload::build_selector(selector),
                limit: BudgetLimit::MaxUnavailable(IntOrPercent::Count(1)),
                always_allows_unhealthy: false,
                expected_pods: None,
                ignored: Default::default(),
            })),
            _ => return None,
        };
        Some(Change::Upsert(object))
    }

    fn build_operation(&self, index: &Index) -> Operation {
        let update_node = |node: Node| Operation::UpdateNodes(vec![node.into()]);
        match self {
            Self::Relabel(node, labels) => update_node(Node {
                labels: labels.clone(),
                ..Node::clone(node)
            }),
            Self::RemoveTaints(node, removed) => {
                let kept = node.taints.iter().filter(|it| !removed.contains(it));
                update_node(Node {
                    taints: kept.cloned().collect(),
                    ..Node::clone(node)
                })
            }
            Self::Uncordon(node) => update_node(node.with_cordon(false)),
            Self::Restart(spec)
            | Self::SetRollingUpdate(spec, _)
            | Self::AddSpread { spec, .. } => {
                let workload = index.find_workload(&spec.get_workload_key());
                let rollout = workload.map(|workload| Rollout {
                    workload,
                    previous: Some(spec.clone()),
                    update: Update::NewRevision,
                });
                Operation::RollOut(rollout.into_iter().collect_vec())
            }
            Self::AddBudget { .. } => Operation::Evict(Vec::new()),
        }
    }
}

fn add_spread(spec: &WorkloadSpec, keys: &[Name], selector: &Labels) -> WorkloadSpec {
    let added = keys.iter().map(|key| Spread {
        hard: false,
        namespace: spec.namespace.clone(),
        selector: workload::build_selector(selector),
        match_label_keys: workload::get_revision_key(spec).into_iter().collect(),
        label_keys: Box::default(),
        topology_key: key.clone(),
        max_skew: 1,
        min_domains: 1,
        honors_node_rules: true,
        honors_taints: false,
    });
    let mut spec = spec.clone();
    let rules = &spec.template.rules;
    spec.template.rules = Rules {
        spread: rules.spread.iter().cloned().chain(added).collect(),
        ..Rules::clone(rules)
    }
    .into();
    spec
}
