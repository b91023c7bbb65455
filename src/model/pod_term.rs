//! A term of pod affinity or anti-affinity.

use std::{fmt, sync::LazyLock};

use itertools::Itertools;

use super::{Labels, Name, Operator, Selector};

/// The label that every namespace has, whose value is its name.
pub static NAMESPACE_NAME: LazyLock<Name> = LazyLock::new(|| "kubernetes.io/metadata.name".into());

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub selector: Selector,
    /// The term covers these and the ones that `namespace_selector` matches.
    /// Where the pod gave neither, this holds its own namespace.
    pub namespaces: Box<[Name]>,
    pub namespace_selector: Selector,
    pub topology_key: Name,
    /// In a pod, the API server has already merged these two lists into `selector`.
    pub match_label_keys: Box<[Name]>,
    pub mismatch_label_keys: Box<[Name]>,
}

impl PodTerm {
    /// Follows `applyMatchLabelKeysAndMismatchLabelKeys` in the API server's pod strategy.
    pub(super) fn merge_label_keys(&mut self, labels: &Labels) {
        let get_values = |key| labels.get(key).map(|value| [value.clone()].into());
        for key in &self.match_label_keys {
            self.selector
                .replace_merged(key, get_values(key).map(Operator::In));
        }
        for key in &self.mismatch_label_keys {
            self.selector
                .replace_merged(key, get_values(key).map(Operator::NotIn));
        }
    }

    pub fn covers_only(&self, namespace: &Name) -> bool {
        self.namespace_selector == Selector::Nothing
            && self.namespaces.iter().all(|name| name == namespace)
    }

    /// Whether `namespace_selector` reads a label other than the namespace's name.
    pub fn reads_namespace_labels(&self) -> bool {
        self.namespace_selector
            .get_requirements()
            .iter()
            .any(|requirement| requirement.key != *NAMESPACE_NAME)
    }

    /// The pods that the term selects, formatted for a reader in `namespace`.
    pub fn describe_peers(&self, namespace: &Name) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "{}", self.selector)?;
            if self.covers_only(namespace) {
                return Ok(());
            }
            let listed = self.namespaces.iter().format(", ");
            match &self.namespace_selector {
                Selector::Nothing => write!(f, " in namespace {listed}"),
                Selector::All(all) if all.is_empty() => write!(f, " in any namespace"),
                selector if self.namespaces.is_empty() => {
                    write!(f, " in namespaces with {selector}")
                }
                selector => write!(f, " in namespace {listed} or namespaces with {selector}"),
            }
        })
    }
}
