//! The smallest changes that would let a Pending pod schedule.

use itertools::Itertools;

use super::Remedy;
use crate::{
    index::{Index, NodeId, PodId},
    model::{Name, Object, Pod, PodSpec, ResourceName},
    plugins::{Cycle, FilterFailure, FilterMode},
};

/// At most this many cordoned nodes, and this many full ones, are tried.
const MAX_TRIED_NODES: usize = 32;

/// Requests with which a pod fits on `node`.
pub struct LowerRequests {
    pub node: Name,
    /// Only the resources that change.
    pub amounts: Vec<(ResourceName, i64)>,
}

/// The uncordoning of the first node by name that would then be feasible for `pod`.
pub fn find_uncordon_remedy(index: &mut Index, pod: PodId) -> Option<Remedy> {
    let cycle = Cycle::new(index.get_context(pod), FilterMode::Permanent);
    let nodes = index.get_nodes();
    let candidates = nodes
        .list_by_name(nodes.get_cordoned())
        .filter(|node| cycle.run_filters(*node).is_ok())
        .take(MAX_TRIED_NODES)
        .map(|node| (node, nodes[node].clone()))
        .collect_vec();
    drop(cycle);
    let (_, node) = candidates.into_iter().find(|(id, node)| {
        index.try_out(|index| {
            index.assume_object(Object::Node(node.with_cordon(false).into()));
            run_filters(index, pod, *id).is_ok()
        })
    })?;
    Some(Remedy::Uncordon(node))
}

/// The requests that keep the largest part of the pod's own, among the nodes that lack only room.
pub fn find_lower_requests(index: &mut Index, pod: PodId) -> Option<LowerRequests> {
    index.refresh_node_order();
    let full_nodes = {
        let cycle = Cycle::new(index.get_context(pod), FilterMode::Current);
        let nodes = cycle.narrow_regardless_of_usage(index.get_nodes().get_all().clone());
        let emptiest = index.get_nodes().list_emptiest_first(&nodes);
        emptiest.take(MAX_TRIED_NODES).collect_vec()
    };
    let record = index.get_pod(pod).clone();
    let get_kept_millionths = |lower: &LowerRequests| {
        let millionths = lower.amounts.iter().map(|(resource, amount)| {
            i128::from(*amount) * 1_000_000 / i128::from(record.spec.requests.get(resource))
        });
        millionths.min()
    };
    full_nodes
        .into_iter()
        .filter_map(|node| fit_requests(index, &record, node))
        .min_by_key(|lower| {
            (
                std::cmp::Reverse(get_kept_millionths(lower)),
                lower.node.clone(),
            )
        })
}

/// Lowers each request that `node` refuses to what is free there, until the node is feasible.
fn fit_requests(index: &mut Index, pod: &Pod, node: NodeId) -> Option<LowerRequests> {
    let (mut spec, mut amounts) = (PodSpec::clone(&pod.spec), Vec::new());
    loop {
        let lowered = Pod {
            spec: spec.clone().into(),
            ..pod.clone()
        };
        let filtered = index.try_out(|index| {
            let id = index.assume_new_pod(lowered.into());
            run_filters(index, id, node)
        });
        let resource = match filtered {
            Ok(()) if !amounts.is_empty() => break,
            Err(FilterFailure::Insufficient(resource)) => resource,
            _ => return None,
        };
        let usage = index.get_nodes().get_usage(node);
        let free = usage.allocatable.get(&resource) - usage.requested.get(&resource);
        if !(1..spec.requests.get(&resource)).contains(&free) {
            return None;
        }
        spec.requests.set(&resource, free);
        amounts.push((resource, free));
    }
    let node = index.get_nodes()[node].name.clone();
    Some(LowerRequests { node, amounts })
}

fn run_filters(index: &Index, pod: PodId, node: NodeId) -> Result<(), FilterFailure> {
    Cycle::new(index.get_context(pod), FilterMode::Current).run_filters(node)
}
