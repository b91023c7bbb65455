//! A pod's effective requests: `PodRequests` in k8s.io/component-helpers, after the API server's defaults.

use super::{
    kinds::pod::{ContainerStatus, PodStatus},
    pod_spec::{Container, PodSpec},
    resource_list::ResourceList,
};
use crate::model::{Quantity, ResourceName, Resources};

/// What a container without a request counts as in scores (`GetNonzeroRequests` upstream).
const SCORING_DEFAULTS: [(ResourceName, Quantity); 2] = [
    (ResourceName::Cpu, Quantity::from_millis(100)),
    (
        ResourceName::Memory,
        Quantity::from_millis((200 << 20) * 1000),
    ),
];

pub struct PodRequests<'a> {
    spec: &'a PodSpec,
    /// The aggregate over the containers.
    containers: ResourceList,
    /// The pod-level requests, each of which replaces that aggregate.
    pod_level: ResourceList,
}

impl<'a> PodRequests<'a> {
    pub fn new(spec: &'a PodSpec) -> Self {
        let containers = aggregate_containers(spec, Container::get_requests);
        let pod_level = get_pod_level_requests(spec, &containers);
        Self {
            spec,
            containers,
            pod_level,
        }
    }

    pub fn compute_effective(&self) -> Resources {
        self.compute_total(self.containers.clone(), &self.pod_level)
    }

    /// Follows `PodInfo.CalculateResource` in kube-scheduler.
    pub fn compute_for_scoring(&self) -> Resources {
        let mut defaults = ResourceList::default();
        for (name, quantity) in &SCORING_DEFAULTS {
            let sources = [&self.containers, &self.pod_level, &self.spec.overhead];
            if self.pod_level.is_empty() || sources.iter().all(|list| list.get(name).is_none()) {
                defaults.set(name, *quantity);
            }
        }
        let containers = aggregate_containers(self.spec, |container| {
            let mut requests = container.get_requests();
            requests.fill_from(&defaults);
            requests
        });
        self.compute_total(containers, &self.pod_level)
    }

    /// The maximum of the requested, the allocated and the actuated resources. An infeasible resize
    /// leaves out the requested ones. `None` if `status` reports no resources.
    pub fn compute_resized(&self, status: &PodStatus) -> Option<Resources> {
        let has_resources = |status: &ContainerStatus| {
            !status.allocated_resources.is_empty() || !status.resources.requests.is_empty()
        };
        if status.resources.requests.is_empty()
            && !status.list_container_statuses().any(has_resources)
        {
            return None;
        }
        let is_infeasible = status.is_resize_infeasible();
        let get_requested = |requests: ResourceList| {
            if is_infeasible {
                ResourceList::default()
            } else {
                requests
            }
        };

        let mut containers = get_requested(self.containers.clone());
        for prefers_actuated in [false, true] {
            containers.raise_to(&aggregate_containers(self.spec, |container| {
                let status = status
                    .list_container_statuses()
                    .find(|status| *status.name == *container.name);
                match status {
                    Some(status) if prefers_actuated && !status.resources.requests.is_empty() => {
                        status.resources.requests.clone()
                    }
                    Some(status) if !status.allocated_resources.is_empty() => {
                        status.allocated_resources.clone()
                    }
                    _ => get_requested(container.get_requests()),
                }
            }));
        }
        let mut pod_level = self.pod_level.clone();
        if !pod_level.is_empty() && !status.resources.requests.is_empty() {
            pod_level = get_requested(pod_level);
            pod_level.raise_to(&status.resources.requests);
            pod_level.raise_to(&status.allocated_resources);
        }
        Some(self.compute_total(containers, &pod_level))
    }

    fn compute_total(&self, mut requests: ResourceList, pod_level: &ResourceList) -> Resources {
        for (name, quantity) in pod_level.iter().filter(|(name, _)| is_pod_level(name)) {
            requests.set(name, *quantity);
        }
        requests.add(&self.spec.overhead);
        Resources {
            pods: 1,
            ..requests.to_resources()
        }
    }
}

/// The larger of the sum over containers and sidecars, and the peak during initialization.
fn aggregate_containers(
    spec: &PodSpec,
    get_requests: impl Fn(&Container) -> ResourceList,
) -> ResourceList {
    let (mut running, mut peak) = (ResourceList::default(), ResourceList::default());
    for container in &spec.init_containers {
        let mut requests = get_requests(container);
        if container.is_sidecar() {
            running.add(&requests);
        } else {
            requests.add(&running);
            peak.raise_to(&requests);
        }
    }
    for container in &spec.containers {
        running.add(&get_requests(container));
    }
    running.raise_to(&peak);
    running
}

/// With pod-level limits, an absent request for CPU or memory defaults to the containers' aggregate,
/// and any other to its limit (`defaultPodRequests` upstream).
fn get_pod_level_requests(spec: &PodSpec, containers: &ResourceList) -> ResourceList {
    let mut requests = spec.resources.requests.clone();
    if !spec.resources.limits.is_empty() {
        for name in [ResourceName::Cpu, ResourceName::Memory] {
            if let Some(quantity) = requests.get(&name).or(containers.get(&name)) {
                requests.set(&name, quantity);
            }
        }
        requests.fill_from(&spec.resources.limits);
    }
    requests
}

fn is_pod_level(name: &ResourceName) -> bool {
    match name {
        ResourceName::Cpu | ResourceName::Memory => true,
        ResourceName::Scalar(name) => name.starts_with("hugepages-"),
        ResourceName::Pods | ResourceName::EphemeralStorage => false,
    }
}
