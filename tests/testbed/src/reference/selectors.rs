//! What selectors and terms match, and which of them are readable.

use super::Cluster;
use super::objects::{
    Constraint, Labels, Node, NodeTerm, NodeTerms, Pod, Requirement, Selector, Term,
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const SET_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

impl Requirement {
    pub fn matches(&self, value: Option<&String>) -> bool {
        let number = |text: &String| {
            text.bytes()
                .all(|byte| byte.is_ascii_digit())
                .then(|| text.parse::<i64>().ok())
                .flatten()
        };
        let compared = || match &self.values[..] {
            [limit] => Some(number(value?)?.cmp(&number(limit)?)),
            _ => None,
        };
        match self.operator.as_str() {
            "In" => value.is_some_and(|value| self.values.contains(value)),
            "NotIn" => value.is_none_or(|value| !self.values.contains(value)),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => compared().is_some_and(|order| order.is_gt()),
            "Lt" => compared().is_some_and(|order| order.is_lt()),
            unknown => panic!("cannot evaluate the operator {unknown}"),
        }
    }
}

pub fn has_pairs(labels: &Labels, pairs: &Labels) -> bool {
    pairs
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        has_pairs(labels, &self.match_labels)
            && self
                .match_expressions
                .iter()
                .all(|item| item.matches(labels.get(&item.key)))
    }

    fn is_readable(&self) -> bool {
        self.match_expressions
            .iter()
            .all(|item| SET_OPERATORS.contains(&item.operator.as_str()))
    }

    fn reads_only_the_name(&self) -> bool {
        let expressions = self.match_expressions.iter().map(|item| &item.key);
        self.match_labels
            .keys()
            .chain(expressions)
            .all(|key| key == NAME_LABEL)
    }
}

impl NodeTerms {
    pub fn matches(&self, node: &Node) -> bool {
        self.node_selector_terms
            .iter()
            .any(|term| term.matches(node))
    }
}

impl NodeTerm {
    pub fn matches(&self, node: &Node) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self
                .match_expressions
                .iter()
                .all(|item| item.matches(node.metadata.labels.get(&item.key)))
            && self
                .match_fields
                .iter()
                .all(|item| item.matches(Some(&node.metadata.name)))
    }

    fn is_readable(&self) -> bool {
        let mut operators = self
            .match_expressions
            .iter()
            .chain(&self.match_fields)
            .map(|item| &*item.operator);
        operators
            .all(|operator| SET_OPERATORS.contains(&operator) || ["Gt", "Lt"].contains(&operator))
    }
}

impl Term {
    pub fn is_readable(&self) -> bool {
        self.label_selector
            .iter()
            .chain(&self.namespace_selector)
            .all(Selector::is_readable)
    }

    fn selects_labels_of(&self, pod: &Pod) -> bool {
        self.label_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }
}

impl Constraint {
    /// The selector with `matchLabelKeys` added, unless it then selects no other pod.
    pub fn get_selector(&self, owner: &Pod) -> Option<Selector> {
        let mut selector = self.label_selector.clone()?;
        for key in &self.match_label_keys {
            if let Some(value) = owner.metadata.labels.get(key)
                && !selector
                    .match_expressions
                    .iter()
                    .any(|item| item.key == *key)
            {
                let same = Requirement {
                    key: key.clone(),
                    operator: "In".into(),
                    values: vec![value.clone()],
                };
                selector.match_expressions.push(same);
            }
        }
        (!selector.match_labels.is_empty() || !selector.match_expressions.is_empty())
            .then_some(selector)
    }
}

impl Pod {
    pub fn is_readable(&self) -> bool {
        let node_affinity = &self.spec.affinity.node_affinity;
        let required = node_affinity
            .required
            .iter()
            .flat_map(|terms| &terms.node_selector_terms);
        let preferred = node_affinity.preferred.iter().map(|term| &term.preference);
        let spread = self
            .spec
            .topology_spread_constraints
            .iter()
            .flat_map(|item| &item.label_selector);
        required.chain(preferred).all(NodeTerm::is_readable)
            && self.list_terms().all(Term::is_readable)
            && spread.into_iter().all(Selector::is_readable)
    }
}

impl Cluster {
    /// Whether a term of `owner` matches `pod`, as the API documents it.
    pub(super) fn selects(&self, owner: &Pod, term: &Term, pod: &Pod) -> bool {
        let namespace = &pod.metadata.namespace;
        let covered = match &term.namespace_selector {
            None if term.namespaces.is_empty() => *namespace == owner.metadata.namespace,
            _ if term.namespaces.contains(namespace) => true,
            None => false,
            Some(selector) => self.namespace_matches(selector, namespace) == Some(true),
        };
        covered && term.selects_labels_of(pod)
    }

    /// [`Self::selects`] for the pod being scheduled. kubernetes#141526 affects only its terms.
    pub(super) fn own_term_selects(&self, owner: &Pod, term: &Term, pod: &Pod) -> bool {
        let only_negative = term
            .namespace_selector
            .as_ref()
            .is_some_and(|it| it.matches(&Labels::new()));
        if self
            .options
            .differences
            .negative_namespace_selector_matches_all
            && only_negative
        {
            return term.selects_labels_of(pod);
        }
        self.selects(owner, term, pod)
    }

    /// Whether some term of the pod depends on the labels of a namespace that has no object.
    pub(super) fn needs_missing_labels(&self, pod: &Pod) -> bool {
        pod.list_terms().any(|term| {
            self.list_bound_pods()
                .any(|(other, _)| self.needs_namespace_labels(term, other))
        })
    }

    /// Whether it depends on the unknown labels of its namespace that `term` matches `pod`.
    pub(super) fn needs_namespace_labels(&self, term: &Term, pod: &Pod) -> bool {
        let namespace = &pod.metadata.namespace;
        term.namespace_selector.as_ref().is_some_and(|selector| {
            term.selects_labels_of(pod)
                && !term.namespaces.contains(namespace)
                && self.namespace_matches(selector, namespace).is_none()
        })
    }

    /// `None` when the answer depends on labels that are not known.
    fn namespace_matches(&self, selector: &Selector, name: &str) -> Option<bool> {
        let mut labels = match self.namespaces.get(name) {
            Some(namespace) => namespace.metadata.labels.clone(),
            None if selector.reads_only_the_name() => Labels::new(),
            None => return None,
        };
        labels.insert(NAME_LABEL.into(), name.into());
        Some(selector.matches(&labels))
    }
}
