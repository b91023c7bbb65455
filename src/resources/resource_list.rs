//! A map from resource names to quantities.

use smallvec::SmallVec;

use super::wire::{Map, MapEntries, Scalar};
use crate::model::{Name, Quantity, ResourceName, Resources};

/// Unlike [`Resources`], it tells an absent resource from a zero, as defaulting and scoring must.
#[derive(Clone, Default)]
pub struct ResourceList {
    entries: SmallVec<(ResourceName, Quantity), 2>,
    /// Names the first malformed quantity, which is omitted.
    pub unreadable: Option<Name>,
}

pub type QuantityMap = Map<ResourceList>;

impl MapEntries for ResourceList {
    type Value = Scalar;

    /// The scheduler ignores other names (`IsScalarResourceName` upstream).
    fn is_key_needed(key: &str) -> bool {
        matches!(key, "cpu" | "memory" | "ephemeral-storage" | "pods")
            || key.contains('/')
            || key.starts_with("hugepages-")
            || key.starts_with("attachable-volumes-")
    }

    fn insert_entry(&mut self, key: &str, value: Option<Scalar>) {
        match value.map_or(Ok(Quantity::default()), |text| text.0.parse()) {
            Ok(quantity) => self.set(&key.into(), quantity),
            Err(error) => {
                self.unreadable
                    .get_or_insert_with(|| Name::from(&*format!("{key}: {error}")));
            }
        }
    }
}

impl ResourceList {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(ResourceName, Quantity)> {
        self.entries.iter()
    }

    pub fn get(&self, name: &ResourceName) -> Option<Quantity> {
        self.iter()
            .find(|(other, _)| other == name)
            .map(|(_, quantity)| *quantity)
    }

    pub fn set(&mut self, name: &ResourceName, quantity: Quantity) {
        self.merge_entry(name, quantity, |_, new| new);
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, |own, other| own + other);
    }

    /// Takes the larger quantity of each resource.
    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, Quantity::max);
    }

    /// Takes from `defaults` the resources that are absent.
    pub fn fill_from(&mut self, defaults: &Self) {
        self.merge(defaults, |own, _| own);
    }

    fn merge(&mut self, other: &Self, combine: fn(Quantity, Quantity) -> Quantity) {
        for (name, quantity) in other.iter() {
            self.merge_entry(name, *quantity, combine);
        }
    }

    fn merge_entry(
        &mut self,
        name: &ResourceName,
        quantity: Quantity,
        combine: fn(Quantity, Quantity) -> Quantity,
    ) {
        match self.entries.iter_mut().find(|(other, _)| other == name) {
            Some((_, own)) => *own = combine(*own, quantity),
            None => self.entries.push((name.clone(), quantity)),
        }
    }

    pub fn to_resources(&self) -> Resources {
        let mut resources = Resources::default();
        for (name, quantity) in self.iter() {
            let amount = match name {
                ResourceName::Cpu => quantity.to_millis(),
                _ => quantity.to_units(),
            };
            resources.set(name, amount);
        }
        resources
    }
}
