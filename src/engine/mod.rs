//! The incremental audit: it decides which pods to evaluate again after a change.
//!
//! [`Engine::stage`] indexes a change. [`Engine::evaluate_staged`] updates the results that depend on
//! a pod's own node and domains, and [`Engine::evaluate_all`] also those that depend on every node.

mod audit_result;
mod deferred;
mod revision;
mod staging;
mod subscriptions;
mod transaction;

use std::sync::Arc;

pub use audit_result::{AuditResult, ResultChange, Unaudited};
use foldhash::HashMap;
use itertools::Itertools;
pub(crate) use transaction::Transaction;

use self::{
    deferred::{DeferredWork, Dependents, has_deferred_checks},
    revision::Revision,
    subscriptions::Subscriptions,
};
use crate::{
    checks::{self, IMMEDIATE, Search},
    index::{IdSet, Index, NodeId, PodContext, PodId},
    model::{Change, Checks, Exemptions, Kind, Kinds, Name, Pod, PodKey, TransientTaints},
};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub disabled: Checks,
    /// `KEY` or `KEY=VALUE` patterns of taints to treat as transient. `*` is a wildcard.
    pub ignored_taints: Vec<String>,
}

pub struct Engine {
    index: Index,
    disabled: Checks,
    /// Only the pods that have something to report.
    results: HashMap<PodId, AuditResult>,
    /// While a transaction is evaluated: the first result that it has replaced, for each pod.
    replaced_results: Option<HashMap<PodKey, AuditResult>>,
    subscriptions: Subscriptions,
    /// Pods whose own inputs have changed since `evaluate_staged`. They have no subscriptions.
    staged_pods: IdSet<PodId>,
    removed_pods: Vec<Arc<Pod>>,
    dependents: Dependents,
    deferred: DeferredWork,
    revision: Revision,
    immediate_evaluation_count: u64,
    deferred_evaluation_count: u64,
}

impl Engine {
    pub fn new(policy: Policy) -> Self {
        Self {
            index: Index::new(TransientTaints::new(&policy.ignored_taints)),
            disabled: policy.disabled,
            results: HashMap::default(),
            replaced_results: None,
            subscriptions: Subscriptions::default(),
            staged_pods: IdSet::default(),
            removed_pods: Vec::new(),
            dependents: Dependents::default(),
            deferred: DeferredWork::default(),
            revision: Revision::default(),
            immediate_evaluation_count: 0,
            deferred_evaluation_count: 0,
        }
    }

    pub(crate) fn get_index(&self) -> &Index {
        &self.index
    }

    /// Lets `simulate` change the index, and rolls its changes back.
    pub(crate) fn try_out<T>(&mut self, simulate: impl FnOnce(&mut Index) -> T) -> T {
        self.index.try_out(simulate)
    }

    pub fn get_disabled_checks(&self) -> Checks {
        self.disabled
    }

    /// Changes whenever a record or the set of available kinds does, except as [`Self::ignore_unread_labels`] says.
    pub fn get_revision(&self) -> u64 {
        self.revision.get_number()
    }

    /// Until the revision next changes, a label keeps it if no rule, template, budget or volume reads
    /// its key, and that is not `topology_key`.
    pub fn ignore_unread_labels(&mut self, topology_key: Name) {
        let mut keys = self.index.collect_read_label_keys();
        keys.insert(topology_key);
        self.revision.set_read_label_keys(keys);
    }

    /// How many times a pod has been evaluated.
    pub fn count_evaluations(&self) -> u64 {
        self.immediate_evaluation_count + self.deferred_evaluation_count
    }

    /// Declares the kinds of which every object has been staged. Results that need another are unknown.
    pub fn set_available_kinds(&mut self, kinds: Kinds) {
        if self.index.set_available_kinds(kinds) {
            self.revision.advance();
        }
    }

    /// Declares that the pods of only one namespace will be staged. Call it before staging any.
    pub fn limit_to_one_namespace(&mut self) {
        self.index.limit_to_one_namespace();
    }

    /// The number of objects of `kind`. Pods that are not bound are left out.
    pub fn count_objects(&self, kind: Kind) -> usize {
        self.index.count_objects(kind)
    }

    pub(crate) fn get_result(&self, id: PodId) -> AuditResult {
        self.results.get(&id).cloned().unwrap_or_default()
    }

    pub(crate) fn list_results_by_id(&self) -> impl Iterator<Item = (PodId, &AuditResult)> {
        self.results.iter().map(|(id, result)| (*id, result))
    }

    /// The pods that have something to report, in no order.
    pub fn list_results(&self) -> impl Iterator<Item = (&Arc<Pod>, &AuditResult)> {
        self.list_results_by_id()
            .map(|(id, result)| (self.index.get_pod(id), result))
    }

    /// The bound pod with this key, and its result.
    pub fn find_result(&self, key: &PodKey) -> Option<(&Arc<Pod>, AuditResult)> {
        let id = self.index.find_pod(key)?;
        Some((self.index.get_pod(id), self.get_result(id))).filter(|(pod, _)| pod.node.is_some())
    }

    pub fn apply(&mut self, change: Change) -> Vec<ResultChange> {
        self.stage(change);
        self.evaluate_staged()
    }

    /// Evaluates the immediate checks that the staged changes can have affected.
    pub fn evaluate_staged(&mut self) -> Vec<ResultChange> {
        let mut dirty = self.index.take_dirty_set();
        let mut pods = Vec::new();
        for key in &dirty.counts {
            pods.extend(self.subscriptions.list_affected_pods(&self.index, *key));
        }
        let has_searched = |pod: PodId| self.dependents.has_searched(pod);
        dirty
            .released_pods
            .retain(|pod| self.index.find_cluster_pod(*pod).is_some_and(has_searched));
        self.deferred.add(dirty);
        // Id order is memory order, which after a list avoids a cache miss for each pod.
        for id in std::mem::take(&mut self.staged_pods)
            .iter()
            .sorted_unstable()
        {
            let pod = self.index.get_context(id);
            self.deferred
                .workloads
                .extend(self.index.find_pod_workload(id));
            if pod.pod.node.is_some() && !pod.pod.terminating {
                self.subscriptions.subscribe(&pod);
                pods.push(id);
            }
        }
        pods.sort_unstable();
        pods.dedup();
        let removed = std::mem::take(&mut self.removed_pods).into_iter();
        let mut changes: Vec<_> = removed
            .map(|pod| ResultChange { pod, result: None })
            .collect();
        changes.extend(
            pods.into_iter()
                .filter_map(|id| self.evaluate_immediate_checks(id)),
        );
        changes
    }

    fn evaluate_immediate_checks(&mut self, id: PodId) -> Option<ResultChange> {
        let (pod, before) = (self.index.get_context(id), self.get_result(id));
        let result = match get_auditable_node(&pod) {
            Ok(node) => {
                let search = &mut Search::default();
                let enabled = (IMMEDIATE - self.disabled).iter();
                let found = enabled
                    .filter(|check| {
                        checks::evaluate_check(*check, &pod, node, search, &mut drop).is_finding
                    })
                    .collect();
                let mut result = AuditResult {
                    unaudited: None,
                    ..before.clone()
                };
                result.update(
                    IMMEDIATE,
                    found,
                    self.get_exempt_checks(id, found | before.findings | before.ignored),
                );
                result
            }
            Err(reason) => AuditResult {
                unaudited: Some(reason),
                ..AuditResult::default()
            },
        };
        let has_any_finding = !(result.findings | result.ignored).is_empty();
        if has_any_finding || has_deferred_checks(pod.rules) || self.dependents.has_searched(id) {
            self.deferred.pods.push(id);
        }
        self.immediate_evaluation_count += 1;
        let change = (result != before).then(|| ResultChange {
            pod: self.index.get_pod(id).clone(),
            result: Some(result.clone()),
        })?;
        self.store_result(id, result);
        Some(change)
    }

    /// The checks that the pod's exemptions hide. It skips the lookups if `found` is empty.
    fn get_exempt_checks(&self, id: PodId, found: Checks) -> Checks {
        if found.is_empty() {
            return found;
        }
        let node = self
            .index
            .get_state(id)
            .node
            .map(|node| self.index.get_nodes()[node].ignored);
        (get_pod_exemptions(&self.index, id) | node.unwrap_or_default()).checks
    }

    fn store_result(&mut self, id: PodId, result: AuditResult) {
        if let Some(replaced) = &mut self.replaced_results {
            let before = self.results.get(&id).cloned().unwrap_or_default();
            if before != result {
                let key = self.index.get_pod(id).key.clone();
                replaced.entry(key).or_insert(before);
            }
        }
        if result == AuditResult::default() {
            self.results.remove(&id);
        } else {
            self.results.insert(id, result);
        }
    }

    /// Whether nothing at all is left, as after every object has been deleted.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
            && self.subscriptions.is_empty()
            && self.results.is_empty()
            && self.staged_pods.is_empty()
            && self.dependents.is_empty()
    }
}

/// The union of `misplaced/ignore` on the pod, on its workload's object and on its namespace.
pub(crate) fn get_pod_exemptions(index: &Index, id: PodId) -> Exemptions {
    let pod = index.get_pod(id);
    let workload = index.find_controller_spec(id).map(|spec| spec.ignored);
    let namespace = index
        .find_namespace(&pod.key.namespace)
        .map(|namespace| namespace.ignored);
    pod.ignored | workload.unwrap_or_default() | namespace.unwrap_or_default()
}

/// The pod's node, if everything that its checks need is known.
fn get_auditable_node(pod: &PodContext) -> Result<NodeId, Unaudited> {
    let node = pod.get_current_node().ok_or(Unaudited::UnknownNode)?;
    if let Some(problem) = &pod.rules.unreadable {
        return Err(Unaudited::UnreadableRule(problem.clone()));
    }
    if pod.needs_other_namespaces() {
        return Err(Unaudited::OtherNamespaces);
    }
    if pod.needs_unknown_namespace_labels() {
        return Err(Unaudited::UnknownNamespaceLabels);
    }
    Ok(node)
}
