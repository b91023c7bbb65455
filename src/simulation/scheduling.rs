//! Schedules the queued pods one at a time, until no pod can be placed.

use std::sync::Arc;

use super::{
    Placement, Simulation, StrandedCause, StrandedPod, UnknownPod,
    queue::{Position, QueuedPod, WaitingPod},
    race::MAX_CONTENDED_NODES,
    result::is_placeholder,
};
use crate::{
    index::{Index, NodeId, NodeSet, PodId},
    model::{Effect, Kind, Node, Strategy, Taint},
    plugins::{Cycle, FilterMode, UnknownCause, default_preemption::find_preemption},
};

impl Simulation<'_> {
    pub(super) fn enqueue(&mut self, pod: QueuedPod) {
        self.record_ready_count(pod.id);
        self.state.queue.push(pod, self.index);
    }

    pub(super) fn enqueue_pending_pods(&mut self) {
        if std::mem::replace(&mut self.state.queue.has_pending_pods, true) {
            return;
        }
        for id in self
            .baseline
            .get_pending_pods(self.index)
            .pods
            .iter()
            .copied()
        {
            let pod = QueuedPod {
                id,
                from: None,
                pinned_node: None,
                was_pending: true,
                is_crash_looping: false,
            };
            self.state.queue.push(pod, self.index);
        }
    }

    /// Places pods until none can be placed: first on the nodes that exist, and then on new ones.
    pub(super) fn run_scheduler(&mut self) {
        self.run_until_stable(false);
        if !self.state.queue.has_pending_pods && self.are_pending_pods_related() {
            self.enqueue_pending_pods();
            self.run_until_stable(false);
        }
        if self.can_add_node() && self.state.queue.retry(|waiting| !waiting.pod.was_pending) {
            self.run_until_stable(true);
        }
    }

    /// Makes the first attempts of [`Self::run_scheduler`], up to the last pod of a priority above `priority`.
    /// Returns whether each such pod is placed without preemption, and none still waits for its eviction.
    pub(super) fn place_pods_above(&mut self, priority: i32) -> bool {
        while self.state.queue.has_priority_above(priority)
            && let Some((position, pod)) = self.state.queue.pop()
        {
            if self.schedule_pod(&pod, position, false).is_err() && position.priority.0 > priority {
                return false;
            }
        }
        let mut refused = self.state.refused_evictions.values().flatten();
        let mut placements = self.state.result.placements.iter();
        refused.all(|(pod, _)| self.index.get_priority(*pod) <= priority)
            && placements.all(|placement| placement.preempted.is_empty())
    }

    /// Whether an eviction is refused, or a pod that counts is not placed.
    pub(super) fn is_stuck(&self) -> bool {
        !self.state.refused_evictions.is_empty()
            || !self.state.result.blocked.is_empty()
            || self
                .list_unplaced_pods()
                .any(|waiting| !is_placeholder(self.index, waiting.pod.id))
    }

    pub(super) fn list_stranded_pods(&mut self) -> Vec<StrandedPod> {
        let mut unplaced: Vec<_> = self.list_unplaced_pods().cloned().collect();
        unplaced.sort_unstable_by_key(|waiting| {
            (waiting.position.priority, waiting.position.sequence_number)
        });
        // A pod that waits for a lower ordinal is fixed by the new node that fixes that one.
        let get_tested_pod = |waiting: &WaitingPod| match waiting.cause {
            _ if waiting.pod.pinned_node.is_some() => None,
            StrandedCause::NoFeasibleNode | StrandedCause::RefusedBy(_) => Some(waiting.pod.id),
            StrandedCause::WaitsFor(other) => {
                Some(other).filter(|other| self.index.get_state(*other).node.is_none())
            }
        };
        let tested_pods: Vec<_> = unplaced.iter().map(get_tested_pod).collect();
        let templates = self.find_new_node_templates(&tested_pods);
        let build = |(waiting, template): (WaitingPod, Option<NodeId>)| StrandedPod {
            pod: waiting.pod.id,
            from: waiting.pod.from,
            cause: waiting
                .pod
                .pinned_node
                .map_or(waiting.cause, StrandedCause::RefusedBy),
            new_node_template: template.map(|node| self.index.get_nodes()[node].name.clone()),
        };
        unplaced.into_iter().zip(templates).map(build).collect()
    }

    fn list_unplaced_pods(&self) -> impl Iterator<Item = &WaitingPod> {
        let waiting = self.state.queue.waiting.iter();
        waiting.filter(|waiting| {
            !waiting.pod.was_pending && !self.index.get_state(waiting.pod.id).is_deleted
        })
    }

    fn run_until_stable(&mut self, adds_nodes: bool) {
        loop {
            while let Some((position, pod)) = self.state.queue.pop() {
                if self.index.get_state(pod.id).is_deleted {
                    continue;
                }
                if let Err(cause) = self.schedule_pod(&pod, position, adds_nodes) {
                    let tried_at = self.state.queue.progress;
                    self.state.queue.waiting.push(WaitingPod {
                        pod,
                        position,
                        cause,
                        tried_at,
                    });
                }
            }
            if self.retry_conflicting_evictions() {
                continue;
            }
            let (index, progress) = (&*self.index, self.state.queue.progress);
            let may_fit_now = |waiting: &WaitingPod| {
                let rules = &index.get_pod(waiting.pod.id).rules;
                let is_helped_by_placements = waiting.cause != StrandedCause::NoFeasibleNode
                    || !rules.affinity.is_empty()
                    || rules.list_hard_spread().next().is_some();
                waiting.tried_at.release_count != progress.release_count
                    || (waiting.tried_at != progress && is_helped_by_placements)
            };
            if !self.state.queue.retry(may_fit_now) {
                return;
            }
        }
    }

    /// Whether a workload whose outcome may not be `Ok` has a pod that was already Pending.
    pub(super) fn may_pending_pods_add_to_recovery(&mut self) -> bool {
        let result = &self.state.result;
        let has_problems = !(result.blocked.is_empty()
            && result.lost.is_empty()
            && result.unreplaced.is_empty()
            && result.unknown.is_empty());
        self.state.ready_history.iter().any(|(workload, history)| {
            self.baseline
                .get_pending_pods(self.index)
                .workloads
                .contains(workload)
                && (has_problems
                    || history.has_fallen_below(
                        self.baseline
                            .get_availability(self.index, *workload)
                            .minimum,
                    ))
        })
    }

    /// Whether placing a pod that was already Pending could unblock an eviction or a waiting pod.
    fn are_pending_pods_related(&mut self) -> bool {
        if self.state.queue.waiting.is_empty() && self.state.refused_evictions.is_empty() {
            return false;
        }
        let (index, pending) = (&*self.index, self.baseline.get_pending_pods(self.index));
        let is_related = |id: PodId| {
            let pod = index.get_context(id);
            let peers = pod
                .get_affinity_groups()
                .iter()
                .chain(pod.list_hard_spread().map(|(_, peers)| peers));
            index
                .find_pod_workload(id)
                .is_some_and(|workload| pending.workloads.contains(&workload))
                || peers
                    .flat_map(|peers| peers.list_positive_counters())
                    .any(|counter| pending.counters.contains(&counter))
        };
        self.state
            .refused_evictions
            .keys()
            .any(|budget| pending.budgets.contains(budget))
            || self
                .state
                .queue
                .waiting
                .iter()
                .any(|waiting| is_related(waiting.pod.id))
    }

    /// Binds `pod`, or queues it again further back.
    fn schedule_pod(
        &mut self,
        pod: &QueuedPod,
        position: Position,
        adds_nodes: bool,
    ) -> Result<(), StrandedCause> {
        if let Some(predecessor) =
            find_unready_predecessor(self.index, pod.id).filter(|_| !pod.was_pending)
        {
            return Err(StrandedCause::WaitsFor(predecessor));
        }
        if self.index.get_pod(pod.id).spec.is_fargate {
            let node = self.add_fargate_node();
            self.bind(pod, node, Vec::new());
            return Ok(());
        }
        // A template with `nodeName` bypasses the scheduler.
        if let Some(name) = self
            .index
            .find_controller_spec(pod.id)
            .and_then(|spec| spec.template.node.as_ref())
        {
            let node = self
                .index
                .get_nodes()
                .find_id(name)
                .ok_or(StrandedCause::NoFeasibleNode)?;
            self.bind(pod, node, Vec::new());
            return Ok(());
        }
        if self.repeats_last_failure(pod) {
            return Err(StrandedCause::NoFeasibleNode);
        }
        let nodes = pod.pinned_node.map_or_else(
            || self.index.get_nodes().get_all().clone(),
            |node| [node].into_iter().collect(),
        );
        if self.try_feasible_nodes(pod, &nodes)
            || self.try_deferring_preemption(pod, position)
            || self.try_preemption(pod, nodes)
            || (adds_nodes && self.try_new_node(pod))
        {
            Ok(())
        } else {
            Err(StrandedCause::NoFeasibleNode)
        }
    }

    /// Whether a replica of `pod` has just failed in the same state.
    fn repeats_last_failure(&self, pod: &QueuedPod) -> bool {
        self.state.queue.waiting.last().is_some_and(|last| {
            last.tried_at == self.state.queue.progress
                && last.cause == StrandedCause::NoFeasibleNode
                && (last.pod.pinned_node, last.pod.was_pending)
                    == (pod.pinned_node, pod.was_pending)
                && self.index.are_interchangeable(last.pod.id, pod.id)
        })
    }

    fn try_feasible_nodes(&mut self, pod: &QueuedPod, nodes: &NodeSet) -> bool {
        self.index.refresh_node_order();
        let selected = {
            let cycle = Cycle::new(self.index.get_context(pod.id), FilterMode::Current);
            let unreadable = self.index.get_nodes().get_unreadable();
            let mut readable = nodes.clone();
            readable.subtract(unreadable);
            let selected = cycle.select_node(readable).or_else(|| {
                nodes
                    .intersects(unreadable)
                    .then(|| cycle.select_node(nodes.clone()))?
            });
            selected.map(|(node, count)| (node, count, cycle.find_unknown_cause()))
        };
        let feasible_count = selected.as_ref().map_or(0, |(_, count, _)| *count);
        self.state.is_contended |= feasible_count <= MAX_CONTENDED_NODES && !pod.was_pending;
        let Some((node, _, unknown_cause)) = selected else {
            return false;
        };
        self.report_unknown(
            pod,
            unknown_cause.or_else(|| find_unreadable_object(self.index, node)),
        );
        self.bind(pod, node, Vec::new());
        true
    }

    /// A pod that preempts is only nominated until its victims have terminated. Pods of a higher priority
    /// that arrive meanwhile ignore that nomination, so they choose their nodes first.
    fn try_deferring_preemption(&mut self, pod: &QueuedPod, position: Position) -> bool {
        let mut lower_priorities = self
            .index
            .get_nodes()
            .list_lower_priorities(position.priority.0);
        if pod.was_pending || lower_priorities.next().is_none() {
            return false;
        }
        let queue = &mut self.state.queue;
        let Some(later) = queue.find_position_behind_higher_priorities(position) else {
            return false;
        };
        queue.insert(later, pod.clone());
        true
    }

    fn try_preemption(&mut self, pod: &QueuedPod, nodes: NodeSet) -> bool {
        // A pod that was Pending would already have preempted, had that helped.
        if pod.was_pending && !self.state.pending_pods_preempt {
            return false;
        }
        let count_allowed_disruptions =
            |index: &Index, budget| self.baseline.count_allowed_disruptions(index, budget);
        let Some(preemption) =
            find_preemption(self.index, pod.id, nodes, count_allowed_disruptions)
        else {
            return false;
        };
        preemption
            .victims
            .iter()
            .for_each(|victim| self.displace_pod(*victim, false));
        let unknown_cause =
            Cycle::new(self.index.get_context(pod.id), FilterMode::Current).find_unknown_cause();
        self.report_unknown(pod, unknown_cause);
        self.bind(pod, preemption.node, preemption.victims);
        true
    }

    fn try_new_node(&mut self, pod: &QueuedPod) -> bool {
        if !self.can_add_node()
            || pod.was_pending
            || pod.pinned_node.is_some()
            || is_placeholder(self.index, pod.id)
        {
            return false;
        }
        let [Some(template)] = self.find_new_node_templates(&[Some(pod.id)])[..] else {
            return false;
        };
        self.state
            .result
            .new_nodes
            .push(self.index.get_nodes()[template].name.clone());
        let node = self.add_node_copy(template);
        self.try_feasible_nodes(pod, &[node].into_iter().collect())
    }

    fn can_add_node(&self) -> bool {
        self.state.result.new_nodes.len() < self.state.max_new_nodes as usize
    }

    fn report_unknown(&mut self, pod: &QueuedPod, cause: Option<UnknownCause>) {
        if let Some(cause) = cause.filter(|_| !pod.was_pending) {
            self.state.result.unknown.push(UnknownPod {
                pod: pod.id,
                from: pod.from.clone(),
                cause,
            });
        }
    }

    fn bind(&mut self, pod: &QueuedPod, node: NodeId, preempted: Vec<PodId>) {
        self.record_ready_count(pod.id);
        let record = &self.index.get_nodes()[node];
        let (to, is_ready) = (
            record.name.clone(),
            !pod.is_crash_looping && !record.has_failed(),
        );
        self.index.assume_pod(pod.id, node, is_ready);
        self.state.queue.progress.placement_count += 1;
        self.state.result.placements.push(Placement {
            pod: pod.id,
            from: pod.from.clone(),
            to,
            preempted,
        });
        self.retry_evictions(pod.id);
    }

    /// Adds a node that is in no domain, and whose taint keeps other pods away.
    fn add_fargate_node(&mut self) -> NodeId {
        let taint = Taint {
            key: "eks.amazonaws.com/compute-type".into(),
            value: "fargate".into(),
            effect: Effect::NoSchedule,
            transient: false,
        };
        let node = Node {
            name: self.generate_node_name("fargate"),
            taints: [taint].into(),
            ..Node::default()
        };
        super::new_nodes::assume_node(self.index, Arc::new(node))
    }
}

/// For a pod of an `OrderedReady` StatefulSet: the lowest ordinal below its own that is not Ready.
fn find_unready_predecessor(index: &Index, id: PodId) -> Option<PodId> {
    let workload = index.find_pod_workload(id)?;
    let Strategy::StatefulSet(policy) = &index.get_workload_spec(workload)?.strategy else {
        return None;
    };
    let ordinal = index
        .get_pod(id)
        .get_ordinal()
        .filter(|_| policy.is_ordered)?;
    let unready = index
        .list_workload_pods(workload)
        .filter(|other| *other != id && !index.get_state(*other).is_ready);
    let predecessors =
        unready.filter_map(|other| Some((index.get_pod(other).get_ordinal()?, other)));
    predecessors
        .filter(|(other, _)| *other < ordinal)
        .min()
        .map(|(_, other)| other)
}

/// The object whose malformed quantity leaves the free capacity of `node` unknown, if there is one.
fn find_unreadable_object(index: &Index, node: NodeId) -> Option<UnknownCause> {
    let nodes = index.get_nodes();
    if !nodes.get_unreadable().contains(node) {
        return None;
    }
    if let Some(problem) = &nodes[node].unreadable {
        return Some(UnknownCause::Unreadable {
            kind: Kind::Node,
            name: nodes[node].name.clone(),
            problem: problem.clone(),
        });
    }
    let pods = nodes.list_pods(node).map(|pod| index.get_pod(pod));
    let (key, problem) = pods
        .filter_map(|pod| Some((&pod.key, pod.spec.unreadable.clone()?)))
        .min()?;
    Some(UnknownCause::Unreadable {
        kind: Kind::Pod,
        name: (*key.to_string()).into(),
        problem,
    })
}
