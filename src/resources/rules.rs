//! A pod's placement rules. A malformed rule is omitted, and named in `Rules::unreadable`.

use super::{
    pod_spec::PodSpec,
    selectors::{
        LabelSelector, NodeSelector, NodeTerm, convert_equalities, convert_names, convert_selector,
        format_unknown,
    },
    unreadable::Unreadable,
    wire::{Integer, Text, messages},
};
use crate::model::{self, Labels, Name, NodeRules, Rules, TolerationOperator, Weighted};

pub const EMPTY_TOPOLOGY_KEY: &str = "a topologyKey is empty";

messages! {
    Affinity {
        1 => node_affinity: NodeAffinity,
        2 => pod_affinity: PodAffinity,
        3 => pod_anti_affinity: PodAffinity,
    }
    NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        1 => required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        2 => preferred: Vec<WeightedNodeTerm>,
    }
    WeightedNodeTerm {
        1 => weight: Integer,
        2 => preference: NodeTerm,
    }
    PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        1 => required: Vec<PodTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        2 => preferred: Vec<WeightedPodTerm>,
    }
    WeightedPodTerm {
        1 => weight: Integer,
        2 => pod_affinity_term: PodTerm,
    }
    PodTerm {
        1 => label_selector: Option<LabelSelector>,
        2 => namespaces: Vec<Text>,
        3 => topology_key: Text,
        4 => namespace_selector: Option<LabelSelector>,
        5 => match_label_keys: Vec<Text>,
        6 => mismatch_label_keys: Vec<Text>,
    }
    Spread {
        1 => max_skew: Integer,
        2 => topology_key: Text,
        3 => when_unsatisfiable: Text,
        4 => label_selector: Option<LabelSelector>,
        5 => min_domains: Integer,
        6 => node_affinity_policy: Text,
        7 => node_taints_policy: Text,
        8 => match_label_keys: Vec<Text>,
    }
    Toleration {
        1 => key: Text,
        2 => operator: Text,
        3 => value: Text,
        4 => effect: Text,
        5 => toleration_seconds: Option<Integer>,
    }
}

pub fn convert_rules(spec: &PodSpec, namespace: &Name, labels: &Labels) -> Rules {
    let mut unreadable = Unreadable::default();
    let Affinity {
        node_affinity,
        pod_affinity,
        pod_anti_affinity,
    } = &spec.affinity;
    let (anti_affinity, preferred_anti_affinity) =
        pod_anti_affinity.convert(namespace, &mut unreadable);
    let (affinity, preferred_affinity) = pod_affinity.convert(namespace, &mut unreadable);
    let required_nodes = node_affinity.required.as_ref().map(|required| {
        unreadable.collect_valid(required.node_selector_terms.iter().map(NodeTerm::convert))
    });
    let node_rules = NodeRules {
        selector: convert_equalities(&spec.node_selector).into(),
        affinity: required_nodes,
    };
    let tolerations = spec.tolerations.iter().map(Toleration::convert);
    let spread = spec
        .topology_spread_constraints
        .iter()
        .map(|spread| spread.convert(namespace, labels));
    let preferred_nodes = node_affinity
        .preferred
        .iter()
        .map(|term| add_weight(term.preference.convert()?, term.weight));
    Rules {
        node: node_rules.into(),
        tolerations: unreadable.collect_valid(tolerations).into(),
        spread: unreadable.collect_valid(spread),
        preferred_nodes: unreadable.collect_valid(preferred_nodes),
        affinity,
        anti_affinity,
        preferred_affinity,
        preferred_anti_affinity,
        unreadable: unreadable.0,
    }
}

impl PodAffinity {
    /// The required terms and the preferred terms.
    fn convert(
        &self,
        namespace: &Name,
        unreadable: &mut Unreadable,
    ) -> (Box<[model::PodTerm]>, Box<[Weighted<model::PodTerm>]>) {
        let required = self.required.iter().map(|term| term.convert(namespace));
        let preferred = self
            .preferred
            .iter()
            .map(|term| add_weight(term.pod_affinity_term.convert(namespace)?, term.weight));
        (
            unreadable.collect_valid(required),
            unreadable.collect_valid(preferred),
        )
    }
}

impl PodTerm {
    /// In a pod, the API server has merged `matchLabelKeys` and `mismatchLabelKeys` into the selector.
    fn convert(&self, own_namespace: &Name) -> Result<model::PodTerm, String> {
        let is_unscoped = self.namespaces.is_empty() && self.namespace_selector.is_none();
        Ok(model::PodTerm {
            topology_key: convert_topology_key(&self.topology_key)?,
            selector: convert_selector(self.label_selector.as_ref())?,
            namespaces: if is_unscoped {
                [own_namespace.clone()].into()
            } else {
                convert_names(&self.namespaces)
            },
            namespace_selector: convert_selector(self.namespace_selector.as_ref())?,
            match_label_keys: convert_names(&self.match_label_keys),
            mismatch_label_keys: convert_names(&self.mismatch_label_keys),
        })
    }
}

impl Spread {
    fn convert(&self, namespace: &Name, labels: &Labels) -> Result<model::Spread, String> {
        let is_honored = |policy: &str, default| match policy {
            "" => Ok(default),
            "Honor" => Ok(true),
            "Ignore" => Ok(false),
            other => Err(format_unknown("node inclusion policy", other)),
        };
        // Newer API servers merge the keys into matchExpressions.
        let is_merged = |key: &str| {
            let mut expressions = self
                .label_selector
                .iter()
                .flat_map(|selector| &selector.match_expressions);
            expressions.any(|expression| *expression.key == *key)
        };
        let unmerged_keys = self.match_label_keys.iter().filter(|key| !is_merged(key));
        let mut spread = model::Spread {
            topology_key: convert_topology_key(&self.topology_key)?,
            hard: match &*self.when_unsatisfiable {
                "DoNotSchedule" => true,
                "ScheduleAnyway" => false,
                other => return Err(format_unknown("whenUnsatisfiable", other)),
            },
            namespace: namespace.clone(),
            selector: convert_selector(self.label_selector.as_ref())?,
            match_label_keys: convert_names(&self.match_label_keys),
            label_keys: unmerged_keys.map(|key| (key.to_name(), None)).collect(),
            max_skew: match self.max_skew.to_u32() {
                0 => return Err("maxSkew is less than 1".into()),
                max_skew => max_skew,
            },
            min_domains: self.min_domains.to_u32().max(1),
            honors_node_rules: is_honored(&self.node_affinity_policy, true)?,
            honors_taints: is_honored(&self.node_taints_policy, false)?,
        };
        spread.read_label_keys(labels);
        Ok(spread)
    }
}

impl Toleration {
    fn convert(&self) -> Result<model::Toleration, String> {
        Ok(model::Toleration {
            expires: self.toleration_seconds.is_some(),
            key: self.key.to_optional_name(),
            operator: match &*self.operator {
                "Exists" => TolerationOperator::Exists,
                "" | "Equal" => TolerationOperator::Equal(self.value.to_name()),
                "Gt" => TolerationOperator::Gt(self.value.to_name()),
                "Lt" => TolerationOperator::Lt(self.value.to_name()),
                other => return Err(format_unknown("toleration operator", other)),
            },
            effect: (!self.effect.is_empty())
                .then(|| self.effect.parse())
                .transpose()?,
        })
    }
}

fn convert_topology_key(key: &Text) -> Result<Name, String> {
    key.to_optional_name()
        .ok_or_else(|| EMPTY_TOPOLOGY_KEY.into())
}

fn add_weight<Term>(term: Term, weight: Integer) -> Result<Weighted<Term>, String> {
    match weight.to_i32() {
        weight @ ..1 => Err(format!("the weight {weight} is less than 1")),
        weight => Ok(Weighted { weight, term }),
    }
}
