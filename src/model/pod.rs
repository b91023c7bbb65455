//! A pod that has not finished.

use std::{fmt, sync::Arc};

use internment::ArcIntern;

use super::{
    Controller, Exemptions, Kind, Labels, Name, PodClaim, PodSpec, Resources, Rules, Workload,
    WorkloadKey,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PodKey {
    pub namespace: Name,
    pub name: Arc<str>,
}

impl fmt::Display for PodKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub key: PodKey,
    /// The uid under which kubectl looks for the pod's Events: for a mirror pod, the static pod's.
    pub uid: Arc<str>,
    /// `None` until the pod is bound.
    pub node: Option<Name>,
    pub labels: Labels,
    pub rules: ArcIntern<Rules>,
    pub spec: ArcIntern<PodSpec>,
    /// What the pod holds on its node, where an in-place resize makes that differ from its requests.
    pub resized_requests: Option<Arc<Resources>>,
    pub claims: Box<[PodClaim]>,
    pub controller: Option<ArcIntern<Controller>>,
    pub ignored: Exemptions,
    pub terminating: bool,
    pub mirror: bool,
    /// `status.startTime`, in seconds since 1970.
    pub start_time: Option<i64>,
    pub status: PodStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodStatus {
    /// The `Ready` condition is true. So it is for a bound pod that is not Pending and has no conditions.
    #[default]
    Ready,
    /// Running, and not Ready.
    NotReady,
    /// Not Ready, and a container waits in `CrashLoopBackOff`.
    CrashLooping,
    /// In phase Pending, bound or not, and none of the below.
    Pending,
    /// Not bound, and `PodScheduled` is false with the reason `Unschedulable`.
    Unschedulable,
    /// Not bound, and it has scheduling gates.
    Gated,
}

impl Pod {
    pub fn get_workload(&self) -> Option<&Workload> {
        self.controller
            .as_ref()
            .map(|controller| &controller.workload)
    }

    pub fn get_workload_key(&self) -> Option<WorkloadKey> {
        Some((self.key.namespace.clone(), self.get_workload()?.clone()))
    }

    /// The name under which output lists the pod. A pod without a controller is its own workload.
    pub fn get_reported_workload(&self) -> Workload {
        let own = || Workload {
            kind: "Pod".into(),
            name: (*self.key.name).into(),
        };
        self.get_workload().cloned().unwrap_or_else(own)
    }

    pub fn is_in_stateful_set(&self) -> bool {
        self.get_workload()
            .is_some_and(|workload| &*workload.kind == Kind::StatefulSet.get_name())
    }

    /// DaemonSet and mirror pods are never scheduled to another node.
    pub fn is_tied_to_node(&self) -> bool {
        self.mirror
            || self
                .get_workload()
                .is_some_and(|workload| &*workload.kind == "DaemonSet")
    }

    /// The number at the end of the pod's name, which orders the pods of a StatefulSet.
    pub fn get_ordinal(&self) -> Option<u32> {
        self.key.name.rsplit_once('-')?.1.parse().ok()
    }

    pub fn is_ready(&self) -> bool {
        self.status == PodStatus::Ready && self.node.is_some() && !self.terminating
    }

    /// The resources that the pod holds while it is bound.
    pub fn get_allocated(&self) -> &Resources {
        self.resized_requests
            .as_deref()
            .unwrap_or(&self.spec.requests)
    }

    /// The unbound copy that a controller would create under `name`.
    pub fn copy_as(&self, name: Arc<str>) -> Self {
        let key = PodKey {
            namespace: self.key.namespace.clone(),
            name,
        };
        let status = if self.status == PodStatus::CrashLooping {
            self.status
        } else {
            PodStatus::Pending
        };
        Self {
            key,
            node: None,
            resized_requests: None,
            terminating: false,
            start_time: None,
            status,
            ..self.clone()
        }
    }

    /// The same pod after an update of its labels.
    pub fn with_labels(&self, labels: Labels) -> Self {
        let mut rules = Rules::clone(&self.rules);
        rules
            .spread
            .iter_mut()
            .for_each(|spread| spread.read_label_keys(&labels));
        let controller = self
            .controller
            .as_ref()
            .map(|controller| controller.with_labels(&labels).into());
        Self {
            labels,
            rules: rules.into(),
            controller,
            ..self.clone()
        }
    }
}
