//! What the scheduler reads of a pod's spec, apart from its placement rules and its claims.

use std::{fmt, net::IpAddr};

use super::{ImageId, Name, Resources};

/// Replicas share one interned copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    /// The effective requests (`PodRequests` in k8s.io/component-helpers), with `pods` at 1.
    pub requests: Resources,
    /// The CPU request for scoring: a container without one counts as 100m.
    pub scoring_milli_cpu: i64,
    /// The memory request for scoring: a container without one counts as 200 MiB.
    pub scoring_memory: i64,
    /// Of containers and sidecars. With `hostNetwork`, every container port is one.
    pub host_ports: Box<[HostPort]>,
    /// One for each container and init container.
    pub images: Box<[ImageId]>,
    /// `None` in a template or a manifest, where `priority_class` decides.
    pub priority: Option<i32>,
    pub priority_class: Option<Name>,
    /// `preemptionPolicy` is not `Never`. `None` where `priority_class` decides.
    pub can_preempt: Option<bool>,
    /// `schedulerName` is `fargate-scheduler`, which gives each pod a node of its own.
    pub is_fargate: bool,
    pub host_network: bool,
    pub unmodelled: Option<UnmodelledFeature>,
    /// Names the malformed quantity or port, if there is one. That value counts as absent.
    pub unreadable: Option<Name>,
}

/// Something that the scheduler reads and misplaced does not simulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UnmodelledFeature {
    ResourceClaim,
    PodGroup,
    DeclaredNodeFeatures,
    /// A disk named in the pod's spec (GCE, EBS, Azure, Cinder, RBD, iSCSI), not through a claim.
    InlineDisk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Protocol,
    /// `None` for an empty `hostIP` and for `0.0.0.0`, which bind every address.
    pub address: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl HostPort {
    /// Follows `HostPortInfo.CheckConflict` upstream.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let shares_address = self
            .address
            .zip(other.address)
            .is_none_or(|(own, other)| own == other);
        (self.port, self.protocol) == (other.port, other.protocol) && shares_address
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocol = match self.protocol {
            Protocol::Tcp => "TCP",
            Protocol::Udp => "UDP",
            Protocol::Sctp => "SCTP",
        };
        write!(f, "{}/{protocol}", self.port)
    }
}
