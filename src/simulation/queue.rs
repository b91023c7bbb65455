//! The scheduling queue: pods to try, and pods that wait for the cluster to change.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

use super::{StrandedCause, arrival::ArrivalOrder};
use crate::{
    index::{Index, NodeId, PodId},
    model::Name,
};

#[derive(Clone)]
pub(super) struct QueuedPod {
    pub id: PodId,
    /// The node of the pod that it replaces.
    pub from: Option<Name>,
    /// The only node that it may go to, for a DaemonSet's pod.
    pub pinned_node: Option<NodeId>,
    /// It was Pending before the simulation, so it is not reported if it stays so.
    pub was_pending: bool,
    /// It does not become Ready.
    pub is_crash_looping: bool,
}

/// The memory that counts as much as one millicore: 4 GiB to a core, as on a general-purpose node.
const BYTES_PER_MILLI_CPU: i64 = (4 << 30) / 1000;

/// The fields are compared in order. Among pods that arrive together with equal priority, small pods
/// go first, which leaves large pods the least room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    was_pending: bool,
    arrival_time: u32,
    pub priority: Reverse<i32>,
    /// The larger of its requests of CPU and memory, in millicores.
    size: i64,
    pub sequence_number: u32,
}

/// Counts the changes that can make a waiting pod schedulable.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub placement_count: u32,
    /// Pods deleted, and nodes added, changed or deleted.
    pub release_count: u32,
}

#[derive(Clone)]
pub(super) struct WaitingPod {
    pub pod: QueuedPod,
    pub position: Position,
    pub cause: StrandedCause,
    /// The progress at its last attempt.
    pub tried_at: Progress,
}

#[derive(Clone, Default)]
pub(super) struct Queue {
    active: BTreeMap<Position, QueuedPod>,
    pub waiting: Vec<WaitingPod>,
    pub progress: Progress,
    pub has_pending_pods: bool,
    arrival_order: ArrivalOrder,
    push_count: u32,
    /// A pod has been popped since the queue was last empty.
    is_running: bool,
    /// For each priority, the latest arrival since the queue was last empty.
    latest_arrival_times: BTreeMap<i32, u32>,
}

impl Queue {
    pub fn new(arrival_order: ArrivalOrder) -> Self {
        Self {
            arrival_order,
            ..Self::default()
        }
    }

    pub fn is_sampled(&self) -> bool {
        matches!(self.arrival_order, ArrivalOrder::Sampled { .. })
    }

    pub fn push(&mut self, pod: QueuedPod, index: &Index) {
        let requests = &index.get_pod(pod.id).spec.requests;
        self.push_count += 1;
        let arrival_time = if pod.was_pending {
            0
        } else {
            self.arrival_order.generate_arrival_time(
                index,
                pod.id,
                pod.from.is_some(),
                self.is_running,
            )
        };
        let position = Position {
            was_pending: pod.was_pending,
            arrival_time,
            priority: Reverse(index.get_priority(pod.id)),
            size: requests
                .milli_cpu
                .max(requests.memory / BYTES_PER_MILLI_CPU),
            sequence_number: self.push_count,
        };
        self.insert(position, pod);
    }

    pub fn pop(&mut self) -> Option<(Position, QueuedPod)> {
        let first = self.active.pop_first();
        self.is_running = first.is_some();
        if !self.is_running {
            self.latest_arrival_times.clear();
        }
        first
    }

    /// The position behind the last pod of a higher priority, if that one arrives later.
    pub fn find_position_behind_higher_priorities(&self, position: Position) -> Option<Position> {
        let higher = self
            .latest_arrival_times
            .range((Excluded(position.priority.0), Unbounded));
        let arrival_time = higher.map(|(_, time)| *time).max()?;
        (arrival_time > position.arrival_time).then_some(Position {
            arrival_time,
            ..position
        })
    }

    pub fn insert(&mut self, position: Position, pod: QueuedPod) {
        if position.arrival_time > 0 {
            let latest = self
                .latest_arrival_times
                .entry(position.priority.0)
                .or_default();
            *latest = position.arrival_time.max(*latest);
        }
        self.active.insert(position, pod);
    }

    /// Whether a pod of a priority above `priority` is yet to be tried.
    pub fn has_priority_above(&self, priority: i32) -> bool {
        self.active
            .keys()
            .any(|position| position.priority.0 > priority)
    }

    /// Moves the waiting pods that `should_retry` accepts back to their old position.
    /// Returns whether there was one.
    pub fn retry(&mut self, mut should_retry: impl FnMut(&WaitingPod) -> bool) -> bool {
        let retried: Vec<_> = self
            .waiting
            .extract_if(.., |waiting| should_retry(waiting))
            .collect();
        for waiting in retried {
            self.insert(waiting.position, waiting.pod);
        }
        !self.active.is_empty()
    }
}
