//! Amounts of compute resources.

use std::fmt;

use super::Name;

/// Requests, an allocatable amount or a node's usage. Sums saturate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    pub milli_cpu: i64,
    pub memory: i64,
    pub ephemeral_storage: i64,
    /// 1 in a pod's requests.
    pub pods: i64,
    /// Huge pages and extended resources, sorted by name and without zeros.
    pub scalars: Vec<(Name, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ResourceName {
    Pods,
    Cpu,
    Memory,
    EphemeralStorage,
    Scalar(Name),
}

impl Resources {
    /// Whether no amount is less than in `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.milli_cpu >= other.milli_cpu
            && self.memory >= other.memory
            && self.ephemeral_storage >= other.ephemeral_storage
            && self.pods >= other.pods
            && other
                .scalars
                .iter()
                .all(|(name, amount)| self.get_scalar(name) >= *amount)
    }

    /// In millicores for CPU.
    pub fn get(&self, resource: &ResourceName) -> i64 {
        match resource {
            ResourceName::Pods => self.pods,
            ResourceName::Cpu => self.milli_cpu,
            ResourceName::Memory => self.memory,
            ResourceName::EphemeralStorage => self.ephemeral_storage,
            ResourceName::Scalar(name) => self.get_scalar(name),
        }
    }

    pub fn get_scalar(&self, name: &Name) -> i64 {
        self.scalars
            .iter()
            .find(|(other, _)| other == name)
            .map_or(0, |(_, amount)| *amount)
    }

    pub fn set(&mut self, resource: &ResourceName, amount: i64) {
        match resource {
            ResourceName::Pods => self.pods = amount,
            ResourceName::Cpu => self.milli_cpu = amount,
            ResourceName::Memory => self.memory = amount,
            ResourceName::EphemeralStorage => self.ephemeral_storage = amount,
            ResourceName::Scalar(name) => self.set_scalar(name, amount),
        }
    }

    fn set_scalar(&mut self, name: &Name, amount: i64) {
        match self.scalars.binary_search_by(|(other, _)| other.cmp(name)) {
            Ok(index) if amount == 0 => drop(self.scalars.remove(index)),
            Ok(index) => self.scalars[index].1 = amount,
            Err(_) if amount == 0 => {}
            Err(index) => self.scalars.insert(index, (name.clone(), amount)),
        }
    }

    /// Sets each amount to `operation` of it and of the same resource in `other`.
    ///
    /// `operation(amount, 0)` must be `amount`, because scalars that `other` lacks are skipped.
    pub fn combine(&mut self, other: &Self, operation: impl Fn(i64, i64) -> i64) {
        self.milli_cpu = operation(self.milli_cpu, other.milli_cpu);
        self.memory = operation(self.memory, other.memory);
        self.ephemeral_storage = operation(self.ephemeral_storage, other.ephemeral_storage);
        self.pods = operation(self.pods, other.pods);
        for (name, amount) in &other.scalars {
            self.set_scalar(name, operation(self.get_scalar(name), *amount));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }
}

impl From<&str> for ResourceName {
    fn from(name: &str) -> Self {
        match name {
            "pods" => Self::Pods,
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "ephemeral-storage" => Self::EphemeralStorage,
            other => Self::Scalar(other.into()),
        }
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pods => "pods",
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::EphemeralStorage => "ephemeral-storage",
            Self::Scalar(name) => name,
        })
    }
}
