//! `VolumeZone`: the node is in a zone and region that each bound volume's labels name.
//! A node with no zone or region label at all passes.

use super::{Candidates, Cycle, FilterFailure, FilterPlugin};
use crate::{
    index::{Input, Inputs, NodeId, NodeSet},
    model::{Name, Volume, ZONE_LABELS},
};

pub struct VolumeZone;

/// Each zone or region label of each volume: the volume, the key and the allowed values.
fn list_labels<'a>(cycle: &Cycle<'a>) -> impl Iterator<Item = (&'a Volume, &'a Name, &'a [Name])> {
    cycle.list_bound_volumes().flat_map(|volume| {
        volume
            .zone_labels
            .iter()
            .map(move |(key, values)| (volume, key, &**values))
    })
}

/// The key that is read on a node that lacks `key`: for a beta key, the current one.
fn get_fallback_key(key: &Name) -> &Name {
    ZONE_LABELS
        .iter()
        .position(|other| other == key)
        .map_or(key, |position| &ZONE_LABELS[position % 2])
}

impl FilterPlugin for VolumeZone {
    fn get_inputs(&self, cycle: &Cycle) -> Option<Inputs> {
        list_labels(cycle).next().map(|_| Input::Storage.into())
    }

    fn filter(&self, cycle: &Cycle, node: NodeId) -> Result<(), FilterFailure> {
        let labels = &cycle.index.get_nodes()[node].labels;
        if ZONE_LABELS.iter().all(|key| labels.get(key).is_none()) {
            return Ok(());
        }
        for (volume, key, values) in list_labels(cycle) {
            let value = labels
                .get(key)
                .or_else(|| labels.get(get_fallback_key(key)));
            if !value.is_some_and(|value| values.contains(value)) {
                return Err(FilterFailure::VolumeZone(volume.name.clone()));
            }
        }
        Ok(())
    }

    fn filter_set(&self, cycle: &Cycle, candidates: &mut Candidates) -> bool {
        let labels = cycle.index.get_nodes().get_labels();
        for (volume, key, values) in list_labels(cycle) {
            let mut rejected = NodeSet::default();
            for key in ZONE_LABELS.iter().filter_map(|key| labels.find(key)) {
                rejected.unite(key.get_labelled_nodes());
            }
            // The second key overrides the first on the nodes that have it.
            for key in [get_fallback_key(key), key]
                .into_iter()
                .filter_map(|key| labels.find(key))
            {
                rejected.unite(key.get_labelled_nodes());
                values
                    .iter()
                    .for_each(|value| key.write_domain(value.get_id(), &mut rejected, false));
            }
            candidates.narrow(
                || FilterFailure::VolumeZone(volume.name.clone()),
                |nodes| nodes.subtract(&rejected),
            );
        }
        true
    }
}
