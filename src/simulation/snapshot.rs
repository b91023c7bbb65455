//! A copy of the engine's state, on which another thread can simulate.

use crate::{engine::Engine, index::Index};

/// It shares the records with the engine, and copies the counters.
#[derive(Clone)]
pub struct Snapshot(pub(super) Index);

impl Engine {
    pub fn take_snapshot(&self) -> Snapshot {
        Snapshot(self.get_index().clone())
    }
}
