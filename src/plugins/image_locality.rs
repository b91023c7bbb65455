//! `ImageLocality`: prefers nodes that have the pod's images, the more so the more nodes have them.

use super::{Cycle, MAX_SCORE, ScorePlugin, scoring::write_scores};
use crate::index::NodeId;

const MIN_BYTES: i64 = 23 << 20;
const MAX_BYTES_PER_IMAGE: i64 = 1000 << 20;

pub struct ImageLocality;

impl ScorePlugin for ImageLocality {
    fn score(&self, cycle: &Cycle, nodes: &[NodeId], scores: &mut [i64]) -> bool {
        let (images, all_nodes) = (&cycle.pod.pod.spec.images, cycle.index.get_nodes());
        if images
            .iter()
            .all(|image| all_nodes.count_nodes_with_image(*image) == 0)
        {
            return false;
        }
        let max_bytes = MAX_BYTES_PER_IMAGE * images.len() as i64;
        write_scores(nodes, scores, |node| {
            let present = &all_nodes[node].images;
            let scaled_sizes = images.iter().filter_map(|image| {
                let position = present.binary_search_by_key(image, |other| other.id).ok()?;
                let spread =
                    f64::from(all_nodes.count_nodes_with_image(*image)) / all_nodes.len() as f64;
                Some((present[position].size_bytes as f64 * spread) as i64)
            });
            let bytes = scaled_sizes
                .fold(0, i64::saturating_add)
                .clamp(MIN_BYTES, max_bytes);
            MAX_SCORE * (bytes - MIN_BYTES) / (max_bytes - MIN_BYTES)
        });
        true
    }
}
