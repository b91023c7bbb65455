//! Queries of the counters.

use super::{
    Index,
    ids::{CounterId, NodeId, PodId},
    node_labels::{Domain, LabelKey},
    node_set::NodeSet,
    rule_set::Peers,
    topology::Topology,
};

/// In the audit, a terminating pod still satisfies affinity. It counts for nothing else.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CountMode {
    Running,
    IncludeTerminating,
}

impl Index {
    pub fn get_topology_key(&self, peers: &Peers) -> &LabelKey {
        &self.nodes.labels[peers.key]
    }

    /// The domain in which `peers` counts the pods of `node`. `None` if the node is not eligible.
    pub fn find_counted_domain(&self, peers: &Peers, node: NodeId) -> Option<Domain> {
        let key = &self.counters[peers.get_first_counter()].key;
        key.find_domain(node, &self.nodes, &self.topologies)
            .map(|(_, domain)| domain)
    }

    pub fn count_peers(&self, peers: &Peers, domain: Domain, mode: CountMode) -> u32 {
        let count_part = |(counter, sign): &(CounterId, i32)| {
            let counts = self.counters[*counter].get_counts(domain);
            let terminating = if mode == CountMode::IncludeTerminating {
                counts.terminating
            } else {
                0
            };
            sign * (counts.running + terminating) as i32
        };
        peers.parts.iter().map(count_part).sum::<i32>() as u32
    }

    /// The running peers in all domains.
    pub fn count_all_peers(&self, peers: &Peers) -> u32 {
        let count_part = |(counter, sign): &(CounterId, i32)| {
            sign * self.counters[*counter].running_count as i32
        };
        peers.parts.iter().map(count_part).sum::<i32>() as u32
    }

    pub fn is_peer(&self, peers: &Peers, pod: PodId) -> bool {
        peers.contains_class_with(&self.classes[self.pods[pod].class].counters)
    }

    /// False if `peers` certainly selects no pod, bound or not.
    pub fn may_have_peers(&self, peers: &Peers) -> bool {
        peers
            .list_positive_counters()
            .any(|counter| !self.counters[counter].classes.is_empty())
    }

    /// The pods that the counter matches, bound or not, in no order. Empty if it has been freed.
    pub fn list_matching_pods(&self, counter: CounterId) -> impl Iterator<Item = PodId> {
        self.counters
            .get(counter)
            .into_iter()
            .flat_map(|counter| self.list_counter_pods(counter))
    }

    /// The rule sets that read the counter. Empty if it has been freed.
    pub fn list_readers(&self, counter: CounterId) -> impl Iterator<Item = super::RuleSetId> {
        self.counters
            .get(counter)
            .into_iter()
            .flat_map(|counter| counter.readers.iter())
    }

    /// Whether any matching pod is on a known node.
    pub fn has_bound_match(&self, counter: CounterId) -> bool {
        self.counters[counter].bound_count > 0
    }

    /// For spread: the lowest count of any eligible domain, or 0 with fewer than `minDomains`.
    pub fn get_min_count(&self, counter: CounterId) -> u32 {
        let counter = &self.counters[counter];
        counter.key.skew.map_or(0, |limit| {
            counter.get_min_count(self.topologies[limit.topology].count_domains(&self.nodes))
        })
    }

    /// For spread: whether `extra` more pods in `domain` would put it over `maxSkew`.
    pub fn exceeds_max_skew(&self, counter: CounterId, domain: Domain, extra: u32) -> bool {
        let count = self.counters[counter].get_counts(domain).running + extra;
        self.counters[counter]
            .key
            .skew
            .is_some_and(|limit| count > self.get_min_count(counter) + limit.max_skew)
    }

    /// For spread: the nodes whose pods are counted.
    pub fn select_eligible_nodes(&self, peers: &Peers) -> NodeSet {
        match self.find_topology(peers) {
            Some(topology) => topology.select_eligible_nodes(&self.nodes),
            None => self.get_topology_key(peers).get_labelled_nodes().clone(),
        }
    }

    /// For spread: the number of domains that have an eligible node.
    pub fn count_eligible_domains(&self, peers: &Peers) -> usize {
        match self.find_topology(peers) {
            Some(topology) => topology.count_domains(&self.nodes),
            None => self.get_topology_key(peers).list_domains().len(),
        }
    }

    fn find_topology(&self, peers: &Peers) -> Option<&Topology> {
        let limit = self.counters[peers.get_first_counter()].key.skew?;
        Some(&self.topologies[limit.topology])
    }

    /// For spread: each domain that has running pods, and their number, in no order.
    pub fn list_populated_domains(&self, peers: &Peers) -> impl Iterator<Item = (Domain, u32)> {
        let domains = self.counters[peers.get_first_counter()].list_domains();
        domains
            .map(|(domain, counts)| (domain, counts.running))
            .filter(|(_, count)| *count > 0)
    }
}
