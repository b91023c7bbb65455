//! The nodes by free capacity, so that a search in a full cluster does not visit every node.

use super::{
    ids::{Id, NodeId},
    node_set::NodeSet,
};

/// The log2 of the unit of CPU, memory and pod slots. Smaller amounts are in bucket 0.
const UNIT_BITS: [u32; 3] = [0, 20, 0];
/// A bucket spans a quarter of a power of two. The last one is open-ended.
const BUCKET_COUNT: usize = 88;

#[derive(Clone)]
pub struct FreeCapacity {
    /// For CPU, memory and pod slots: the nodes whose free amount is in each bucket or a higher one.
    at_least: [Vec<NodeSet>; 3],
    /// By node id: the number of sets in `at_least` that hold the node.
    levels: Vec<[u8; 3]>,
}

fn get_bucket(dimension: usize, amount: i64) -> usize {
    let units = amount.max(0) >> UNIT_BITS[dimension];
    if units < 4 {
        return units as usize;
    }
    let shift = units.ilog2() - 2;
    (4 * shift as usize + (units >> shift) as usize).min(BUCKET_COUNT - 1)
}

impl FreeCapacity {
    /// `free` is `None` for a node that is removed.
    pub fn update(&mut self, node: NodeId, free: Option<[i64; 3]>) {
        if self.levels.len() <= node.get_slot() {
            self.levels.resize(node.get_slot() + 1, [0; 3]);
        }
        for (dimension, level) in self.levels[node.get_slot()].iter_mut().enumerate() {
            let before = usize::from(*level);
            let after = free.map_or(0, |free| get_bucket(dimension, free[dimension]) + 1);
            for nodes in &mut self.at_least[dimension][before.min(after)..before.max(after)] {
                nodes.set(node, after > before);
            }
            *level = after as u8;
        }
    }

    /// Removes from `nodes` most of those that have less free than `amounts`, and no others.
    pub fn retain_likely_fits(&self, amounts: [i64; 3], nodes: &mut NodeSet) {
        for (dimension, amount) in amounts.into_iter().enumerate() {
            nodes.intersect(&self.at_least[dimension][get_bucket(dimension, amount)]);
        }
    }

    /// Removes from `nodes` most of those that have `amounts` free, and no others.
    pub fn remove_certain_fits(&self, amounts: [i64; 3], nodes: &mut NodeSet) {
        let mut fitting = nodes.clone();
        for (dimension, amount) in amounts
            .into_iter()
            .enumerate()
            .filter(|(_, amount)| *amount > 0)
        {
            let Some(larger) = self.at_least[dimension].get(get_bucket(dimension, amount) + 1)
            else {
                return;
            };
            fitting.intersect(larger);
        }
        nodes.subtract(&fitting);
    }
}

impl Default for FreeCapacity {
    fn default() -> Self {
        Self {
            at_least: std::array::from_fn(|_| vec![NodeSet::default(); BUCKET_COUNT]),
            levels: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_never_decrease_and_span_at_most_a_quarter() {
        for amount in 0..100_000 {
            assert!(
                get_bucket(0, amount) <= get_bucket(0, amount + 1),
                "{amount}"
            );
            assert!(
                get_bucket(0, amount) < get_bucket(0, amount + amount / 4 + 1),
                "{amount}"
            );
        }
        assert_eq!(get_bucket(1, i64::MAX), BUCKET_COUNT - 1);
        assert_eq!(get_bucket(1, -5), 0);
    }
}
