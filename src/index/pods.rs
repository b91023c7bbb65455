//! Adding, removing and counting pods.

use std::sync::Arc;

use super::{
    Index,
    dirty::Input,
    ids::{ClassId, NodeId, PodId, RuleSetId, WorkloadId},
};
use crate::model::{Pod, PodKey};

/// Where a pod is. In a simulation it can differ from the pod's record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodState {
    /// `None` if the pod is not bound, or its node is unknown. Such a pod is in no count.
    pub node: Option<NodeId>,
    pub is_ready: bool,
    /// A simulation has deleted the pod. Its entry stays, so that a rollback restores its id.
    pub is_deleted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The pod exists in the cluster.
    Cluster,
    /// The pod that a newer template would give in place of another one. It is never bound.
    ReplacementOf(PodId),
    Simulation,
}

#[derive(Clone)]
pub(super) struct PodEntry {
    pub pod: Arc<Pod>,
    pub state: PodState,
    pub origin: Origin,
    pub priority: i32,
    pub rule_set: RuleSetId,
    pub class: ClassId,
    pub workload: Option<WorkloadId>,
    pub replacement: Option<PodId>,
}

impl Index {
    pub fn find_pod(&self, key: &PodKey) -> Option<PodId> {
        self.pod_ids.get(key).copied()
    }

    pub fn get_pod(&self, id: PodId) -> &Arc<Pod> {
        &self.pods[id].pod
    }

    pub fn get_state(&self, id: PodId) -> PodState {
        self.pods[id].state
    }

    pub fn get_priority(&self, id: PodId) -> i32 {
        self.pods[id].priority
    }

    /// The pods of the cluster, bound or not, in no order.
    pub fn list_pods(&self) -> impl Iterator<Item = (PodId, &Arc<Pod>)> {
        let entries = self
            .pods
            .iter()
            .filter(|(_, entry)| entry.origin == Origin::Cluster);
        entries.map(|(id, entry)| (id, &entry.pod))
    }

    /// The pods of the cluster that have no `nodeName`, in no order.
    pub fn list_unbound_pods(&self) -> impl Iterator<Item = PodId> {
        self.unbound_pods.iter()
    }

    pub fn count_bound_pods(&self) -> usize {
        self.pod_ids.len() - self.unbound_pods.len()
    }

    /// The pod of the cluster that `id` is or would replace. `None` if the id is free or simulated.
    pub fn find_cluster_pod(&self, id: PodId) -> Option<PodId> {
        match self.pods.get(id)?.origin {
            Origin::Cluster => Some(id),
            Origin::ReplacementOf(original) => Some(original),
            Origin::Simulation => None,
        }
    }

    /// The pod that the controller would create in place of `id`, if that is not a copy of it.
    pub fn find_updated_replacement(&self, id: PodId) -> Option<PodId> {
        self.pods[id].replacement
    }

    /// Whether every filter gives two unbound pods the same result.
    pub fn are_interchangeable(&self, first: PodId, second: PodId) -> bool {
        let (first, second) = (&self.pods[first], &self.pods[second]);
        (first.rule_set, first.class, first.priority)
            == (second.rule_set, second.class, second.priority)
            && first.pod.spec == second.pod.spec
            && first.pod.claims == second.pod.claims
    }

    pub fn add_pod(&mut self, pod: Arc<Pod>) -> PodId {
        let node = pod.node.as_ref().and_then(|name| self.nodes.find_id(name));
        let state = PodState {
            node,
            is_ready: pod.is_ready(),
            is_deleted: false,
        };
        let id = self.insert_entry(pod.clone(), state, Origin::Cluster);
        self.pod_ids.insert(pod.key.clone(), id);
        match &pod.node {
            None => self.unbound_pods.insert(id),
            Some(name) if node.is_none() => self.pods_by_unknown_node.insert(name.clone(), id),
            Some(_) => {}
        }
        self.update_replacement(id);
        id
    }

    pub fn remove_pod(&mut self, id: PodId) -> Arc<Pod> {
        if let Some(replacement) = self.pods[id].replacement {
            self.remove_entry(replacement);
        }
        let pod = self.remove_entry(id);
        self.pod_ids.remove(&pod.key);
        match &pod.node {
            None => self.unbound_pods.remove(id),
            Some(name) => self.pods_by_unknown_node.remove(name, id),
        }
        pod
    }

    /// Replaces the pod's record by one that differs only in `status`. No audit result reads that.
    pub fn update_pod_status(&mut self, id: PodId, pod: Arc<Pod>) {
        let was_suspended = std::mem::replace(&mut self.dirty.is_suspended, true);
        self.write_state(
            id,
            PodState {
                is_ready: pod.is_ready(),
                ..self.pods[id].state
            },
        );
        self.pods[id].pod = pod;
        self.dirty.is_suspended = was_suspended;
    }

    /// Creates, replaces or removes the pod's updated replacement, as its workload now requires.
    pub(super) fn update_replacement(&mut self, id: PodId) {
        let pod = &self.pods[id].pod;
        let spec = self.pods[id]
            .workload
            .and_then(|workload| self.get_workload_spec(workload));
        let after = spec.and_then(|spec| spec.create_updated_replacement(pod));
        if let Some(before) = self.pods[id].replacement.take() {
            self.remove_entry(before);
        }
        let insert = |pod| {
            self.insert_entry(
                Arc::new(pod),
                PodState::default(),
                Origin::ReplacementOf(id),
            )
        };
        self.pods[id].replacement = after.map(insert);
    }

    pub(super) fn insert_entry(&mut self, pod: Arc<Pod>, state: PodState, origin: Origin) -> PodId {
        let id = self.pods.get_next_id();
        let rule_set = self.ensure_rule_set(&pod.rules);
        self.rule_sets[rule_set].pods.insert(id);
        let class = self.join_class(id, &pod);
        let is_member = !matches!(origin, Origin::ReplacementOf(_));
        let workload = pod
            .get_workload_key()
            .filter(|_| is_member)
            .map(|key| self.join_workload(id, key));
        let priority = self.priority_classes.resolve_priority(&pod.spec);
        self.pods.insert(PodEntry {
            pod,
            state,
            origin,
            priority,
            rule_set,
            class,
            workload,
            replacement: None,
        });
        self.count_pod(id, 1);
        id
    }

    pub(super) fn remove_entry(&mut self, id: PodId) -> Arc<Pod> {
        self.count_pod(id, -1);
        let PodEntry {
            pod,
            rule_set,
            class,
            workload,
            origin,
            ..
        } = self.pods.remove(id);
        self.leave_class(id, class);
        if let Some(workload) = workload {
            self.leave_workload(id, workload);
        }
        self.rule_sets[rule_set].pods.remove(id);
        if origin == Origin::Simulation {
            self.drop_rule_set_if_unused(rule_set);
        } else if self.rule_sets[rule_set].pods.is_empty() {
            self.idle_rule_sets.push(rule_set);
        }
        pod
    }

    pub(super) fn write_state(&mut self, id: PodId, state: PodState) {
        self.count_pod(id, -1);
        self.pods[id].state = state;
        self.count_pod(id, 1);
    }

    /// Adds the pod to every count that includes it for a `step` of 1, and removes it for -1.
    pub(super) fn count_pod(&mut self, id: PodId, step: i32) {
        let entry = &self.pods[id];
        let Some(node) = entry.state.node else { return };
        let (pod, is_recording) = (&*entry.pod, self.dirty.is_recording());
        self.nodes.count_pod(node, id, pod, entry.priority, step);
        for counter_id in self.classes[entry.class].counters.iter() {
            let counter = &mut self.counters[counter_id];
            let domain = counter.key.find_domain(node, &self.nodes, &self.topologies);
            counter.count_pod(domain, pod.terminating, entry.state.is_ready, step);
            if is_recording && !counter.readers.is_empty() {
                self.dirty.counts.extend([
                    (counter_id, domain.map(|(_, domain)| domain)),
                    (counter_id, None),
                ]);
            }
        }
        if pod.terminating {
            return;
        }
        self.rule_sets[entry.rule_set].visit_effects(|peers, anti_affinity_count, weight| {
            let Some(domain) = self.nodes.labels[peers.key].get_domain(node) else {
                return;
            };
            for (counter, sign) in &peers.parts {
                self.counters[*counter].count_existing_term(
                    domain,
                    sign * anti_affinity_count,
                    sign.wrapping_mul(weight),
                    step,
                );
            }
            if is_recording && anti_affinity_count > 0 {
                self.dirty
                    .anti_affinity_counters
                    .extend(peers.list_positive_counters());
            }
        });
        if let Some(workload) = entry.workload {
            self.workloads[workload].count_pod(pod, entry.state, self.nodes.get_zones(), step);
        }
        self.storage.count_pod(pod, step);
        if is_recording {
            if step > 0 {
                self.dirty.filled_nodes.insert(node)
            } else {
                self.dirty.inputs |= Input::Capacity
            }
            if !pod.spec.host_ports.is_empty() {
                self.dirty.inputs |= Input::HostPorts;
            }
            if !pod.claims.is_empty() {
                self.dirty.inputs |= Input::ClaimUsers;
            }
        }
    }
}
