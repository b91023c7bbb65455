//! One workload: its rules, where its pods are, its outcomes, and its repair.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use super::{
    Advisor, Subject,
    pending::PendingExplanation,
    rule_rows::{describe_unknown_keys, list_check_rows},
};
use crate::{
    engine::Engine,
    index::{Index, PodId},
    model::{
        Check, Kind, Name, Outcome, Scenario, Scenarios, VIOLATIONS, Workload, WorkloadKey, ZONE,
    },
    output::{
        Finding, PlanReport,
        findings::{build_findings, describe_unaudited},
        phrases::format_count,
        remediation::{Advice, describe_failure},
        resilience::{ResilienceReport, WorkloadRow},
        spread::describe_constraint,
    },
    simulation::{
        Baseline,
        plan::{
            Obstacle,
            remedy::{
                Remedy,
                workload::{find_budget_remedy, find_spread_remedy, list_strategy_remedies},
            },
        },
        resilience::{Options, sweep_index},
    },
};

type Outcomes = BTreeMap<Scenario, Outcome>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkloadExplanation {
    pub namespace: Name,
    pub workload: Workload,
    /// `None` if it has no pod to read them from.
    pub rules: Option<Vec<WorkloadRule>>,
    /// `None` if budgets were not read.
    pub budgets: Option<Vec<Name>>,
    pub pods: Vec<PodLocation>,
    /// Every zone of the cluster, by name.
    pub zones: Vec<Name>,
    pub findings: Vec<Finding>,
    /// Its first pod that waits for a node.
    pub pending: Option<PendingExplanation>,
    /// `None` for a kind that has no outcomes.
    pub resilience: Option<WorkloadRow>,
    plan: PlanReport,
    pub repair: Vec<Advice>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkloadRule {
    pub check: Check,
    pub rule: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_keys: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct PodLocation {
    pub pod: Arc<str>,
    pub node: Option<Name>,
    pub zone: Option<Name>,
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaudited: Option<String>,
}

impl WorkloadExplanation {
    pub fn build(advisor: &mut Advisor, key: &WorkloadKey) -> Option<Self> {
        let subject = Subject::Workload(key.clone());
        let (plan, mut repair) = advisor.advise(&subject);
        let index = advisor.engine.get_index();
        let unbound = (subject.list_pods(index).into_iter())
            .map(|pod| index.get_pod(pod).clone())
            .find(|pod| pod.node.is_none());
        let pending =
            unbound.and_then(|pod| PendingExplanation::build(advisor, &pod.key, &mut repair));
        let resilience = ResilienceReport::build_workload_row(advisor.engine, key.clone());
        if let Some(row) = &resilience {
            for advice in list_patch_advice(advisor, key, row) {
                repair.retain(|it| it.command.is_none() || it.command != advice.command);
                repair.push(advice);
            }
        }

        let (engine, index) = (&*advisor.engine, advisor.engine.get_index());
        index.find_workload(key)?;
        let pods = subject.list_pods(index);
        let budgets = (pods.iter().flat_map(|pod| index.list_pod_budgets(*pod)))
            .map(|budget| index.get_budget(budget).name.clone());
        let zones = index.get_nodes().get_zones().list_domains();
        Some(Self {
            namespace: key.0.clone(),
            workload: key.1.clone(),
            rules: list_rules(engine, &pods),
            budgets: (index.is_available(Kind::PodDisruptionBudget))
                .then(|| budgets.sorted().dedup().collect()),
            pods: pods
                .iter()
                .map(|pod| PodLocation::new(engine, *pod))
                .collect(),
            zones: zones.map(|(zone, _)| zone.clone()).sorted().collect(),
            findings: list_pod_findings(engine, &pods),
            pending,
            resilience,
            plan,
            repair,
        })
    }
}

pub(super) fn list_pod_findings(engine: &Engine, pods: &[PodId]) -> Vec<Finding> {
    let list_checks = |pod: &PodId| {
        let (pod, checks) = (*pod, engine.get_result(*pod).findings);
        checks.iter().map(move |check| (pod, check))
    };
    build_findings(engine, pods.iter().flat_map(list_checks).collect())
}

/// The rules that the pods carry. Revisions can differ, so one pod of each owner is read.
fn list_rules(engine: &Engine, pods: &[PodId]) -> Option<Vec<WorkloadRule>> {
    let term_checks = VIOLATIONS
        | Check::PreferredNodeAffinity
        | Check::PreferredPodAffinity
        | Check::PreferredPodAntiAffinity;
    let index = engine.get_index();
    // The wording of a term is the same on every node.
    let node = index
        .get_nodes()
        .list_ids()
        .next()
        .filter(|_| !pods.is_empty())?;
    let mut rules = Vec::new();
    for pod in pods
        .iter()
        .unique_by(|pod| &index.get_pod(**pod).controller)
    {
        let rows = list_check_rows(engine, *pod, node).into_iter();
        for row in rows.filter(|row| term_checks.contains(row.check)) {
            rules.extend(row.rules.into_iter().map(|rule| WorkloadRule {
                check: row.check,
                rule: rule.rule,
                unknown_keys: rule.unknown_keys,
            }));
        }
        let pod = index.get_context(*pod);
        rules.extend(pod.rules.spread.iter().map(|spread| WorkloadRule {
            check: if spread.hard {
                Check::TopologySpread
            } else {
                Check::PreferredTopologySpread
            },
            rule: describe_constraint(spread),
            unknown_keys: describe_unknown_keys(
                &pod,
                &spread.topology_key,
                &spread.match_label_keys,
            ),
        }));
    }
    Some(
        rules
            .into_iter()
            .unique_by(|it| (it.check, it.rule.clone()))
            .collect(),
    )
}

impl PodLocation {
    fn new(engine: &Engine, id: PodId) -> Self {
        let (index, pod) = (engine.get_index(), engine.get_index().get_pod(id));
        let node = index.get_state(id).node.map(|it| &index.get_nodes()[it]);
        Self {
            pod: pod.key.name.clone(),
            node: pod.node.clone(),
            zone: node.and_then(|node| node.labels.get(&ZONE)).cloned(),
            ready: pod.is_ready(),
            unaudited: (engine.get_result(id).unaudited).map(|it| describe_unaudited(pod, &it)),
        }
    }
}

/// A strategy if the rollout deadlocks, a spread constraint if one improves an outcome, and a budget.
fn list_patch_advice(advisor: &mut Advisor, key: &WorkloadKey, row: &WorkloadRow) -> Vec<Advice> {
    let index = advisor.engine.get_index();
    let Some(workload) = index.find_workload(key).filter(|_| !row.is_below_minimum()) else {
        return Vec::new();
    };
    let before: Outcomes = row
        .list_cells()
        .map(|(it, cell)| (it, cell.outcome))
        .collect();
    let is_at_risk = |scenarios: Scenarios, mildest: Outcome| {
        let mut cells = row.list_counted_cells();
        cells.any(|(scenario, cell)| scenarios.contains(scenario) && cell.outcome <= mildest)
    };
    let strategies = (index.get_workload_spec(workload))
        .filter(|_| is_at_risk(Scenario::Rollout.into(), Outcome::Blocked))
        .map(list_strategy_remedies)
        .unwrap_or_default();
    let spread = is_at_risk(Scenario::Node | Scenario::Zone, Outcome::Interrupted)
        .then(|| find_spread_remedy(index, workload));
    let budget = find_budget_remedy(index, workload);

    let mut advise = |remedy: &Remedy| advise_patch(advisor, remedy, key, row, &before);
    let mut advice = Vec::new();
    advice.extend(strategies.iter().find_map(&mut advise));
    advice.extend(spread.flatten().as_ref().and_then(&mut advise));
    advice.extend(budget.as_ref().and_then(&mut advise));
    advice
}

/// `None` if the patch does not help.
fn advise_patch(
    advisor: &mut Advisor,
    remedy: &Remedy,
    key: &WorkloadKey,
    row: &WorkloadRow,
    before: &Outcomes,
) -> Option<Advice> {
    let simulated = remedy.simulate(advisor.engine, &describe_failure, |engine, _| {
        let minimum = get_minimum(engine.get_index(), key);
        let scenarios = match remedy {
            Remedy::SetRollingUpdate(..) => Scenario::Rollout.into(),
            Remedy::AddBudget { .. } if minimum == row.min_available => Scenario::Drain.into(),
            _ => Scenarios::all(),
        };
        let mut after = before.clone();
        after.extend(sweep_outcomes(engine, key, scenarios));
        Ok((after, minimum))
    });
    let (after, minimum) = match simulated {
        Ok(simulated) => simulated,
        Err(Obstacle::Stranded(_)) if matches!(remedy, Remedy::SetRollingUpdate(..)) => {
            return None;
        }
        Err(obstacle) => return Some(Advice::from_remedy(remedy, Err(obstacle), advisor.flags)),
    };
    let changes = || after.values().zip(before.values());
    let is_better = changes().any(|(new, old)| new > old) && changes().all(|(new, old)| new >= old);
    let effect = match remedy {
        Remedy::AddBudget { .. } if minimum != row.min_available => format!(
            "lets drains take one pod at a time, and makes its minimum {}",
            format_count(minimum as usize, "Ready pod")
        ),
        Remedy::AddBudget { .. } => "lets drains take one pod at a time".into(),
        _ if !is_better => return None,
        Remedy::AddSpread { .. } => "replaces its pods".into(),
        _ => "lets its rollout finish".into(),
    };
    Some(Advice {
        outcomes: Some(after),
        ..Advice::from_remedy(remedy, Ok(effect), advisor.flags)
    })
}

fn get_minimum(index: &Index, key: &WorkloadKey) -> u32 {
    let workload = index.find_workload(key);
    workload.map_or(0, |it| {
        Baseline::default().get_availability(index, it).minimum
    })
}

fn sweep_outcomes(engine: &mut Engine, key: &WorkloadKey, scenarios: Scenarios) -> Outcomes {
    let options = Options {
        workloads: Some([key.clone()].into_iter().collect()),
        skips_unrelated_nodes: true,
        scenarios,
        ..Options::default()
    };
    let swept = engine.try_out(|index| sweep_index(index, &options, None, &|_, _| {}));
    let rows = swept.workloads.iter();
    rows.flat_map(|row| scenarios.iter().map(|it| (it, row.get_result(it).outcome)))
        .collect()
}
