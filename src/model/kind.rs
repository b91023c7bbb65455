//! The kinds of object that misplaced reads.

use std::fmt;

use enumset::{EnumSet, EnumSetType, enum_set};

/// In the order in which objects are cheapest to index: what a pod refers to comes before the pod.
#[derive(EnumSetType, Debug, Hash, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Node,
    PriorityClass,
    StorageClass,
    CsiDriver,
    CsiNode,
    PersistentVolume,
    PersistentVolumeClaim,
    PodDisruptionBudget,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    /// Read from manifests only, and only if it has no controller.
    ReplicaSet,
    /// Read from manifests only.
    CronJob,
    Pod,
}

pub type Kinds = EnumSet<Kind>;

impl Kind {
    /// Nothing can be audited without these. Every other kind is optional.
    pub const REQUIRED: Kinds = enum_set!(Kind::Namespace | Kind::Node | Kind::Pod);
    /// The kinds that are never listed from the API server.
    pub const MANIFEST_ONLY: Kinds = enum_set!(Kind::ReplicaSet | Kind::CronJob);

    /// The `kind` field of its objects.
    pub fn get_name(self) -> &'static str {
        self.get_names().0
    }

    /// The resource name, as in a URL, an RBAC rule or `kubectl get`.
    pub fn get_plural(self) -> &'static str {
        self.get_names().1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Kinds::all().iter().find(|kind| kind.get_name() == name)
    }

    fn get_names(self) -> (&'static str, &'static str) {
        match self {
            Self::Namespace => ("Namespace", "namespaces"),
            Self::Node => ("Node", "nodes"),
            Self::PriorityClass => ("PriorityClass", "priorityclasses"),
            Self::StorageClass => ("StorageClass", "storageclasses"),
            Self::CsiDriver => ("CSIDriver", "csidrivers"),
            Self::CsiNode => ("CSINode", "csinodes"),
            Self::PersistentVolume => ("PersistentVolume", "persistentvolumes"),
            Self::PersistentVolumeClaim => ("PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::PodDisruptionBudget => ("PodDisruptionBudget", "poddisruptionbudgets"),
            Self::Deployment => ("Deployment", "deployments"),
            Self::StatefulSet => ("StatefulSet", "statefulsets"),
            Self::DaemonSet => ("DaemonSet", "daemonsets"),
            Self::Job => ("Job", "jobs"),
            Self::ReplicaSet => ("ReplicaSet", "replicasets"),
            Self::CronJob => ("CronJob", "cronjobs"),
            Self::Pod => ("Pod", "pods"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get_name())
    }
}
