//! Workloads: their objects and their pods.

use std::{cell::OnceCell, sync::Arc};

use foldhash::HashMap;

use super::{
    Index,
    dirty::Input,
    ids::{IdSet, NodeId, PodId, WorkloadId},
    node_labels::{Domain, LabelKey},
    node_set::{NodeGroup, NodeSet},
    pods::PodState,
};
use crate::model::{Kind, Name, NameId, Pod, PodTerm, WorkloadKey, WorkloadSpec};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Node(NodeId),
    Zone(Domain),
}

/// The running pods of one workload, by the name of their owner and by node and zone.
#[derive(Clone, Default)]
pub struct OwnerCounts {
    counts: HashMap<(NameId, Location), u32>,
    /// Every node that has a pod, and some that had one.
    used_nodes: NodeGroup,
}

impl OwnerCounts {
    pub fn get(&self, owner: &Name, location: Location) -> u32 {
        self.counts
            .get(&(owner.get_id(), location))
            .copied()
            .unwrap_or(0)
    }

    /// The nodes among `nodes` that have pods of `owner`, with their counts.
    pub fn list_node_counts(&self, owner: &Name, nodes: &NodeSet) -> Vec<(NodeId, u32)> {
        if !self.used_nodes.intersects(nodes) {
            return Vec::new();
        }
        let used = self.used_nodes.iter().filter(|node| nodes.contains(*node));
        let counts = used.map(|node| (node, self.get(owner, Location::Node(node))));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    fn count_pod(&mut self, pod: &Pod, node: Option<NodeId>, zones: &LabelKey, step: i32) {
        let (Some(controller), Some(node)) = (&pod.controller, node) else {
            return;
        };
        self.used_nodes.set(node, true);
        for location in [
            Some(Location::Node(node)),
            zones.get_domain(node).map(Location::Zone),
        ]
        .into_iter()
        .flatten()
        {
            super::add_to_count(
                &mut self.counts,
                (controller.owner.name.get_id(), location),
                step,
            );
        }
    }
}

#[derive(Clone)]
pub(super) struct WorkloadEntry {
    key: WorkloadKey,
    spec: Option<Arc<WorkloadSpec>>,
    pods: IdSet<PodId>,
    ready_count: u32,
    /// Only scoring reads it, so it is built on first use and maintained from then on.
    owner_counts: OnceCell<Box<OwnerCounts>>,
}

impl WorkloadEntry {
    pub fn count_pod(&mut self, pod: &Pod, state: PodState, zones: &LabelKey, step: i32) {
        self.ready_count = self
            .ready_count
            .strict_add_signed(step * i32::from(state.is_ready));
        if let Some(counts) = self.owner_counts.get_mut() {
            counts.count_pod(pod, state.node, zones, step);
        }
    }
}

impl Index {
    pub fn find_workload(&self, key: &WorkloadKey) -> Option<WorkloadId> {
        self.workload_ids.get(key).copied()
    }

    pub fn find_pod_workload(&self, pod: PodId) -> Option<WorkloadId> {
        self.pods[pod].workload
    }

    /// Every workload that has an object or a pod, in no order.
    pub fn list_workloads(&self) -> impl Iterator<Item = WorkloadId> {
        self.workloads.iter().map(|(id, _)| id)
    }

    pub fn get_workload_key(&self, id: WorkloadId) -> &WorkloadKey {
        &self.workloads[id].key
    }

    pub fn get_workload_spec(&self, id: WorkloadId) -> Option<&Arc<WorkloadSpec>> {
        self.workloads[id].spec.as_ref()
    }

    /// The object of the pod's workload or, for a CronJob's pod, of its Job.
    pub fn find_controller_spec(&self, id: PodId) -> Option<&Arc<WorkloadSpec>> {
        let pod = &self.pods[id].pod;
        let owner = &pod.controller.as_ref()?.owner;
        if &*owner.kind == Kind::Job.get_name()
            && let Some(job) = self.find_workload(&(pod.key.namespace.clone(), owner.clone()))
            && let Some(spec) = self.get_workload_spec(job)
        {
            return Some(spec);
        }
        self.get_workload_spec(self.pods[self.find_cluster_pod(id).unwrap_or(id)].workload?)
    }

    /// The workload's pods, bound or not, in no order. Deleted and terminating ones are left out.
    pub fn list_workload_pods(&self, id: WorkloadId) -> impl Iterator<Item = PodId> {
        let pods = self
            .workloads
            .get(id)
            .into_iter()
            .flat_map(|workload| workload.pods.iter());
        pods.filter(|pod| !self.pods[*pod].state.is_deleted && !self.pods[*pod].pod.terminating)
    }

    /// The workload's pods before any simulation, terminating ones aside.
    pub fn list_cluster_workload_pods(&self, id: WorkloadId) -> impl Iterator<Item = PodId> {
        let pods = self.workloads[id].pods.iter();
        pods.filter(|pod| self.find_cluster_pod(*pod).is_some() && !self.pods[*pod].pod.terminating)
    }

    pub fn count_ready_pods(&self, id: WorkloadId) -> u32 {
        self.workloads[id].ready_count
    }

    pub fn get_owner_counts(&self, id: WorkloadId) -> &OwnerCounts {
        self.workloads[id].owner_counts.get_or_init(|| {
            let mut counts = OwnerCounts::default();
            for entry in self.list_workload_pods(id).map(|pod| &self.pods[pod]) {
                counts.count_pod(&entry.pod, entry.state.node, self.nodes.get_zones(), 1);
            }
            counts.into()
        })
    }

    /// Whether `term` would select a pod that has the labels of the template of `spec`.
    pub fn term_selects_template(&self, term: &PodTerm, spec: &WorkloadSpec) -> bool {
        let identity = self.build_identity(&spec.namespace, &spec.template.labels);
        let may_cover_namespace = term.namespaces.contains(&spec.namespace)
            || term.namespace_selector.matches(&identity.namespace_labels)
            || (term.reads_namespace_labels() && !identity.is_namespace_known);
        may_cover_namespace && term.selector.matches(&spec.template.labels)
    }

    /// Adds, replaces or, for `None`, removes a workload's object.
    pub fn set_workload_spec(&mut self, key: WorkloadKey, after: Option<Arc<WorkloadSpec>>) {
        let id = self.ensure_workload(key);
        let before = std::mem::replace(&mut self.workloads[id].spec, after.clone());
        for (spec, step) in [(&before, -1), (&after, 1)] {
            if let Some(spec) = spec {
                self.object_counts[spec.kind as usize] =
                    self.object_counts[spec.kind as usize].strict_add_signed(step);
            }
        }
        if before.as_ref().map(|spec| &spec.template.labels)
            != after.as_ref().map(|spec| &spec.template.labels)
        {
            self.dirty.mark_input(Input::Templates);
        }
        if before
            .iter()
            .chain(&after)
            .any(|spec| spec.kind == Kind::StatefulSet)
        {
            for pod in self.workloads[id].pods.iter().collect::<Vec<_>>() {
                self.update_replacement(pod);
            }
        }
        self.drop_workload_if_unused(id);
    }

    pub(super) fn join_workload(&mut self, pod: PodId, key: WorkloadKey) -> WorkloadId {
        let id = self.ensure_workload(key);
        self.workloads[id].pods.insert(pod);
        id
    }

    pub(super) fn leave_workload(&mut self, pod: PodId, id: WorkloadId) {
        self.workloads[id].pods.remove(pod);
        self.drop_workload_if_unused(id);
    }

    fn ensure_workload(&mut self, key: WorkloadKey) -> WorkloadId {
        *self.workload_ids.entry(key).or_insert_with_key(|key| {
            let owner_counts = OnceCell::new();
            self.workloads.insert(WorkloadEntry {
                key: key.clone(),
                spec: None,
                pods: IdSet::default(),
                ready_count: 0,
                owner_counts,
            })
        })
    }

    fn drop_workload_if_unused(&mut self, id: WorkloadId) {
        if self.workloads[id].spec.is_none() && self.workloads[id].pods.is_empty() {
            self.workload_ids.remove(&self.workloads.remove(id).key);
        }
    }
}
