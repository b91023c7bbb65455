//! A namespace.

use super::{Exemptions, Labels, NAMESPACE_NAME, Name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    pub name: Name,
    pub labels: Labels,
    pub ignored: Exemptions,
}

impl Namespace {
    /// Adds the `kubernetes.io/metadata.name` label, as the API server does.
    pub fn new(name: Name, labels: &Labels, ignored: Exemptions) -> Self {
        Self {
            labels: labels.with(&NAMESPACE_NAME, Some(&name)),
            name,
            ignored,
        }
    }
}
