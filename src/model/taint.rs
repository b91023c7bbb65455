//! Taints and tolerations.

use std::{fmt, str::FromStr, sync::LazyLock};

use internment::ArcIntern;

use super::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl FromStr for Effect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "NoSchedule" => Ok(Self::NoSchedule),
            "PreferNoSchedule" => Ok(Self::PreferNoSchedule),
            "NoExecute" => Ok(Self::NoExecute),
            _ => Err(format!(
                "the effect \"{text}\" is not NoSchedule, PreferNoSchedule or NoExecute"
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
    /// Whether it is among the [`super::TransientTaints`]. The index sets it, since users can add to those.
    pub transient: bool,
}

/// The taint that the node controller adds to a cordoned node.
pub static UNSCHEDULABLE_TAINT: LazyLock<Taint> =
    LazyLock::new(|| Taint::new_builtin("unschedulable", Effect::NoSchedule));

impl Taint {
    /// The taint `node.kubernetes.io/<condition>`.
    pub fn new_builtin(condition: &str, effect: Effect) -> Self {
        Self {
            key: (*format!("node.kubernetes.io/{condition}")).into(),
            value: Name::default(),
            effect,
            transient: true,
        }
    }

    /// Whether the taint marks its node as unreachable or not ready.
    pub fn marks_failure(&self) -> bool {
        matches!(
            &*self.key,
            "node.kubernetes.io/unreachable" | "node.kubernetes.io/not-ready"
        )
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TolerationOperator {
    Exists,
    Equal(Name),
    Gt(Name),
    Lt(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// `None` stands for every key.
    pub key: Option<Name>,
    pub operator: TolerationOperator,
    /// `None` stands for every effect.
    pub effect: Option<Effect>,
    /// It has `tolerationSeconds`, after which a `NoExecute` taint evicts the pod.
    pub expires: bool,
}

impl Toleration {
    /// Follows `ToleratesTaint` in k8s.io/api.
    pub(super) fn tolerates(&self, taint: &Taint) -> bool {
        // Upstream takes only the canonical spelling: no plus sign, no leading zero.
        let number = |text: &Name| {
            text.parse::<i64>()
                .ok()
                .filter(|number| number.to_string() == **text)
        };
        let numbers = |bound| number(&taint.value).zip(number(bound));
        self.effect.is_none_or(|effect| effect == taint.effect)
            && self.key.as_ref().is_none_or(|key| *key == taint.key)
            && match &self.operator {
                TolerationOperator::Exists => true,
                TolerationOperator::Equal(value) => *value == taint.value,
                TolerationOperator::Gt(bound) => {
                    numbers(bound).is_some_and(|(value, bound)| value > bound)
                }
                TolerationOperator::Lt(bound) => {
                    numbers(bound).is_some_and(|(value, bound)| value < bound)
                }
            }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tolerations(ArcIntern<Box<[Toleration]>>);

impl Tolerations {
    pub fn iter(&self) -> impl Iterator<Item = &Toleration> {
        self.0.iter()
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether `taint` is a `NoSchedule` or `NoExecute` taint that is not tolerated.
    pub fn is_blocked_by_taint(&self, taint: &Taint) -> bool {
        taint.effect != Effect::PreferNoSchedule && !self.tolerates(taint)
    }

    /// Whether `taint` evicts the running pod, at once or after `tolerationSeconds`.
    ///
    /// Only the first matching toleration counts (`GetMatchingTolerations` upstream).
    pub fn is_evicted_by_taint(&self, taint: &Taint) -> bool {
        let first_match = self.iter().find(|toleration| toleration.tolerates(taint));
        taint.effect == Effect::NoExecute && first_match.is_none_or(|toleration| toleration.expires)
    }
}

impl From<Box<[Toleration]>> for Tolerations {
    fn from(tolerations: Box<[Toleration]>) -> Self {
        Self(ArcIntern::new(tolerations))
    }
}
