//! Label selectors and their requirements.

use std::fmt;

use itertools::Itertools;

use super::{Labels, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operator {
    Equals(Name),
    In(Box<[Name]>),
    NotIn(Box<[Name]>),
    Exists,
    DoesNotExist,
    Gt(Name),
    Lt(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
}

impl Requirement {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    pub fn accepts(&self, value: Option<&Name>) -> bool {
        let numbers = |bound| value.and_then(parse_number).zip(parse_number(bound));
        match &self.operator {
            Operator::Equals(expected) => value == Some(expected),
            Operator::In(values) => value.is_some_and(|value| values.contains(value)),
            Operator::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt(bound) => numbers(bound).is_some_and(|(value, bound)| value > bound),
            Operator::Lt(bound) => numbers(bound).is_some_and(|(value, bound)| value < bound),
        }
    }

    /// The values that meet this requirement, where it lists them all.
    pub fn get_values(&self) -> Option<&[Name]> {
        match &self.operator {
            Operator::Equals(value) => Some(std::slice::from_ref(value)),
            Operator::In(values) => Some(values),
            _ => None,
        }
    }

    /// For `NotIn` and `DoesNotExist`, the requirement that holds exactly when this one does not.
    pub fn negate(&self) -> Option<Self> {
        let operator = match &self.operator {
            Operator::NotIn(values) => Operator::In(values.clone()),
            Operator::DoesNotExist => Operator::Exists,
            _ => return None,
        };
        Some(Self {
            key: self.key.clone(),
            operator,
        })
    }
}

/// Upstream validates a bound as a label value before it parses it, which rules out a sign.
fn parse_number(text: &Name) -> Option<i64> {
    text.bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| text.parse().ok())?
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.operator {
            Operator::Equals(value) => write!(f, "{key}={value}"),
            Operator::In(values) => write!(f, "{key} in ({})", values.iter().format(",")),
            Operator::NotIn(values) => write!(f, "{key} notin ({})", values.iter().format(",")),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Gt(bound) => write!(f, "{key}>{bound}"),
            Operator::Lt(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Selector {
    /// An absent or null selector.
    Nothing,
    /// Every requirement must hold, so an empty list selects everything.
    All(Box<[Requirement]>),
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        matches!(self, Self::All(all) if all.iter().all(|requirement| requirement.matches(labels)))
    }

    pub fn get_requirements(&self) -> &[Requirement] {
        match self {
            Self::Nothing => &[],
            Self::All(requirements) => requirements,
        }
    }
}

impl Selector {
    /// Replaces the `In` and `NotIn` requirements on `key` by `operator`, or removes them for `None`.
    ///
    /// The API server refuses such a requirement on a key of `matchLabelKeys`, so one that is present
    /// was merged from the labels of an earlier pod.
    pub(super) fn replace_merged(&mut self, key: &Name, operator: Option<Operator>) {
        let Self::All(requirements) = self else {
            return;
        };
        let is_merged = |requirement: &Requirement| {
            requirement.key == *key
                && matches!(&requirement.operator, Operator::In(values) | Operator::NotIn(values) if values.len() == 1)
        };
        let kept = requirements
            .iter()
            .filter(|requirement| !is_merged(requirement))
            .cloned();
        let merged = operator.map(|operator| Requirement {
            key: key.clone(),
            operator,
        });
        *requirements = kept.chain(merged).collect();
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("a null selector"),
            Self::All(all) if all.is_empty() => f.write_str("an empty selector"),
            Self::All(all) => write!(f, "{}", all.iter().format(",")),
        }
    }
}
