//! Changes to a workload: a spread constraint, a budget, or a strategy that does not deadlock.
//!
//! These are candidates, which have not been simulated.

use std::sync::Arc;

use super::Remedy;
use crate::{
    index::{Index, WorkloadId},
    model::{
        DEPLOYMENT_REVISION, HOSTNAME, Kind, Labels, Name, ObjectKey, Operator, Requirement,
        RollingUpdate, Selector, Strategy, WorkloadSpec, ZONE,
    },
    simulation::StrategyChange,
};

/// The labels that usually identify a workload and outlive its versions.
const STABLE_KEYS: [&str; 7] = [
    "app",
    "app.kubernetes.io/component",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/name",
    "component",
    "k8s-app",
    "name",
];

/// For a Deployment: limits under which a rollout removes a pod first, mildest first.
pub fn list_strategy_remedies(spec: &Arc<WorkloadSpec>) -> Vec<Remedy> {
    let replicas = spec.replicas.unwrap_or(1);
    if find_limits(spec).is_none_or(|it| it.resolve_for_deployment(replicas).1 > 0) {
        return Vec::new();
    }
    let changes = [
        StrategyChange::AllowUnavailable,
        StrategyChange::RemoveSurge,
    ];
    let limits = changes
        .into_iter()
        .filter_map(|change| find_limits(&change.apply(spec)?));
    limits
        .map(|limits| Remedy::SetRollingUpdate(spec.clone(), limits))
        .collect()
}

/// A restart, if it starts a new pod before it stops an old one.
pub fn find_surge_remedy(spec: &Arc<WorkloadSpec>) -> Option<Remedy> {
    let (surge, unavailable) =
        find_limits(spec)?.resolve_for_deployment(spec.replicas.unwrap_or(1));
    (surge > 0 && unavailable == 0 && !spec.is_updating).then(|| Remedy::Restart(spec.clone()))
}

/// `None` unless `spec` is a Deployment that rolls, and is not paused.
fn find_limits(spec: &WorkloadSpec) -> Option<RollingUpdate> {
    match spec.strategy {
        Strategy::Deployment {
            rolling_update,
            is_paused: false,
        } => rolling_update,
        _ => None,
    }
}

/// Constraints over zones and nodes, for those of the two that no rule of the workload spreads it over.
pub fn find_spread_remedy(index: &Index, workload: WorkloadId) -> Option<Remedy> {
    let spec = index.get_workload_spec(workload)?;
    let rules = &spec.template.rules;
    let is_spread = |key: &Name| {
        let preferred = rules.preferred_anti_affinity.iter().map(|it| &it.term);
        let mut terms = rules.anti_affinity.iter().chain(preferred);
        rules.spread.iter().any(|it| it.topology_key == *key)
            || terms.any(|it| it.topology_key == *key && it.selector.matches(&spec.template.labels))
    };
    let has_domains = |key: &Name| {
        let labelled = index.get_nodes().get_labels().find(key);
        labelled.is_some_and(|it| it.list_domains().len() > 1)
    };
    let keys: Vec<_> = [ZONE.clone(), HOSTNAME.clone()]
        .into_iter()
        .filter(|key| has_domains(key) && !is_spread(key))
        .collect();
    if keys.is_empty() || spec.replicas? < 2 || spec.is_updating {
        return None;
    }
    Some(Remedy::AddSpread {
        spec: spec.clone(),
        keys,
        selector: find_exclusive_labels(index, workload)?,
    })
}

/// A budget, if the workload has several replicas and certainly has none.
pub fn find_budget_remedy(index: &Index, workload: WorkloadId) -> Option<Remedy> {
    let spec = index.get_workload_spec(workload)?;
    let namesake = ObjectKey {
        kind: Kind::PodDisruptionBudget,
        namespace: Some(spec.namespace.clone()),
        name: (*spec.name).into(),
    };
    let mut budgets = index
        .list_workload_pods(workload)
        .flat_map(|pod| index.list_pod_budgets(pod));
    if spec.replicas? < 2
        || !index.is_available(Kind::PodDisruptionBudget)
        || budgets.next().is_some()
        || index.find_object(&namesake).is_some()
    {
        return None;
    }
    Some(Remedy::AddBudget {
        workload: spec.get_workload_key(),
        selector: find_exclusive_labels(index, workload)?,
    })
}

/// Labels of the template that select all of the workload's pods, and no other pod.
fn find_exclusive_labels(index: &Index, workload: WorkloadId) -> Option<Labels> {
    let spec = index.get_workload_spec(workload)?;
    let all = &spec.template.labels;
    let stable = all.iter().filter(|(key, _)| STABLE_KEYS.contains(&&**key));
    let is_exclusive = |labels: &Labels| {
        let selector = build_selector(labels);
        index.list_namespace_pods(&spec.namespace).all(|pod| {
            let is_member = index.find_pod_workload(pod) == Some(workload);
            selector.matches(&index.get_pod(pod).labels) == is_member
        })
    };
    [stable.cloned().collect(), all.clone()]
        .into_iter()
        .find(|labels: &Labels| labels.iter().next().is_some() && is_exclusive(labels))
}

pub(super) fn build_selector(labels: &Labels) -> Selector {
    let requirements = labels.iter().map(|(key, value)| Requirement {
        key: key.clone(),
        operator: Operator::Equals(value.clone()),
    });
    Selector::All(requirements.collect())
}

/// The `matchLabelKeys` entry that keeps a rollout's old pods out of the count. A StatefulSet needs
/// none, because it removes a pod before it creates the new one.
pub fn get_revision_key(spec: &WorkloadSpec) -> Option<Name> {
    (spec.kind == Kind::Deployment).then(|| DEPLOYMENT_REVISION.clone())
}
