//! `NodeUnschedulable`: a cordoned node takes only pods that tolerate the cordon's taint.

use super::{Candidates, Cycle, FilterFailure, FilterMode, FilterPlugin};
use crate::{
    index::{Inputs, NodeId},
    model::UNSCHEDULABLE_TAINT,
};

pub struct NodeUnschedulable;

impl FilterPlugin for NodeUnschedulable {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        let applies = cycle.mode == FilterMode::Current
            && !cycle.pod.rules.tolerations.tolerates(&UNSCHEDULABLE_TAINT);
        applies.then(Inputs::empty)
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        if cycle.index.get_nodes()[node].cordoned {
            Err(FilterFailure::Cordoned)
        } else {
            Ok(())
        }
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        candidates.narrow(
            || FilterFailure::Cordoned,
            |nodes| nodes.subtract(cycle.index.get_nodes().get_cordoned()),
        );
        true
    }
}
