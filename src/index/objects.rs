//! Finding and replacing objects other than pods.

use std::{hash::Hash, sync::Arc};

use foldhash::HashMap;

use super::{Index, dirty::Input, ids::NodeId, pods::PodState};
use crate::model::{
    Kind, Name, Namespace, Node, Object, ObjectKey, PodKey, Taint, Workload, ZONE_LABELS,
};

impl Index {
    pub fn find_object(&self, key: &ObjectKey) -> Option<Object> {
        let (namespace, name) = (
            key.namespace.clone().unwrap_or_default(),
            Name::from(&*key.name),
        );
        let storage = &self.storage;
        Some(match key.kind {
            Kind::Pod => Object::Pod(
                self.get_pod(self.find_pod(&PodKey {
                    namespace,
                    name: key.name.clone(),
                })?)
                .clone(),
            ),
            Kind::Node => Object::Node(self.nodes.find(&name)?.clone()),
            Kind::Namespace => Object::Namespace(self.namespaces.get(&name)?.clone()),
            Kind::PriorityClass => {
                Object::PriorityClass(self.priority_classes.0.get(&name)?.clone())
            }
            Kind::StorageClass => Object::StorageClass(storage.find_class(&name)?.clone()),
            Kind::CsiDriver => Object::CsiDriver(storage.find_csi_driver(&name)?.clone()),
            Kind::CsiNode => Object::CsiNode(storage.find_csi_node(&name)?.clone()),
            Kind::PersistentVolume => Object::Volume(storage.find_volume(&name)?.clone()),
            Kind::PersistentVolumeClaim => {
                Object::Claim(storage.find_claim(&namespace, &name)?.clone())
            }
            Kind::PodDisruptionBudget => {
                Object::Budget(self.find_budget(&(namespace, name))?.clone())
            }
            Kind::Deployment
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job
            | Kind::ReplicaSet
            | Kind::CronJob => {
                let workload = self.find_workload(&(
                    namespace,
                    Workload {
                        kind: key.kind.get_name().into(),
                        name,
                    },
                ))?;
                Object::Workload(self.get_workload_spec(workload)?.clone())
            }
        })
    }

    /// Adds `object` if `is_present`, in place of the one with the same key, and removes that otherwise.
    pub fn set_object(&mut self, object: &Object, is_present: bool) {
        let count_change = match object {
            Object::Pod(pod) => {
                self.find_pod(&pod.key).map(|id| self.remove_pod(id));
                is_present.then(|| self.add_pod(pod.clone()));
                return;
            }
            Object::Node(node) => {
                return self.set_node(&node.name, is_present.then(|| node.clone()));
            }
            Object::Namespace(namespace) => {
                return self.set_namespace(&namespace.name, is_present.then(|| namespace.clone()));
            }
            Object::Workload(spec) => {
                return self
                    .set_workload_spec(spec.get_workload_key(), is_present.then(|| spec.clone()));
            }
            Object::Budget(budget) => {
                let key = (budget.namespace.clone(), budget.name.clone());
                let existed = self.find_budget(&key).is_some();
                self.set_budget(key, is_present.then(|| budget.clone()));
                (Kind::PodDisruptionBudget, existed)
            }
            Object::PriorityClass(class) => {
                let before = replace(&mut self.priority_classes.0, &class.name, class, is_present);
                self.resolve_priorities();
                (Kind::PriorityClass, before.is_some())
            }
            Object::Claim(claim) => {
                let key = (claim.namespace.clone(), claim.name.clone());
                (
                    Kind::PersistentVolumeClaim,
                    replace(&mut self.storage.claims, &key, claim, is_present).is_some(),
                )
            }
            Object::Volume(volume) => {
                let before = replace(&mut self.storage.volumes, &volume.name, volume, is_present);
                for (volume, step) in [(is_present.then_some(volume), 1), (before.as_ref(), -1)] {
                    let Some(volume) = volume else { continue };
                    self.storage.count_volume(volume, step);
                    let terms = volume.node_affinity.iter().flat_map(|terms| terms.iter());
                    let zone_keys = ZONE_LABELS
                        .iter()
                        .filter(|_| !volume.zone_labels.is_empty());
                    self.count_key_readers(
                        terms
                            .flat_map(|term| &term.expressions)
                            .map(|one| &one.key)
                            .chain(zone_keys),
                        step,
                    );
                }
                (Kind::PersistentVolume, before.is_some())
            }
            Object::StorageClass(class) => {
                let before = replace(&mut self.storage.classes, &class.name, class, is_present);
                for (class, step) in [(is_present.then_some(class), 1), (before.as_ref(), -1)] {
                    let terms = class
                        .iter()
                        .flat_map(|class| &class.allowed_topologies)
                        .flat_map(|terms| terms.iter());
                    self.count_key_readers(
                        terms.flat_map(|term| &term.expressions).map(|one| &one.key),
                        step,
                    );
                }
                (Kind::StorageClass, before.is_some())
            }
            Object::CsiNode(node) => (
                Kind::CsiNode,
                replace(&mut self.storage.csi_nodes, &node.name, node, is_present).is_some(),
            ),
            Object::CsiDriver(driver) => (
                Kind::CsiDriver,
                replace(
                    &mut self.storage.csi_drivers,
                    &driver.name,
                    driver,
                    is_present,
                )
                .is_some(),
            ),
        };
        let (kind, existed) = count_change;
        self.object_counts[kind as usize] =
            self.object_counts[kind as usize] + usize::from(is_present) - usize::from(existed);
        if kind != Kind::PodDisruptionBudget {
            self.dirty.mark_input(Input::Storage);
        }
    }

    /// The number of objects of `kind`. Pods that are not bound are left out.
    pub fn count_objects(&self, kind: Kind) -> usize {
        match kind {
            Kind::Pod => self.count_bound_pods(),
            Kind::Node => self.nodes.len(),
            Kind::Namespace => self.namespaces.len(),
            other => self.object_counts[other as usize],
        }
    }

    /// `node` with the `transient` flag of each taint set.
    pub fn classify_taints(&self, node: Arc<Node>) -> Arc<Node> {
        if node
            .taints
            .iter()
            .all(|taint| taint.transient == self.transient_taints.contains(taint))
        {
            return node;
        }
        let classify = |taint: &Taint| Taint {
            transient: self.transient_taints.contains(taint),
            ..taint.clone()
        };
        Arc::new(Node {
            taints: node.taints.iter().map(classify).collect(),
            ..Node::clone(&node)
        })
    }

    /// Whether replacing the node `before` by `after` can change the result of a check.
    pub fn is_node_change_read(&self, before: Option<&Node>, after: Option<&Node>) -> bool {
        let (Some(before), Some(after)) = (before, after) else {
            return true;
        };
        self.has_read_label_changed(before, after)
            || before.taints != after.taints
            || before.cordoned != after.cordoned
            || before.allocatable != after.allocatable
            || before.ignored != after.ignored
            || before.unreadable != after.unreadable
    }

    /// Whether replacing the namespace `before` by `after` can change which pods a term selects.
    pub fn is_namespace_change_read(
        &self,
        before: Option<&Namespace>,
        after: Option<&Namespace>,
    ) -> bool {
        let (Some(before), Some(after)) = (before, after) else {
            return !self.namespace_key_reader_counts.is_empty();
        };
        before
            .labels
            .list_changed_keys(&after.labels)
            .any(|key| self.namespace_key_reader_counts.contains_key(key))
    }

    fn has_read_label_changed(&self, before: &Node, after: &Node) -> bool {
        before.labels != after.labels
            && before
                .labels
                .list_changed_keys(&after.labels)
                .any(|key| self.nodes.labels.is_read(key))
    }

    fn set_node(&mut self, name: &Name, after: Option<Arc<Node>>) {
        let after = after.map(|node| self.classify_taints(node));
        let before_id = self.nodes.find_id(name);
        let before = before_id.map(|id| &*self.nodes[id]);
        if self.is_node_change_read(before, after.as_deref()) {
            self.dirty.mark_input(Input::Nodes);
        }
        let has_same_labels = before
            .zip(after.as_deref())
            .is_some_and(|(before, after)| !self.has_read_label_changed(before, after));
        let has_new_honored_taints = !self.honoring_topologies.is_empty()
            && before.map(|node| &node.taints) != after.as_ref().map(|node| &node.taints);
        let mut topologies = Vec::new();
        if !has_same_labels {
            let affected = self.topologies.iter().filter(|(_, topology)| {
                topology.is_affected(&self.nodes, before_id, after.as_deref())
            });
            topologies.extend(affected.map(|(id, _)| id));
        }
        let pods: Vec<_> = match before_id {
            Some(_) if has_same_labels && !has_new_honored_taints => Vec::new(),
            Some(id) => self.nodes.list_pods(id).collect(),
            None => self.pods_by_unknown_node.take(name).iter().collect(),
        };

        pods.iter().for_each(|pod| self.count_pod(*pod, -1));
        if let Some(id) = before_id {
            topologies
                .iter()
                .for_each(|topology| self.topologies[*topology].remove_node(&self.nodes, id));
        }
        let after_id: Option<NodeId> = after.map(|node| self.nodes.put(node));
        match (before_id, after_id) {
            (_, Some(id)) => topologies
                .iter()
                .for_each(|topology| self.topologies[*topology].add_node(&self.nodes, id)),
            (Some(id), None) => self.nodes.remove(id),
            (None, None) => {}
        }
        for pod in pods {
            self.pods[pod].state = PodState {
                node: after_id,
                ..self.pods[pod].state
            };
            self.count_pod(pod, 1);
            if after_id.is_none() {
                self.pods_by_unknown_node.insert(name.clone(), pod);
            }
        }

        if self.dirty.is_recording() {
            if has_new_honored_taints {
                topologies.extend(self.honoring_topologies.iter());
            }
            let counters = topologies
                .iter()
                .flat_map(|topology| self.topologies[*topology].counters.iter());
            let moved: Vec<_> = counters
                .filter(|id| self.get_min_count(*id) != self.counters[*id].reported_min_count)
                .collect();
            self.dirty
                .counts
                .extend(moved.into_iter().map(|counter| (counter, None)));
        }
    }

    fn set_namespace(&mut self, name: &Name, after: Option<Arc<Namespace>>) {
        let rematch = self.is_namespace_change_read(
            self.namespaces.get(name).map(|one| &**one),
            after.as_deref(),
        );
        match after {
            Some(namespace) => self.namespaces.insert(name.clone(), namespace),
            None => self.namespaces.remove(name),
        };
        self.update_namespace_classes(name, rematch);
        if rematch {
            self.dirty.mark_input(Input::Templates);
        }
    }

    /// Updates the priority of the pods that have none in their spec.
    fn resolve_priorities(&mut self) {
        let resolved = self.pods.iter().map(|(id, entry)| {
            (
                id,
                entry,
                self.priority_classes.resolve_priority(&entry.pod.spec),
            )
        });
        let changed = resolved.filter(|(_, entry, priority)| entry.priority != *priority);
        for (id, priority) in changed
            .map(|(id, _, priority)| (id, priority))
            .collect::<Vec<_>>()
        {
            self.count_pod(id, -1);
            self.pods[id].priority = priority;
            self.count_pod(id, 1);
        }
    }

    fn count_key_readers<'a>(&mut self, keys: impl Iterator<Item = &'a Name>, step: i32) {
        for key in keys {
            if step > 0 {
                self.nodes.labels.add_reader(key);
            } else {
                self.nodes.labels.remove_reader(key);
            }
        }
    }
}

/// Inserts `value` under `key` if `is_present`, and removes the key otherwise. Returns the old value.
fn replace<K: Clone + Eq + Hash, V: Clone>(
    map: &mut HashMap<K, V>,
    key: &K,
    value: &V,
    is_present: bool,
) -> Option<V> {
    if is_present {
        map.insert(key.clone(), value.clone())
    } else {
        map.remove(key)
    }
}
