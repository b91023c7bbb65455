//! `kubectl drain`, the Eviction API, and the rolling replacement of nodes.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{BlockCause, BlockedPod, Simulation, UnknownPod, disruption::list_running_pods};
use crate::{
    index::{BudgetId, NodeId, PodId},
    model::{BudgetLimit, Kind, PodStatus},
    plugins::UnknownCause,
};

/// A pod, and its node at the time of the request.
pub(super) type Eviction = (PodId, Option<NodeId>);
/// The evictions that each budget has refused, in the order of the requests.
pub(super) type RefusedEvictions = HashMap<BudgetId, Vec<Eviction>>;

impl Simulation<'_> {
    /// Cordons `nodes`, and requests the eviction of their pods.
    pub(super) fn start_drain(&mut self, nodes: &[NodeId], force: bool) {
        self.state.named_nodes = nodes.to_vec();
        let mut drained_nodes = Vec::new();
        for node in nodes.iter().copied() {
            let cordoned = self.index.get_nodes()[node].with_cordon(true);
            self.set_node(cordoned.into());
            let is_unmanaged = |pod: &PodId| {
                let pod = self.index.get_pod(*pod);
                pod.controller.is_none() && !pod.mirror && !pod.terminating
            };
            let unmanaged = self
                .index
                .get_nodes()
                .list_pods(node)
                .filter(|pod| !force && is_unmanaged(pod))
                .collect_vec();
            if unmanaged.is_empty() {
                drained_nodes.push(node);
            }
            unmanaged
                .into_iter()
                .for_each(|pod| self.block_pod(pod, BlockCause::NoController));
        }
        let mut written_budgets = HashSet::default();
        for pod in list_running_pods(self.index, &drained_nodes) {
            if self.index.get_pod(pod).is_tied_to_node() {
                continue;
            }
            if self.state.queue.is_sampled()
                && let Ok(budget) = self.index.list_pod_budgets(pod).exactly_one().map_err(drop)
                && !written_budgets.insert(budget)
            {
                let node = self.index.get_state(pod).node;
                self.state.conflicting_evictions.push((pod, node));
            } else {
                self.request_eviction(pod);
            }
        }
        self.record_conflicting_evictions();
    }

    /// The retry of a conflict comes before a real replacement is Ready, so the lowest Ready count includes it.
    fn record_conflicting_evictions(&mut self) {
        let checkpoint = self.index.create_checkpoint();
        for (pod, _) in self.state.conflicting_evictions.clone() {
            if self.check_eviction(pod).is_ok() {
                self.record_ready_count(pod);
                self.index.forget_pod(pod);
                self.record_ready_count(pod);
            }
        }
        self.index.roll_back(checkpoint);
    }

    /// Returns whether an eviction had conflicted.
    pub(super) fn retry_conflicting_evictions(&mut self) -> bool {
        let conflicting = std::mem::take(&mut self.state.conflicting_evictions);
        self.repeat_evictions(&conflicting);
        !conflicting.is_empty()
    }

    fn repeat_evictions(&mut self, evictions: &[Eviction]) {
        for (pod, node) in evictions {
            // Otherwise it has been preempted since.
            if self.index.get_state(*pod).node == *node {
                self.request_eviction(*pod);
            }
        }
    }

    /// Drains and replaces `nodes` in order, and stops at the first drain that does not complete.
    pub(super) fn replace_nodes(&mut self, nodes: &[NodeId], force: bool, surge: usize) {
        for node in nodes.iter().take(surge) {
            self.add_node_copy(*node);
        }
        for (position, node) in nodes.iter().copied().enumerate() {
            self.start_drain(&[node], force);
            self.run_scheduler();
            if self.is_stuck() {
                self.state.result.stopped_at =
                    Some((self.index.get_nodes()[node].name.clone(), position));
                return;
            }
            if let Some(next) = nodes.get(position.saturating_add(surge)) {
                self.add_node_copy(*next);
            }
            // Pods that tolerate the cordon may have come back.
            list_running_pods(self.index, &[node])
                .into_iter()
                .for_each(|pod| self.displace_pod(pod, false));
            self.delete_node(node);
            self.state.named_nodes.clear();
        }
    }

    pub(super) fn request_eviction(&mut self, pod: PodId) {
        match self.check_eviction(pod) {
            Ok(unknown_cause) => {
                let from = self.get_node_name(pod);
                self.state
                    .result
                    .unknown
                    .extend(unknown_cause.map(|cause| UnknownPod { pod, from, cause }));
                self.displace_pod(pod, false);
            }
            Err(BlockCause::Budget { budget, .. }) => {
                self.record_ready_count(pod);
                self.state
                    .refused_evictions
                    .entry(budget)
                    .or_default()
                    .push((pod, self.index.get_state(pod).node));
            }
            Err(cause) => self.block_pod(pod, cause),
        }
    }

    /// Requests again the evictions that the budgets of the newly placed pod have refused.
    pub(super) fn retry_evictions(&mut self, placed: PodId) {
        if self.state.refused_evictions.is_empty() {
            return;
        }
        let index = &*self.index;
        let budgets = index
            .list_pod_budgets(placed)
            .sorted_unstable_by_key(|budget| &index.get_budget(*budget).name)
            .collect_vec();
        for budget in budgets {
            let refused = self.state.refused_evictions.remove(&budget);
            self.repeat_evictions(&refused.unwrap_or_default());
        }
    }

    pub(super) fn list_refused_evictions(&mut self) -> Vec<BlockedPod> {
        let mut blocked = Vec::new();
        for (budget, pods) in &self.state.refused_evictions {
            let cause = BlockCause::Budget {
                budget: *budget,
                target: self.baseline.get_budget_target(self.index, *budget),
            };
            let remaining = pods
                .iter()
                .filter(|(pod, node)| self.index.get_state(*pod).node == *node);
            blocked.extend(remaining.map(|(pod, _)| BlockedPod {
                pod: *pod,
                cause,
                fixed_by_new_node: false,
            }));
        }
        blocked.sort_unstable_by_key(|blocked| &self.index.get_pod(blocked.pod).key);
        blocked
    }

    pub(super) fn block_pod(&mut self, pod: PodId, cause: BlockCause) {
        self.record_ready_count(pod);
        self.state.result.blocked.push(BlockedPod {
            pod,
            cause,
            fixed_by_new_node: false,
        });
    }

    /// Follows `EvictionREST.Create` upstream. `Ok(Some(_))` says why the answer is not known.
    fn check_eviction(&mut self, id: PodId) -> Result<Option<UnknownCause>, BlockCause> {
        let (index, is_ready) = (&*self.index, self.index.get_state(id).is_ready);
        let is_pending = matches!(
            index.get_pod(id).status,
            PodStatus::Pending | PodStatus::Unschedulable | PodStatus::Gated
        );
        if is_pending && !is_ready {
            return Ok(None);
        }
        if !index.is_available(Kind::PodDisruptionBudget) {
            return Ok(Some(UnknownCause::UnavailableKind(
                Kind::PodDisruptionBudget,
            )));
        }
        let budgets = index
            .list_pod_budgets(id)
            .map(|budget| index.get_budget(budget));
        let unreadable = budgets.filter_map(|budget| match &budget.limit {
            BudgetLimit::Unreadable(problem) => Some((budget.name.clone(), problem.clone())),
            _ => None,
        });
        if let Some((name, problem)) = unreadable.min() {
            return Ok(Some(UnknownCause::Unreadable {
                kind: Kind::PodDisruptionBudget,
                name,
                problem,
            }));
        }
        let Some(budget) = index
            .list_pod_budgets(id)
            .at_most_one()
            .map_err(|_| BlockCause::MultipleBudgets)?
        else {
            return Ok(None);
        };

        let (target, healthy_count) = (
            self.baseline.get_budget_target(index, budget),
            index.count_healthy_pods(budget),
        );
        let is_budget_healthy =
            target.is_some_and(|target| (1..=healthy_count).contains(&target.desired_healthy));
        let allows_unhealthy =
            index.get_budget(budget).always_allows_unhealthy || is_budget_healthy;
        if (!is_ready && allows_unhealthy)
            || self.baseline.count_allowed_disruptions(index, budget) > 0
        {
            return Ok(None);
        }
        Err(BlockCause::Budget { budget, target })
    }
}
