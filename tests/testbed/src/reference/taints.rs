//! Tolerations, and which taints are transient.

use super::Cluster;
use super::objects::{Node, Pod, Taint, Toleration};

/// `KEY` or `KEY=VALUE`, where `*` is a wildcard.
const TRANSIENT_TAINTS: &[&str] = &[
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

fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    text.strip_prefix(prefix)
        .is_some_and(|text| (0..=text.len()).any(|index| matches_wildcard(rest, &text[index..])))
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "" | "Equal" => self.value == taint.value,
                operator => operator == "Exists",
            }
    }
}

impl Pod {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let mut tolerations = self.spec.tolerations.iter();
        tolerations.any(|toleration| toleration.tolerates(taint))
    }

    /// The node's `NoSchedule` and `NoExecute` taints that the pod does not tolerate.
    pub fn list_untolerated_taints<'a>(
        &'a self,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Taint> {
        node.spec.taints.iter().filter(|taint| {
            ["NoSchedule", "NoExecute"].contains(&taint.effect.as_str()) && !self.tolerates(taint)
        })
    }
}

impl Cluster {
    pub(super) fn is_transient(&self, taint: &Taint) -> bool {
        let configured = self.options.ignored_taints.iter().map(String::as_str);
        let mut patterns = TRANSIENT_TAINTS.iter().copied().chain(configured);
        patterns.any(|pattern| {
            let (key, value) = pattern.split_once('=').unwrap_or((pattern, "*"));
            matches_wildcard(key, &taint.key) && matches_wildcard(value, &taint.value)
        })
    }

    pub(super) fn tolerates_permanent_taints(&self, pod: &Pod, node: &Node) -> bool {
        pod.list_untolerated_taints(node)
            .all(|taint| self.is_transient(taint))
    }
}
