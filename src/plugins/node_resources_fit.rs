//! `NodeResourcesFit`: the node has room for the pod's requests. It scores by `LeastAllocated`.

use super::{
    Candidates, Cycle, FilterFailure, FilterMode, FilterPlugin, MAX_SCORE, ScorePlugin,
    scoring::write_scores,
};
use crate::{
    index::{Input, Inputs, NodeId, NodeSet},
    model::{ResourceName, Resources},
};

pub struct NodeResourcesFit;

impl FilterPlugin for NodeResourcesFit {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        Some(match cycle.mode {
            FilterMode::Current => Input::Capacity.into(),
            FilterMode::Permanent => Inputs::empty(),
        })
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        const NOTHING: &Resources = &Resources {
            milli_cpu: 0,
            memory: 0,
            ephemeral_storage: 0,
            pods: 0,
            scalars: Vec::new(),
        };
        let (usage, requests) = (
            cycle.index.get_nodes().get_usage(node),
            &cycle.pod.pod.spec.requests,
        );
        let (used, released) = match cycle.mode {
            FilterMode::Current => (
                &usage.requested,
                cycle
                    .pod
                    .find_excluded_pod_on(node)
                    .map_or(NOTHING, |pod| pod.get_allocated()),
            ),
            FilterMode::Permanent => (NOTHING, NOTHING),
        };
        // A request of 0 fits even an overcommitted node.
        let exceeds = |request: i64, allocatable: i64, used: i64, released: i64| {
            request > 0 && request > allocatable.saturating_sub(used).saturating_add(released)
        };
        for resource in [
            ResourceName::Pods,
            ResourceName::Cpu,
            ResourceName::Memory,
            ResourceName::EphemeralStorage,
        ] {
            if exceeds(
                requests.get(&resource),
                usage.allocatable.get(&resource),
                used.get(&resource),
                released.get(&resource),
            ) {
                return Err(FilterFailure::Insufficient(resource));
            }
        }
        for (name, request) in &requests.scalars {
            if exceeds(
                *request,
                usage.get_allocatable_scalar(name),
                used.get_scalar(name),
                released.get_scalar(name),
            ) {
                return Err(FilterFailure::Insufficient(ResourceName::Scalar(
                    name.clone(),
                )));
            }
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        if cycle.mode == FilterMode::Current {
            candidates.prune(|nodes| {
                let current_node = cycle
                    .pod
                    .get_current_node()
                    .filter(|node| nodes.contains(*node));
                let requests = &cycle.pod.pod.spec.requests;
                cycle.index.get_nodes().retain_likely_fits(
                    nodes,
                    [requests.milli_cpu, requests.memory, requests.pods],
                );
                current_node
                    .into_iter()
                    .for_each(|node| nodes.set(node, true));
            });
        }
        false
    }

    fn remove_passing(&self, cycle: &Cycle, nodes: &mut NodeSet) {
        let requests = &cycle.pod.pod.spec.requests;
        if requests.ephemeral_storage == 0 && requests.scalars.is_empty() {
            cycle
                .index
                .get_nodes()
                .remove_certain_fits(nodes, [requests.milli_cpu, requests.memory, requests.pods]);
        }
    }
}

impl ScorePlugin for NodeResourcesFit {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        let spec = &*cycle.pod.pod.spec;
        write_scores(nodes, scores, |node| {
            let usage = cycle.index.get_nodes().get_usage(node);
            let amounts = [
                (
                    usage
                        .scoring_milli_cpu
                        .saturating_add(spec.scoring_milli_cpu),
                    usage.allocatable.milli_cpu,
                ),
                (
                    usage.scoring_memory.saturating_add(spec.scoring_memory),
                    usage.allocatable.memory,
                ),
            ];
            let (mut sum, mut resource_count) = (0, 0);
            for (requested, allocatable) in amounts
                .into_iter()
                .filter(|(_, allocatable)| *allocatable > 0)
            {
                sum += (allocatable - requested.clamp(0, allocatable)) * MAX_SCORE / allocatable;
                resource_count += 1;
            }
            sum / resource_count.max(1)
        });
        true
    }
}
