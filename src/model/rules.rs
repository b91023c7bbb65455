//! The placement rules that a pod can carry, in Kubernetes' own terms.

use internment::ArcIntern;

use super::{Labels, Name, NodeRules, NodeTerm, PodTerm, Spread, Tolerations};

/// All placement rules of one pod. Replicas share one interned copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    pub node: ArcIntern<NodeRules>,
    pub tolerations: Tolerations,
    pub affinity: Box<[PodTerm]>,
    pub anti_affinity: Box<[PodTerm]>,
    pub spread: Box<[Spread]>,
    pub preferred_nodes: Box<[Weighted<NodeTerm>]>,
    pub preferred_affinity: Box<[Weighted<PodTerm>]>,
    pub preferred_anti_affinity: Box<[Weighted<PodTerm>]>,
    /// Why a rule is missing from the above, if one is.
    pub unreadable: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<Term> {
    pub weight: i32,
    pub term: Term,
}

impl Rules {
    pub fn list_hard_spread(&self) -> impl Iterator<Item = &Spread> {
        self.spread.iter().filter(|spread| spread.hard)
    }

    pub fn list_preferred_pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.preferred_affinity
            .iter()
            .chain(&self.preferred_anti_affinity)
            .map(|weighted| &weighted.term)
    }

    pub fn list_pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.affinity
            .iter()
            .chain(&self.anti_affinity)
            .chain(self.list_preferred_pod_terms())
    }

    /// The node label keys that the rules read, some of them more than once.
    pub fn list_node_keys(&self) -> impl Iterator<Item = &Name> {
        let preferred = self
            .preferred_nodes
            .iter()
            .flat_map(|weighted| &weighted.term.expressions);
        let selected = self
            .node
            .list_requirements()
            .chain(preferred)
            .map(|requirement| &requirement.key);
        let spread = self.spread.iter().map(|spread| &spread.topology_key);
        selected
            .chain(spread)
            .chain(self.list_pod_terms().map(|term| &term.topology_key))
    }

    /// Likewise, the pod label keys.
    pub fn list_pod_keys(&self) -> impl Iterator<Item = &Name> {
        let terms = self
            .list_pod_terms()
            .map(|term| (&term.selector, &term.match_label_keys));
        let spread = self
            .spread
            .iter()
            .map(|spread| (&spread.selector, &spread.match_label_keys));
        let selected = terms
            .chain(spread)
            .flat_map(|(selector, match_label_keys)| {
                let requirements = selector.get_requirements().iter();
                requirements
                    .map(|requirement| &requirement.key)
                    .chain(match_label_keys)
            });
        selected.chain(
            self.list_pod_terms()
                .flat_map(|term| &term.mismatch_label_keys),
        )
    }

    /// Likewise, the namespace label keys.
    pub fn list_namespace_keys(&self) -> impl Iterator<Item = &Name> {
        let requirements = self
            .list_pod_terms()
            .flat_map(|term| term.namespace_selector.get_requirements());
        requirements.map(|requirement| &requirement.key)
    }

    /// Whether a higher-scoring node could exist for a pod that breaks no required rule.
    pub fn has_preferences(&self) -> bool {
        self.has_spreading_rules()
            || !self.preferred_nodes.is_empty()
            || !self.preferred_affinity.is_empty()
    }

    /// Whether the pod has a spread constraint or preferred anti-affinity.
    pub fn has_spreading_rules(&self) -> bool {
        !self.spread.is_empty() || !self.preferred_anti_affinity.is_empty()
    }

    /// Whether any rule has `matchLabelKeys` or `mismatchLabelKeys`.
    pub fn has_label_keys(&self) -> bool {
        let has_keys =
            |term: &PodTerm| term.match_label_keys.len() + term.mismatch_label_keys.len() > 0;
        self.list_pod_terms().any(has_keys)
            || self
                .spread
                .iter()
                .any(|spread| !spread.match_label_keys.is_empty())
    }

    /// The rules that the API server stores for a new pod with `labels`.
    pub fn merge_label_keys(&self, labels: &Labels) -> Self {
        let mut rules = self.clone();
        let preferred = rules
            .preferred_affinity
            .iter_mut()
            .chain(&mut rules.preferred_anti_affinity);
        let required = rules.affinity.iter_mut().chain(&mut rules.anti_affinity);
        for term in required.chain(preferred.map(|weighted| &mut weighted.term)) {
            term.merge_label_keys(labels);
        }
        rules
            .spread
            .iter_mut()
            .for_each(|spread| spread.merge_label_keys(labels));
        rules
    }
}
