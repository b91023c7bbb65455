//! What a pod asks of a node's labels and name.

use std::fmt;

use itertools::Itertools;

use super::{Labels, Name, Requirement};

/// `nodeSelector` and required node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub selector: Box<[Requirement]>,
    /// Alternatives. `None` asks for nothing; an empty list cannot be met.
    pub affinity: Option<Box<[NodeTerm]>>,
}

impl NodeRules {
    /// Every requirement on a label.
    pub fn list_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let terms = self.affinity.iter().flatten();
        self.selector
            .iter()
            .chain(terms.flat_map(|term| &term.expressions))
    }

    pub fn selector_matches(&self, labels: &Labels) -> bool {
        self.selector.iter().all(|pair| pair.matches(labels))
    }

    pub fn affinity_matches(&self, node: &Name, labels: &Labels) -> bool {
        self.affinity
            .as_ref()
            .is_none_or(|terms| terms.iter().any(|term| term.matches(node, labels)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    pub expressions: Box<[Requirement]>,
    /// `matchFields`, whose only field is the node's name.
    pub names: Box<[Requirement]>,
}

impl NodeTerm {
    pub fn is_empty(&self) -> bool {
        self.expressions.is_empty() && self.names.is_empty()
    }

    pub fn matches(&self, node: &Name, labels: &Labels) -> bool {
        !self.is_empty()
            && self
                .expressions
                .iter()
                .all(|expression| expression.matches(labels))
            && self.names.iter().all(|field| field.accepts(Some(node)))
    }
}

impl fmt::Display for NodeTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("an empty term, which matches no node");
        }
        write!(
            f,
            "{}",
            self.expressions.iter().chain(&self.names).format(" and ")
        )
    }
}
