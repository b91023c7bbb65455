//! The nodes by label key and value.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    ids::{Id, KeyId, NodeId, Table},
    node_set::{NodeGroup, NodeSet},
};
use crate::model::{Labels, Name, NameId, Operator, Requirement};

/// One value of a label key on nodes.
pub type Domain = NameId;

#[derive(Clone, Default)]
pub struct NodeLabels {
    ids: HashMap<Name, KeyId>,
    keys: Table<KeyId, LabelKey>,
}

#[derive(Clone, Default)]
pub struct LabelKey {
    name: Name,
    domains: HashMap<Domain, (Name, NodeGroup)>,
    labelled_nodes: NodeSet,
    /// The rules, volumes and counters that read the key.
    reader_count: u32,
    /// By node id. It is empty while `reader_count` is 0.
    node_domains: Vec<Option<Domain>>,
    /// Changes whenever a node joins or leaves a domain that has other nodes. The pods of a domain's
    /// only node are counted after it joins and uncounted before it leaves, which updates every cache.
    version: u64,
}

impl LabelKey {
    pub fn get_name(&self) -> &Name {
        &self.name
    }

    pub fn get_domain(&self, node: NodeId) -> Option<Domain> {
        self.node_domains.get(node.get_slot()).copied().flatten()
    }

    pub fn get_value(&self, domain: Domain) -> Option<&Name> {
        self.domains.get(&domain).map(|(value, _)| value)
    }

    pub fn get_nodes(&self, domain: Domain) -> Option<&NodeGroup> {
        self.domains.get(&domain).map(|(_, nodes)| nodes)
    }

    pub fn get_labelled_nodes(&self) -> &NodeSet {
        &self.labelled_nodes
    }

    /// Each value and its nodes, in no order.
    pub fn list_domains(&self) -> impl ExactSizeIterator<Item = (&Name, &NodeGroup)> {
        self.domains.values().map(|(value, nodes)| (value, nodes))
    }

    /// Adds the nodes of `domain` to `nodes`, or removes them.
    pub fn write_domain(&self, domain: Domain, nodes: &mut NodeSet, is_member: bool) {
        if let Some(group) = self.get_nodes(domain) {
            group.write_to(nodes, is_member);
        }
    }

    /// Narrows `nodes` to those in the domains with the lowest `get_count`, if any has this key.
    pub fn retain_lowest_domains(&self, nodes: &mut NodeSet, get_count: impl Fn(Domain) -> u32) {
        let populated = self
            .domains
            .iter()
            .filter(|(_, (_, group))| group.intersects(nodes));
        let counts: SmallVec<_, 8> = populated
            .map(|(domain, (_, group))| (get_count(*domain), group))
            .collect();
        let Some(lowest) = counts.iter().map(|(count, _)| *count).min() else {
            return;
        };
        nodes.intersect(&self.labelled_nodes);
        for (_, group) in counts.iter().filter(|(count, _)| *count > lowest) {
            group.write_to(nodes, false);
        }
    }

    /// The number of domains that have a node of `nodes`, all of which must have this key.
    pub(super) fn count_domains_in(&self, nodes: &NodeSet) -> usize {
        if self.domains.len() == self.labelled_nodes.len() {
            return nodes.len();
        }
        self.list_domains()
            .filter(|(_, group)| group.intersects(nodes))
            .count()
    }

    pub(super) fn get_version(&self) -> u64 {
        self.version
    }

    fn set_node(&mut self, node: NodeId, value: &Name, is_member: bool) {
        let domain = value.get_id();
        let (_, nodes) = self
            .domains
            .entry(domain)
            .or_insert_with(|| (value.clone(), NodeGroup::default()));
        self.version += u64::from(nodes.iter().any(|other| other != node));
        nodes.set(node, is_member);
        if nodes.is_empty() {
            self.domains.remove(&domain);
        }
        self.labelled_nodes.set(node, is_member);
        if self.reader_count > 0 {
            set_node_domain(&mut self.node_domains, node, is_member.then_some(domain));
        }
    }
}

fn set_node_domain(node_domains: &mut Vec<Option<Domain>>, node: NodeId, domain: Option<Domain>) {
    if node_domains.len() <= node.get_slot() {
        node_domains.resize(node.get_slot() + 1, None);
    }
    node_domains[node.get_slot()] = domain;
}

impl NodeLabels {
    pub fn find(&self, name: &Name) -> Option<&LabelKey> {
        Some(&self.keys[*self.ids.get(name)?])
    }

    /// The keys under which some node has `value`, in no order.
    pub fn list_keys_with_value(&self, value: &Name) -> impl Iterator<Item = &Name> {
        let keys = self.keys.iter().map(|(_, key)| key);
        keys.filter(|key| key.get_nodes(value.get_id()).is_some())
            .map(LabelKey::get_name)
    }

    /// The keys that a rule or a volume reads, in no order.
    pub(super) fn list_read_keys(&self) -> impl Iterator<Item = &Name> {
        self.ids.keys().filter(|name| self.is_read(name))
    }

    /// Whether any rule or volume reads the key.
    pub fn is_read(&self, name: &Name) -> bool {
        self.find(name).is_some_and(|key| key.reader_count > 0)
    }

    /// Registers a reader. The id stays valid until the matching call of `remove_reader`.
    pub(super) fn add_reader(&mut self, name: &Name) -> KeyId {
        let id = self.ensure_key(name);
        let key = &mut self.keys[id];
        key.reader_count += 1;
        if key.reader_count == 1 {
            for (domain, (_, nodes)) in &key.domains {
                nodes
                    .iter()
                    .for_each(|node| set_node_domain(&mut key.node_domains, node, Some(*domain)));
            }
        }
        id
    }

    pub(super) fn remove_reader(&mut self, name: &Name) {
        let id = self.ensure_key(name);
        let key = &mut self.keys[id];
        key.reader_count -= 1;
        if key.reader_count == 0 {
            key.node_domains = Vec::new();
        }
        self.drop_if_unused(id);
    }

    pub(super) fn relabel(&mut self, node: NodeId, before: &Labels, after: &Labels) {
        if before == after {
            return;
        }
        for name in before.list_changed_keys(after) {
            let id = self.ensure_key(name);
            if let Some(value) = before.get(name) {
                self.keys[id].set_node(node, value, false);
            }
            if let Some(value) = after.get(name) {
                self.keys[id].set_node(node, value, true);
            }
            self.drop_if_unused(id);
        }
    }

    /// Removes from `nodes` those that do not meet `requirement`.
    pub fn retain_matching(&self, requirement: &Requirement, nodes: &mut NodeSet) {
        let Some(key) = self.find(&requirement.key) else {
            if !requirement.accepts(None) {
                *nodes = NodeSet::default();
            }
            return;
        };
        let values: Vec<&Name> = match &requirement.operator {
            Operator::Exists => return nodes.intersect(&key.labelled_nodes),
            Operator::DoesNotExist => return nodes.subtract(&key.labelled_nodes),
            Operator::NotIn(values) => {
                return values
                    .iter()
                    .for_each(|value| key.write_domain(value.get_id(), nodes, false));
            }
            Operator::Equals(value) => vec![value],
            Operator::In(values) => values.iter().collect(),
            Operator::Gt(_) | Operator::Lt(_) => {
                let values = key.list_domains().map(|(value, _)| value);
                values
                    .filter(|value| requirement.accepts(Some(value)))
                    .collect()
            }
        };
        let mut matching = nodes.new_empty();
        for value in values {
            key.write_domain(value.get_id(), &mut matching, true);
        }
        nodes.intersect(&matching);
    }

    pub(super) fn count_keys(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn ensure_key(&mut self, name: &Name) -> KeyId {
        if let Some(id) = self.ids.get(name) {
            return *id;
        }
        let id = self.keys.insert(LabelKey {
            name: name.clone(),
            ..LabelKey::default()
        });
        self.ids.insert(name.clone(), id);
        id
    }

    fn drop_if_unused(&mut self, id: KeyId) {
        if self.keys[id].reader_count == 0 && self.keys[id].domains.is_empty() {
            self.ids.remove(&self.keys.remove(id).name);
        }
    }
}

impl std::ops::Index<KeyId> for NodeLabels {
    type Output = LabelKey;

    fn index(&self, id: KeyId) -> &LabelKey {
        &self.keys[id]
    }
}
