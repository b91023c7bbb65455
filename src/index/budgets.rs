//! PodDisruptionBudgets, each linked to a counter of the pods that it selects.

use std::sync::Arc;

use super::{
    Index,
    ids::{BudgetId, CounterId, PodId},
    matcher::Matcher,
};
use crate::model::{Budget, Name};

#[derive(Clone)]
pub(super) struct BudgetEntry {
    budget: Arc<Budget>,
    counter: CounterId,
}

impl Index {
    pub fn get_budget(&self, id: BudgetId) -> &Arc<Budget> {
        &self.budgets[id].budget
    }

    /// In no order.
    pub fn list_budgets(&self) -> impl Iterator<Item = BudgetId> {
        self.budgets.iter().map(|(id, _)| id)
    }

    /// The budgets that select the pod, in no order.
    pub fn list_pod_budgets(&self, pod: PodId) -> impl Iterator<Item = BudgetId> {
        let counters = self.classes[self.pods[pod].class].counters.iter();
        counters.flat_map(|counter| self.counters[counter].budgets.iter().copied())
    }

    /// The pods of the cluster that the budget selects, in no order.
    pub fn list_budget_pods(&self, id: BudgetId) -> impl Iterator<Item = PodId> {
        let pods = self.list_counter_pods(&self.counters[self.budgets[id].counter]);
        pods.filter(|pod| self.find_cluster_pod(*pod) == Some(*pod))
    }

    /// The budget's `currentHealthy`.
    pub fn count_healthy_pods(&self, id: BudgetId) -> u32 {
        self.counters[self.budgets[id].counter].ready_count
    }

    pub(super) fn find_budget(&self, key: &(Name, Name)) -> Option<&Arc<Budget>> {
        Some(self.get_budget(*self.budget_ids.get(key)?))
    }

    pub(super) fn set_budget(&mut self, key: (Name, Name), budget: Option<Arc<Budget>>) {
        let before = self.budget_ids.remove(&key).map(|id| {
            let counter = self.budgets.remove(id).counter;
            self.counters[counter].budgets.retain(|other| *other != id);
            counter
        });
        if let Some(budget) = budget {
            let counter = self
                .ensure_total_counter(Matcher::from_selector(&budget.selector, &budget.namespace));
            let id = self.budgets.insert(BudgetEntry { budget, counter });
            self.counters[counter].budgets.push(id);
            self.budget_ids.insert(key, id);
        }
        if let Some(counter) = before {
            self.drop_counter_if_unused(counter);
        }
    }
}
