//! The cluster's records, and the counters that let a filter evaluate one pod without scanning others.
//!
//! A change costs what it touches: the affected pods are subtracted from every count, the record is
//! replaced, and the pods are added again.

mod budgets;
mod capacity;
mod classes;
mod counter;
mod dirty;
mod ids;
mod journal;
mod label_keys;
mod matcher;
mod node_labels;
mod node_order;
mod node_set;
mod nodes;
mod objects;
mod peers;
mod pod_context;
mod pods;
mod postings;
mod priority_classes;
mod rule_set;
mod storage;
mod topology;
mod usage;
mod workloads;

use std::{collections::hash_map::Entry, hash::Hash, sync::Arc};

pub use dirty::{DirtySet, Input, Inputs};
use foldhash::HashMap;
pub use ids::{BudgetId, CounterId, Groups, IdSet, NodeId, PodId, RuleSetId, WorkloadId};
use internment::ArcIntern;
pub use journal::Checkpoint;
pub use node_labels::Domain;
pub use node_set::NodeSet;
pub use peers::CountMode;
pub use pod_context::PodContext;
pub use rule_set::Peers;
pub use workloads::{Location, OwnerCounts};

use self::{
    budgets::BudgetEntry,
    classes::EquivalenceClass,
    counter::{CounterKey, TopologyCounter},
    ids::{ClassId, Table, TopologyId},
    journal::Undo,
    nodes::Nodes,
    pods::PodEntry,
    postings::Postings,
    priority_classes::PriorityClasses,
    rule_set::RuleSet,
    storage::Storage,
    topology::{Eligibility, Topology},
    workloads::WorkloadEntry,
};
use crate::model::{
    Kind, Kinds, Labels, Name, NameId, Namespace, PodKey, Rules, TransientTaints, WorkloadKey,
};

/// A clone shares every record, and copies the counters.
#[derive(Clone)]
pub struct Index {
    nodes: Nodes,
    namespaces: HashMap<Name, Arc<Namespace>>,
    /// The number of terms that read each namespace label.
    namespace_key_reader_counts: HashMap<Name, u32>,
    storage: Storage,
    priority_classes: PriorityClasses,

    pods: Table<PodId, PodEntry>,
    pod_ids: HashMap<PodKey, PodId>,
    unbound_pods: IdSet<PodId>,
    pods_by_unknown_node: Groups<Name, PodId>,
    workloads: Table<WorkloadId, WorkloadEntry>,
    workload_ids: HashMap<WorkloadKey, WorkloadId>,
    budgets: Table<BudgetId, BudgetEntry>,
    budget_ids: HashMap<(Name, Name), BudgetId>,

    classes: Table<ClassId, EquivalenceClass>,
    /// By namespace and pod labels.
    class_ids: HashMap<(NameId, Labels), ClassId>,
    classes_by_namespace: Groups<NameId, ClassId>,
    postings: Postings,
    rule_sets: Table<RuleSetId, RuleSet>,
    rule_set_ids: HashMap<ArcIntern<Rules>, RuleSetId>,
    /// Rule sets that lost their last pod. They are freed late, since an update removes a pod to add it again.
    idle_rule_sets: Vec<RuleSetId>,
    counters: Table<CounterId, TopologyCounter>,
    counter_ids: HashMap<CounterKey, CounterId>,
    topologies: Table<TopologyId, Topology>,
    topology_ids: HashMap<Eligibility, TopologyId>,
    /// The topologies with `nodeTaintsPolicy: Honor`.
    honoring_topologies: IdSet<TopologyId>,

    /// By [`Kind`], for the optional kinds.
    object_counts: Vec<usize>,
    available_kinds: Kinds,
    has_all_namespaces: bool,
    transient_taints: Arc<TransientTaints>,
    dirty: DirtySet,
    journal: Vec<Undo>,
}

impl Index {
    pub fn new(transient_taints: TransientTaints) -> Self {
        Self {
            nodes: Nodes::default(),
            namespaces: HashMap::default(),
            namespace_key_reader_counts: HashMap::default(),
            storage: Storage::default(),
            priority_classes: PriorityClasses::default(),
            pods: Table::default(),
            pod_ids: HashMap::default(),
            unbound_pods: IdSet::default(),
            pods_by_unknown_node: Groups::default(),
            workloads: Table::default(),
            workload_ids: HashMap::default(),
            budgets: Table::default(),
            budget_ids: HashMap::default(),
            classes: Table::default(),
            class_ids: HashMap::default(),
            classes_by_namespace: Groups::default(),
            postings: Postings::default(),
            rule_sets: Table::default(),
            rule_set_ids: HashMap::default(),
            idle_rule_sets: Vec::new(),
            counters: Table::default(),
            counter_ids: HashMap::default(),
            topologies: Table::default(),
            topology_ids: HashMap::default(),
            honoring_topologies: IdSet::default(),
            object_counts: vec![0; Kinds::all().len()],
            available_kinds: Kinds::all(),
            has_all_namespaces: true,
            transient_taints: transient_taints.into(),
            dirty: DirtySet::default(),
            journal: Vec::new(),
        }
    }

    pub fn get_nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub fn get_storage(&self) -> &Storage {
        &self.storage
    }

    pub fn get_priority_classes(&self) -> &PriorityClasses {
        &self.priority_classes
    }

    pub fn find_namespace(&self, name: &Name) -> Option<&Arc<Namespace>> {
        self.namespaces.get(name)
    }

    /// False if the namespace certainly does not exist, or has neither an object nor a pod in the input.
    pub fn may_have_namespace(&self, name: &Name) -> bool {
        !self.has_all_namespaces
            || self.namespaces.contains_key(name)
            || self.list_namespace_pods(name).next().is_some()
    }

    /// In no order.
    pub fn list_namespaces(&self) -> impl Iterator<Item = &Arc<Namespace>> {
        self.namespaces.values()
    }

    /// The pods of the cluster in `namespace`, in no order.
    pub fn list_namespace_pods(&self, namespace: &Name) -> impl Iterator<Item = PodId> {
        let classes = self.classes_by_namespace.get(&namespace.get_id());
        let pods = classes.flat_map(|class| self.classes[class].pods.iter());
        pods.filter(|pod| self.find_cluster_pod(*pod) == Some(*pod))
    }

    /// The pods whose `nodeName` is `name`, whether that node is known or not, in no order.
    pub fn list_pods_bound_to(&self, name: &Name) -> impl Iterator<Item = PodId> {
        let on_known_node = self
            .nodes
            .find_id(name)
            .into_iter()
            .flat_map(|node| self.nodes.list_pods(node));
        on_known_node.chain(self.pods_by_unknown_node.get(name))
    }

    /// The rules of a rule set, and the pods that have them.
    pub fn get_rule_set(&self, id: RuleSetId) -> (&Rules, &IdSet<PodId>) {
        (&self.rule_sets[id].rules, &self.rule_sets[id].pods)
    }

    /// Whether every object of `kind` is in the index. If not, what depends on one is unknown.
    pub fn is_available(&self, kind: Kind) -> bool {
        self.available_kinds.contains(kind)
    }

    /// Returns whether that changed the set.
    pub fn set_available_kinds(&mut self, kinds: Kinds) -> bool {
        let kinds = kinds | Kind::REQUIRED | Kind::MANIFEST_ONLY;
        let is_changed = std::mem::replace(&mut self.available_kinds, kinds) != kinds;
        if is_changed {
            self.dirty.inputs = Inputs::all();
        }
        is_changed
    }

    /// False if only one namespace's pods were read, so that what else runs on a node is unknown.
    pub fn has_all_namespaces(&self) -> bool {
        self.has_all_namespaces
    }

    pub fn limit_to_one_namespace(&mut self) {
        self.has_all_namespaces = false;
    }

    /// Brings [`Nodes::list_emptiest_first`] up to date.
    pub fn refresh_node_order(&mut self) {
        self.nodes.refresh_order();
    }

    /// Whether no object is left, and nothing that was derived from one.
    pub fn is_empty(&self) -> bool {
        let map_lengths = [
            self.namespaces.len(),
            self.namespace_key_reader_counts.len(),
            self.priority_classes.0.len(),
            self.pods.len() + self.pod_ids.len() + self.unbound_pods.len(),
            self.workloads.len() + self.workload_ids.len(),
            self.budgets.len() + self.budget_ids.len(),
            self.classes.len() + self.class_ids.len(),
            self.rule_sets.len() + self.rule_set_ids.len(),
            self.counters.len() + self.counter_ids.len(),
            self.topologies.len() + self.topology_ids.len() + self.honoring_topologies.len(),
        ];
        map_lengths
            .iter()
            .chain(&self.object_counts)
            .all(|length| *length == 0)
            && self.nodes.is_cleared()
            && self.storage.is_empty()
            && self.pods_by_unknown_node.is_empty()
            && self.classes_by_namespace.is_empty()
            && self.postings.is_empty()
    }
}

/// Adds `step` to the count of `key`, and removes a count of 0.
fn add_to_count<K: Eq + Hash>(counts: &mut HashMap<K, u32>, key: K, step: i32) {
    match counts.entry(key) {
        Entry::Vacant(entry) => drop(entry.insert(0u32.strict_add_signed(step))),
        Entry::Occupied(mut entry) => {
            *entry.get_mut() = entry.get().strict_add_signed(step);
            if *entry.get() == 0 {
                entry.remove();
            }
        }
    }
}
