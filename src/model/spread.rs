//! A topology spread constraint.

use super::{Labels, Name, Operator, Requirement, Selector};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    /// `DoNotSchedule`, as opposed to `ScheduleAnyway`.
    pub hard: bool,
    pub namespace: Name,
    pub selector: Selector,
    pub match_label_keys: Box<[Name]>,
    /// The `matchLabelKeys` that the API server has not merged into `selector`, with the pod's values.
    pub label_keys: Box<[(Name, Option<Name>)]>,
    pub topology_key: Name,
    pub max_skew: u32,
    pub min_domains: u32,
    pub honors_node_rules: bool,
    pub honors_taints: bool,
}

impl Spread {
    /// The pods that count. An empty selector counts none (`countPodsMatchSelector` upstream).
    pub fn get_effective_selector(&self) -> Selector {
        let Selector::All(stored) = &self.selector else {
            return Selector::Nothing;
        };
        let own = self.label_keys.iter().filter_map(|(key, value)| {
            Some(Requirement {
                key: key.clone(),
                operator: Operator::Equals(value.clone()?),
            })
        });
        let all: Box<[_]> = stored.iter().cloned().chain(own).collect();
        if all.is_empty() {
            Selector::Nothing
        } else {
            Selector::All(all)
        }
    }

    /// Whether the selector has no requirement, even from `matchLabelKeys`.
    pub fn has_empty_selector(&self) -> bool {
        self.selector.get_requirements().is_empty()
            && self.label_keys.iter().all(|(_, value)| value.is_none())
    }

    /// Drops what was merged for an earlier pod, and takes every key's value from `labels`.
    pub(super) fn merge_label_keys(&mut self, labels: &Labels) {
        for key in &self.match_label_keys {
            self.selector.replace_merged(key, None);
        }
        self.label_keys = self
            .match_label_keys
            .iter()
            .map(|key| (key.clone(), labels.get(key).cloned()))
            .collect();
    }

    /// Takes the values of `matchLabelKeys` from these labels.
    pub fn read_label_keys(&mut self, labels: &Labels) {
        for (key, value) in &mut self.label_keys {
            *value = labels.get(key).cloned();
        }
    }
}
