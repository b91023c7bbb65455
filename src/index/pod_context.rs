//! The index as filters and checks read it for one pod: every count leaves that pod out.

use std::sync::Arc;

use super::{
    Index,
    ids::{CounterId, IdSet, NodeId, PodId},
    node_labels::Domain,
    node_set::NodeSet,
    peers::CountMode,
    rule_set::{Peers, RuleSet},
};
use crate::model::{Pod, PodTerm, Rules, Spread, Weighted};

/// `retain_least_populated` compares the domains of a key one by one up to this many.
const MAX_COMPARED_DOMAINS: usize = 16;

#[derive(Clone, Copy)]
struct LinkedPod<'a> {
    pod: &'a Arc<Pod>,
    rule_set: &'a RuleSet,
    /// The counters that match the pod.
    counters: &'a IdSet<CounterId>,
}

#[derive(Clone, Copy)]
pub struct PodContext<'a> {
    pub index: &'a Index,
    pub id: PodId,
    pub pod: &'a Pod,
    pub rules: &'a Rules,
    subject: LinkedPod<'a>,
    /// The running pod that the counts leave out, and its node: the subject, or the pod that it replaces.
    excluded: Option<(LinkedPod<'a>, NodeId)>,
}

impl Index {
    pub fn get_context(&self, id: PodId) -> PodContext<'_> {
        let entry = &self.pods[id];
        let subject = LinkedPod {
            pod: &entry.pod,
            rule_set: &self.rule_sets[entry.rule_set],
            counters: &self.classes[entry.class].counters,
        };
        let excluded = entry
            .state
            .node
            .filter(|_| !entry.pod.terminating)
            .map(|node| (subject, node));
        PodContext {
            index: self,
            id,
            pod: &entry.pod,
            rules: &entry.pod.rules,
            subject,
            excluded,
        }
    }
}

impl<'a> PodContext<'a> {
    /// The context of the pod that the controller would create once this one is gone.
    /// An unbound pod is scheduled with its own spec, so it is its own replacement.
    pub fn get_replacement(&self) -> Self {
        match self
            .index
            .find_updated_replacement(self.id)
            .filter(|_| self.pod.node.is_some())
        {
            Some(id) => Self {
                excluded: self.excluded,
                ..self.index.get_context(id)
            },
            None => *self,
        }
    }

    /// The node of the running pod that the counts leave out.
    pub fn get_current_node(&self) -> Option<NodeId> {
        self.excluded.map(|(_, node)| node)
    }

    /// The running pod that the counts leave out.
    pub fn get_excluded_pod(&self) -> Option<&'a Arc<Pod>> {
        self.excluded.map(|(excluded, _)| excluded.pod)
    }

    /// The running pod that the counts leave out, if it is on `node`.
    pub fn find_excluded_pod_on(&self, node: NodeId) -> Option<&'a Arc<Pod>> {
        self.get_excluded_pod()
            .filter(|_| self.get_current_node() == Some(node))
    }

    pub fn list_affinity(&self) -> impl Iterator<Item = (&'a PodTerm, &'a Peers)> + use<'a> {
        self.rules
            .affinity
            .iter()
            .zip(&self.subject.rule_set.affinity)
    }

    pub fn list_anti_affinity(&self) -> impl Iterator<Item = (&'a PodTerm, &'a Peers)> + use<'a> {
        self.rules
            .anti_affinity
            .iter()
            .zip(&self.subject.rule_set.anti_affinity)
    }

    pub fn list_preferred_affinity(
        &self,
    ) -> impl Iterator<Item = (&'a Weighted<PodTerm>, &'a Peers)> + use<'a> {
        self.rules
            .preferred_affinity
            .iter()
            .zip(&self.subject.rule_set.preferred_affinity)
    }

    pub fn list_preferred_anti_affinity(
        &self,
    ) -> impl Iterator<Item = (&'a Weighted<PodTerm>, &'a Peers)> + use<'a> {
        self.rules
            .preferred_anti_affinity
            .iter()
            .zip(&self.subject.rule_set.preferred_anti_affinity)
    }

    pub fn list_spread(&self) -> impl Iterator<Item = (&'a Spread, &'a Peers)> + use<'a> {
        self.rules.spread.iter().zip(&self.subject.rule_set.spread)
    }

    pub fn list_hard_spread(&self) -> impl Iterator<Item = (&'a Spread, &'a Peers)> + use<'a> {
        self.list_spread().filter(|(spread, _)| spread.hard)
    }

    pub fn list_soft_spread(&self) -> impl Iterator<Item = (&'a Spread, &'a Peers)> + use<'a> {
        self.list_spread().filter(|(spread, _)| !spread.hard)
    }

    /// The pods that match all required affinity terms at once, for each of the terms' keys.
    pub fn get_affinity_groups(&self) -> &'a [Peers] {
        &self.subject.rule_set.affinity_groups
    }

    /// Counters of the pods that a term may select, in namespaces whose labels are unknown.
    pub fn get_unknown_namespace_counters(&self) -> &'a [CounterId] {
        &self.subject.rule_set.unknown_namespace_counters
    }

    pub fn needs_unknown_namespace_labels(&self) -> bool {
        self.get_unknown_namespace_counters()
            .iter()
            .any(|counter| self.index.has_bound_match(*counter))
    }

    /// Whether a term covers a namespace whose pods were not read.
    pub fn needs_other_namespaces(&self) -> bool {
        !self.index.has_all_namespaces()
            && self
                .rules
                .list_pod_terms()
                .any(|term| !term.covers_only(&self.pod.key.namespace))
    }

    /// The counters that match the pod.
    pub fn list_matching_counters(&self) -> impl Iterator<Item = CounterId> + use<'a> {
        self.subject.counters.iter()
    }

    /// Whether `peers` selects the pod itself.
    pub fn is_among(&self, peers: &Peers) -> bool {
        peers.contains_class_with(self.subject.counters)
    }

    /// The node's value of the topology key, whether the node is eligible or not.
    pub fn get_domain(&self, peers: &Peers, node: NodeId) -> Option<Domain> {
        self.index.get_topology_key(peers).get_domain(node)
    }

    /// The domain in which `peers` counts the pods of the current node.
    pub fn get_own_domain(&self, peers: &Peers) -> Option<Domain> {
        self.index
            .find_counted_domain(peers, self.get_current_node()?)
    }

    /// The other selected pods in the node's domain, or `None` if the node lacks the key.
    pub fn count_peers_in_node_domain(
        &self,
        peers: &Peers,
        node: NodeId,
        mode: CountMode,
    ) -> Option<u32> {
        Some(self.count_peers(peers, self.get_domain(peers, node)?, mode))
    }

    /// The other selected pods in `domain`.
    pub fn count_peers(&self, peers: &Peers, domain: Domain, mode: CountMode) -> u32 {
        let count = self.index.count_peers(peers, domain, mode);
        count - u32::from(count > 0 && self.find_excluded_domain(peers) == Some(domain))
    }

    /// The other running selected pods in all domains.
    pub fn count_all_peers(&self, peers: &Peers) -> u32 {
        self.index.count_all_peers(peers) - u32::from(self.find_excluded_domain(peers).is_some())
    }

    /// For spread: the lowest count of any eligible domain.
    pub fn get_min_match_count(&self, peers: &Peers) -> u32 {
        let own_count = self
            .find_excluded_domain(peers)
            .map(|domain| self.count_peers(peers, domain, CountMode::Running));
        self.index
            .get_min_count(peers.get_first_counter())
            .min(own_count.unwrap_or(u32::MAX))
    }

    /// The nodes whose domain has more than `limit` other running selected pods.
    ///
    /// The largest counter supplies a cached set, and the domains of the others correct it. So the
    /// cost follows the small part of a selector.
    pub fn select_nodes_above(&self, peers: &Peers, limit: u32) -> NodeSet {
        let (counters, key) = (&self.index.counters, self.index.get_topology_key(peers));
        let largest = self.find_largest_counter(peers);
        let mut nodes = counters[largest].select_nodes_above(
            key,
            limit,
            self.index.nodes.get_all().new_empty(),
        );
        let others = peers
            .parts
            .iter()
            .filter(|(counter, _)| *counter != largest);
        let corrected = others
            .flat_map(|(counter, _)| counters[*counter].list_domains())
            .map(|(domain, _)| domain);
        for domain in corrected.chain(self.find_excluded_domain(peers)) {
            key.write_domain(
                domain,
                &mut nodes,
                self.count_peers(peers, domain, CountMode::Running) > limit,
            );
        }
        nodes
    }

    /// The nodes whose domain has another selected pod, running or terminating.
    pub fn select_nodes_near_peers(&self, peers: &Peers) -> NodeSet {
        let mut nodes = self.select_nodes_above(peers, 0);
        let counters = peers
            .list_positive_counters()
            .map(|counter| &self.index.counters[counter]);
        let with_terminating =
            counters.filter(|counter| counter.bound_count > counter.running_count);
        for (domain, _) in with_terminating
            .flat_map(|counter| counter.list_domains())
            .filter(|(_, counts)| counts.terminating > 0)
        {
            let has_peers = self.count_peers(peers, domain, CountMode::IncludeTerminating) > 0;
            self.index
                .get_topology_key(peers)
                .write_domain(domain, &mut nodes, has_peers);
        }
        nodes
    }

    /// Narrows `nodes` to those whose domains have the fewest other selected pods. Never empties it.
    pub fn retain_least_populated(&self, peers: &Peers, nodes: &mut NodeSet) {
        let key = self.index.get_topology_key(peers);
        if key.list_domains().len() <= MAX_COMPARED_DOMAINS {
            key.retain_lowest_domains(nodes, |domain| {
                self.count_peers(peers, domain, CountMode::Running)
            });
            return;
        }
        let histogram = self.index.counters[self.find_largest_counter(peers)].get_histogram();
        for limit in [0]
            .into_iter()
            .chain(histogram.iter().map(|(count, _)| *count))
            .take(MAX_COMPARED_DOMAINS)
        {
            if nodes.try_subtract(&self.select_nodes_above(peers, limit)) {
                return;
            }
        }
    }

    /// Whether a running pod has a required anti-affinity term that may select this one.
    pub fn is_excluded_by_existing_terms(&self) -> bool {
        self.list_matching_counters()
            .any(|counter| self.index.counters[counter].excluding_term_count > 0)
    }

    /// Whether a running pod has any other term that may select this one.
    pub fn is_weighted_by_existing_terms(&self) -> bool {
        self.list_matching_counters()
            .any(|counter| self.index.counters[counter].weighting_term_count > 0)
    }

    /// What the terms of other pods in the domains of `node` do to this one: the number of required
    /// anti-affinity terms that select it, and the sum of the weights of the other terms.
    pub fn sum_existing_terms(&self, node: NodeId) -> (i32, i64) {
        let (mut anti_affinity_count, mut weight) = (0, 0);
        for counter in self
            .list_matching_counters()
            .map(|counter| &self.index.counters[counter])
        {
            let key = counter
                .key
                .topology_key
                .filter(|_| counter.excluding_term_count + counter.weighting_term_count > 0);
            if let Some(domain) = key.and_then(|key| self.index.nodes.labels[key].get_domain(node))
            {
                let counts = counter.get_counts(domain);
                anti_affinity_count += counts.existing_anti_affinity_count;
                weight += i64::from(counts.existing_weight);
            }
        }
        if let Some((excluded, current_node)) = self.excluded {
            excluded
                .rule_set
                .visit_effects(|peers, own_anti_affinity_count, own_weight| {
                    let domain = self.get_domain(peers, node);
                    if domain.is_some()
                        && domain == self.get_domain(peers, current_node)
                        && self.is_among(peers)
                    {
                        anti_affinity_count -= own_anti_affinity_count;
                        weight -= i64::from(own_weight);
                    }
                });
        }
        (anti_affinity_count, weight)
    }

    /// The pods that have a required anti-affinity term that selects this one, with the term's peers.
    pub fn list_excluding_pods(&self) -> impl Iterator<Item = (PodId, &'a Peers)> {
        let index = self.index;
        let counters = self
            .list_matching_counters()
            .filter(move |counter| index.counters[*counter].excluding_term_count > 0);
        let rule_sets = counters
            .flat_map(|counter| index.list_readers(counter))
            .map(|id| &index.rule_sets[id]);
        rule_sets.flat_map(|rule_set| {
            let terms = rule_set
                .anti_affinity
                .iter()
                .filter(|peers| self.is_among(peers));
            terms.flat_map(|peers| rule_set.pods.iter().map(move |pod| (pod, peers)))
        })
    }

    /// The domain in which `peers` counts the excluded pod, if it does.
    fn find_excluded_domain(&self, peers: &Peers) -> Option<Domain> {
        let (excluded, _) = self.excluded?;
        self.get_own_domain(peers)
            .filter(|_| peers.contains_class_with(excluded.counters))
    }

    fn find_largest_counter(&self, peers: &Peers) -> CounterId {
        let get_size = |counter: &CounterId| self.index.counters[*counter].list_domains().len();
        peers
            .list_positive_counters()
            .max_by_key(get_size)
            .unwrap_or(peers.get_first_counter())
    }
}
