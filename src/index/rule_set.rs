//! One distinct set of placement rules, linked to the counters that it reads.

use internment::ArcIntern;
use itertools::Itertools;
use smallvec::SmallVec;

use super::{
    Index,
    counter::{CounterKey, SkewLimit},
    ids::{CounterId, IdSet, KeyId, PodId, RuleSetId},
    matcher::Matcher,
    topology::Eligibility,
};
use crate::model::{Name, PodTerm, Rules, Spread};

/// `hardPodAffinityWeight` of the default scheduler profile.
const REQUIRED_AFFINITY_WEIGHT: i32 = 1;

/// The pods that a term or a constraint selects, as a sum of counters with signs.
///
/// The positive counters are disjoint, and each negative one is a subset of a positive one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Peers {
    pub(super) key: KeyId,
    pub(super) parts: SmallVec<(CounterId, i32), 2>,
}

impl Peers {
    /// A pod that joins or leaves the peers changes one of these counters.
    pub fn list_positive_counters(&self) -> impl Iterator<Item = CounterId> {
        self.parts
            .iter()
            .filter(|(_, sign)| *sign > 0)
            .map(|(counter, _)| *counter)
    }

    /// Disjoint subsets whose union is the peers: each positive counter, less its negative one.
    pub fn list_subsets(&self) -> impl Iterator<Item = Self> {
        let chunks = self.parts.chunk_by(|_, (_, next_sign)| *next_sign < 0);
        chunks.map(|parts| Self {
            key: self.key,
            parts: parts.iter().copied().collect(),
        })
    }

    /// The only counter of a spread constraint.
    pub fn get_first_counter(&self) -> CounterId {
        self.parts[0].0
    }

    pub(super) fn contains_class_with(&self, counters: &IdSet<CounterId>) -> bool {
        let matching = self
            .parts
            .iter()
            .filter(|(counter, _)| counters.contains(*counter));
        matching.map(|(_, sign)| sign).sum::<i32>() > 0
    }
}

/// Each list of peers is parallel to the list of the same name in `rules`.
#[derive(Clone)]
pub struct RuleSet {
    pub rules: ArcIntern<Rules>,
    pub pods: IdSet<PodId>,
    pub affinity: Box<[Peers]>,
    pub anti_affinity: Box<[Peers]>,
    pub preferred_affinity: Box<[Peers]>,
    pub preferred_anti_affinity: Box<[Peers]>,
    pub spread: Box<[Peers]>,
    /// The pods that match all required affinity terms at once, for each of the terms' keys.
    pub affinity_groups: Box<[Peers]>,
    /// The pods that a term may select, in namespaces whose labels are unknown.
    pub unknown_namespace_counters: Box<[CounterId]>,
}

impl RuleSet {
    fn list_counters(&self) -> impl Iterator<Item = CounterId> {
        let lists = [
            &self.affinity,
            &self.anti_affinity,
            &self.preferred_affinity,
            &self.preferred_anti_affinity,
            &self.spread,
            &self.affinity_groups,
        ];
        let parts = lists.into_iter().flatten().flat_map(|peers| &peers.parts);
        parts
            .map(|(counter, _)| *counter)
            .chain(self.unknown_namespace_counters.iter().copied())
    }

    /// Calls `visit` with the peers of each term, and with what a running pod's term does to them:
    /// 1 if it excludes them from its domain, and the weight that it adds to their score there.
    pub fn visit_effects(&self, mut visit: impl FnMut(&Peers, i32, i32)) {
        self.anti_affinity
            .iter()
            .for_each(|peers| visit(peers, 1, 0));
        self.affinity
            .iter()
            .for_each(|peers| visit(peers, 0, REQUIRED_AFFINITY_WEIGHT));
        for (position, peers) in self.preferred_affinity.iter().enumerate() {
            visit(peers, 0, self.rules.preferred_affinity[position].weight);
        }
        for (position, peers) in self.preferred_anti_affinity.iter().enumerate() {
            visit(
                peers,
                0,
                -self.rules.preferred_anti_affinity[position].weight,
            );
        }
    }
}

impl Index {
    pub(super) fn ensure_rule_set(&mut self, rules: &ArcIntern<Rules>) -> RuleSetId {
        if let Some(id) = self.rule_set_ids.get(rules) {
            return *id;
        }
        for key in rules.list_node_keys() {
            self.nodes.labels.add_reader(key);
        }
        for key in rules.list_namespace_keys() {
            super::add_to_count(&mut self.namespace_key_reader_counts, key.clone(), 1);
        }
        let affinity_keys = rules
            .affinity
            .iter()
            .map(|term| &term.topology_key)
            .sorted()
            .dedup();
        let namespace_readers = rules
            .list_pod_terms()
            .filter(|term| term.reads_namespace_labels());
        let rule_set = RuleSet {
            rules: rules.clone(),
            pods: IdSet::default(),
            affinity: self.link_each_term(rules.affinity.iter()),
            anti_affinity: self.link_each_term(rules.anti_affinity.iter()),
            preferred_affinity: self.link_each_term(
                rules
                    .preferred_affinity
                    .iter()
                    .map(|weighted| &weighted.term),
            ),
            preferred_anti_affinity: self.link_each_term(
                rules
                    .preferred_anti_affinity
                    .iter()
                    .map(|weighted| &weighted.term),
            ),
            spread: rules
                .spread
                .iter()
                .map(|spread| self.link_spread(spread, rules))
                .collect(),
            affinity_groups: affinity_keys
                .map(|key| self.link_terms(&rules.affinity, key))
                .collect(),
            unknown_namespace_counters: namespace_readers
                .map(|term| self.ensure_total_counter(Matcher::from_unknown_namespaces(term)))
                .collect(),
        };
        let id = self.rule_sets.get_next_id();
        rule_set
            .list_counters()
            .for_each(|counter| self.counters[counter].readers.insert(id));
        self.rule_set_ids.insert(rules.clone(), id);
        self.rule_sets.insert(rule_set)
    }

    pub(super) fn drop_rule_set_if_unused(&mut self, id: RuleSetId) {
        if self
            .rule_sets
            .get(id)
            .is_none_or(|rule_set| !rule_set.pods.is_empty())
        {
            return;
        }
        let rule_set = self.rule_sets.remove(id);
        self.rule_set_ids.remove(&rule_set.rules);
        for counter in rule_set.list_counters().sorted_unstable().dedup() {
            self.counters[counter].readers.remove(id);
            self.drop_counter_if_unused(counter);
        }
        rule_set
            .rules
            .list_node_keys()
            .for_each(|key| self.nodes.labels.remove_reader(key));
        for key in rule_set.rules.list_namespace_keys() {
            super::add_to_count(&mut self.namespace_key_reader_counts, key.clone(), -1);
        }
    }

    pub(super) fn ensure_total_counter(&mut self, matcher: ArcIntern<Matcher>) -> CounterId {
        self.ensure_counter(CounterKey {
            matcher,
            topology_key: None,
            skew: None,
        })
    }

    fn link_each_term<'a>(&mut self, terms: impl Iterator<Item = &'a PodTerm>) -> Box<[Peers]> {
        terms
            .map(|term| self.link_terms(std::slice::from_ref(term), &term.topology_key))
            .collect()
    }

    /// The pods that match all of `terms`, by the domains of `key`.
    fn link_terms(&mut self, terms: &[PodTerm], key: &Name) -> Peers {
        let key = self.nodes.labels.ensure_key(key);
        let link_part = |(matcher, sign)| {
            (
                self.ensure_counter(CounterKey {
                    matcher,
                    topology_key: Some(key),
                    skew: None,
                }),
                sign,
            )
        };
        Peers {
            key,
            parts: Matcher::from_terms(terms)
                .into_iter()
                .map(link_part)
                .collect(),
        }
    }

    fn link_spread(&mut self, spread: &Spread, rules: &Rules) -> Peers {
        let key = self.nodes.labels.ensure_key(&spread.topology_key);
        let topology = self.ensure_topology(Eligibility::new(key, spread, rules));
        let counter = self.ensure_counter(CounterKey {
            matcher: Matcher::from_selector(&spread.get_effective_selector(), &spread.namespace),
            topology_key: Some(key),
            skew: Some(SkewLimit {
                topology,
                max_skew: spread.max_skew,
                min_domains: spread.min_domains,
            }),
        });
        Peers {
            key,
            parts: SmallVec::from([(counter, 1)]),
        }
    }
}
