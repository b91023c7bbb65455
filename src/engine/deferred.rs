//! The results that depend on other nodes or workloads: most advisories, and whether a pod is stranded.

use foldhash::{HashMap, HashSet};

use super::Engine;
use crate::{
    checks::{self, IMMEDIATE, Search},
    index::{
        CounterId, DirtySet, Groups, IdSet, Input, Inputs, NodeId, PodId, RuleSetId, WorkloadId,
    },
    model::{Checks, Pod, Rules},
};

/// What has changed since the last round. Recording it is cheap; finding the affected pods can wait.
#[derive(Default)]
pub struct DeferredWork {
    inputs: Inputs,
    counters: HashSet<CounterId>,
    anti_affinity_counters: HashSet<CounterId>,
    membership_counters: HashSet<CounterId>,
    filled_nodes: HashSet<NodeId>,
    pub workloads: HashSet<WorkloadId>,
    pub pods: Vec<PodId>,
    /// The pods that are left of the round in progress.
    round: Vec<PodId>,
}

impl DeferredWork {
    pub fn add(&mut self, dirty: DirtySet) {
        self.inputs |= dirty.inputs;
        self.counters
            .extend(dirty.counts.iter().map(|(counter, _)| *counter));
        self.anti_affinity_counters
            .extend(dirty.anti_affinity_counters);
        self.membership_counters.extend(dirty.membership_counters);
        self.filled_nodes.extend(dirty.filled_nodes.iter());
        self.pods.extend(dirty.released_pods);
    }

    pub fn is_empty(&self) -> bool {
        let counter_count = self.counters.len()
            + self.anti_affinity_counters.len()
            + self.membership_counters.len();
        let other_count =
            self.filled_nodes.len() + self.workloads.len() + self.pods.len() + self.round.len();
        self.inputs.is_empty() && counter_count + other_count == 0
    }
}

/// The pods whose deferred results depend on each input, as of their last evaluation.
#[derive(Default)]
pub struct Dependents {
    by_input: HashMap<Input, IdSet<PodId>>,
    /// Pods with an advisory that points to the node. It may hold pods whose advisory has since changed.
    by_target_node: Groups<NodeId, PodId>,
}

impl Dependents {
    pub fn set_inputs(&mut self, pod: PodId, inputs: Inputs) {
        for (input, pods) in &mut self.by_input {
            if !inputs.contains(*input) {
                pods.remove(pod);
            }
        }
        inputs
            .iter()
            .for_each(|input| self.by_input.entry(input).or_default().insert(pod));
    }

    pub fn forget_node(&mut self, node: NodeId) {
        self.by_target_node.take(&node);
    }

    /// Whether the pod's result came from a search of the nodes.
    pub fn has_searched(&self, pod: PodId) -> bool {
        self.by_input
            .get(&Input::Nodes)
            .is_some_and(|pods| pods.contains(pod))
    }

    pub fn is_empty(&self) -> bool {
        self.by_input.values().all(IdSet::is_empty) && self.by_target_node.is_empty()
    }
}

/// Whether a deferred check can report a pod with `rules` that has no other finding.
pub fn has_deferred_checks(rules: &Rules) -> bool {
    rules.has_preferences() || !rules.anti_affinity.is_empty()
}

/// Whether a change to a count can leave a preference of `rules` unmet.
fn has_counted_preferences(rules: &Rules) -> bool {
    rules.list_preferred_pod_terms().next().is_some()
        || rules.spread.iter().any(|spread| !spread.hard)
}

impl Engine {
    /// Brings every result up to date.
    pub fn evaluate_all(&mut self) {
        self.evaluate_staged();
        while !self.deferred.is_empty() {
            self.evaluate_deferred_batch(usize::MAX);
        }
    }

    /// Evaluates the deferred checks of up to `max_pod_count` pods. Returns whether the round has more.
    pub fn evaluate_deferred_batch(&mut self, max_pod_count: usize) -> bool {
        self.evaluate_deferred_batch_with(max_pod_count, |_| {})
    }

    /// As [`Self::evaluate_deferred_batch`], and calls `on_change` for each pod whose result changes.
    pub fn evaluate_deferred_batch_with(
        &mut self,
        max_pod_count: usize,
        mut on_change: impl FnMut(&Pod),
    ) -> bool {
        if self.deferred.round.is_empty() {
            self.deferred.round = self.list_round_pods();
        }
        let mut search = Search::default();
        let first = self.deferred.round.len().saturating_sub(max_pod_count);
        for pod in self.deferred.round.split_off(first) {
            let before = self.get_result(pod);
            self.evaluate_deferred_checks(pod, &mut search);
            if self.get_result(pod) != before {
                on_change(self.index.get_pod(pod));
            }
        }
        !self.deferred.round.is_empty()
    }

    fn list_round_pods(&mut self) -> Vec<PodId> {
        let work = std::mem::take(&mut self.deferred);
        let mut pods = work.pods;
        for node in &work.filled_nodes {
            pods.extend(self.dependents.by_target_node.take(node).iter());
        }
        let (index, dependents) = (&self.index, &self.dependents);
        for input in work.inputs {
            pods.extend(
                dependents
                    .by_input
                    .get(&input)
                    .into_iter()
                    .flat_map(IdSet::iter),
            );
        }
        let has_searched = |pod: &PodId| {
            index
                .find_cluster_pod(*pod)
                .is_some_and(|pod| dependents.has_searched(pod))
        };
        let list_rule_sets = |counters: &HashSet<CounterId>| -> HashSet<RuleSetId> {
            counters
                .iter()
                .flat_map(|counter| index.list_readers(*counter))
                .collect()
        };
        for (rules, readers) in list_rule_sets(&work.counters)
            .into_iter()
            .map(|id| index.get_rule_set(id))
        {
            let affects_all = has_counted_preferences(rules);
            pods.extend(
                readers
                    .iter()
                    .filter(|pod| affects_all || has_searched(pod)),
            );
        }
        for rule_set in list_rule_sets(&work.membership_counters) {
            pods.extend(index.get_rule_set(rule_set).1.iter());
        }
        let excluded = work
            .anti_affinity_counters
            .iter()
            .flat_map(|counter| index.list_matching_pods(*counter));
        pods.extend(excluded.filter(has_searched));
        let replicas = work
            .workloads
            .iter()
            .flat_map(|workload| index.list_workload_pods(*workload));
        pods.extend(replicas.filter(|pod| index.get_pod(*pod).rules.has_spreading_rules()));

        let mut pods: Vec<_> = pods
            .into_iter()
            .filter_map(|pod| index.find_cluster_pod(pod))
            .collect();
        pods.sort_unstable();
        pods.dedup();
        pods
    }

    fn evaluate_deferred_checks(&mut self, id: PodId, search: &mut Search) {
        if self.index.find_cluster_pod(id) != Some(id) {
            return;
        }
        let (pod, mut result) = (self.index.get_context(id), self.get_result(id));
        let Some(node) = pod
            .get_current_node()
            .filter(|_| result.unaudited.is_none())
        else {
            return;
        };
        let scope = Checks::all() - IMMEDIATE;
        let enabled = if has_deferred_checks(pod.rules) {
            scope - self.disabled
        } else {
            Checks::empty()
        };
        let (mut found, mut undecided) = (Checks::empty(), Checks::empty());
        for check in enabled {
            let is_finding =
                checks::evaluate_check(check, &pod, node, search, &mut drop).is_finding;
            match (is_finding, search.take_uncertain_node_flag()) {
                (true, _) => found |= check,
                (false, true) => undecided |= check,
                (false, false) => {}
            }
        }
        let exempt =
            self.get_exempt_checks(id, found | undecided | result.findings | result.ignored);
        result.update(scope, found, exempt);
        result.undecided = undecided - exempt;
        result.stranded = !result.findings.is_empty() && search.is_stranded(&pod);
        let (inputs, target_nodes) = search.take_dependencies();
        self.dependents.set_inputs(id, inputs);
        target_nodes
            .into_iter()
            .for_each(|node| self.dependents.by_target_node.insert(node, id));
        self.deferred_evaluation_count += 1;
        self.store_result(id, result);
    }
}
