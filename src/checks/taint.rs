//! `Taint`: the pod tolerates each `NoSchedule` and `NoExecute` taint of its node, transient ones aside.

use super::{Reporter, Rule};
use crate::{
    index::{NodeId, PodContext},
    model::Effect,
};

pub(super) fn evaluate<'a>(pod: &PodContext<'a>, node: NodeId, reporter: &mut Reporter<'a, '_>) {
    // The kubelet starts a static pod, and Fargate binds its pods, without regard to taints.
    if pod.pod.mirror || pod.pod.spec.is_fargate {
        return;
    }
    let taints = pod.index.get_nodes()[node].taints.iter();
    for taint in taints.filter(|taint| !taint.transient && taint.effect != Effect::PreferNoSchedule)
    {
        reporter.add(pod.rules.tolerations.tolerates(taint), Rule::Taint(taint));
    }
}
