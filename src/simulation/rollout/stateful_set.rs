//! The StatefulSet controller.

use std::{collections::BTreeMap, ops::Range};

use super::{Controller, PodFactory};
use crate::{
    index::{Index, PodId},
    model::StatefulSetPolicy,
    simulation::{BlockCause, Simulation},
};

impl Simulation<'_> {
    /// Creates the missing ordinals, and deletes those out of range.
    pub(super) fn scale_stateful_set(
        &mut self,
        controller: &Controller,
        policy: &StatefulSetPolicy,
    ) {
        let (pods, ordinals) = (
            list_pods_by_ordinal(self.index, controller),
            get_ordinals(controller, policy),
        );
        for ordinal in ordinals
            .clone()
            .filter(|ordinal| !pods.contains_key(ordinal))
        {
            let is_updated = policy.updates_on_delete
                || ordinal >= policy.first_ordinal.saturating_add(policy.partition);
            let factory = controller
                .updated
                .as_ref()
                .filter(|_| is_updated)
                .unwrap_or(&controller.current);
            self.create_pod(
                factory.build_pod(&format!("{}-{ordinal}", controller.spec.name)),
                None,
                None,
            );
        }
        for (_, pod) in pods
            .iter()
            .rev()
            .filter(|(ordinal, _)| !ordinals.contains(ordinal))
        {
            let unready = pods
                .range(ordinals.clone())
                .map(|(_, pod)| *pod)
                .find(|pod| !self.index.get_state(*pod).is_ready);
            match unready.filter(|_| policy.is_ordered) {
                Some(awaited) => self.block_pod(*pod, BlockCause::WaitsFor(awaited)),
                None => self.delete_pod(*pod),
            }
        }
    }

    /// Replaces the pods from the highest ordinal down to the partition, `maxUnavailable` at a time.
    /// Returns an old pod that is left, if the rollout stalls.
    pub(super) fn update_stateful_set(
        &mut self,
        controller: &Controller,
        factory: &PodFactory,
        policy: &StatefulSetPolicy,
    ) -> Option<PodId> {
        self.schedule_created_pods();
        let (pods, ordinals) = (
            list_pods_by_ordinal(self.index, controller),
            get_ordinals(controller, policy),
        );
        let updated_ordinals = ordinals
            .start
            .saturating_add(policy.partition)
            .min(ordinals.end)..ordinals.end;
        let is_old = |pod: &PodId| !factory.has_built(self.index.get_pod(*pod));
        let (mut old_pods, mut new_pods): (Vec<_>, Vec<_>) = pods
            .range(updated_ordinals)
            .map(|(_, pod)| *pod)
            .partition(is_old);
        let max_unavailable = policy
            .max_unavailable
            .scale_down(controller.replicas as u32)
            .max(1) as usize;
        while let Some(next) = old_pods.last().copied() {
            new_pods.retain(|pod| !self.index.get_state(*pod).is_ready);
            let unavailable_count = controller
                .replicas
                .saturating_sub(self.index.count_ready_pods(controller.workload) as usize);
            let batch_size = match (policy.is_ordered, max_unavailable) {
                (true, _) if unavailable_count > 0 => 0,
                // It waits only for the higher ordinals, which are the updated ones.
                (false, 1) => usize::from(new_pods.is_empty()),
                _ => max_unavailable.saturating_sub(unavailable_count),
            };
            if batch_size == 0 {
                return Some(next);
            }
            for old in old_pods.split_off(old_pods.len().saturating_sub(batch_size)) {
                let (running, from) = (self.index.get_pod(old), self.get_node_name(old));
                let replacement = factory.build_replacement(running, &running.key.name);
                self.delete_pod(old);
                new_pods.push(self.create_pod(replacement, from, None));
            }
            self.schedule_created_pods();
        }
        None
    }
}

fn get_ordinals(controller: &Controller, policy: &StatefulSetPolicy) -> Range<u32> {
    policy.first_ordinal
        ..policy
            .first_ordinal
            .saturating_add(controller.replicas as u32)
}

fn list_pods_by_ordinal(index: &Index, controller: &Controller) -> BTreeMap<u32, PodId> {
    index
        .list_workload_pods(controller.workload)
        .filter_map(|pod| Some((index.get_pod(pod).get_ordinal()?, pod)))
        .collect()
}
