//! PodDisruptionBudgets.

use crate::{
    model::{Budget, BudgetLimit, Change, IntOrPercent, Kind, Name, Object, Selector},
    resources::{
        metadata::Outline,
        registry::Resource,
        selectors::{LabelSelector, convert_selector},
        wire::{IntOrString, Integer, Text, messages, resource},
    },
};

resource! {
    PodDisruptionBudget {
        2 => spec: BudgetSpec,
        3 => status: BudgetStatus,
    }
}

messages! {
    BudgetSpec {
        1 => min_available: Option<IntOrString>,
        2 => selector: Option<LabelSelector>,
        3 => max_unavailable: Option<IntOrString>,
        4 => unhealthy_pod_eviction_policy: Text,
    }
    BudgetStatus {
        6 => expected_pods: Integer,
    }
}

impl Resource for PodDisruptionBudget {
    const KIND: Kind = Kind::PodDisruptionBudget;
    const GROUP: &str = "policy";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let selector = convert_selector(self.spec.selector.as_ref());
        Some(self.to_change(selector.map_err(|error| format!("selector: {error}"))))
    }

    fn convert_partial(Outline { metadata, .. }: Outline, reason: Name) -> Option<Change> {
        Some(
            Self {
                metadata,
                ..Self::default()
            }
            .to_change(Err(reason.to_string())),
        )
    }
}

impl PodDisruptionBudget {
    fn to_change(&self, selector: Result<Selector, String>) -> Change {
        let (selector, limit) = match selector {
            Ok(selector) => (selector, self.spec.convert_limit()),
            Err(error) => (Selector::All(Box::default()), Err(error)),
        };
        let budget = Budget {
            namespace: self.metadata.namespace.to_name(),
            name: self.metadata.name.to_name(),
            selector,
            limit: limit.unwrap_or_else(|error| BudgetLimit::Unreadable(Name::from(&*error))),
            always_allows_unhealthy: *self.spec.unhealthy_pod_eviction_policy == *"AlwaysAllow",
            expected_pods: Some(self.status.expected_pods.to_u32()).filter(|count| *count > 0),
            ignored: self.metadata.get_exemptions(),
        };
        Change::Upsert(Object::Budget(budget.into()))
    }
}

impl BudgetSpec {
    fn convert_limit(&self) -> Result<BudgetLimit, String> {
        let parse = |amount: &IntOrString, field_name| match amount.parse(field_name)? {
            IntOrPercent::Percent(percent @ 101..) => {
                Err(format!("{field_name}: {percent}% is more than 100%"))
            }
            amount => Ok(amount),
        };
        match (&self.min_available, &self.max_unavailable) {
            (Some(_), Some(_)) => Err("minAvailable and maxUnavailable are both set".into()),
            (Some(amount), None) => parse(amount, "minAvailable").map(BudgetLimit::MinAvailable),
            (None, Some(amount)) => {
                parse(amount, "maxUnavailable").map(BudgetLimit::MaxUnavailable)
            }
            (None, None) => Ok(BudgetLimit::Unset),
        }
    }
}
