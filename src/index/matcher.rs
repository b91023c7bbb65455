//! Selectors over pods and their namespaces, in the one form that the index matches.

use internment::ArcIntern;
use itertools::Itertools;

use crate::model::{Labels, NAMESPACE_NAME, Name, Operator, PodTerm, Requirement, Selector};

/// A selector is split into at most this many parts.
const MAX_PARTS: usize = 16;

/// Everything that a selector can read of a pod.
#[derive(Clone)]
pub struct Identity {
    pub pod_labels: Labels,
    /// Only the name label while `is_namespace_known` is false.
    pub namespace_labels: Labels,
    /// The Namespace object is in the index.
    pub is_namespace_known: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Pod,
    Namespace,
}

impl Identity {
    pub fn list_labels(&self) -> impl Iterator<Item = (Target, &Name, &Name)> {
        let pod = self
            .pod_labels
            .iter()
            .map(|(key, value)| (Target::Pod, key, value));
        pod.chain(
            self.namespace_labels
                .iter()
                .map(|(key, value)| (Target::Namespace, key, value)),
        )
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Condition {
    Label(Target, Requirement),
    /// Whether the Namespace object is in the index.
    NamespaceKnown(bool),
    /// The namespace meets the requirement on its name, or all of the conditions.
    NamespaceUnion(Requirement, Box<[Condition]>),
}

impl Condition {
    fn matches(&self, identity: &Identity) -> bool {
        match self {
            Self::Label(Target::Pod, requirement) => requirement.matches(&identity.pod_labels),
            Self::Label(Target::Namespace, requirement) => {
                requirement.matches(&identity.namespace_labels)
            }
            Self::NamespaceKnown(expected) => identity.is_namespace_known == *expected,
            Self::NamespaceUnion(listed, conditions) => {
                listed.matches(&identity.namespace_labels)
                    || conditions.iter().all(|one| one.matches(identity))
            }
        }
    }

    fn negate(&self) -> Option<Self> {
        let Self::Label(target, requirement) = self else {
            return None;
        };
        Some(Self::Label(*target, requirement.negate()?))
    }

    /// One condition for each value of an `In` requirement. No pod meets two of them.
    fn split(&self) -> Option<Vec<Self>> {
        let Self::Label(target, requirement) = self else {
            return None;
        };
        let build_equality = |value: &Name| {
            Self::Label(
                *target,
                Requirement {
                    key: requirement.key.clone(),
                    operator: Operator::Equals(value.clone()),
                },
            )
        };
        let values = requirement
            .get_values()
            .filter(|values| !values.is_empty())?;
        Some(values.iter().sorted().dedup().map(build_equality).collect())
    }
}

/// Matches a pod that meets every condition of `all` and, unless `any` is empty, one of `any`.
#[derive(PartialEq, Eq, Hash)]
pub struct Matcher {
    pub all: Box<[Condition]>,
    pub any: Box<[Condition]>,
}

impl Matcher {
    fn new(mut all: Vec<Condition>, any: Vec<Condition>) -> ArcIntern<Self> {
        all.sort();
        all.dedup();
        ArcIntern::new(Self {
            all: all.into(),
            any: any.into(),
        })
    }

    pub fn matches(&self, identity: &Identity) -> bool {
        self.all.iter().all(|condition| condition.matches(identity))
            && (self.any.is_empty() || self.any.iter().any(|condition| condition.matches(identity)))
    }

    /// The pods that match all of `terms`, as a sum of matchers with signs. The first is positive.
    ///
    /// Many selectors then share their large part. `tenant, tenant notin (a)` becomes `tenant` less
    /// `tenant in (a)`, and `app in (a,batch)` becomes `app=a` plus `app=batch`.
    pub fn from_terms(terms: &[PodTerm]) -> Vec<(ArcIntern<Self>, i32)> {
        let conditions = terms.iter().flat_map(|term| {
            list_pod_conditions(&term.selector).chain(list_namespace_conditions(term))
        });
        let (mut parts, mut exceptions) = (vec![Vec::new()], Vec::new());
        for condition in conditions {
            if let Some(negated) = condition.negate() {
                exceptions.push(negated);
                continue;
            }
            let alternatives = condition
                .split()
                .filter(|alternatives| alternatives.len() * parts.len() <= MAX_PARTS);
            match alternatives.unwrap_or_else(|| vec![condition]).as_slice() {
                [only] => parts.iter_mut().for_each(|part| part.push(only.clone())),
                several => {
                    let combinations = parts.iter().cartesian_product(several);
                    parts = combinations
                        .map(|(part, one)| part.iter().chain([one]).cloned().collect())
                        .collect();
                }
            }
        }
        let mut matchers = Vec::new();
        for part in parts {
            let excepted =
                (!exceptions.is_empty()).then(|| (Self::new(part.clone(), exceptions.clone()), -1));
            matchers.extend(
                [(Self::new(part, Vec::new()), 1)]
                    .into_iter()
                    .chain(excepted),
            );
        }
        matchers
    }

    /// The pods of `namespace` that `selector` matches.
    pub fn from_selector(selector: &Selector, namespace: &Name) -> ArcIntern<Self> {
        let in_namespace = Condition::Label(
            Target::Namespace,
            build_name_requirement(std::slice::from_ref(namespace)),
        );
        Self::new(
            list_pod_conditions(selector)
                .chain([in_namespace])
                .collect(),
            Vec::new(),
        )
    }

    /// The pods that `term` may or may not select, because their namespace's labels are unknown.
    pub fn from_unknown_namespaces(term: &PodTerm) -> ArcIntern<Self> {
        let unlisted = Requirement {
            key: NAMESPACE_NAME.clone(),
            operator: Operator::NotIn(term.namespaces.clone()),
        };
        let namespace = [
            Condition::NamespaceKnown(false),
            Condition::Label(Target::Namespace, unlisted),
        ];
        Self::new(
            list_pod_conditions(&term.selector)
                .chain(namespace)
                .collect(),
            Vec::new(),
        )
    }
}

fn build_name_requirement(namespaces: &[Name]) -> Requirement {
    Requirement {
        key: NAMESPACE_NAME.clone(),
        operator: Operator::In(namespaces.into()),
    }
}

fn list_pod_conditions(selector: &Selector) -> impl Iterator<Item = Condition> {
    let nothing = (*selector == Selector::Nothing)
        .then(|| Condition::Label(Target::Namespace, build_name_requirement(&[])));
    let requirements = selector.get_requirements().iter();
    requirements
        .map(|requirement| Condition::Label(Target::Pod, requirement.clone()))
        .chain(nothing)
}

fn list_namespace_conditions(term: &PodTerm) -> Vec<Condition> {
    let listed = build_name_requirement(&term.namespaces);
    let Selector::All(requirements) = &term.namespace_selector else {
        return vec![Condition::Label(Target::Namespace, listed)];
    };
    let labels = requirements
        .iter()
        .map(|requirement| Condition::Label(Target::Namespace, requirement.clone()));
    let selected = labels.chain(
        term.reads_namespace_labels()
            .then_some(Condition::NamespaceKnown(true)),
    );
    if term.namespaces.is_empty() {
        selected.collect()
    } else {
        vec![Condition::NamespaceUnion(listed, selected.collect())]
    }
}
