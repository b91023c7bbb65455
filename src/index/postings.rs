//! The inverted index of labels. It narrows the classes that a matcher can match, and the reverse.

use foldhash::HashMap;

use super::{
    ids::{ClassId, CounterId, Groups, IdSet},
    matcher::{Condition, Identity, Matcher, Target},
};
use crate::model::{Name, Operator};

/// A counter is listed under keys such that every pod that it matches has one of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum PostingKey {
    LabelPair(Target, Name, Name),
    LabelKey(Target, Name),
    UnknownNamespace,
    Everything,
}

#[derive(Clone, Default)]
pub struct Postings {
    /// By [`Target`], then by label key.
    labels: [HashMap<Name, LabelPostings>; 2],
    unknown_namespace_classes: IdSet<ClassId>,
    unknown_namespace_counters: IdSet<CounterId>,
    unkeyed_counters: IdSet<CounterId>,
}

#[derive(Clone, Default)]
struct LabelPostings {
    classes_by_value: HashMap<Name, IdSet<ClassId>>,
    class_count: usize,
    counters_by_value: Groups<Name, CounterId>,
    counters_of_any_value: IdSet<CounterId>,
}

impl Postings {
    pub fn add_class(&mut self, id: ClassId, identity: &Identity) {
        for (target, key, value) in identity.list_labels() {
            self.edit_label(target, key, |postings| {
                postings
                    .classes_by_value
                    .entry(value.clone())
                    .or_default()
                    .insert(id);
                postings.class_count += 1;
            });
        }
        if !identity.is_namespace_known {
            self.unknown_namespace_classes.insert(id);
        }
    }

    pub fn remove_class(&mut self, id: ClassId, identity: &Identity) {
        for (target, key, value) in identity.list_labels() {
            self.edit_label(target, key, |postings| {
                postings.class_count -= 1;
                let Some(classes) = postings.classes_by_value.get_mut(value) else {
                    return;
                };
                classes.remove(id);
                if classes.is_empty() {
                    postings.classes_by_value.remove(value);
                }
            });
        }
        if !identity.is_namespace_known {
            self.unknown_namespace_classes.remove(id);
        }
    }

    pub fn add_counter(&mut self, id: CounterId, key: &PostingKey) {
        match key {
            PostingKey::LabelPair(target, key, value) => {
                self.edit_label(*target, key, |postings| {
                    postings.counters_by_value.insert(value.clone(), id)
                });
            }
            PostingKey::LabelKey(target, key) => {
                self.edit_label(*target, key, |postings| {
                    postings.counters_of_any_value.insert(id)
                });
            }
            PostingKey::UnknownNamespace => self.unknown_namespace_counters.insert(id),
            PostingKey::Everything => self.unkeyed_counters.insert(id),
        }
    }

    pub fn remove_counter(&mut self, id: CounterId, key: &PostingKey) {
        match key {
            PostingKey::LabelPair(target, key, value) => {
                self.edit_label(*target, key, |postings| {
                    postings.counters_by_value.remove(value, id)
                });
            }
            PostingKey::LabelKey(target, key) => {
                self.edit_label(*target, key, |postings| {
                    postings.counters_of_any_value.remove(id)
                });
            }
            PostingKey::UnknownNamespace => self.unknown_namespace_counters.remove(id),
            PostingKey::Everything => self.unkeyed_counters.remove(id),
        }
    }

    /// The counters that may match `identity`, some of them more than once.
    pub fn list_candidate_counters(&self, identity: &Identity) -> impl Iterator<Item = CounterId> {
        let labels = identity
            .list_labels()
            .filter_map(|(target, key, value)| Some((self.find_label(target, key)?, value)));
        let by_label = labels.flat_map(|(postings, value)| {
            postings
                .counters_by_value
                .get(value)
                .chain(postings.counters_of_any_value.iter())
        });
        let by_namespace =
            (!identity.is_namespace_known).then(|| self.unknown_namespace_counters.iter());
        by_label
            .chain(by_namespace.into_iter().flatten())
            .chain(self.unkeyed_counters.iter())
    }

    /// The classes that have `key`, or `None` for every class.
    pub fn list_classes(&self, key: &PostingKey) -> Option<Vec<ClassId>> {
        let sets: Vec<_> = match key {
            PostingKey::LabelPair(target, key, value) => self
                .find_label(*target, key)
                .and_then(|postings| postings.classes_by_value.get(value))
                .into_iter()
                .collect(),
            PostingKey::LabelKey(target, key) => self
                .find_label(*target, key)
                .into_iter()
                .flat_map(|postings| postings.classes_by_value.values())
                .collect(),
            PostingKey::UnknownNamespace => vec![&self.unknown_namespace_classes],
            PostingKey::Everything => return None,
        };
        Some(sets.into_iter().flat_map(IdSet::iter).collect())
    }

    /// Returns the keys that cover `matcher` with the fewest postings, which minimizes false
    /// candidates in both lookup directions.
    pub fn choose_keys(&self, matcher: &Matcher) -> Box<[PostingKey]> {
        let any_keys: Option<Vec<_>> = matcher.any.iter().map(list_covering_keys).collect();
        let any_keys = any_keys
            .filter(|keys| !keys.is_empty())
            .map(|keys| keys.concat());
        let choices = any_keys
            .into_iter()
            .chain(matcher.all.iter().filter_map(list_covering_keys));
        let best = choices.min_by_key(|keys| {
            keys.iter()
                .map(|key| self.get_posting_count(key))
                .sum::<usize>()
        });
        best.unwrap_or_else(|| vec![PostingKey::Everything]).into()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.iter().all(HashMap::is_empty)
            && self.unknown_namespace_classes.is_empty()
            && self.unknown_namespace_counters.is_empty()
            && self.unkeyed_counters.is_empty()
    }

    fn get_posting_count(&self, key: &PostingKey) -> usize {
        match key {
            PostingKey::LabelPair(target, key, value) => {
                self.find_label(*target, key).map_or(0, |postings| {
                    postings.classes_by_value.get(value).map_or(0, IdSet::len)
                        + postings.counters_by_value.count(value)
                })
            }
            PostingKey::LabelKey(target, key) => {
                self.find_label(*target, key).map_or(0, |postings| {
                    postings.class_count + postings.counters_of_any_value.len()
                })
            }
            PostingKey::UnknownNamespace => {
                self.unknown_namespace_classes.len() + self.unknown_namespace_counters.len()
            }
            PostingKey::Everything => usize::MAX,
        }
    }

    fn find_label(&self, target: Target, key: &Name) -> Option<&LabelPostings> {
        self.labels[target as usize].get(key)
    }

    fn edit_label(&mut self, target: Target, key: &Name, edit: impl FnOnce(&mut LabelPostings)) {
        let by_key = &mut self.labels[target as usize];
        let postings = match by_key.get_mut(key) {
            Some(postings) => postings,
            None => by_key.entry(key.clone()).or_default(),
        };
        edit(postings);
        if postings.class_count == 0
            && postings.counters_by_value.is_empty()
            && postings.counters_of_any_value.is_empty()
        {
            by_key.remove(key);
        }
    }
}

/// Keys of which every pod that meets `condition` has one, if there are such keys.
fn list_covering_keys(condition: &Condition) -> Option<Vec<PostingKey>> {
    match condition {
        Condition::Label(target, requirement) if requirement.operator == Operator::Exists => {
            Some(vec![PostingKey::LabelKey(*target, requirement.key.clone())])
        }
        Condition::Label(target, requirement) => {
            let build_key = |value: &Name| {
                PostingKey::LabelPair(*target, requirement.key.clone(), value.clone())
            };
            Some(requirement.get_values()?.iter().map(build_key).collect())
        }
        Condition::NamespaceKnown(false) => Some(vec![PostingKey::UnknownNamespace]),
        Condition::NamespaceKnown(true) | Condition::NamespaceUnion(..) => None,
    }
}
