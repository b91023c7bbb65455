//! Equivalence classes of pods, and the links between them and the counters that match them.

use super::{
    Index,
    counter::{CounterKey, TopologyCounter},
    ids::{ClassId, CounterId, IdSet, PodId, TopologyId},
    matcher::Identity,
    topology::{Eligibility, Topology},
};
use crate::model::{Labels, NAMESPACE_NAME, Name, Pod};

/// The pods with equal labels in one namespace. A selector is matched once for each class.
#[derive(Clone)]
pub struct EquivalenceClass {
    namespace: Name,
    identity: Identity,
    pub pods: IdSet<PodId>,
    pub counters: IdSet<CounterId>,
}

impl Index {
    pub(super) fn join_class(&mut self, id: PodId, pod: &Pod) -> ClassId {
        let key = (pod.key.namespace.get_id(), pod.labels.clone());
        let class = match self.class_ids.get(&key) {
            Some(class) => *class,
            None => {
                let identity = self.build_identity(&pod.key.namespace, &pod.labels);
                let namespace = pod.key.namespace.clone();
                let class = self.classes.insert(EquivalenceClass {
                    namespace,
                    identity,
                    pods: IdSet::default(),
                    counters: IdSet::default(),
                });
                self.class_ids.insert(key, class);
                self.classes_by_namespace
                    .insert(pod.key.namespace.get_id(), class);
                self.postings
                    .add_class(class, &self.classes[class].identity);
                self.link_class(class);
                class
            }
        };
        self.classes[class].pods.insert(id);
        class
    }

    pub(super) fn leave_class(&mut self, id: PodId, class: ClassId) {
        self.classes[class].pods.remove(id);
        if self.classes[class].pods.is_empty() {
            self.unlink_class(class);
            let EquivalenceClass {
                namespace,
                identity,
                ..
            } = self.classes.remove(class);
            self.postings.remove_class(class, &identity);
            self.classes_by_namespace.remove(&namespace.get_id(), class);
            self.class_ids
                .remove(&(namespace.get_id(), identity.pod_labels));
        }
    }

    /// Gives the classes of `namespace` its current labels. With `rematch`, it also matches them again.
    pub(super) fn update_namespace_classes(&mut self, namespace: &Name, rematch: bool) {
        for class in self
            .classes_by_namespace
            .get(&namespace.get_id())
            .collect::<Vec<_>>()
        {
            let identity = self.build_identity(namespace, &self.classes[class].identity.pod_labels);
            self.postings
                .remove_class(class, &self.classes[class].identity);
            self.postings.add_class(class, &identity);
            self.classes[class].identity = identity;
            if rematch {
                let pods: Vec<_> = self.classes[class].pods.iter().collect();
                pods.iter().for_each(|pod| self.count_pod(*pod, -1));
                self.unlink_class(class);
                self.link_class(class);
                pods.iter().for_each(|pod| self.count_pod(*pod, 1));
            }
        }
    }

    pub(super) fn build_identity(&self, namespace: &Name, pod_labels: &Labels) -> Identity {
        let known = self
            .namespaces
            .get(namespace)
            .map(|namespace| namespace.labels.clone());
        Identity {
            pod_labels: pod_labels.clone(),
            is_namespace_known: known.is_some(),
            namespace_labels: known.unwrap_or_else(|| {
                Labels::from_iter([(NAMESPACE_NAME.clone(), namespace.clone())])
            }),
        }
    }

    fn link_class(&mut self, id: ClassId) {
        let class = &mut self.classes[id];
        for counter_id in self.postings.list_candidate_counters(&class.identity) {
            let counter = &mut self.counters[counter_id];
            if counter.key.matcher.matches(&class.identity) {
                if counter.classes.is_empty() {
                    self.dirty.mark_membership(counter_id);
                }
                class.counters.insert(counter_id);
                counter.classes.insert(id);
            }
        }
    }

    fn unlink_class(&mut self, id: ClassId) {
        for counter in std::mem::take(&mut self.classes[id].counters).iter() {
            self.counters[counter].classes.remove(id);
            if self.counters[counter].classes.is_empty() {
                self.dirty.mark_membership(counter);
            }
        }
    }

    pub(super) fn ensure_counter(&mut self, key: CounterKey) -> CounterId {
        if let Some(id) = self.counter_ids.get(&key) {
            return *id;
        }
        let id = self.counters.get_next_id();
        let mut counter =
            TopologyCounter::new(key.clone(), self.postings.choose_keys(&key.matcher));
        for posting_key in &counter.posting_keys {
            self.postings.add_counter(id, posting_key);
            let candidates = self.postings.list_classes(posting_key);
            for class in candidates.unwrap_or_else(|| self.class_ids.values().copied().collect()) {
                if key.matcher.matches(&self.classes[class].identity) {
                    counter.classes.insert(class);
                    self.classes[class].counters.insert(id);
                }
            }
        }
        for pod in self.list_counter_pods(&counter).collect::<Vec<_>>() {
            let entry = &self.pods[pod];
            if let Some(node) = entry.state.node {
                let domain = key.find_domain(node, &self.nodes, &self.topologies);
                counter.count_pod(domain, entry.pod.terminating, entry.state.is_ready, 1);
            }
        }
        if let Some(limit) = key.skew {
            let topology = &mut self.topologies[limit.topology];
            topology.counters.insert(id);
            counter.reported_min_count = counter.get_min_count(topology.count_domains(&self.nodes));
        }
        self.counter_ids.insert(key, id);
        self.counters.insert(counter)
    }

    pub(super) fn drop_counter_if_unused(&mut self, id: CounterId) {
        if !self.counters[id].readers.is_empty() || !self.counters[id].budgets.is_empty() {
            return;
        }
        let counter = self.counters.remove(id);
        if self.dirty.is_recording() {
            let pods: Vec<_> = self.list_counter_pods(&counter).collect();
            self.dirty.released_pods.extend(pods);
        }
        self.counter_ids.remove(&counter.key);
        counter
            .posting_keys
            .iter()
            .for_each(|key| self.postings.remove_counter(id, key));
        counter
            .classes
            .iter()
            .for_each(|class| self.classes[class].counters.remove(id));
        let Some(limit) = counter.key.skew else {
            return;
        };
        self.topologies[limit.topology].counters.remove(id);
        if self.topologies[limit.topology].counters.is_empty() {
            self.honoring_topologies.remove(limit.topology);
            self.topology_ids
                .remove(&self.topologies.remove(limit.topology).eligibility);
        }
    }

    pub(super) fn ensure_topology(&mut self, eligibility: Eligibility) -> TopologyId {
        let create = |eligibility: &Eligibility| {
            let id = (self.topologies).insert(Topology::new(eligibility.clone(), &self.nodes));
            if eligibility.honors_taints() {
                self.honoring_topologies.insert(id);
            }
            id
        };
        *self
            .topology_ids
            .entry(eligibility)
            .or_insert_with_key(create)
    }

    /// The pods that the counter's matcher selects, bound or not.
    pub(super) fn list_counter_pods(
        &self,
        counter: &TopologyCounter,
    ) -> impl Iterator<Item = PodId> {
        counter
            .classes
            .iter()
            .flat_map(|class| self.classes[class].pods.iter())
    }
}
