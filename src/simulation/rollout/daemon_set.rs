//! The DaemonSet controller.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Controller, PodFactory, Rollout, Update};
use crate::{
    index::{Index, NodeId, NodeSet, PodId},
    model::{Effect, Kind, Name, Pod, RollingUpdate},
    simulation::Simulation,
};

impl Simulation<'_> {
    /// Runs the controller of each DaemonSet that is not in `rollouts` on `nodes`, which have changed.
    pub(super) fn sync_daemon_sets(&mut self, rollouts: &[Rollout], nodes: &NodeSet) {
        let index = &*self.index;
        let build_controller = |workload| {
            let spec = index.get_workload_spec(workload)?;
            let is_synced_later = rollouts.iter().any(|rollout| rollout.workload == workload);
            let rollout = Rollout {
                workload,
                previous: Some(spec.clone()),
                update: Update::ScaleOnly,
            };
            (spec.kind == Kind::DaemonSet && !is_synced_later)
                .then(|| Controller::new(index, &rollout))?
        };
        let controllers = index.list_workloads().filter_map(build_controller);
        for controller in controllers
            .sorted_by_key(|one| index.get_workload_key(one.workload))
            .collect_vec()
        {
            self.scale_daemon_set(&controller, nodes);
        }
    }

    /// Creates a pod on each of `nodes` that should run one and has none, and deletes the pods of
    /// those that should not.
    pub(super) fn scale_daemon_set(&mut self, controller: &Controller, nodes: &NodeSet) {
        let factory = controller.updated.as_ref().unwrap_or(&controller.current);
        let prototype = factory.build_pod("");
        let pods = list_pods_by_node(self.index, controller, |_| true);
        // The controller reads the template's rules, without what admission adds to its pods.
        let written = controller.spec.create_pod("", &factory.revision);
        let keeps_pod = select_nodes(self.index, &written, &[Effect::NoExecute]);
        let runs_pod = select_nodes(
            self.index,
            &written,
            &[Effect::NoExecute, Effect::NoSchedule],
        );
        for node in self.index.get_nodes().list_by_name(nodes).collect_vec() {
            match pods.get(&node) {
                Some(pod) if !keeps_pod.contains(node) => self.delete_pod(*pod),
                None if runs_pod.contains(node) => {
                    let name = self.generate_pod_name(&controller.spec);
                    let pod = Pod {
                        status: prototype.status,
                        ..prototype.copy_as(name.into())
                    };
                    self.create_daemon_pod(pod, None, node);
                }
                _ => {}
            }
        }
    }

    /// Follows `rollingUpdate` upstream. With `maxSurge`, a node's old pod goes once its new one is Ready.
    /// Returns an old pod that is left, if the rollout stalls.
    pub(super) fn update_daemon_set(
        &mut self,
        controller: &Controller,
        factory: &PodFactory,
        limits: RollingUpdate,
    ) -> Option<PodId> {
        self.schedule_created_pods();
        let index = &*self.index;
        let mut old_pods = list_pods_by_node(index, controller, |pod| !factory.has_built(pod));
        let new_pods = list_pods_by_node(index, controller, |pod| factory.has_built(pod));
        // Each new pod that is not known to be Ready, with the old pod that waits for it.
        let mut in_progress = new_pods
            .into_iter()
            .sorted_unstable_by_key(|(node, _)| index.get_nodes().get_rank(*node))
            .map(|(node, new)| (new, old_pods.remove(&node)))
            .collect_vec();
        let desired_count = (in_progress.len() + old_pods.len()) as u32;
        let (surge, unavailable) = (
            limits.max_surge.scale_up(desired_count),
            limits.max_unavailable.scale_up(desired_count),
        );
        let max_in_progress = if surge > 0 { surge } else { unavailable.max(1) } as usize;
        // The last goes first, and pods that are not Ready are replaced at once.
        let mut old_pods = old_pods
            .into_iter()
            .sorted_unstable_by_key(|(node, pod)| {
                (
                    !index.get_state(*pod).is_ready,
                    Reverse(index.get_nodes().get_rank(*node)),
                )
            })
            .collect_vec();
        loop {
            let finished = in_progress
                .extract_if(.., |(new, _)| self.index.get_state(*new).is_ready)
                .collect_vec();
            finished
                .into_iter()
                .filter_map(|(_, old)| old)
                .for_each(|old| self.delete_pod(old));
            let started_count = in_progress.len();
            while let Some((node, old)) = old_pods.pop_if(|(_, old)| {
                in_progress.len() < max_in_progress || !self.index.get_state(*old).is_ready
            }) {
                let (running, from) = (self.index.get_pod(old), self.get_node_name(old));
                let replacement =
                    factory.build_replacement(running, &format!("{}-new", running.key.name));
                let keeps_old_pod = surge > 0 && self.index.get_state(old).is_ready;
                if !keeps_old_pod {
                    self.delete_pod(old);
                }
                in_progress.push((
                    self.create_daemon_pod(replacement, from, node),
                    keeps_old_pod.then_some(old),
                ));
            }
            if in_progress.len() == started_count {
                break;
            }
            self.schedule_created_pods();
        }
        let waiting = in_progress.into_iter().find_map(|(_, old)| old);
        old_pods.pop().map(|(_, old)| old).or(waiting)
    }

    fn create_daemon_pod(&mut self, pod: Pod, from: Option<Name>, node: NodeId) -> PodId {
        let pod = pod.pin_to_node(&self.index.get_nodes()[node].name);
        self.create_pod(pod, from, Some(node))
    }
}

/// The nodes that match the pod's node rules, and whose taints with one of `effects` it tolerates.
fn select_nodes(index: &Index, pod: &Pod, effects: &[Effect]) -> NodeSet {
    let (all_nodes, rules) = (index.get_nodes(), &pod.rules);
    let mut nodes = all_nodes.get_all().clone();
    all_nodes.retain_matching_rules(&mut nodes, &rules.node);
    all_nodes.remove_tainted(&mut nodes, |taint| {
        effects.contains(&taint.effect) && !rules.tolerations.tolerates(taint)
    });
    nodes
}

/// The pods that `is_listed` accepts.
fn list_pods_by_node(
    index: &Index,
    controller: &Controller,
    is_listed: impl Fn(&Pod) -> bool,
) -> HashMap<NodeId, PodId> {
    let find_node = |pod: PodId| {
        index
            .get_nodes()
            .find_id(index.get_pod(pod).get_daemon_node()?)
    };
    let pods = index
        .list_workload_pods(controller.workload)
        .filter(|pod| is_listed(index.get_pod(*pod)))
        .sorted_unstable_by_key(|pod| &index.get_pod(*pod).key);
    pods.filter_map(|pod| Some((find_node(pod)?, pod)))
        .collect()
}
