//! `NodePorts`: no other pod on the node holds a conflicting host port.

use super::{Candidates, Cycle, FilterFailure, FilterPlugin};
use crate::{
    index::{Input, Inputs, NodeId},
    model::HostPort,
};

pub struct NodePorts;

fn has_conflict(cycle: &Cycle, node: NodeId, port: &HostPort) -> bool {
    let count_conflicts = |ports: &[HostPort]| {
        ports
            .iter()
            .filter(|other| other.conflicts_with(port))
            .count()
    };
    let released = cycle
        .pod
        .find_excluded_pod_on(node)
        .map_or(0, |pod| count_conflicts(&pod.spec.host_ports));
    count_conflicts(&cycle.index.get_nodes().get_usage(node).host_ports) > released
}

impl FilterPlugin for NodePorts {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        (!cycle.pod.pod.spec.host_ports.is_empty()).then(|| Input::HostPorts.into())
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let conflict = cycle
            .pod
            .pod
            .spec
            .host_ports
            .iter()
            .find(|port| has_conflict(cycle, node, port));
        conflict.map_or(Ok(()), |port| Err(FilterFailure::HostPort(*port)))
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        for port in &cycle.pod.pod.spec.host_ports {
            candidates.narrow(
                || FilterFailure::HostPort(*port),
                |nodes| {
                    let current_node = cycle
                        .pod
                        .get_current_node()
                        .filter(|node| nodes.contains(*node));
                    cycle.index.get_nodes().remove_port_conflicts(nodes, port);
                    if let Some(node) = current_node {
                        nodes.set(node, !has_conflict(cycle, node, port));
                    }
                },
            );
        }
        true
    }
}
