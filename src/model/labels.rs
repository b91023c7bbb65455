//! A set of labels.

use internment::ArcIntern;

use super::Name;

/// Sorted by key and interned, so that replicas share one copy and equality is one comparison.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(ArcIntern<Box<[(Name, Name)]>>);

impl Labels {
    pub fn get(&self, key: &Name) -> Option<&Name> {
        self.iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.0.iter()
    }

    /// These labels with `key` set, or removed for `None`.
    pub fn with(&self, key: &Name, value: Option<&Name>) -> Self {
        let others = self.iter().filter(|(name, _)| name != key).cloned();
        others
            .chain(value.map(|value| (key.clone(), value.clone())))
            .collect()
    }

    /// The keys whose value is not the same in `other`.
    pub fn list_changed_keys<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Name> {
        let changed = self
            .iter()
            .filter(|(key, value)| other.get(key) != Some(value));
        let added = other.iter().filter(|(key, _)| self.get(key).is_none());
        changed.chain(added).map(|(key, _)| key)
    }

    /// `pool=gpu`, or `no pool label`.
    pub fn format_label(&self, key: &Name) -> String {
        self.get(key).map_or_else(
            || format!("no {key} label"),
            |value| format!("{key}={value}"),
        )
    }
}

impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Name, Name)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self(ArcIntern::new(pairs.into()))
    }
}
