//! Changes that can be rolled back, at a cost that follows the change and not the cluster's size.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Index,
    ids::{NodeId, PodId},
    pods::{Origin, PodState},
};
use crate::model::{Change, Object, Pod, PodStatus};

/// What undoes one change.
#[derive(Clone)]
pub(super) enum Undo {
    RestoreState(PodId, PodState),
    RemovePod(PodId),
    /// The arguments of [`Index::set_object`].
    SetObject(Object, bool),
}

/// A state to which the index can be rolled back. Checkpoints nest.
#[must_use]
pub struct Checkpoint {
    journal_length: usize,
    was_suspended: bool,
}

impl Index {
    pub fn create_checkpoint(&mut self) -> Checkpoint {
        let was_suspended = std::mem::replace(&mut self.dirty.is_suspended, true);
        Checkpoint {
            journal_length: self.journal.len(),
            was_suspended,
        }
    }

    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        while self.journal.len() > checkpoint.journal_length
            && let Some(undo) = self.journal.pop()
        {
            match undo {
                Undo::RestoreState(pod, state) => self.write_state(pod, state),
                Undo::RemovePod(pod) => drop(self.remove_entry(pod)),
                Undo::SetObject(object, is_present) => self.set_object(&object, is_present),
            }
        }
        self.dirty.is_suspended = checkpoint.was_suspended;
    }

    /// Runs `change`, and then rolls back what it has done.
    pub fn try_out<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let checkpoint = self.create_checkpoint();
        let result = change(self);
        self.roll_back(checkpoint);
        result
    }

    /// Adds a pod that is not bound. It cannot be found by its key.
    pub fn assume_new_pod(&mut self, pod: Arc<Pod>) -> PodId {
        let id = self.insert_entry(pod, PodState::default(), Origin::Simulation);
        self.journal.push(Undo::RemovePod(id));
        id
    }

    /// Binds the pod to `node`, wherever it was.
    pub fn assume_pod(&mut self, pod: PodId, node: NodeId, is_ready: bool) {
        self.assume_state(
            pod,
            PodState {
                node: Some(node),
                is_ready,
                is_deleted: false,
            },
        );
    }

    /// Takes the pod off its node, and leaves it unbound.
    pub fn forget_pod(&mut self, pod: PodId) {
        self.assume_state(pod, PodState::default());
    }

    pub fn assume_pod_deleted(&mut self, pod: PodId) {
        self.assume_state(
            pod,
            PodState {
                is_deleted: true,
                ..PodState::default()
            },
        );
    }

    /// Adds or replaces a node or a CSINode.
    pub fn assume_object(&mut self, object: Object) {
        let before = self.find_object(&object.get_key());
        self.set_object(&object, true);
        self.journal
            .push(before.map_or(Undo::SetObject(object, false), |before| {
                Undo::SetObject(before, true)
            }));
    }

    /// Deletes the node, and the pods that are still on it.
    pub fn assume_node_deleted(&mut self, node: NodeId) {
        for pod in self.nodes.list_pods(node).collect::<Vec<_>>() {
            self.assume_pod_deleted(pod);
        }
        let object = Object::Node(self.nodes[node].clone());
        self.set_object(&object, false);
        self.journal.push(Undo::SetObject(object, true));
    }

    /// The changes that make the state at `checkpoint` equal to the present one.
    pub fn list_changes_since(&self, checkpoint: &Checkpoint) -> Vec<Change> {
        let (mut objects, mut pods) = (Vec::new(), Vec::new());
        for undo in &self.journal[checkpoint.journal_length..] {
            match undo {
                Undo::RestoreState(pod, _) | Undo::RemovePod(pod) => pods.push(*pod),
                Undo::SetObject(object, _) => objects.push(object.get_key()),
            }
        }
        let objects = objects.into_iter().unique().map(|key| {
            self.find_object(&key)
                .map_or(Change::Delete(key), Change::Upsert)
        });
        // A replacement has the key of the pod that it replaces, so deletions come first.
        let pods = pods
            .into_iter()
            .unique()
            .sorted_by_key(|pod| !self.pods[*pod].state.is_deleted);
        objects
            .chain(pods.map(|pod| self.build_pod_change(pod)))
            .collect()
    }

    fn build_pod_change(&self, id: PodId) -> Change {
        let (pod, state) = (&self.pods[id].pod, self.pods[id].state);
        if state.is_deleted {
            return Change::Delete(pod.key.clone().into());
        }
        let status = match (state.node, pod.status) {
            _ if state.is_ready => PodStatus::Ready,
            (None, _) => PodStatus::Unschedulable,
            (Some(_), PodStatus::CrashLooping) => PodStatus::CrashLooping,
            (Some(_), _) => PodStatus::NotReady,
        };
        Pod {
            node: state.node.map(|node| self.nodes[node].name.clone()),
            status,
            ..Pod::clone(pod)
        }
        .into()
    }

    fn assume_state(&mut self, pod: PodId, state: PodState) {
        self.journal
            .push(Undo::RestoreState(pod, self.pods[pod].state));
        self.write_state(pod, state);
    }
}
