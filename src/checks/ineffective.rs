//! `IneffectiveAntiAffinity` and `IneffectiveTopologySpread`: a rule holds only because it cannot fail.

use std::borrow::Cow;

use super::Search;
use crate::{
    index::{Input, Peers, PodContext},
    model::{Check, HOSTNAME, Kind, Name, PodTerm, REGION, Requirement, Selector, Spread, ZONE},
};

#[derive(Clone, Copy)]
pub enum SeparatingRule<'a> {
    RequiredTerm(&'a PodTerm),
    PreferredTerm(&'a PodTerm),
    Spread(&'a Spread),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IneffectiveReason {
    NullSelector,
    /// A spread constraint's selector is empty, even after `matchLabelKeys`.
    EmptySelector,
    /// The pod's node lacks the key of a required term.
    NodeLacksKey,
    /// The selector matches the pod, but the term's namespaces hold no pod that it matches.
    OtherNamespaces,
    /// The selector matches no pod, and was evidently meant for this one.
    MatchesNoPod,
    /// A preference's key is not a standard one, and has fewer than two values among the nodes.
    TooFewDomains,
}

#[derive(Clone, Copy)]
pub struct IneffectiveRule<'a> {
    pub rule: SeparatingRule<'a>,
    pub reason: IneffectiveReason,
}

/// The pod's anti-affinity terms or spread constraints, as `check` says, that have no effect.
///
/// The pod need not be bound, and the index need not have nodes.
pub fn list_ineffective_rules<'a>(
    check: Check,
    pod: &PodContext<'a>,
    search: &mut Search,
) -> Vec<IneffectiveRule<'a>> {
    let mut ineffective = Vec::new();
    let mut evaluate = |rule: SeparatingRule<'a>, peers| {
        ineffective.extend(
            get_ineffective_reason(pod, rule, peers, search)
                .map(|reason| IneffectiveRule { rule, reason }),
        );
    };
    if check == Check::IneffectiveTopologySpread {
        pod.list_spread()
            .for_each(|(spread, peers)| evaluate(SeparatingRule::Spread(spread), peers));
    } else {
        pod.list_anti_affinity()
            .for_each(|(term, peers)| evaluate(SeparatingRule::RequiredTerm(term), peers));
        for (weighted, peers) in pod.list_preferred_anti_affinity() {
            evaluate(SeparatingRule::PreferredTerm(&weighted.term), peers);
        }
    }
    ineffective
}

impl<'a> SeparatingRule<'a> {
    pub fn get_topology_key(self) -> &'a Name {
        match self {
            Self::RequiredTerm(term) | Self::PreferredTerm(term) => &term.topology_key,
            Self::Spread(spread) => &spread.topology_key,
        }
    }

    pub fn get_selector(self) -> &'a Selector {
        match self {
            Self::RequiredTerm(term) | Self::PreferredTerm(term) => &term.selector,
            Self::Spread(spread) => &spread.selector,
        }
    }

    /// The requirements that the author wrote, without those merged from `matchLabelKeys`.
    pub fn list_written_requirements(self) -> impl Iterator<Item = &'a Requirement> {
        let label_keys = match self {
            Self::RequiredTerm(term) | Self::PreferredTerm(term) => &term.match_label_keys,
            Self::Spread(spread) => &spread.match_label_keys,
        };
        self.get_selector()
            .get_requirements()
            .iter()
            .filter(|requirement| !label_keys.contains(&requirement.key))
    }

    /// A term that selects the same pods.
    fn to_term(self) -> Cow<'a, PodTerm> {
        match self {
            Self::RequiredTerm(term) | Self::PreferredTerm(term) => Cow::Borrowed(term),
            Self::Spread(spread) => Cow::Owned(PodTerm {
                selector: spread.selector.clone(),
                namespaces: [spread.namespace.clone()].into(),
                namespace_selector: Selector::Nothing,
                topology_key: spread.topology_key.clone(),
                match_label_keys: spread.match_label_keys.clone(),
                mismatch_label_keys: Box::default(),
            }),
        }
    }

    fn is_preference(self) -> bool {
        match self {
            Self::RequiredTerm(_) => false,
            Self::PreferredTerm(_) => true,
            Self::Spread(spread) => !spread.hard,
        }
    }
}

fn get_ineffective_reason(
    pod: &PodContext,
    rule: SeparatingRule,
    peers: &Peers,
    search: &mut Search,
) -> Option<IneffectiveReason> {
    if *rule.get_selector() == Selector::Nothing {
        return Some(IneffectiveReason::NullSelector);
    }
    match rule {
        SeparatingRule::Spread(spread) if spread.has_empty_selector() => {
            return Some(IneffectiveReason::EmptySelector);
        }
        SeparatingRule::RequiredTerm(_)
            if pod
                .get_current_node()
                .is_some_and(|node| pod.get_domain(peers, node).is_none()) =>
        {
            return Some(IneffectiveReason::NodeLacksKey);
        }
        _ => {}
    }
    if !pod.index.may_have_peers(peers)
        && let Some(reason) = find_selector_mistake(pod, rule, search)
    {
        return Some(reason);
    }
    let key = rule.get_topology_key();
    if !rule.is_preference() || [&*HOSTNAME, &*ZONE, &*REGION].contains(&key) {
        return None;
    }
    search.inputs |= Input::Nodes;
    let has_too_few_domains = pod.index.get_nodes().len() > 1
        && pod.index.get_topology_key(peers).list_domains().len() < 2;
    has_too_few_domains.then_some(IneffectiveReason::TooFewDomains)
}

/// For a rule that selects no pod: how it misses this one, if it was evidently meant to select it.
fn find_selector_mistake(
    pod: &PodContext,
    rule: SeparatingRule,
    search: &mut Search,
) -> Option<IneffectiveReason> {
    let (term, labels) = (rule.to_term(), &pod.pod.labels);
    if [&term.selector, &term.namespace_selector]
        .into_iter()
        .flat_map(Selector::get_requirements)
        .any(|requirement| requirement.negate().is_some())
    {
        return None;
    }
    let is_own_value = |value: &Name| {
        labels.iter().any(|(_, own)| own == value)
            || pod
                .pod
                .get_workload()
                .is_some_and(|workload| workload.name == *value)
    };
    let points_at_pod = |requirement: &Requirement| {
        requirement.matches(labels)
            || requirement
                .get_values()
                .is_some_and(|values| values.iter().any(is_own_value))
    };
    let reason = if term.selector.matches(labels) {
        IneffectiveReason::OtherNamespaces
    } else if rule.list_written_requirements().any(points_at_pod) {
        IneffectiveReason::MatchesNoPod
    } else {
        return None;
    };
    // A workload that has no pod now, such as one scaled to 0, may be what the rule is for.
    let are_templates_known = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet]
        .into_iter()
        .all(|kind| pod.index.is_available(kind));
    (!search.matches_any_template(pod.index, &term) && are_templates_known).then_some(reason)
}
