//! The spec of a pod or of a workload's template.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use serde::Deserialize;

use super::{
    kinds::persistent_volume_claim::PersistentVolumeClaim,
    requests::PodRequests,
    resource_list::{QuantityMap, ResourceList},
    rules::{Affinity, Spread, Toleration},
    selectors::format_unknown,
    unreadable::Unreadable,
    wire::{
        Boolean, Field, ImageName, Integer, Message, Present, StringMap, Text, Value, messages,
    },
};
use crate::model::{self, HostPort, PodClaim, Protocol, UnmodelledFeature};

messages! {
    PodSpec {
        1 => volumes: Vec<Volume>,
        2 => containers: Vec<Container>,
        7 => node_selector: StringMap,
        10 => node_name: Text,
        11 => host_network: Boolean,
        18 => affinity: Affinity,
        19 => scheduler_name: Text,
        20 => init_containers: Vec<Container>,
        22 => tolerations: Vec<Toleration>,
        24 => priority_class_name: Text,
        25 => priority: Option<Integer>,
        31 => preemption_policy: Text,
        32 => overhead: QuantityMap,
        33 => topology_spread_constraints: Vec<Spread>,
        37 => host_users: Option<Boolean>,
        38 => scheduling_gates: Vec<Present>,
        39 => resource_claims: Vec<Present>,
        40 => resources: ResourceRequirements,
        // The name of `schedulingGroup` in Kubernetes 1.35.
        42 => workload_ref: Option<Present>,
        43 => scheduling_group: Option<Present>,
    }
    Container {
        1 => name: Text,
        2 => image: ImageName,
        6 => ports: Vec<ContainerPort>,
        8 => resources: ResourceRequirements,
        9 => volume_mounts: Vec<VolumeMount>,
        24 => restart_policy: Text,
        25 => restart_policy_rules: Vec<RestartRule>,
    }
    ContainerPort {
        2 => host_port: Integer,
        3 => container_port: Integer,
        4 => protocol: Text,
        #[serde(rename = "hostIP")]
        5 => host_ip: Text,
    }
    ResourceRequirements {
        1 => limits: QuantityMap,
        2 => requests: QuantityMap,
    }
    VolumeMount {
        8 => bind_mount_options: Vec<Text>,
    }
    RestartRule {
        1 => action: Text,
    }
    VolumeSource {
        // Set by `Volume`.
        0 => name: Text,
        3 => gce_persistent_disk: Option<Present>,
        4 => aws_elastic_block_store: Option<Present>,
        8 => iscsi: Option<Present>,
        10 => persistent_volume_claim: Option<ClaimSource>,
        11 => rbd: Option<Present>,
        13 => cinder: Option<Present>,
        22 => azure_disk: Option<Present>,
        29 => ephemeral: Option<Box<EphemeralSource>>,
    }
    ClaimSource {
        1 => claim_name: Text,
    }
    EphemeralSource {
        1 => volume_claim_template: PersistentVolumeClaim,
    }
}

/// Protobuf nests a volume's source, and JSON has it inline.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Volume(pub VolumeSource);

impl Message for Volume {
    fn merge_field(&mut self, number: u32, value: Value) -> Result<()> {
        match number {
            1 => self.0.name.merge(value),
            2 => self.0.merge(value),
            _ => Ok(()),
        }
    }
}

impl Volume {
    pub fn convert_claim(&self) -> Option<PodClaim> {
        if let Some(claim) = &self.0.persistent_volume_claim {
            return Some(PodClaim {
                name: claim.claim_name.to_name(),
                ephemeral: None,
            });
        }
        let template = &self.0.ephemeral.as_ref()?.volume_claim_template;
        Some(PodClaim {
            name: self.0.name.to_name(),
            ephemeral: Some(template.convert_template()),
        })
    }
}

impl PodSpec {
    /// `requests` are those of this spec.
    pub fn convert(&self, requests: &PodRequests) -> model::PodSpec {
        let mut unreadable = Unreadable(self.find_malformed_quantity());
        let sidecars = self
            .init_containers
            .iter()
            .filter(|container| container.is_sidecar());
        let ports = sidecars
            .chain(&self.containers)
            .flat_map(|container| &container.ports);
        let host_ports = ports.filter_map(|port| port.convert(self.host_network.0).transpose());
        let scoring_requests = requests.compute_for_scoring();
        model::PodSpec {
            requests: requests.compute_effective(),
            scoring_milli_cpu: scoring_requests.milli_cpu,
            scoring_memory: scoring_requests.memory,
            host_ports: unreadable.collect_valid(host_ports),
            images: self
                .list_containers()
                .filter_map(|container| container.image.0)
                .collect(),
            priority: self.priority.map(Integer::to_i32),
            priority_class: self.priority_class_name.to_optional_name(),
            can_preempt: (!self.preemption_policy.is_empty())
                .then(|| *self.preemption_policy != *"Never"),
            is_fargate: *self.scheduler_name == *"fargate-scheduler",
            host_network: self.host_network.0,
            unmodelled: self.find_unmodelled_feature(),
            unreadable: unreadable.0,
        }
    }

    pub fn convert_claims(&self) -> Box<[PodClaim]> {
        self.volumes
            .iter()
            .filter_map(Volume::convert_claim)
            .collect()
    }

    fn list_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    fn find_malformed_quantity(&self) -> Option<model::Name> {
        let containers = self.list_containers().map(|container| &container.resources);
        let lists = containers
            .chain([&self.resources])
            .flat_map(|resources| [&resources.requests, &resources.limits]);
        lists
            .chain([&self.overhead])
            .find_map(|list| list.unreadable.clone())
    }

    fn find_unmodelled_feature(&self) -> Option<UnmodelledFeature> {
        if !self.resource_claims.is_empty() {
            Some(UnmodelledFeature::ResourceClaim)
        } else if self.scheduling_group.is_some() || self.workload_ref.is_some() {
            Some(UnmodelledFeature::PodGroup)
        } else if self.needs_declared_features() {
            Some(UnmodelledFeature::DeclaredNodeFeatures)
        } else if self.volumes.iter().any(|volume| volume.0.is_inline_disk()) {
            Some(UnmodelledFeature::InlineDisk)
        } else {
            None
        }
    }

    /// Follows each `InferForScheduling` in k8s.io/component-helpers/nodedeclaredfeatures.
    fn needs_declared_features(&self) -> bool {
        let has_user_namespace = self.host_users.is_some_and(|host_users| !host_users.0);
        let needs_feature = |container: &Container| {
            container
                .restart_policy_rules
                .iter()
                .any(|rule| *rule.action == *"RestartAllContainers")
                || container
                    .volume_mounts
                    .iter()
                    .any(|mount| !mount.bind_mount_options.is_empty())
        };
        (self.host_network.0 && has_user_namespace) || self.list_containers().any(needs_feature)
    }
}

impl Container {
    /// For an init container: it keeps running beside the containers.
    pub fn is_sidecar(&self) -> bool {
        *self.restart_policy == *"Always"
    }

    /// An absent request defaults to its limit.
    pub fn get_requests(&self) -> ResourceList {
        let mut requests = self.resources.requests.clone();
        requests.fill_from(&self.resources.limits);
        requests
    }
}

impl ContainerPort {
    /// `None` if the port is not bound on the host.
    fn convert(&self, host_network: bool) -> Result<Option<HostPort>, String> {
        let port = match self.host_port.0 {
            0 if host_network => self.container_port.0,
            port => port,
        };
        if port == 0 {
            return Ok(None);
        }
        let address: Option<IpAddr> = match &*self.host_ip {
            "" => None,
            text => Some(
                text.parse()
                    .map_err(|_| format!("hostIP \"{text}\" is not an IP address"))?,
            ),
        };
        Ok(Some(HostPort {
            port: port
                .try_into()
                .map_err(|_| format!("host port {port} is not between 1 and 65535"))?,
            protocol: match &*self.protocol {
                "" | "TCP" => Protocol::Tcp,
                "UDP" => Protocol::Udp,
                "SCTP" => Protocol::Sctp,
                other => return Err(format_unknown("protocol", other)),
            },
            address: address.filter(|address| *address != Ipv4Addr::UNSPECIFIED),
        }))
    }
}

impl VolumeSource {
    fn is_inline_disk(&self) -> bool {
        let disks = [
            &self.gce_persistent_disk,
            &self.aws_elastic_block_store,
            &self.azure_disk,
            &self.cinder,
            &self.rbd,
            &self.iscsi,
        ];
        disks.iter().any(|disk| disk.is_some())
    }
}
