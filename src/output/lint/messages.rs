//! Words each result of `lint`, with its correction.

use itertools::Itertools;

use crate::{
    index::Index,
    lint::{BudgetProblem, Exclusion, Problem, SurgeConflict},
    model::{Budget, BudgetLimit, HOSTNAME, IntOrPercent, Kind, Pod},
    output::{
        ineffective::{describe_reason, describe_unmet_requirements},
        phrases::{format_count, format_truncated_list},
    },
};

pub(super) fn describe_problem(index: &Index, problem: &Problem) -> String {
    match problem {
        Problem::IneffectiveRule(_, pod, rule) => describe_reason(&index.get_context(*pod), rule),
        Problem::Budget(problem) => describe_budget_problem(problem),
        Problem::Surge(conflict) => describe_surge_conflict(conflict),
    }
}

fn describe_budget_problem(problem: &BudgetProblem) -> String {
    match problem {
        BudgetProblem::NullSelector => {
            "it has no selector, so it protects no pod; select the labels of the workload's template".into()
        }
        BudgetProblem::SelectsNoPod { budget, intended } => {
            let correction = intended.map(|pod| describe_selector_miss(budget, pod));
            format!("{} matches no pod of these manifests{}", budget.selector, correction.unwrap_or_default())
        }
        BudgetProblem::AllowsNoDisruption { budget, pods, replicas } => {
            let limit = match &budget.limit {
                BudgetLimit::MinAvailable(amount) => format!("minAvailable {amount}"),
                BudgetLimit::MaxUnavailable(amount) => format!("maxUnavailable {amount}"),
                _ => "a budget with neither minAvailable nor maxUnavailable".into(),
            };
            let workloads = pods.iter().map(|pod| pod.get_reported_workload());
            let workloads = format_truncated_list(workloads, pods.len(), ", ");
            let (count, alternative) = match replicas {
                Some(count) => (format!(" with {}", format_count(*count as usize, "replica")), ", or add replicas"),
                None => (String::new(), ""),
            };
            format!(
                "{limit}{count} allows no eviction of {workloads}, so a drain of its node never finishes; use maxUnavailable: 1{alternative}"
            )
        }
        BudgetProblem::Overlap { budgets } => {
            let names = budgets.iter().map(|budget| &budget.name).sorted();
            format!(
                "{} PodDisruptionBudgets select its pods ({}), so the Eviction API refuses to evict them; keep one",
                budgets.len(),
                format_truncated_list(names, budgets.len(), ", ")
            )
        }
    }
}

fn describe_selector_miss(budget: &Budget, pod: &Pod) -> String {
    let workload = pod.get_reported_workload();
    if budget.selector.matches(&pod.labels) {
        format!(
            "; {workload} is in namespace {}, not {}",
            pod.key.namespace, budget.namespace
        )
    } else {
        format!(
            "; the pods of {workload} have {}",
            describe_unmet_requirements(&budget.selector, &pod.labels)
        )
    }
}

fn describe_surge_conflict(conflict: &SurgeConflict) -> String {
    let SurgeConflict {
        kind,
        replicas,
        limits,
        exclusion,
    } = conflict;
    let (cause, domain) = match exclusion {
        Exclusion::AntiAffinity(key) if **key == *HOSTNAME => {
            ("its anti-affinity".into(), "node".into())
        }
        Exclusion::AntiAffinity(key) => ("its anti-affinity".into(), format!("{key} domain")),
        Exclusion::HostPort(port) => (format!("host port {port}"), "node".to_owned()),
        Exclusion::ExclusiveClaim(claim) => {
            let fix = if *kind == Kind::DaemonSet {
                "maxSurge: 0"
            } else {
                "the Recreate strategy"
            };
            return format!(
                "claim {claim} is ReadWriteOncePod, and no old pod stops before a new one is Ready, so every rollout deadlocks; use {fix}"
            );
        }
    };
    if *kind == Kind::DaemonSet {
        return format!(
            "maxSurge {} starts the new pod beside the old one, which {cause} forbids, so every rollout deadlocks; use maxSurge: 0 and maxUnavailable: 1",
            limits.max_surge
        );
    }
    let limit = match limits.max_unavailable {
        IntOrPercent::Percent(percent @ 1..) => {
            format!("maxUnavailable {percent}% rounds down to 0")
        }
        _ => "maxUnavailable is 0".into(),
    };
    let need = match replicas {
        Some(count) => format!(
            "{} {domain}s for {}",
            u64::from(*count) + 1,
            format_count(*count as usize, "replica")
        ),
        None => format!("one {domain} more than it has replicas"),
    };
    // `matchLabelKeys` keeps every replica available, which matters most where there is only one.
    let fix = match exclusion {
        Exclusion::AntiAffinity(_) => "add matchLabelKeys: [pod-template-hash] to the term, or use",
        _ => "use",
    };
    format!(
        "{cause} allows one pod per {domain}, and {limit}, so a rollout needs {need}; {fix} maxUnavailable: 1"
    )
}
