//! `TaintToleration`: the pod must tolerate `NoSchedule` and `NoExecute` taints, and avoids
//! `PreferNoSchedule` ones.

use super::{
    Candidates, Cycle, FilterFailure, FilterMode, FilterPlugin, MAX_SCORE, ScorePlugin,
    scoring::{normalize_scores, write_scores},
};
use crate::{
    index::{Inputs, NodeId, NodeSet},
    model::{Effect, Taint},
};

pub struct TaintToleration;

impl Cycle<'_> {
    pub fn is_rejected_by_taint(&self, taint: &Taint) -> bool {
        (self.mode == FilterMode::Current || !taint.transient)
            && self.pod.rules.tolerations.is_blocked_by_taint(taint)
    }
}

fn is_discouraged_by(cycle: &Cycle, taint: &Taint) -> bool {
    taint.effect == Effect::PreferNoSchedule && !cycle.pod.rules.tolerations.tolerates(taint)
}

impl FilterPlugin for TaintToleration {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        // The unreadable rule may be a toleration.
        cycle.pod.rules.unreadable.is_none().then(Inputs::empty)
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let is_rejected = cycle.index.get_nodes()[node]
            .taints
            .iter()
            .any(|taint| cycle.is_rejected_by_taint(taint));
        if is_rejected {
            Err(FilterFailure::Taint)
        } else {
            Ok(())
        }
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let remove_tainted = |nodes: &mut NodeSet| {
            cycle
                .index
                .get_nodes()
                .remove_tainted(nodes, |taint| cycle.is_rejected_by_taint(taint))
        };
        candidates.narrow(|| FilterFailure::Taint, remove_tainted);
        true
    }
}

impl ScorePlugin for TaintToleration {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        if !cycle
            .index
            .get_nodes()
            .has_taint(|taint| is_discouraged_by(cycle, taint))
        {
            return false;
        }
        write_scores(nodes, scores, |node| {
            let taints = cycle.index.get_nodes()[node].taints.iter();
            taints
                .filter(|taint| is_discouraged_by(cycle, taint))
                .count() as i64
        });
        let differs = normalize_scores(scores);
        scores
            .iter_mut()
            .for_each(|score| *score = MAX_SCORE - *score);
        differs
    }

    fn retain_preferred(&self, cycle: &Cycle, nodes: &mut NodeSet) {
        if cycle
            .index
            .get_nodes()
            .has_taint(|taint| is_discouraged_by(cycle, taint))
        {
            let mut untainted = nodes.clone();
            cycle
                .index
                .get_nodes()
                .remove_tainted(&mut untainted, |taint| is_discouraged_by(cycle, taint));
            nodes.try_intersect(&untainted);
        }
    }
}
