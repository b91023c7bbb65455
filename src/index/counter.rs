//! The number of pods that one matcher selects, in each domain of one topology key.

use std::cell::RefCell;

use foldhash::HashMap;
use internment::ArcIntern;
use smallvec::SmallVec;

use super::{
    ids::{BudgetId, ClassId, IdSet, KeyId, NodeId, RuleSetId, Table, TopologyId},
    matcher::Matcher,
    node_labels::{Domain, LabelKey},
    node_set::NodeSet,
    nodes::Nodes,
    postings::PostingKey,
    topology::Topology,
};

/// A counter with more domains than this keeps its threshold sets.
const MAX_UNCACHED_DOMAINS: usize = 16;
const MAX_THRESHOLD_SETS: usize = 16;

/// Rules with equal keys share a counter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CounterKey {
    pub matcher: ArcIntern<Matcher>,
    /// `None` for a counter of which only the totals are read.
    pub topology_key: Option<KeyId>,
    pub skew: Option<SkewLimit>,
}

/// The parameters of a spread constraint. Only pods on the topology's eligible nodes are counted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SkewLimit {
    pub topology: TopologyId,
    pub max_skew: u32,
    pub min_domains: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DomainCounts {
    pub running: u32,
    pub terminating: u32,
    /// The required anti-affinity terms of pods in this domain that select the counter's pods.
    /// It is negative in a subtracted counter, so the sum over a pod's counters is exact.
    pub existing_anti_affinity_count: i32,
    /// Likewise, the sum of the weights that those pods' terms add to `InterPodAffinity`'s score.
    pub existing_weight: i32,
}

/// The nodes whose domain has more than `limit` running pods.
#[derive(Clone)]
struct ThresholdSet {
    limit: u32,
    /// The [`LabelKey`] version for which `nodes` is valid.
    key_version: u64,
    nodes: NodeSet,
}

#[derive(Clone)]
pub struct TopologyCounter {
    pub key: CounterKey,
    /// Matching pods on known nodes, in a domain or not, terminating or not.
    pub bound_count: u32,
    pub ready_count: u32,
    /// The sum of `running` over all domains.
    pub running_count: u32,
    /// The number of terms of running pods that add to `existing_anti_affinity_count`.
    pub excluding_term_count: u32,
    /// The number of terms of running pods that add to `existing_weight`.
    pub weighting_term_count: u32,
    /// For spread: the minimum count when the engine last took the dirty set.
    pub reported_min_count: u32,
    domains: HashMap<Domain, DomainCounts>,
    /// Each positive `running` value and the number of domains that have it, lowest first.
    histogram: SmallVec<(u32, u32), 2>,
    threshold_sets: RefCell<Vec<ThresholdSet>>,
    pub posting_keys: Box<[PostingKey]>,
    pub classes: IdSet<ClassId>,
    pub readers: IdSet<RuleSetId>,
    pub budgets: SmallVec<BudgetId, 2>,
}

impl TopologyCounter {
    pub fn new(key: CounterKey, posting_keys: Box<[PostingKey]>) -> Self {
        Self {
            key,
            bound_count: 0,
            ready_count: 0,
            running_count: 0,
            excluding_term_count: 0,
            weighting_term_count: 0,
            reported_min_count: 0,
            domains: HashMap::default(),
            histogram: SmallVec::new(),
            threshold_sets: RefCell::default(),
            posting_keys,
            classes: IdSet::default(),
            readers: IdSet::default(),
            budgets: SmallVec::new(),
        }
    }

    pub fn get_counts(&self, domain: Domain) -> DomainCounts {
        self.domains.get(&domain).copied().unwrap_or_default()
    }

    /// The domains with any count that is not 0, in no order.
    pub fn list_domains(&self) -> impl ExactSizeIterator<Item = (Domain, DomainCounts)> {
        self.domains
            .iter()
            .map(|(domain, counts)| (*domain, *counts))
    }

    /// Each positive count of running pods and the number of domains that have it, lowest first.
    pub fn get_histogram(&self) -> &[(u32, u32)] {
        &self.histogram
    }

    /// Adds a pod for a `step` of 1, and removes it for -1.
    pub fn count_pod(
        &mut self,
        domain: Option<(&LabelKey, Domain)>,
        terminating: bool,
        ready: bool,
        step: i32,
    ) {
        self.bound_count = self.bound_count.strict_add_signed(step);
        self.ready_count = self.ready_count.strict_add_signed(step * i32::from(ready));
        let Some((key, domain)) = domain else { return };
        if terminating {
            self.edit(domain, |counts| {
                counts.terminating = counts.terminating.strict_add_signed(step)
            });
            return;
        }
        self.running_count = self.running_count.strict_add_signed(step);
        let after = self
            .edit(domain, |counts| {
                counts.running = counts.running.strict_add_signed(step)
            })
            .running;
        let before = after.strict_add_signed(-step);
        self.edit_histogram(before, -1);
        self.edit_histogram(after, 1);
        for set in self
            .threshold_sets
            .get_mut()
            .iter_mut()
            .filter(|set| set.limit == before.min(after))
        {
            key.write_domain(domain, &mut set.nodes, after > before);
        }
    }

    /// Adds a running pod's term for a `step` of 1, and removes it for -1.
    pub fn count_existing_term(
        &mut self,
        domain: Domain,
        anti_affinity_count: i32,
        weight: i32,
        step: i32,
    ) {
        let term_count = if anti_affinity_count == 0 {
            &mut self.weighting_term_count
        } else {
            &mut self.excluding_term_count
        };
        *term_count = term_count.strict_add_signed(step);
        self.edit(domain, |counts| {
            counts.existing_anti_affinity_count += step * anti_affinity_count;
            counts.existing_weight = counts
                .existing_weight
                .wrapping_add(step.wrapping_mul(weight));
        });
    }

    /// The nodes whose domain of `key` has more than `limit` running pods. `empty` sizes the result.
    pub fn select_nodes_above(&self, key: &LabelKey, limit: u32, empty: NodeSet) -> NodeSet {
        let mut sets = self.threshold_sets.borrow_mut();
        sets.retain(|set| set.key_version == key.get_version());
        if let Some(set) = sets.iter().find(|set| set.limit == limit) {
            return set.nodes.clone();
        }
        let mut nodes = empty;
        for (domain, _) in self
            .list_domains()
            .filter(|(_, counts)| counts.running > limit)
        {
            key.write_domain(domain, &mut nodes, true);
        }
        if self.domains.len() > MAX_UNCACHED_DOMAINS {
            if sets.len() == MAX_THRESHOLD_SETS {
                sets.remove(0);
            }
            sets.push(ThresholdSet {
                limit,
                key_version: key.get_version(),
                nodes: nodes.clone(),
            });
        }
        nodes
    }

    /// For spread: the lowest count among `domain_count` eligible domains.
    pub fn get_min_count(&self, domain_count: usize) -> u32 {
        let has_enough_domains = self
            .key
            .skew
            .is_some_and(|limit| domain_count >= limit.min_domains as usize);
        let populated_count: u32 = self.histogram.iter().map(|(_, domains)| domains).sum();
        let lowest = self
            .histogram
            .first()
            .filter(|_| has_enough_domains && populated_count as usize == domain_count);
        lowest.map_or(0, |(count, _)| *count)
    }

    fn edit(&mut self, domain: Domain, edit: impl FnOnce(&mut DomainCounts)) -> DomainCounts {
        let counts = self.domains.entry(domain).or_default();
        edit(counts);
        let after = *counts;
        if after == DomainCounts::default() {
            self.domains.remove(&domain);
        }
        after
    }

    fn edit_histogram(&mut self, count: u32, step: i32) {
        if count == 0 {
            return;
        }
        match self
            .histogram
            .binary_search_by_key(&count, |(count, _)| *count)
        {
            Err(position) => self.histogram.insert(position, (count, 1)),
            Ok(position) if step < 0 && self.histogram[position].1 == 1 => {
                self.histogram.remove(position);
            }
            Ok(position) => {
                self.histogram[position].1 = self.histogram[position].1.strict_add_signed(step)
            }
        }
    }
}

impl CounterKey {
    /// The domain in which pods on `node` are counted, if they are.
    pub fn find_domain<'a>(
        &self,
        node: NodeId,
        nodes: &'a Nodes,
        topologies: &Table<TopologyId, Topology>,
    ) -> Option<(&'a LabelKey, Domain)> {
        let key = &nodes.labels[self.topology_key?];
        let is_eligible = self
            .skew
            .is_none_or(|limit| topologies[limit.topology].is_eligible(nodes, node));
        Some((key, key.get_domain(node).filter(|_| is_eligible)?))
    }
}
