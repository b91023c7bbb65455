//! `NodeResourcesFit` and `NodePorts`.

use std::collections::BTreeSet;

use super::Cluster;
use super::feasibility::Mode;
use super::objects::{Container, Node, Pod, Port, Quantities};

const SUFFIXES: [(&str, f64); 7] = [
    ("Ki", 1024.0),
    ("Mi", 1024.0 * 1024.0),
    ("Gi", 1024.0 * 1024.0 * 1024.0),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
];

/// The amount of `resource` in thousandths of its unit.
fn get_amount(quantities: &Quantities, resource: &str) -> Option<i64> {
    let text = quantities.get(resource)?;
    let (number, factor) = SUFFIXES
        .into_iter()
        .find_map(|(suffix, factor)| Some((text.strip_suffix(suffix)?, factor)))
        .unwrap_or((text, 1.0));
    let number: f64 = number
        .parse()
        .unwrap_or_else(|_| panic!("bad quantity {text}"));
    Some((number * factor * 1000.0).round() as i64)
}

impl Container {
    /// The API server defaults a missing request to the limit.
    fn get_request(&self, resource: &str) -> i64 {
        get_amount(&self.resources.requests, resource)
            .or_else(|| get_amount(&self.resources.limits, resource))
            .unwrap_or(0)
    }

    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Pod {
    /// `PodRequests` in k8s.io/component-helpers.
    fn compute_request(&self, resource: &str) -> i64 {
        if resource == "pods" {
            return 1000;
        }
        let (mut sidecar_sum, mut init_peak) = (0, 0);
        for container in &self.spec.init_containers {
            init_peak = init_peak.max(sidecar_sum + container.get_request(resource));
            if container.is_sidecar() {
                sidecar_sum += container.get_request(resource);
            }
        }
        let containers = self.spec.containers.iter();
        let container_sum: i64 = containers
            .map(|it| self.get_resized_request(it, resource))
            .sum();
        let pod_level = get_amount(&self.spec.resources.requests, resource);
        pod_level.unwrap_or(init_peak.max(container_sum + sidecar_sum))
            + get_amount(&self.spec.overhead, resource).unwrap_or(0)
    }

    /// During an in-place resize a container holds the largest of its three amounts.
    fn get_resized_request(&self, container: &Container, resource: &str) -> i64 {
        let requested = container.get_request(resource);
        let mut statuses = self.status.container_statuses.iter();
        let Some((status, actual)) = statuses
            .find(|status| status.name == container.name)
            .and_then(|status| Some((status, status.resources.as_ref()?)))
        else {
            return requested;
        };
        let held = get_amount(&actual.requests, resource)
            .max(get_amount(&status.allocated_resources, resource))
            .unwrap_or(0);
        let mut conditions = self.status.conditions.iter();
        if conditions.any(|it| it.r#type == "PodResizePending" && it.reason == "Infeasible") {
            held
        } else {
            held.max(requested)
        }
    }

    fn list_resource_names(&self) -> BTreeSet<&str> {
        let spec = &self.spec;
        let containers = spec.containers.iter().chain(&spec.init_containers);
        containers
            .flat_map(|it| [&it.resources.requests, &it.resources.limits])
            .chain([&spec.resources.requests, &spec.overhead])
            .flat_map(|quantities| quantities.keys().map(String::as_str))
            .chain(["pods"])
            .collect()
    }

    /// Each host port with its number, which `hostNetwork` defaults to the container port.
    fn list_host_ports(&self) -> impl Iterator<Item = (u16, &Port)> {
        let sidecars = self
            .spec
            .init_containers
            .iter()
            .filter(|it| it.is_sidecar());
        let containers = self.spec.containers.iter().chain(sidecars);
        containers
            .flat_map(|container| &container.ports)
            .map(|port| match port.host_port {
                0 if self.spec.host_network => (port.container_port, port),
                number => (number, port),
            })
            .filter(|(number, _)| *number != 0)
    }
}

impl Port {
    fn shares_protocol_and_address(&self, other: &Self) -> bool {
        let ports = [self, other];
        let [protocol, other_protocol] = ports.map(|it| it.protocol.as_deref().unwrap_or("TCP"));
        let has_wildcard = ports
            .iter()
            .any(|it| ["", "0.0.0.0"].contains(&&*it.host_ip));
        protocol == other_protocol && (has_wildcard || self.host_ip == other.host_ip)
    }
}

impl Cluster {
    pub(super) fn has_resources(&self, pod: &Pod, node: &Node, mode: Mode) -> bool {
        let Some(allocatable) = &node.status.allocatable else {
            return true;
        };
        pod.list_resource_names().into_iter().all(|resource| {
            let peers = self
                .list_peers_on_node(pod, node)
                .filter(|_| mode == Mode::Now);
            let used: i64 = peers.map(|other| other.compute_request(resource)).sum();
            let request = pod.compute_request(resource);
            request == 0 || used + request <= get_amount(allocatable, resource).unwrap_or(0)
        })
    }

    pub(super) fn has_free_ports(&self, pod: &Pod, node: &Node) -> bool {
        pod.list_host_ports().all(|(number, port)| {
            let mut used = self
                .list_peers_on_node(pod, node)
                .flat_map(Pod::list_host_ports);
            !used.any(|(other_number, other)| {
                number == other_number && port.shares_protocol_and_address(other)
            })
        })
    }
}
