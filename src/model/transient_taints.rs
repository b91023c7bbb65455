//! The taints that controllers add and remove by themselves in a healthy cluster.

use wildmatch::WildMatch;

use super::Taint;

/// Patterns of the form `KEY` or `KEY=VALUE`, in which `*` is a wildcard.
const BUILT_IN: [&str; 16] = [
    "node.kubernetes.io/*",
    "node.cloudprovider.kubernetes.io/*",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/*",
    "ToBeDeletedByClusterAutoscaler",
    "*.cluster-autoscaler.kubernetes.io/*",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
    "aws-node-termination-handler/*",
    "eks.amazonaws.com/nodegroup=unschedulable",
    "ebs.csi.aws.com/agent-not-ready",
    "cloud.google.com/impending-node-termination",
    "remediator.kubernetes.azure.com/unschedulable",
    "node.cilium.io/agent-not-ready",
    "cni.istio.io/not-ready",
];

#[derive(Clone, Debug)]
pub struct TransientTaints(Vec<(WildMatch, WildMatch)>);

impl TransientTaints {
    pub fn new(extra_patterns: &[String]) -> Self {
        let patterns = BUILT_IN
            .into_iter()
            .chain(extra_patterns.iter().map(String::as_str));
        let parse_pattern = |pattern: &str| {
            let (key, value) = pattern.split_once('=').unwrap_or((pattern, "*"));
            (WildMatch::new(key), WildMatch::new(value))
        };
        Self(patterns.map(parse_pattern).collect())
    }

    pub fn contains(&self, taint: &Taint) -> bool {
        self.0
            .iter()
            .any(|(key, value)| key.matches(&taint.key) && value.matches(&taint.value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Effect;

    #[test]
    fn a_pattern_with_a_value_matches_only_that_value() {
        let patterns = TransientTaints::new(&["example.com/state=boot*".into()]);
        for (key, value, expected) in [
            ("karpenter.sh/disrupted", "", true),
            ("karpenter.sh/controller", "true", false),
            ("eks.amazonaws.com/nodegroup", "unschedulable", true),
            ("eks.amazonaws.com/nodegroup", "gpu", false),
            ("example.com/state", "booting", true),
            ("example.com/state", "reserved", false),
        ] {
            let taint = Taint {
                key: key.into(),
                value: value.into(),
                effect: Effect::NoSchedule,
                transient: false,
            };
            assert_eq!(patterns.contains(&taint), expected, "{taint}");
        }
    }
}
