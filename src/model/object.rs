//! An object of any kind, and a change to one.

use std::sync::Arc;

use super::{
    Budget, Claim, CsiDriver, CsiNode, Kind, Labels, Name, Namespace, Node, Pod, PodKey,
    PriorityClass, StorageClass, Volume, WorkloadSpec,
};

/// A record. Cloning one copies a pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Pod(Arc<Pod>),
    Node(Arc<Node>),
    Namespace(Arc<Namespace>),
    Claim(Arc<Claim>),
    Volume(Arc<Volume>),
    StorageClass(Arc<StorageClass>),
    CsiNode(Arc<CsiNode>),
    CsiDriver(Arc<CsiDriver>),
    Budget(Arc<Budget>),
    PriorityClass(Arc<PriorityClass>),
    Workload(Arc<WorkloadSpec>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    pub kind: Kind,
    /// `None` for a cluster-scoped kind.
    pub namespace: Option<Name>,
    pub name: Arc<str>,
}

impl Object {
    pub fn get_key(&self) -> ObjectKey {
        let (kind, namespace, name) = match self {
            Self::Pod(pod) => return pod.key.clone().into(),
            Self::Node(node) => (Kind::Node, None, &node.name),
            Self::Namespace(namespace) => (Kind::Namespace, None, &namespace.name),
            Self::Claim(claim) => (
                Kind::PersistentVolumeClaim,
                Some(&claim.namespace),
                &claim.name,
            ),
            Self::Volume(volume) => (Kind::PersistentVolume, None, &volume.name),
            Self::StorageClass(class) => (Kind::StorageClass, None, &class.name),
            Self::CsiNode(node) => (Kind::CsiNode, None, &node.name),
            Self::CsiDriver(driver) => (Kind::CsiDriver, None, &driver.name),
            Self::Budget(budget) => (
                Kind::PodDisruptionBudget,
                Some(&budget.namespace),
                &budget.name,
            ),
            Self::PriorityClass(class) => (Kind::PriorityClass, None, &class.name),
            Self::Workload(spec) => (spec.kind, Some(&spec.namespace), &spec.name),
        };
        ObjectKey {
            kind,
            namespace: namespace.cloned(),
            name: (**name).into(),
        }
    }
}

impl From<PodKey> for ObjectKey {
    fn from(key: PodKey) -> Self {
        Self {
            kind: Kind::Pod,
            namespace: Some(key.namespace),
            name: key.name,
        }
    }
}

/// The engine's only input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The object was created or updated.
    Upsert(Object),
    /// The object was deleted or, for a pod or a Job, has finished.
    Delete(ObjectKey),
}

impl Change {
    pub fn get_key(&self) -> ObjectKey {
        match self {
            Self::Upsert(object) => object.get_key(),
            Self::Delete(key) => key.clone(),
        }
    }

    /// The change that deletes the same object.
    pub fn to_deletion(&self) -> Self {
        Self::Delete(self.get_key())
    }
}

impl From<Pod> for Change {
    fn from(pod: Pod) -> Self {
        Self::Upsert(Object::Pod(pod.into()))
    }
}

impl From<Node> for Change {
    fn from(node: Node) -> Self {
        Self::Upsert(Object::Node(node.into()))
    }
}

impl From<Namespace> for Change {
    fn from(namespace: Namespace) -> Self {
        Self::Upsert(Object::Namespace(namespace.into()))
    }
}

/// An object before and after a change to its record. `None` means that it does not exist.
#[derive(Clone, Debug)]
pub enum Diff {
    Pod(Option<Arc<Pod>>, Option<Arc<Pod>>),
    Node(Option<Arc<Node>>, Option<Arc<Node>>),
    Namespace(Option<Arc<Namespace>>, Option<Arc<Namespace>>),
    /// An object of an optional kind.
    Other(Kind),
}

impl Diff {
    /// The labels before and after, if they have changed and nothing else has.
    pub fn find_relabelling(&self) -> Option<(&Labels, &Labels)> {
        match self {
            Self::Pod(Some(before), Some(after)) if before.labels != after.labels => {
                let labels = after.labels.clone();
                (**after
                    == Pod {
                        labels,
                        ..Pod::clone(before)
                    })
                .then_some((&before.labels, &after.labels))
            }
            Self::Node(Some(before), Some(after)) if before.labels != after.labels => {
                let labels = after.labels.clone();
                (**after
                    == Node {
                        labels,
                        ..Node::clone(before)
                    })
                .then_some((&before.labels, &after.labels))
            }
            Self::Namespace(Some(before), Some(after)) if before.labels != after.labels => {
                let labels = after.labels.clone();
                (**after
                    == Namespace {
                        labels,
                        ..Namespace::clone(before)
                    })
                .then_some((&before.labels, &after.labels))
            }
            _ => None,
        }
    }
}
