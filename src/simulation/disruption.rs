//! Deletes pods and queues their replacements: outages, deletions and `NoExecute` taints.

use std::sync::Arc;

use itertools::Itertools;

use super::{LossCause, LostPod, Simulation, UnknownPod, new_nodes::assume_node, queue::QueuedPod};
use crate::{
    index::{Index, NodeId, PodId},
    model::{Effect, Kind, Name, Node, Pod, PodStatus, Strategy, Taint},
    plugins::UnknownCause,
};

/// The running pods of `nodes`, by namespace and name, with a StatefulSet's in ordinal order.
pub(super) fn list_running_pods(index: &Index, nodes: &[NodeId]) -> Vec<PodId> {
    let pods = nodes
        .iter()
        .flat_map(|node| index.get_nodes().list_pods(*node));
    sort_pods(index, pods.filter(|pod| !index.get_pod(*pod).terminating))
}

pub(super) fn sort_pods(index: &Index, pods: impl Iterator<Item = PodId>) -> Vec<PodId> {
    let keyed = pods.map(|id| {
        let key = &index.get_pod(id).key;
        let stem = key.name.trim_end_matches(|c: char| c.is_ascii_digit());
        (&*key.namespace, stem, key.name.len(), &*key.name, id)
    });
    keyed.sorted_unstable().map(|(.., id)| id).collect()
}

impl Simulation<'_> {
    pub(super) fn fail_nodes(&mut self, nodes: &[NodeId]) {
        let taints = [Effect::NoSchedule, Effect::NoExecute]
            .map(|effect| Taint::new_builtin("unreachable", effect));
        for node in nodes {
            let failed = self.index.get_nodes()[*node].with_taints(&taints);
            self.set_node(failed.into());
        }
        for id in list_running_pods(self.index, nodes) {
            let pod = self.index.get_pod(id);
            let is_tied_to_node = pod.is_tied_to_node();
            if !is_tied_to_node && pod.rules.tolerations.is_evicted_by_taint(&taints[1]) {
                self.displace_pod(id, false);
            } else if let Some(node) = self.index.get_state(id).node {
                self.record_ready_count(id);
                self.index.assume_pod(id, node, false);
                self.record_ready_count(id);
                self.state
                    .result
                    .unreplaced
                    .extend((!is_tied_to_node).then_some(id));
            }
        }
    }

    pub(super) fn delete(&mut self, nodes: &[NodeId], pods: &[PodId]) {
        for pod in sort_pods(self.index, pods.iter().copied()) {
            // Its controller or its kubelet starts it again where it is.
            if !self.index.get_pod(pod).is_tied_to_node() {
                self.displace_pod(pod, true);
            }
        }
        for pod in list_running_pods(self.index, nodes) {
            self.displace_pod(pod, false);
        }
        nodes.iter().for_each(|node| self.delete_node(*node));
    }

    pub(super) fn update_nodes(&mut self, nodes: &[Arc<Node>]) {
        self.state.pending_pods_preempt = true;
        let mut evicted = Vec::new();
        for node in nodes {
            let before = self
                .index
                .get_nodes()
                .find(&node.name)
                .cloned()
                .unwrap_or_default();
            let id = self.set_node(node.clone());
            self.state.named_nodes.push(id);
            let is_new = |taint: &&Taint| {
                !before.taints.iter().any(|old| {
                    (&old.key, &old.value, old.effect) == (&taint.key, &taint.value, taint.effect)
                })
            };
            let is_evicted = |pod: &Pod| {
                !pod.mirror
                    && node
                        .taints
                        .iter()
                        .filter(is_new)
                        .any(|taint| pod.rules.tolerations.is_evicted_by_taint(taint))
            };
            evicted.extend(
                list_running_pods(self.index, &[id])
                    .into_iter()
                    .filter(|pod| is_evicted(self.index.get_pod(*pod))),
            );
        }
        sort_pods(self.index, evicted.into_iter())
            .into_iter()
            .for_each(|pod| self.displace_pod(pod, false));
    }

    pub(super) fn set_node(&mut self, node: Arc<Node>) -> NodeId {
        self.state.queue.progress.release_count += 1;
        assume_node(self.index, node)
    }

    pub(super) fn delete_node(&mut self, node: NodeId) {
        self.state.queue.progress.release_count += 1;
        self.index.assume_node_deleted(node);
    }

    /// Deletes the pod, and queues no replacement.
    pub(super) fn delete_pod(&mut self, id: PodId) {
        self.record_ready_count(id);
        self.index.assume_pod_deleted(id);
        self.record_ready_count(id);
        self.state.queue.progress.release_count += 1;
    }

    /// Deletes the pod, and queues what its controller creates in its place.
    /// `is_named` says that the operation names the pod itself.
    pub(super) fn displace_pod(&mut self, id: PodId, is_named: bool) {
        let (pod, from) = (self.index.get_pod(id), self.get_node_name(id));
        if pod.terminating || pod.is_tied_to_node() {
            return self.delete_pod(id);
        }
        let is_crash_looping = pod.status == PodStatus::CrashLooping;
        let updated = self
            .index
            .find_updated_replacement(id)
            .map(|replacement| self.index.get_pod(replacement).clone());
        let different_record = updated.or_else(|| {
            pod.resized_requests
                .is_some()
                .then(|| pod.copy_as(pod.key.name.clone()).into())
        });
        if let Some(cause) = self.find_loss_cause(id) {
            self.state.result.lost.push(LostPod {
                pod: id,
                from,
                cause,
                is_named,
            });
            return self.delete_pod(id);
        }
        let is_pending =
            self.index.get_pod(id).node.is_none() && self.index.find_cluster_pod(id).is_some();
        let replacement = if different_record.is_some() || is_pending {
            let record = different_record.unwrap_or_else(|| self.index.get_pod(id).clone());
            self.delete_pod(id);
            self.index.assume_new_pod(record)
        } else {
            // The replacement is a copy, so the entry itself stands for it.
            self.record_ready_count(id);
            self.index.forget_pod(id);
            self.state.queue.progress.release_count += 1;
            id
        };
        self.enqueue(QueuedPod {
            id: replacement,
            from,
            pinned_node: None,
            was_pending: false,
            is_crash_looping,
        });
    }

    /// The pod's node in the simulation or, if that is unknown, in its record.
    pub(super) fn get_node_name(&self, id: PodId) -> Option<Name> {
        let known = self
            .index
            .get_state(id)
            .node
            .map(|node| &self.index.get_nodes()[node].name);
        known.or(self.index.get_pod(id).node.as_ref()).cloned()
    }

    /// Why the pod is not replaced, if it is not. It counts the failure against the pod's Job.
    fn find_loss_cause(&mut self, id: PodId) -> Option<LossCause> {
        let Some(controller) = &self.index.get_pod(id).controller else {
            return Some(LossCause::NoController);
        };
        if &*controller.owner.kind != Kind::Job.get_name() {
            return None;
        }
        if !self.index.is_available(Kind::Job) {
            let cause = UnknownCause::UnavailableKind(Kind::Job);
            self.state.result.unknown.push(UnknownPod {
                pod: id,
                from: self.get_node_name(id),
                cause,
            });
        }
        let spec = self.index.find_controller_spec(id)?;
        let Strategy::Job(policy) = spec.strategy else {
            return None;
        };
        let failure_count = self
            .state
            .job_failure_counts
            .entry(self.index.find_workload(&spec.get_workload_key())?)
            .or_default();
        *failure_count += 1;
        (*failure_count > policy.remaining_failures).then_some(LossCause::JobFails)
    }
}
