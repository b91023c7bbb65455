//! Why a node is not feasible for a pod, and why that may not be known.

use crate::model::{HostPort, Kind, Name, ResourceName, UnmodelledFeature};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FilterFailure {
    Cordoned,
    Taint,
    NodeSelector,
    NodeAffinity,
    HostPort(HostPort),
    Insufficient(ResourceName),
    /// Another pod uses this `ReadWriteOncePod` claim.
    ClaimInUse(Name),
    /// The node has reached this CSI driver's attach limit.
    AttachLimit(Name),
    /// This claim is being deleted, or has lost its volume.
    ClaimUnusable(Name),
    /// This claim's volume is being provisioned for another node.
    ClaimSelectedNode(Name),
    /// This volume's node affinity.
    VolumeAffinity(Name),
    /// This StorageClass's `allowedTopologies`.
    ClassTopology(Name),
    /// This volume's zone or region label.
    VolumeZone(Name),
    /// The spread constraint at this position among the pod's `DoNotSchedule` ones.
    Spread(usize),
    /// The node lacks the key of the spread constraint at this position.
    SpreadKeyMissing(usize),
    Affinity,
    AntiAffinity,
    ExistingPodsAntiAffinity,
}

impl FilterFailure {
    /// The name of the kube-scheduler plugin that reports it.
    pub fn get_plugin_name(&self) -> &'static str {
        match self {
            Self::Cordoned => "NodeUnschedulable",
            Self::Taint => "TaintToleration",
            Self::NodeSelector | Self::NodeAffinity => "NodeAffinity",
            Self::HostPort(_) => "NodePorts",
            Self::Insufficient(_) => "NodeResourcesFit",
            Self::ClaimInUse(_) => "VolumeRestrictions",
            Self::AttachLimit(_) => "NodeVolumeLimits",
            Self::ClaimUnusable(_)
            | Self::ClaimSelectedNode(_)
            | Self::VolumeAffinity(_)
            | Self::ClassTopology(_) => "VolumeBinding",
            Self::VolumeZone(_) => "VolumeZone",
            Self::Spread(_) | Self::SpreadKeyMissing(_) => "PodTopologySpread",
            Self::Affinity | Self::AntiAffinity | Self::ExistingPodsAntiAffinity => {
                "InterPodAffinity"
            }
        }
    }
}

/// Something that a result depends on, and that is not modelled or not in the input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UnknownCause {
    Unmodelled(UnmodelledFeature),
    /// The objects of this kind were not read.
    UnavailableKind(Kind),
    MissingObject(Kind, Name),
    UnboundClaim(Name, UnboundReason),
    /// A field of this object is malformed.
    Unreadable {
        kind: Kind,
        name: Name,
        problem: Name,
    },
    /// A `namespaceSelector` needs the labels of a namespace that is not in the input.
    NamespaceLabels,
    /// The pods of other namespaces were not read.
    OtherNamespaces,
}

/// Why the nodes that an unbound claim allows are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UnboundReason {
    StaticBinding,
    StorageCapacity,
    /// The provisioner chooses the topology before the pod is scheduled.
    ImmediateBinding,
}
