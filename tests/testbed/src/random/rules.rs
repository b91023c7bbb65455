//! Random labels, selectors and rules, from few keys and values, so that they often match.

use fastrand::Rng;
use serde_json::{Value, json};

use super::InputMode;
use crate::reference::Check;
use crate::{HOSTNAME, ZONE};

pub const NAMESPACES: [&str; 3] = ["shop", "bank", "lab"];
pub const NODES: [&str; 6] = ["n1", "n2", "n3", "n4", "n5", "n6"];

/// Label keys, each with the values that it takes.
pub type LabelSpace = [(&'static str, &'static [&'static str])];

pub const POD_LABELS: &LabelSpace = &[("app", &["web", "web", "db"]), ("tier", &["a", "b", ""])];
pub const NAMESPACE_LABELS: &LabelSpace = &[("team", &["red", "blue"])];
pub const NODE_LABELS: &LabelSpace = &[
    ("zone", &["a", "a", "b", "b", "c", ""]),
    ("pool", &["a", "a", "b"]),
    (ZONE, &["a", "b", "c"]),
    ("cores", &["4", "16", "016", "many", "9223372036854775808"]),
];
const NAMESPACE_SELECTORS: &LabelSpace = &[
    NAMESPACE_LABELS[0],
    ("kubernetes.io/metadata.name", &NAMESPACES),
];

const PERMANENT_TAINTS: [&str; 4] = [
    "dedicated",
    "dedicated",
    "example.com/spot",
    "karpenter.sh/controller",
];
/// `eks.amazonaws.com/nodegroup` is transient only with the value `unschedulable`.
const TRANSIENT_TAINTS: [&str; 14] = [
    "remediator.kubernetes.azure.com/unschedulable",
    "eks.amazonaws.com/nodegroup",
    "ebs.csi.aws.com/agent-not-ready",
    "cni.istio.io/not-ready",
    "node.cluster.x-k8s.io/uninitialized",
    "node.kubernetes.io/unreachable",
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/driver",
    "karpenter.sh/disrupted",
    "readiness.k8s.io/network",
    "aws-node-termination-handler/spot-itn",
    "cloud.google.com/impending-node-termination",
    "node.cilium.io/agent-not-ready",
];
const EFFECTS: [&str; 4] = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct RuleGenerator {
    pub rng: Rng,
    pub mode: InputMode,
    /// The terms generated so far. Reusing one makes unrelated rules share it.
    terms: Vec<Value>,
}

impl RuleGenerator {
    pub fn new(seed: u64, mode: InputMode) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            mode,
            terms: vec![],
        }
    }

    pub fn sample_percent(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Like [`Self::sample_percent`], for input that only [`InputMode::Unrestricted`] has.
    pub fn sample_edge_case(&mut self, percent: u32) -> bool {
        self.mode == InputMode::Unrestricted && self.sample_percent(percent)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn sample_optional(
        &mut self,
        percent: u32,
        generate: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.sample_percent(percent) {
            generate(self)
        } else {
            Value::Null
        }
    }

    /// Mostly one, sometimes two or three.
    pub fn sample_list(&mut self, mut generate: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..self.pick(&[1, 1, 1, 1, 2, 2, 3]))
            .map(|_| generate(self))
            .collect()
    }

    pub fn generate_label(&mut self, label_space: &LabelSpace) -> (&'static str, &'static str) {
        let (key, values) = self.pick(label_space);
        (key, self.pick(values))
    }

    pub fn generate_labels(&mut self, label_space: &LabelSpace) -> Value {
        let mut labels = json!({});
        for (key, values) in label_space {
            if self.sample_percent(85) {
                labels[key] = json!(self.pick(values));
            }
        }
        labels
    }

    pub fn generate_exemption(&mut self) -> Value {
        let names = match self.rng.u32(..4) {
            0 => "all".to_owned(),
            1 => format!("{:?}", self.pick(&Check::ALL)),
            _ => format!("{:?},{:?}", self.pick(&Check::HARD), self.pick(&Check::ALL)),
        };
        json!({"misplaced/ignore": names})
    }

    pub fn generate_taint(&mut self) -> Value {
        let key = if self.mode != InputMode::Schedulable && self.sample_percent(40) {
            self.pick(&TRANSIENT_TAINTS)
        } else {
            self.pick(&PERMANENT_TAINTS)
        };
        json!({"key": key, "value": self.pick(&[None, Some("x"), Some("unschedulable")]), "effect": self.pick(&EFFECTS)})
    }

    pub fn generate_tolerations(&mut self) -> Value {
        json!(self.sample_list(|generator| {
            let key = generator.pick(&PERMANENT_TAINTS);
            let effect = generator.pick(&[None, None, Some("NoSchedule"), Some("NoExecute")]);
            match generator.rng.u32(..5) {
                0 => json!({"operator": "Exists", "effect": effect}),
                1 | 2 => json!({"key": key, "operator": "Exists", "effect": effect}),
                _ => json!({
                    "key": key,
                    "operator": generator.pick(&[None, Some("Equal")]),
                    "value": generator.pick(&[None, Some("x")]),
                    "effect": effect,
                }),
            }
        }))
    }

    /// The placement rules of a pod's spec, each kind present with probability `percent`.
    pub fn generate_rules(&mut self, percent: u32) -> Value {
        json!({
            "nodeSelector": self.sample_optional(percent / 2, |generator| generator.generate_pair(NODE_LABELS)),
            "affinity": {
                "nodeAffinity": {
                    REQUIRED: self.sample_optional(percent, |generator| json!({"nodeSelectorTerms": generator.sample_list(Self::generate_node_term)})),
                    PREFERRED: self.sample_optional(percent, |generator| generator.generate_weighted("preference", Self::generate_node_term)),
                },
                "podAffinity": self.generate_pod_affinity(percent),
                "podAntiAffinity": self.generate_pod_affinity(percent),
            },
            "topologySpreadConstraints": self.sample_optional(percent * 3 / 2, Self::generate_constraints),
            "tolerations": self.sample_optional(40, Self::generate_tolerations),
        })
    }

    fn generate_pair(&mut self, label_space: &LabelSpace) -> Value {
        let (key, value) = self.generate_label(label_space);
        json!({key: value})
    }

    fn generate_requirement(&mut self, label_space: &LabelSpace) -> Value {
        let (key, values) = self.pick(label_space);
        if self.sample_edge_case(2) {
            return json!({"key": key, "operator": "Near", "values": [values[0]]});
        }
        match self.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"]) {
            operator @ ("In" | "NotIn") => {
                json!({"key": key, "operator": operator, "values": self.sample_list(|generator| json!(generator.pick(values)))})
            }
            operator => json!({"key": key, "operator": operator}),
        }
    }

    fn generate_selector(&mut self, label_space: &LabelSpace) -> Value {
        match self.rng.u32(..20) {
            0 => Value::Null,
            1 => json!({}),
            2 => json!({"matchLabels": null}),
            3..=10 => json!({"matchLabels": self.generate_pair(label_space)}),
            form => json!({
                "matchLabels": (form < 13).then(|| self.generate_pair(label_space)),
                "matchExpressions": self.sample_list(|generator| generator.generate_requirement(label_space)),
            }),
        }
    }

    fn generate_namespace_selector(&mut self) -> Value {
        // A selector of only negative operators would meet kubernetes#141526 in the scheduler.
        if self.mode == InputMode::AllFilters {
            return json!({"matchLabels": self.generate_pair(NAMESPACE_SELECTORS)});
        }
        self.generate_selector(NAMESPACE_SELECTORS)
    }

    fn generate_node_term(&mut self) -> Value {
        let by_name = |generator: &mut Self| {
            let operator = generator.pick(&["In", "NotIn"]);
            json!([{"key": "metadata.name", "operator": operator, "values": [generator.pick(&NODES)]}])
        };
        let by_label = |generator: &mut Self| {
            if generator.sample_percent(75) {
                return generator.generate_requirement(NODE_LABELS);
            }
            // The scheduler's scoring fails on a limit that is not a number.
            let limits = ["4", "8", "16", "many"];
            let limit_count = if generator.mode == InputMode::AllFilters {
                3
            } else {
                4
            };
            let limit = generator.pick(&limits[..limit_count]);
            json!({"key": "cores", "operator": generator.pick(&["Gt", "Lt"]), "values": [limit]})
        };
        json!({
            "matchExpressions": self.sample_optional(85, |generator| json!(generator.sample_list(by_label))),
            "matchFields": self.sample_optional(20, by_name),
        })
    }

    fn generate_weighted(&mut self, field: &str, generate: fn(&mut Self) -> Value) -> Value {
        json!(self.sample_list(|generator| json!({"weight": generator.pick(&[1, 50, 50, 100]), field: generate(generator)})))
    }

    fn generate_pod_affinity(&mut self, percent: u32) -> Value {
        json!({
            REQUIRED: self.sample_optional(percent, |generator| json!(generator.sample_list(Self::generate_term))),
            PREFERRED: self.sample_optional(percent, |generator| generator.generate_weighted("podAffinityTerm", Self::generate_term)),
        })
    }

    fn pick_topology_key(&mut self) -> &'static str {
        self.pick(&[HOSTNAME, HOSTNAME, "zone", "zone", "pool", ZONE])
    }

    fn generate_term(&mut self) -> Value {
        if !self.terms.is_empty() && self.sample_percent(25) {
            return self.terms[self.rng.usize(..self.terms.len())].clone();
        }
        let mut term = json!({
            "labelSelector": self.generate_selector(POD_LABELS),
            "topologyKey": self.pick_topology_key(),
            "namespaceSelector": self.sample_optional(35, |generator| generator.generate_namespace_selector()),
            "namespaces": self.sample_optional(25, |generator| {
                json!((0..generator.rng.usize(..3)).map(|_| generator.pick(&NAMESPACES)).collect::<Vec<_>>())
            }),
        });
        if !term["labelSelector"].is_null() && self.sample_percent(15) {
            term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] =
                json!(["pod-template-hash"]);
        }
        self.terms.push(term.clone());
        term
    }

    fn generate_constraints(&mut self) -> Value {
        let mut constraints = self.sample_list(|generator| {
            let is_hard = generator.sample_percent(75);
            let selector = generator.generate_selector(POD_LABELS);
            // The API refuses a key that the selector might name too.
            let key = if generator.sample_edge_case(50) {
                "tier"
            } else {
                "pod-template-hash"
            };
            json!({
                "matchLabelKeys": (!selector.is_null() && generator.sample_percent(25)).then_some([key]),
                "labelSelector": selector,
                "topologyKey": generator.pick_topology_key(),
                "maxSkew": generator.pick(&[1, 1, 1, 2]),
                "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
                "minDomains": (is_hard && generator.sample_percent(20)).then(|| generator.rng.u32(1..6)),
                "nodeAffinityPolicy": generator.pick(&[None, None, Some("Honor"), Some("Ignore")]),
                "nodeTaintsPolicy": generator.pick(&[None, None, Some("Honor"), Some("Ignore")]),
            })
        });
        // It also refuses two constraints with the same key and action.
        let get_identity = |constraint: &mut Value| {
            format!(
                "{}{}",
                constraint["topologyKey"], constraint["whenUnsatisfiable"]
            )
        };
        let mut seen = std::collections::BTreeSet::new();
        constraints.retain_mut(|constraint| seen.insert(get_identity(constraint)));
        json!(constraints)
    }
}
