//! PodDisruptionBudgets that select nothing, allow no disruption, or overlap.

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Level, LintResult, Linter, PodSource, Problem, may_be_same_namespace, reads_generated_label,
};
use crate::{
    files::Manifest,
    model::{Budget, BudgetLimit, IntOrPercent, Kind, LintCheck, Object, Pod, Selector},
    simulation::budgets::BudgetTarget,
};

pub enum BudgetProblem<'a> {
    NullSelector,
    /// `intended` is the pod that it was evidently meant to select, if there is one.
    SelectsNoPod {
        budget: &'a Budget,
        intended: Option<&'a Pod>,
    },
    /// `replicas` is `None` if the limit allows none at any count.
    AllowsNoDisruption {
        budget: &'a Budget,
        pods: Vec<&'a Pod>,
        replicas: Option<u32>,
    },
    /// The manifest is the workload of the pods.
    Overlap {
        budgets: Vec<&'a Budget>,
    },
}

impl BudgetProblem<'_> {
    pub(super) fn get_check(&self) -> LintCheck {
        match self {
            Self::NullSelector | Self::SelectsNoPod { .. } => LintCheck::BudgetSelectsNoPod,
            Self::AllowsNoDisruption { .. } => LintCheck::BudgetAllowsNoDisruption,
            Self::Overlap { .. } => LintCheck::MultipleBudgets,
        }
    }
}

impl Linter<'_> {
    pub(super) fn check_budgets(&self) -> Vec<LintResult<'_>> {
        let mut results = Vec::new();
        let mut budgets_by_pod = HashMap::<_, Vec<&Budget>>::default();
        for manifest in &self.input.manifests {
            let Object::Budget(budget) = &manifest.object else {
                continue;
            };
            let is_decidable = !matches!(budget.limit, BudgetLimit::Unreadable(_))
                && !budget
                    .selector
                    .get_requirements()
                    .iter()
                    .any(reads_generated_label);
            if !is_decidable {
                continue;
            }
            let selected = self.list_selected_sources(manifest, budget);
            for source in &selected {
                budgets_by_pod.entry(source.pod).or_default().push(budget);
            }
            let problem = if selected.is_empty() {
                self.check_selector(budget)
            } else {
                self.check_limit(budget, &selected)
            };
            let exemptions = selected.iter().map(|source| source.exemptions).fold(
                budget.ignored | self.get_namespace_exemptions(&budget.namespace),
                std::ops::BitOr::bitor,
            );
            results.extend(problem.map(|(level, problem)| LintResult {
                manifest,
                level,
                problem: Problem::Budget(problem),
                exemptions,
            }));
        }
        for source in self
            .sources
            .iter()
            .filter(|source| source.has_evictable_replicas())
        {
            let budgets = budgets_by_pod.remove(&source.pod).unwrap_or_default();
            results.extend(self.check_overlap(source, budgets));
        }
        results
    }

    /// Of several manifests of one object, as overlays have, it takes the one in the budget's file, or the last.
    fn list_selected_sources(&self, manifest: &Manifest, budget: &Budget) -> Vec<&PodSource<'_>> {
        let is_selected = |source: &&PodSource| {
            let pod = self.index.get_pod(source.pod);
            may_be_same_namespace(&pod.key.namespace, &budget.namespace)
                && budget.selector.matches(&pod.labels)
        };
        (self.sources.iter().filter(is_selected).rev())
            .sorted_by_key(|source| source.manifest.file != manifest.file)
            .unique_by(|source| source.manifest.object.get_key())
            .collect()
    }

    /// For a budget that selects no pod of the input.
    fn check_selector<'a>(&'a self, budget: &'a Budget) -> Option<(Level, BudgetProblem<'a>)> {
        if budget.selector == Selector::Nothing {
            return Some((Level::Error, BudgetProblem::NullSelector));
        }
        let stem = ["-pdb", "-budget"]
            .iter()
            .find_map(|suffix| budget.name.strip_suffix(suffix));
        let is_intended = |pod: &&Pod| {
            let is_namesake = pod.get_workload().is_some_and(|workload| {
                workload.name == budget.name || Some(&*workload.name) == stem
            });
            is_namesake
                && (may_be_same_namespace(&pod.key.namespace, &budget.namespace)
                    || budget.selector.matches(&pod.labels))
        };
        let readable = self.sources.iter().filter(|source| source.is_readable());
        let intended = readable
            .map(|source| &**self.index.get_pod(source.pod))
            .find(is_intended);
        let may_be_for_other_pods =
            self.input.skipped.may_create_pods || !self.sources.iter().all(PodSource::is_readable);
        (intended.is_some() || !may_be_for_other_pods).then_some((
            Level::Warning,
            BudgetProblem::SelectsNoPod { budget, intended },
        ))
    }

    fn check_limit<'a>(
        &'a self,
        budget: &'a Budget,
        selected: &[&PodSource],
    ) -> Option<(Level, BudgetProblem<'a>)> {
        // A chart's hooks and tests often have the labels of its workloads, and soon finish.
        let scalable = selected
            .iter()
            .filter(|source| source.has_evictable_replicas())
            .collect_vec();
        if scalable.is_empty() || !selected.iter().all(|source| source.is_readable()) {
            return None;
        }
        let allows_none = |count: u32| {
            BudgetTarget::from_scale(&budget.limit, count).count_allowed_disruptions(count) == 0
        };
        let replicas = match budget.limit {
            BudgetLimit::MinAvailable(IntOrPercent::Count(1..) | IntOrPercent::Percent(..100)) => {
                let has_uncounted_pods = budget.selector.get_requirements().is_empty()
                    || selected
                        .iter()
                        .any(|source| source.get_kind() == Some(Kind::DaemonSet));
                let count = scalable
                    .iter()
                    .try_fold(0u32, |sum, source| sum.checked_add(source.replicas?))?;
                if has_uncounted_pods {
                    return None;
                }
                Some(count)
            }
            _ => None,
        };
        // The other limits allow a disruption at every count, or at none.
        if !allows_none(replicas.unwrap_or(1)) {
            return None;
        }
        let pods = scalable
            .iter()
            .map(|source| &**self.index.get_pod(source.pod))
            .collect_vec();
        let is_certain = pods.iter().any(|pod| pod.key.namespace == budget.namespace);
        Some((
            Level::new(is_certain),
            BudgetProblem::AllowsNoDisruption {
                budget,
                pods,
                replicas,
            },
        ))
    }

    fn check_overlap<'a>(
        &'a self,
        source: &'a PodSource,
        budgets: Vec<&'a Budget>,
    ) -> Option<LintResult<'a>> {
        let budgets = budgets
            .into_iter()
            .unique_by(|budget| &budget.name)
            .collect_vec();
        let namespace = &self.index.get_pod(source.pod).key.namespace;
        let certain_count = budgets
            .iter()
            .filter(|budget| budget.namespace == *namespace)
            .count();
        // A workload without a namespace is installed in only one.
        let may_overlap = budgets
            .iter()
            .array_combinations()
            .any(|[first, second]| may_be_same_namespace(&first.namespace, &second.namespace));
        may_overlap.then(|| LintResult {
            manifest: source.manifest,
            level: Level::new(certain_count > 1),
            exemptions: budgets
                .iter()
                .fold(source.exemptions, |all, budget| all | budget.ignored),
            problem: Problem::Budget(BudgetProblem::Overlap { budgets }),
        })
    }
}

impl PodSource<'_> {
    fn get_kind(&self) -> Option<Kind> {
        self.spec.map(|spec| spec.kind)
    }

    /// Whether it keeps pods running that a drain would evict.
    fn has_evictable_replicas(&self) -> bool {
        self.replicas != Some(0)
            && matches!(
                self.get_kind(),
                Some(Kind::Deployment | Kind::StatefulSet | Kind::ReplicaSet)
            )
    }
}
