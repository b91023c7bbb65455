//! The ReplicaSet and Deployment controllers.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Controller, PodFactory};
use crate::{
    index::{Index, NodeId, PodId, WorkloadId},
    model::{Kind, Pod, PodStatus, RollingUpdate},
    simulation::Simulation,
};

impl RollingUpdate {
    /// A Deployment's `maxSurge` and `maxUnavailable` in pods (`ResolveFenceposts` upstream).
    pub fn resolve_for_deployment(self, replicas: u32) -> (u32, u32) {
        match (
            self.max_surge.scale_up(replicas),
            self.max_unavailable.scale_down(replicas),
        ) {
            (0, 0) => (0, 1.min(replicas)),
            (surge, unavailable) => (surge, unavailable.min(replicas)),
        }
    }
}

impl Simulation<'_> {
    pub(super) fn scale_replica_set(&mut self, controller: &Controller, replicas: usize) {
        let mut pods = self
            .index
            .list_workload_pods(controller.workload)
            .collect_vec();
        if pods.len() < replicas {
            let prototype = build_prototype(self.index, controller, &controller.current);
            self.create_replicas(controller, &prototype, replicas - pods.len());
        } else if pods.len() > replicas && controller.spec.kind != Kind::CronJob {
            sort_for_deletion(self.index, controller.workload, &mut pods);
            pods.drain(replicas..).for_each(|pod| self.delete_pod(pod));
        }
    }

    /// Follows `rolloutRolling` upstream or, without `limits`, `rolloutRecreate`.
    /// Returns an old pod that is left, if the rollout stalls.
    pub(super) fn update_deployment(
        &mut self,
        controller: &Controller,
        factory: &PodFactory,
        limits: Option<RollingUpdate>,
    ) -> Option<PodId> {
        let prototype = build_prototype(self.index, controller, factory);
        let (mut unready_new_pods, mut old_pods): (Vec<_>, Vec<_>) = self
            .index
            .list_workload_pods(controller.workload)
            .partition(|pod| factory.has_built(self.index.get_pod(*pod)));
        let replicas = controller.replicas;
        let Some(limits) = limits else {
            old_pods.into_iter().for_each(|pod| self.delete_pod(pod));
            self.create_replicas(controller, &prototype, replicas);
            return None;
        };
        let (surge, unavailable) = limits.resolve_for_deployment(replicas as u32);
        let (max_total, min_available) =
            (replicas + surge as usize, replicas - unavailable as usize);
        let mut new_count = unready_new_pods.len();
        while new_count < replicas || !old_pods.is_empty() {
            let created_count =
                (replicas - new_count).min(max_total.saturating_sub(old_pods.len() + new_count));
            unready_new_pods.extend(self.create_replicas(controller, &prototype, created_count));
            new_count += created_count;
            unready_new_pods.retain(|pod| !self.index.get_state(*pod).is_ready);

            let max_deleted_count =
                (old_pods.len() + new_count).saturating_sub(min_available + unready_new_pods.len());
            let deleted_count = self.scale_down_old_pods(
                controller.workload,
                &mut old_pods,
                max_deleted_count,
                min_available,
            );
            if created_count + deleted_count == 0 && !self.schedule_created_pods() {
                return old_pods.pop();
            }
        }
        None
    }

    /// Deletes up to `max_count` pods that are not Ready, and Ready ones while more than
    /// `min_available` are. Returns how many it deleted.
    fn scale_down_old_pods(
        &mut self,
        workload: WorkloadId,
        old_pods: &mut Vec<PodId>,
        max_count: usize,
        min_available: usize,
    ) -> usize {
        if max_count == 0 {
            return 0;
        }
        sort_for_deletion(self.index, workload, old_pods);
        let mut deleted_count = 0;
        while deleted_count < max_count {
            let has_spare = self.index.count_ready_pods(workload) as usize > min_available;
            let Some(pod) =
                old_pods.pop_if(|pod| has_spare || !self.index.get_state(*pod).is_ready)
            else {
                break;
            };
            self.delete_pod(pod);
            deleted_count += 1;
        }
        deleted_count
    }

    pub(super) fn create_replicas(
        &mut self,
        controller: &Controller,
        prototype: &Pod,
        count: usize,
    ) -> Vec<PodId> {
        let create = |_| {
            let name = self.generate_pod_name(&controller.spec);
            self.create_pod(
                Pod {
                    status: prototype.status,
                    ..prototype.copy_as(name.into())
                },
                None,
                None,
            )
        };
        (0..count).map(create).collect()
    }
}

/// A pod of the factory's revision. It crash-loops if the template is unchanged and every running pod does.
fn build_prototype(index: &Index, controller: &Controller, factory: &PodFactory) -> Pod {
    let Some((running, _)) = factory
        .sample
        .as_ref()
        .filter(|_| factory.is_template_unchanged())
    else {
        return factory.build_pod("");
    };
    let all_crash = index
        .list_workload_pods(controller.workload)
        .all(|pod| index.get_pod(pod).status == PodStatus::CrashLooping);
    let status = if all_crash {
        PodStatus::CrashLooping
    } else {
        PodStatus::Pending
    };
    let is_same_revision = std::ptr::eq(factory, &controller.current);
    let pod = if is_same_revision {
        Pod::clone(running)
    } else {
        factory.build_replacement(running, "")
    };
    Pod { status, ..pod }
}

/// Sorts `pods` so that the ReplicaSet controller deletes the last first (`ActivePodsWithRanks` upstream):
/// unbound pods, then those that are not Ready, then those that share a node with the most siblings.
fn sort_for_deletion(index: &Index, workload: WorkloadId, pods: &mut [PodId]) {
    let mut sibling_counts = HashMap::<NodeId, u32>::default();
    for node in index
        .list_workload_pods(workload)
        .filter_map(|pod| index.get_state(pod).node)
    {
        *sibling_counts.entry(node).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let state = index.get_state(*pod);
        let sibling_count = state
            .node
            .and_then(|node| sibling_counts.get(&node).copied());
        (
            state.node.is_none(),
            !state.is_ready,
            sibling_count,
            Reverse(&index.get_pod(*pod).key.name),
        )
    });
}
